"""The two checks that every rule gets. Both run the original and the result."""

from contextlib import nullcontext
from unittest import mock

from helpers import checked, ops, parse

from onnxfold._driver.plan import Plan
from onnxfold._rewrite.profile import Objection
from onnxfold._rewrite.rules import RuleSet
from onnxfold._transforms.catalogue import OPT_IN, lowerings


def fires(rule, text, opset=17, weights=None, **options):
    """The ops that are left, after the rule has applied."""
    result = _checked_with(rule, parse(text, opset, **(weights or {})), options)
    assert rule in result.report.rewrites
    return ops(result.model)


def spares(rule, text, opset=17, weights=None, **options):
    """A near miss: the rule must not apply."""
    result = _checked_with(rule, parse(text, opset, **(weights or {})), options)
    assert rule not in result.report.rewrites


def _checked_with(name, model, options):
    asked_for = RuleSet(rule for rule in OPT_IN if rule.name == name)
    with planned(rules=Plan.rules + asked_for) if asked_for else nullcontext():
        return checked(model, **options)


class Refusing:
    """A table that objects to some ops, or to the nodes of which a function says so."""

    def __init__(self, illegal):
        self.illegal = illegal if callable(illegal) else lambda node: node.op in illegal

    def objections(self, node):
        return [Objection("test", "It is illegal.")] if self.illegal(node) else []


def planned(**fields):
    """Within this, simplifying follows a plan of the test's own."""
    return mock.patch(
        "onnxfold._driver.phases.plan_for", lambda model, _: Plan(model.opset, **fields)
    )


def lowers(rule, text, opset=17, weights=None, illegal=None, then=(), **options):
    """`fires` for a lowering. By default, its ops are illegal. `then` lowers its result."""
    with _lowering(rule, illegal, then):
        return fires(rule, text, opset, weights, **options)


def keeps(rule, text, opset=17, weights=None, illegal=None, then=(), **options):
    """`spares` for a lowering."""
    with _lowering(rule, illegal, then):
        spares(rule, text, opset, weights, **options)


def _lowering(name, illegal, then):
    rule, *others = (lowerings()[each] for each in (name, *then))
    return planned(tables=(Refusing(illegal or rule.ops),), cures=RuleSet.of(rule, *others))
