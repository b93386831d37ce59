import pytest
from helpers import (
    branches,
    checked,
    model_of,
    ops,
)


@pytest.mark.parametrize(("kept", "left"), [("Abs", ["If", "Neg", "Abs"]), ("x", ["Neg"])])
def test_only_a_kept_node_holds_the_if_around_it(kept, left):
    body = "y = If(yes) " + branches("t = Neg(x)", "t = Abs(x)")
    model = model_of("float[2] x", body, yes=True)
    assert sorted(ops(checked(model, sizes=[()], keep=[kept]).model)) == sorted(left)


def test_a_kept_constant_is_not_folded():
    model = model_of("float[2] x", "n = Neg(w) y = Mul(x, n)", w=(2,))
    result = checked(model, keep=["w"]).model
    assert (ops(result), [each.name for each in result.graph.initializer]) == (
        ["Neg", "Mul"],
        ["w"],
    )
