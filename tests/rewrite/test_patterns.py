import pytest
from cases import miss
from helpers import checked, parse

from onnxfold._driver.plan import Plan
from onnxfold._rewrite.patterns import Constant, Number, Shared, op, rewrite
from onnxfold._rewrite.rules import RuleSet


def is_found(pattern, body, outputs=""):
    """Whether the pattern fits the node that makes `z`."""
    matched = []

    @rewrite(pattern)
    def probe(b):
        matched.append(b.node.output.name)

    text = f"""(float[2] a, float[2] b) => (float[2] z{outputs})
        <float two = {{2}}, float half = {{0.5}}, float[1,1] wide = {{2}}> {{ {body} }}"""
    model = parse(text.replace("[2] z", "[1,2] z") if "wide)" in body else text)
    checked(model, sizes=[(1,)], plan=Plan(17, RuleSet.of(probe)))
    return "z" in matched


@pytest.mark.parametrize(
    "body",
    [
        "m = Mul(a, half)  z = Mul(m, e)",
        "m = Mul(e, a)  z = Div(m, two)",
        "m = Div(e, two)  z = Mul(a, m)",
    ],
)
def test_factors_come_in_any_order_and_a_number_may_divide(body):
    assert is_found(lambda x: 0.5 * x * op.Exp(x), f"e = Exp(a)  {body}")
    assert not is_found(lambda x: 0.5 * x * op.Exp(x), f"e = Exp(b)  {body}")
    assert not is_found(lambda x: 0.25 * x * op.Exp(x), f"e = Exp(a)  {body}")


def test_only_commutative_operands_swap():
    assert is_found(lambda x, y: x + Number(y), "z = Add(two, a)")
    assert not is_found(lambda x, y: x - Number(y), "z = Sub(two, a)")


def test_a_number_adds_no_axes():
    assert is_found(lambda x, y: x + Constant(y), "z = Add(a, wide)")
    assert not is_found(lambda x: x + 2, "z = Add(a, wide)")


def test_inputs_are_counted_unless_more_may_follow():
    assert not is_found(lambda x, y: op.Max(x, y), "z = Max(a, b, two)")
    assert is_found(lambda x, y: op.Max(x, y, ...), "z = Max(a, b, two)")
    assert not is_found(lambda x, y: op.Clip(x, y, ...), "z = Clip(a)")


def test_attributes_have_their_defaults():
    assert is_found(lambda x: op.LeakyRelu(x, alpha=0.01), "z = LeakyRelu(a)")
    assert not is_found(lambda x: op.LeakyRelu(x, alpha=0.01), "z = LeakyRelu<alpha = 0.1>(a)")


def test_inner_nodes_have_no_other_reader_unless_they_are_shared():
    body, also = "e = Exp(a)  z = Neg(e)", ", float[2] e"
    assert is_found(lambda x: -op.Exp(x), body)
    assert not is_found(lambda x: -op.Exp(x), body, also)
    assert is_found(lambda x: -Shared(op.Exp(x)), body, also)
    assert not is_found(lambda x, y: op.Exp(x) + y, "e = Exp(a)  z = Add(e, e)")


def test_powers_and_inverses_have_several_spellings():
    assert is_found(lambda x: x**2, "z = Mul(a, a)")
    assert is_found(lambda x: x**3, "s = Mul(a, a)  z = Mul(a, s)")
    assert not is_found(lambda x: x**4, "s = Mul(a, a)  z = Mul(a, s)")
    assert is_found(lambda x: 1 / x, "z = Reciprocal(a)")
    assert not is_found(lambda x: 2 / x, "z = Reciprocal(a)")
    assert is_found(lambda x, y: x / y, "z = Div(a, b)")
    assert is_found(lambda x, y: x * Number(y), "z = Mul(a, two)")
    assert is_found(lambda x: x**2, "n = Constant<value_int = 2>()  z = Pow(a, n)")


def test_work_is_not_moved_into_a_subgraph():
    text = """(float[2] a, bool c) => (float[2] z) { n = Not(c)
        z = If(c) <then_branch = t () => (float[2] u) { b = Abs(a)  u = Where(n, a, b) },
                   else_branch = e () => (float[2] v) { v = Neg(a) }> }"""
    miss("swap-negated-where", "the Not is outside the branch", text).check()


def test_a_rule_gets_the_variables_that_it_names_and_may_decline_one_match():
    seen = []

    @rewrite(lambda x, y, inner, unused: op.Abs(x).named(inner) + y | op.Sub(unused, y))
    def probe(b, inner, x, unused):
        seen.append((x.name, inner.name, unused))
        return b.decline("not this way round")

    text = "(float[2] a, float[2] b) => (float[2] z) { p = Abs(a) q = Abs(b) z = Add(p, q) }"
    checked(parse(text), plan=Plan(17, RuleSet.of(probe)))
    assert seen[:2] == [("a", "p", None), ("b", "q", None)]


def test_a_misspelt_variable_is_an_error_at_once():
    with pytest.raises(TypeError, match="no variable 'z'"):
        rewrite(lambda x: -x)(lambda b, z: z)
