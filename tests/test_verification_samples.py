"""The inputs that verification makes up, and what they reach."""

import numpy as np
import onnx
import pytest
from helpers import parse

import onnxfold
from onnxfold._base.options import Options
from onnxfold._cli import run
from onnxfold._driver.simplification import Simplification


def feeds(text, opset=17, **weights):
    work = Simplification(parse(text, opset, **weights), Options(), lambda _: None)
    return [trial.feed for trial in work.verifier().examples]


def compared(text, first, second, **options):
    return onnxfold.compare(parse(text % first), parse(text % second), **options).verification


def branching(inputs, condition):
    """A model whose then branch takes the name of an op."""
    return f"""({inputs}) => (float[B,N] y) {{ {condition}
        ["gate"] y = If(c) <then_branch = t () => (float[B,N] a) {{ a = %s(x) }},
                            else_branch = e () => (float[B,N] b) {{ b = Relu(x) }}> }}"""


def on_size(comparison, size):
    limit = f"k = Constant<value_ints = [{size}]>()"
    return branching("float[B,N] x", f"{limit} s = Shape<start = 1>(x) c = {comparison}(s, k)")


def test_the_same_model_gets_the_same_inputs():
    text = "(float[B,N] x) => (float[B,N] y) { y = Relu(x) }"
    for first, second in zip(feeds(text), feeds(text), strict=True):
        np.testing.assert_array_equal(first["x"], second["x"])


def test_a_name_does_not_make_a_mask():
    text = "(float[N,4] mask) => (float[N,4] y) <float k = {%d}> { y = Pow(mask, k) }"
    assert compared(text, 2, 3).verdict == "differs"


@pytest.mark.parametrize(
    ("dtype", "use"),
    [
        ("float", "i = Sub(one, m) y = Mul(i, low)"),
        ("int64", "b = Cast<to = 9>(m) y = Where(b, one, low)"),
    ],
)
def test_a_use_makes_a_mask(dtype, use):
    text = (
        f"({dtype}[B,S] m) => (float[B,S] y) <float one = {{1}}, float low = {{-1e9}}> {{ {use} }}"
    )
    masks = [feed["m"] for feed in feeds(text)]
    assert set(np.concatenate(masks, None)) == {0, 1}
    assert all(mask.any(axis=-1).all() for mask in masks)


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_indices_range_over_their_table(dtype):
    text = f"({dtype}[B,S] x) => (float[B,S] y) {{ i = Cast<to = 7>(x) y = Gather(table, i) }}"
    indices = np.concatenate([feed["x"] for feed in feeds(text, table=(500,))], None)
    assert indices.min() >= 0
    assert 250 < indices.max() < 500


def test_lengths_count_up_to_the_padded_size():
    text = """(float[B,S] x, int64[B] n) => (bool[B,S] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
        s = Shape(x)  t = Gather(s, one)  r = Range(zero, t, one)
        u = Unsqueeze(n, last)  y = Less(r, u) }"""
    assert all(feed["n"].max() == feed["x"].shape[1] for feed in feeds(text))


def test_elements_meet_the_numbers_that_they_are_compared_with():
    text = "(float[B,S] x) => (bool[B,S] y) <float k = {77.3}> { y = %s(x, k) }"
    assert compared(text, "Greater", "GreaterOrEqual").verdict == "differs"


def test_strings_come_from_the_model_s_tables():
    def encoder(last):
        keys = 'keys_strings = ["Oslo", "Lima"]'
        body = f"y = ai.onnx.ml.LabelEncoder<{keys}, values_int64s = [1, {last}]>(x)"
        model = parse(f"(string[B,1] x) => (int64[B,1] y) {{ {body} }}")
        model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
        return model

    assert onnxfold.compare(encoder(2), encoder(3)).differs


def test_flags_are_combined():
    text = branching("float[B,N] x, bool p, bool q", "c = Xor(p, q)")
    assert {(bool(f["p"]), bool(f["q"])) for f in feeds(text % "Neg")} == {
        (p, q) for p in (False, True) for q in (False, True)
    }


def test_a_cache_is_tried_empty_and_its_mask_spans_it():
    text = """(float[B,S] x, float[B,P,1] past, int64[B,T] m) => (float[B,A,1] y, int64[B,T] z)
        <int64[1] k = {2}> { u = Unsqueeze(x, k)  y = Concat<axis = 1>(past, u)  z = Neg(m) }"""
    sizes = [[feed[name].shape[1] for name in ("x", "past", "m")] for feed in feeds(text)]
    assert {past > 0 for _, past, _ in sizes} == {False, True}
    assert all(new + past == total for new, past, total in sizes)


def test_a_comparison_of_sizes_is_tried_at_and_beside_its_threshold():
    assert {99, 100, 101} <= {f["x"].shape[1] for f in feeds(on_size("Greater", 100) % "Neg")}


CLAMP = """(float[N] x) => (float[M] y) <int64[1] a = {0}, int64[1] b = {%d}> {
    y = Slice(x, a, b) }"""


def test_a_limit_that_only_the_second_model_has_is_crossed():
    assert "N=301" in compared(CLAMP, 2**62, 300).reason


def test_sizes_stay_within_the_promised_maximum():
    report = onnxfold.simplify(parse(CLAMP % 300), max_dim=200).report
    assert (report.verification.verdict, report.undone) == ("verified", ())


