import numpy as np
import pytest
from helpers import (
    assert_equivalent,
    checked,
    ops,
    parse,
)
from transforms.repair.models import assert_left_alone, repaired

LIST = """(float[2] x, int64 n) => (float[?,2] y) <bool t = {1}> {
    state, rows = Loop(n, t, x) <body = g(int64 i, bool c, float[2] a)
        => (bool d, float[2] b, float[2] r) { d = Identity(c)  b = Neg(a)  r = Exp(a) }>
    first = Identity(%s)  second = Identity(first)  y = %s }"""


def test_a_list_that_a_loop_has_stacked():
    model = repaired(parse(LIST % ("rows", "TensorListStack(second, n)"))).model
    feed = {"x": np.float32([1, 2]), "n": np.array(3)}
    assert_equivalent(parse(LIST % ("rows", "Identity(second)")), model, [feed])


@pytest.mark.parametrize("source", ["state", "x"])
def test_any_other_list_stays(source):
    assert_left_alone(parse(LIST % (source, "TensorListStack(second, n)")))


@pytest.mark.parametrize("node", ["y = TensorListStack()", "y, z = TensorListStack(second)"])
def test_a_plugin_of_another_form_is_no_list_stack(node):
    assert_left_alone(parse((LIST % ("rows", "")).replace("y =  }", node + "}")))


def test_what_reads_a_loop_s_stack_is_not_taken_for_a_list_op():
    model = parse("""(float[2] x, int64 n) => (int32[?,2] y) {
        last, stack = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s)
            => (bool on, float[2] t, float[2] item) { on = Identity(go) t = Neg(s) item = Abs(s) }>
        y = Cast<to = 6>(stack) }""")
    result = checked(model, [{"x": np.float32([1.5, 2]), "n": np.array(2)}])
    assert (ops(result.model)[-1], result.report.repairs) == ("Cast", ())
