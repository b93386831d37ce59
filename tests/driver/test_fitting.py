"""The loop that fits a model to a runtime, against a stand-in."""

import numpy as np
import onnx
import pytest
from fit.stand_in import StandIn, fitted, follows, op_is
from helpers import model_of, ops, parse

import onnxfold

BLOCK = parse(
    """(float[2,8] x) => (float[2,8] y) { n = LayerNormalization(x, g)  a = Gemm(n, w, b)
        h = HardSigmoid<alpha = 0.125>(a)  y = Mul(h, x) }""",
    g=(8,),
    w=(8, 8),
    b=(8,),
)
SINE = model_of("float[2,3] x", "t = Abs(x)  s = Sin(t)  y = Tanh(s)")


def test_a_result_that_works_costs_one_run():
    trial = fitted(BLOCK, StandIn()).report.trial
    assert (trial.verdict, trial.runs, trial.learnt) == ("agrees", 1, ())


def test_what_is_learnt_gives_the_same_result_alone(tmp_path):
    runtime = StandIn(op_is("LayerNormalization"), op_is("HardSigmoid"), opset=18)
    result = fitted(BLOCK, runtime, save_target=tmp_path / "npu.toml")
    assert result.report.trial.verdict == "agrees"
    assert result.report.trial.learnt == ("deny HardSigmoid", "deny LayerNormalization")
    assert result.report.verification.verdict == "verified"
    again = onnxfold.simplify(BLOCK, target=tmp_path / "npu.toml")
    assert again.model == result.model
    assert (again.report.trial, again.report.blockers) == (None, ())


@pytest.mark.parametrize(
    ("limits", "learnt"),
    [({"opset": 14}, ("opset 14",)), ({"ir_version": 8}, ("ir-version 8",))],
)
def test_a_version_that_is_too_new_is_found(limits, learnt):
    model = onnx.ModelProto.FromString(SINE.SerializeToString())
    model.ir_version = 10
    trial = fitted(model, StandIn(**limits)).report.trial
    assert (trial.verdict, trial.learnt) == ("agrees", learnt)


def test_an_opset_that_the_user_chose_stays_and_is_the_blocker():
    report = fitted(SINE, StandIn(opset=14), opset=16).report
    assert report.after.opset == 16
    assert [(b.node, b.cure) for b in report.blockers] == [
        ("opset 16", "Simplify with --opset 14.")
    ]


def test_only_the_form_that_fails_is_lowered():
    model = model_of(
        "float[2,8] x", "a = Gemm(x, w, b)  r = Tanh(a)  y = Gemm(r, w)", w=(8, 8), b=(8,)
    )
    result = fitted(model, StandIn(miscomputes=lambda node, _: len(node.input) == 3))
    assert result.report.trial.learnt == ("deny Gemm inputs=3",)
    assert ops(result.model) == ["MatMul", "Add", "Tanh", "Gemm"]


def test_another_spelling_is_tried_where_an_op_has_no_lowering():
    model = model_of("float[2,3,4] x", "y = Flatten(x)")
    runtime = StandIn(lambda node, _: node.op_type == "Flatten" and not node.attribute)
    assert fitted(model, runtime).report.trial.verdict == "agrees"


def test_a_lowering_that_fails_too_gives_way_to_the_next():
    model = model_of("float[2,3] x", "y = HardSwish(x)")
    result = fitted(model, StandIn(op_is("HardSwish", "HardSigmoid", "Clip")))
    assert result.report.trial.verdict == "agrees"


def test_a_rewrite_of_ours_that_fails_is_left_out():
    model = model_of("float[1,1,6] x", "p = Pad(x, [0,0,1,0,0,0])  y = Conv(p, w)", w=(1, 1, 2))
    assert ops(onnxfold.simplify(model).model) == ["Conv"]
    runtime = StandIn(lambda node, _: any(len(set(each.ints)) > 1 for each in node.attribute))
    result = fitted(model, runtime)
    assert (result.report.trial.verdict, ops(result.model)) == ("agrees", ["Pad", "Conv"])


