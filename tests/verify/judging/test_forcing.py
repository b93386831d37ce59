"""What no input reaches is forced in both models, or named."""

import pytest
from helpers import branches, parse
from verify.helpers import branching, compared, on_size

import onnxfold


def test_a_loop_of_two_iterations_is_forced_to_make_three():
    text = """(float[4] x) => (float[4] y) <int64 two = {2}, int64 k = {%d}, bool yes = {1}> {
        m = ReduceMax<keepdims = 0>(x)  c = IsNaN(m)  i = Cast<to = 7>(c)  n = Add(i, two)
        f = Cast<to = 1>(n)  most = Cast<to = 7>(f)
        y = Loop(most, yes, x) <body = b (int64 t, bool g, float[4] s) => (bool h, float[4] r) {
            h = Identity(g)  u = Min(t, k)  v = Cast<to = 1>(u)  r = Add(s, v) }> }"""
    assert onnxfold.compare(parse(text % 1), parse(text % 9)).differs


RARELY = branching(
    "float[B,N] x",
    "k = Constant<value_float = 1234.5>() m = ReduceSum<keepdims = 0>(x) c = Equal(m, k)",
)


def test_a_branch_that_no_input_reaches_is_forced():
    assert "the then branch of If 'gate'" in compared(RARELY, "Neg", "Abs").reason
    found = compared(RARELY, "Neg", "Neg")
    assert (found.verdict, "alike when forced" in found.reason) == ("verified", True)


def test_one_wrong_branch_among_many_is_found():
    ifs = " ".join(
        f"v{n + 1} = If(c) {branches(f't = {op}(v{n})', f't = Neg(v{n})')}"
        for n, op in enumerate([*["Sin"] * 7, "%s"])
    )
    text = f"""(float[4] v0) => (float[4] v8) {{
        m = ReduceSum<keepdims = 0>(v0)  c = Equal(m, 1234.5)  {ifs} }}"""
    assert "the then branch of If 'v8', which differs" in compared(text, "Sin", "Cos").reason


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
