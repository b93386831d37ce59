from helpers import model_of

import onnxfold
from onnxfold._rewrite import journal

LONG = model_of("float[200,1,4] x", "y = GRU<hidden_size = 2>(x, w, r)", w=(1, 6, 4), r=(1, 6, 2))
SHORT = model_of("float[2,1,4] x", "y = GRU<hidden_size = 2>(x, w, r)", w=(1, 6, 4), r=(1, 6, 2))


def warnings_of(model, **options):
    return " ".join(onnxfold.simplify(model, verify=False, **options).report.warnings)


def test_a_lowering_of_many_nodes_gives_its_price_and_the_flag_that_declines_it():
    warning = warnings_of(LONG, lower=["GRU"])
    assert " nodes" in warning
    assert "--skip unroll-recurrence" in warning
    assert warnings_of(SHORT, lower=["GRU"]) == ""


def test_a_lowering_that_takes_room_and_time_says_so():
    model = model_of("float[999,999] x", "y = Sub(x, w)", w=(999,))
    warning = warnings_of(model, lower=["Sub broadcast@1", "Add"])
    assert "3.8 MiB of constants" in warning


def test_a_guard_against_a_small_error_gives_its_price_once():
    model = model_of("float[4] x", "e = Erf(x) a = Add(e, x) f = Erf(a) y = Add(f, x)")
    assert warnings_of(model, target="mnn").count("--skip mirror-erf") == 1


def test_past_the_bound_on_all_lowerings_a_node_stays(monkeypatch):
    monkeypatch.setattr(journal, "MAX_LOWERED_NODES", 10)
    assert "No lowering of GRU applies" in warnings_of(SHORT, lower=["GRU"])
