"""What the gate lets through, with rules and tables made for the purpose."""

import pytest
from facts import inferred
from helpers import Refusing, checked, ops, parse

import onnxfold
from onnxfold._driver.plan import Plan
from onnxfold._rewrite import mistakes
from onnxfold._rewrite.gate import Gate
from onnxfold._rewrite.journal import Journal
from onnxfold._rewrite.rules import RuleSet, lowering, rule
from onnxfold._shapes import Assumption

RELU = "(float[2,3] x) => (float[2,3] y) { r = Relu(x) y = Tanh(r) }"


def by_rule(op, propose, text=RELU, opset=17):
    """Simplify with this one rule, and check the result."""
    return checked(parse(text, opset), plan=Plan(opset, RuleSet.of(rule(op)(propose))))


@pytest.mark.parametrize(
    "propose",
    [
        lambda b, node: b.Shape(node.inputs[0]),
        lambda b, node: b.Cast(node.inputs[0], to=11),
        lambda b, node: b.Transpose(node.inputs[0]),
        lambda b, node: b.Unsqueeze(node.inputs[0], axes=[0]),
        lambda b, node: b.SequenceConstruct(node.inputs[0]),
        lambda b, node: b.Rellu(node.inputs[0]),
        lambda b, node: b.LeakyRelu(node.inputs[0], alfa=0.0),
        lambda b, node: b.Mul(b.Abs(node.inputs[0]), node.output.fact.dims[2]),
    ],
    ids=["shape", "type", "sizes", "rank", "container", "op", "attribute", "axis"],
)
def test_a_mistake_fails_a_test_and_costs_a_user_only_the_rewrite(propose, monkeypatch):
    with pytest.raises(mistakes.RuleError):
        by_rule("Relu", propose)
    monkeypatch.setattr(mistakes, "STRICT", False)
    assert ops(by_rule("Relu", propose).model) == ["Relu", "Tanh"]


def test_an_op_gets_no_type_that_the_opset_denies_it():
    text = "(int32[2] x) => (int32[2] y) { z = Constant<value = int32 {0}>() y = Max(x, z) }"
    assert ops(by_rule("Max", lambda b, node: b.Relu(node.inputs[0]), text, 13).model) == ["Max"]
    assert ops(by_rule("Max", lambda b, node: b.Relu(node.inputs[0]), text, 14).model) == ["Relu"]


def test_a_maximum_broadcasts_only_from_opset_8():
    assert ops(by_rule("Relu", lambda b, node: b.Max(node.inputs[0], 0), RELU, 7).model) == [
        "Relu",
        "Tanh",
    ]
    assert ops(by_rule("Relu", lambda b, node: b.Max(node.inputs[0], 0), RELU, 8).model) == [
        "Max",
        "Tanh",
    ]
    assert ops(
        by_rule("Relu", lambda b, node: b.Max(node.inputs[0], [[0] * 3] * 2), RELU, 7).model
    ) == ["Max", "Tanh"]


def test_rules_that_never_end_run_out_of_fuel_and_say_so(monkeypatch):
    monkeypatch.setattr("onnxfold._rewrite.gate.FUEL", 10)
    result = by_rule("Relu", lambda b, node: b.Relu(node.inputs[0]))
    assert sum(result.report.rewrites.values()) < 200
    assert "stopped at its limit" in result.report.warnings[0]


def test_the_last_round_does_not_end_in_silence(monkeypatch):
    monkeypatch.setattr("onnxfold._transforms.rounds.MAX_ROUNDS", 1)
    result = checked(parse("(float[2] x) => (float[2] y) { i = Identity(x) y = Tanh(i) }"))
    assert "'drop-identity'" in result.report.warnings[0]


def test_a_skipped_rule_takes_those_that_need_it_along():
    names = {each.name for each in Plan.rules.without(["merge-transposes"])}
    assert names & {"merge-transposes", "cancel-layout-across-elementwise"} == set()
    assert "merge-views" in names


@lowering("Relu")
def relu_as_max(b, node):
    return b.Max(node.inputs[0], 0)


@lowering("Max")
def max_as_where(b, node):
    left, right = node.inputs
    return b.Where(b.Less(left, right), right, left)


@rule("Max")
def max_as_relu(b, node):
    return b.Relu(node.inputs[0])


def lowered(illegal, *cures, text=RELU, **options):
    rules = Plan.rules + RuleSet.of(max_as_relu)
    plan = Plan(17, rules, tables=(Refusing(illegal),), lowerings=RuleSet.of(*cures))
    return checked(parse(text), plan=plan, **options)


def test_tidying_does_not_undo_a_lowering():
    result = lowered(["Relu"], relu_as_max)
    assert (ops(result.model), result.report.rewrites) == (["Max", "Tanh"], {"relu-as-max": 1})


def test_a_legal_node_is_not_lowered():
    assert ops(lowered(["Sin"], relu_as_max).model) == ["Relu", "Tanh"]


def test_what_a_lowering_writes_is_lowered_in_turn():
    result = lowered(["Relu", "Max"], relu_as_max, max_as_where)
    assert ops(result.model) == ["Less", "Where", "Tanh"]


def test_a_lowering_that_ends_in_an_illegal_node_leaves_no_trace():
    result = lowered(["Relu", "Max", "Where"], relu_as_max, max_as_where)
    assert (ops(result.model), result.report.rewrites) == (["Relu", "Tanh"], {})


def test_lowering_reaches_into_branches():
    text = """(float[2] x, bool c) => (float[2] y) { y = If(c) <
        then_branch = a () => (float[2] t) { t = Relu(x) },
        else_branch = b () => (float[2] e) { e = Neg(x) }> }"""
    assert ops(lowered(["Relu"], relu_as_max, text=text).model) == ["If", "Max", "Neg"]


def test_tidying_makes_no_user_illegal():
    @lowering("Tanh")
    def shield(b, node):
        return b.Tanh(b.Identity(node.inputs[0]))

    def reads_relu(node):
        return node.op == "Tanh" and node.inputs[0].made_by("Relu")

    assert ops(lowered(reads_relu, shield).model) == ["Relu", "Identity", "Tanh"]


def test_repairs_are_counted_with_the_rewrites():
    model = parse("(float[2] x) => (float[2] y) { y = Scale<scale = 2.0>(x) }")
    assert onnxfold.simplify(model).report.rewrites == {"replace-removed-op": 1}


def test_a_change_in_place_that_breaks_the_graph_fails_a_test():
    def reorder(b, node):
        b.then(lambda: node.graph.insert(node))
        return []

    with pytest.raises(mistakes.RuleError, match="After 'reorder', the graph is inconsistent"):
        by_rule("Relu", reorder)


@pytest.mark.parametrize("applies", [True, False])
def test_only_a_committed_patch_warns_and_assumes(applies):
    def propose(b, node):
        b.warn("Mind this.")
        b.assume(Assumption.MAX_DIMENSION)
        return b.Max(node.inputs[0], 0) if applies else None

    report = by_rule("Relu", propose).report
    assert ("Mind this." in report.warnings) == ("max-dimension" in report.assumptions) == applies


def test_the_journal_keeps_why_a_rule_declined():
    @rule("Relu")
    def fussy(b, node):
        b.Abs(node.inputs[0])
        return b.decline("it is not float16")

    gate = Gate(inferred(parse(RELU)), Journal())
    assert not gate.apply_everywhere(RuleSet.of(fussy))
    assert gate.journal.declined == {("fussy", "r"): "it is not float16"}
    assert [node.op for node in gate.model.graph] == ["Relu", "Tanh"]