def test_a_threshold_that_costs_too_much_is_named():
    text = """(float[N,1] x) => (float[M,M] y) <int64[1] a = {0}, int64[1] b = {%d}> {
        s = Slice(x, a, b)  t = Transpose(s)  y = Mul(s, t) }"""
    assert compared(text, 90_000, 90_000).unchecked == ("N from 90001 up",)


def test_pictures_are_as_small_as_the_strides_allow():
    text = """(float[B,1,H,W] x) => (float[B,1,h,w] y) { y = Conv<strides = [%d, %d]>(x, k) }"""
    heights = [feeds(text % (step, step), k=(1, 1, 1, 1))[0]["x"].shape[2] for step in (2, 16)]
    assert heights == [8, 32]


# The facts do not follow the target through the Compress.
HIDDEN_RESHAPE = """<int64[2] s = {%s}, bool[2] both = {1, 1}> {
    t = Compress(s, both)  y = Reshape(x, t) }"""


def test_a_model_that_refuses_everything_is_not_given_huge_inputs():
    text = "(float[A,B,C,D] x) => (float[7,11] y) " + HIDDEN_RESHAPE % "7, 11"
    refused = onnxfold.simplify(parse(text)).report.verification.refused
    assert "A=1, B=3, C=640, D=640" in refused
    text = text.replace("A,B,C,D", "A,B,C,D,E")
    assert not [
        each for each in onnxfold.simplify(parse(text)).report.verification.refused if "640" in each
    ]


def test_the_sizes_that_ran_and_those_refused_are_told(capsys, tmp_path):
    text = "(float[N] x) => (float[M,4] y) " + HIDDEN_RESHAPE % "-1, 4"
    result = onnxfold.simplify(parse(text))
    found = result.report.verification
    assert ("N=12" in found.sizes, "N=5" in found.refused) == (True, True)
    result.report.save(page := tmp_path / "report.html")
    assert "N=5" in page.read_text("utf-8")
    onnx.save(parse(text), path := tmp_path / "m.onnx")
    assert run(["compare", str(path), str(path)]) == 0
    assert "Refused: (N=5)" in capsys.readouterr().out


RARELY = branching(
    "float[B,N] x",
    "k = Constant<value_float = 1234.5>() m = ReduceSum<keepdims = 0>(x) c = Equal(m, k)",
)


def test_a_branch_that_no_input_reaches_is_forced():
    assert "the then branch of If 'gate'" in compared(RARELY, "Neg", "Abs").reason
    found = compared(RARELY, "Neg", "Neg")
    assert (found.verdict, "alike when forced" in found.reason) == ("verified", True)


def test_a_branch_that_inputs_reach_is_not_mentioned():
    assert compared(on_size("Less", 9), "Neg", "Neg").reason.endswith("inputs.")


def test_a_branch_that_cannot_be_forced_is_named():
    other = parse("(float[B,N] x) => (float[B,N] y) { y = Relu(x) }")
    found = onnxfold.compare(parse(RARELY % "Neg"), other).verification
    assert found.unchecked == ("the then branch of If 'gate'",)
    assert found.unchecked[0] in found.reason


def test_swapped_branches_raise_no_alarm():
    swapped = (RARELY % "Neg").replace("c = Equal(m, k)", "d = Equal(m, k) n = Not(d)")
    swapped = swapped.replace("If(c) <then_", "If(n) <else_").replace("  else_", "  then_")
    found = onnxfold.compare(parse(RARELY % "Neg"), parse(swapped)).verification
    assert (found.verdict, len(found.unchecked)) == ("verified", 1)


LOOP = """(float[B,N] x) => (float[B,N] y) <float k = {1234.5}, bool yes = {1}, int64 one = {1}> {
    m = ReduceSum<keepdims = 0>(x)  c = Equal(m, k)  i = Cast<to = 7>(c)  n = Add(i, one)
    y = Loop(n, yes, x) <body = b (int64 t, bool g, float[B,N] s) => (bool h, float[B,N] r) {
        h = Identity(g)  f = Cast<to = 1>(t)  u = %s(f)  r = Add(s, u) }> }"""


def test_a_loop_that_runs_once_is_made_to_repeat():
    assert "repeated iterations of Loop" in compared(LOOP, "Abs", "Neg").reason
    assert compared(LOOP, "Abs", "Relu").unchecked == ()


@pytest.mark.parametrize(
    "selection",
    ["i = NonZero(c)  f = Cast<to = 1>(i)", "f = Compress(x, c)"],
)
def test_what_follows_an_empty_selection_is_forced(selection):
    text = f"""(float[N] x) => (float[N] z, float[] y) <float k = {{-1}}> {{
        z = Abs(x)  c = Less(z, k)  {selection}  y = %s(f) }}"""
    assert compared(text, "Sin", "Cos").verdict == "differs"
    assert "alike when forced" in compared(text, "Sin", "Sin").reason


def test_a_model_that_selects_nothing_is_verified_only_if_forcing_shows_something():
    text = """(float[N] x) => (float[M] y) <float k = {-1}> {
        z = Abs(x)  c = Less(z, k)  f = Compress(x, c)  y = %s }"""
    assert compared(text, "Sin(f)", "Sin(f)").verdict == "verified"
    assert compared(text, "Sub(f, f)", "Sub(f, f)").verdict == "not verified"