def test_a_fault_that_needs_a_neighbour_is_hidden():
    trial = fitted(BLOCK, StandIn(miscomputes=follows("Mul", "HardSigmoid"))).report.trial
    assert trial.verdict == "agrees"
    assert trial.learnt == ("deny HardSigmoid before=Mul", "deny Mul after=HardSigmoid")


@pytest.mark.parametrize("fault", ["refuses", "miscomputes"])
def test_a_blocker_comes_with_a_model_that_shows_it(fault, tmp_path):
    runtime = StandIn(**{fault: op_is("Sin")})
    result = fitted(SINE, runtime)
    (blocker,) = result.report.blockers
    assert (blocker.node, blocker.sure, result.report.cut) == ("s", True, ("t",))
    assert result.report.trial.learnt == ("deny Sin",)
    (path,) = result.save_reproducers(tmp_path / "shown")
    assert (path.name, ops(onnx.load(path))) == (blocker.reproducer, ["Sin"])
    inputs = dict(np.load(path.with_suffix(".inputs.npz")))
    assert not runtime.is_right(onnx.load(path), inputs)
    expected = np.load(path.with_suffix(".expected.npz"))["output0"]
    np.testing.assert_allclose(expected, np.sin(inputs["input0"]), atol=1e-6)


def test_the_runtime_overrules_a_table_and_the_saved_file_remembers(tmp_path):
    model, path = model_of("float[4,4] x", "y = Det(x)"), tmp_path / "newer.toml"
    assert onnxfold.inspect(model, target="tract").blocked
    assert not fitted(model, StandIn(), target="tract", save_target=path).report.blocked
    assert not onnxfold.inspect(model, target=path).blocked


def test_a_build_disproves_a_refusal_but_not_wrong_numbers():
    model = parse(
        """(float[4,4] m, float[T,1,2] x) => (float d, float[T,1,1,2] y) { d = Det(m)
            y = RNN<hidden_size = 2, activations = ["Softplus"]>(x, w, w) }""",
        w=(1, 2, 2),
    )
    forecast = onnxfold.simplify(model, target="tensorrt-rtx").report.blockers
    assert {each.op for each in forecast if each.sure} == {"Det", "RNN"}
    built = onnxfold.simplify(model, target="tensorrt-rtx", target_command=lambda *_: None).report
    assert built.trial.verdict == "builds"
    assert {each.op for each in built.blockers if each.sure} == {"RNN"}


def test_a_runtime_that_refuses_everything_is_reported_at_once():
    runtime = StandIn(lambda *_: True)
    with pytest.raises(onnxfold.OptionError, match=r"one Relu.*conversion failed"):
        fitted(BLOCK, runtime)
    assert len(runtime.feeds) <= 8


def test_the_search_stops_at_its_bound_and_blames_no_node(monkeypatch):
    monkeypatch.setattr("onnxfold._fit.trials.MAX_FIT_RUNS", 4)
    report = fitted(SINE, StandIn(op_is("Sin"))).report
    assert report.trial.runs <= 4
    assert "stopped at its bound" in report.trial.reason
    assert [(each.op, each.sure) for each in report.blockers] == [(None, True)]


def test_a_runtime_that_only_builds_is_fitted_and_claims_no_more():
    def converts(path, inputs):
        StandIn(op_is("HardSigmoid"))(path, inputs)

    trial = fitted(BLOCK, converts).report.trial
    assert (trial.verdict, trial.learnt) == ("builds", ("deny HardSigmoid",))


def test_an_importer_that_reads_only_the_old_form_of_an_op_gets_that_opset():
    def refuses(node, graph):
        return node.op_type not in ("Relu", "Clip") or len(node.input) > 1

    result = fitted(model_of("float[2,3] x", "y = Clip(x, -0.5, 0.5)"), StandIn(refuses))
    assert (result.report.trial.verdict, result.report.after.opset) == ("agrees", 10)


def test_the_search_ends_when_an_op_stays_that_the_table_lacks_too():
    model = model_of("float[4,4] x", "s = Sin(x)  y = Det(s)")
    runs = [
        fitted(model, StandIn(op_is("Det")), target=target).report.trial.runs
        for target in ("tract", None)
    ]
    assert runs[0] < runs[1]
