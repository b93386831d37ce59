"""The two checks that every rule gets. Both run the original and the result."""

from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

from helpers import checked, ops, parse

import onnxfold
from onnxfold._driver.plan import Plan
from onnxfold._rewrite.profile import Violation
from onnxfold._rewrite.rules import RuleSet
from onnxfold._transforms.catalogue import OPT_IN, lowerings
from onnxfold._transforms.fuse import LAYERS


def fires(rule, text, opset=17, weights=None, **options):
    """The ops that are left, after the rule has applied."""
    return check(Example(rule, True, text, opset, weights, options))


def spares(rule, text, opset=17, weights=None, **options):
    """A near miss: the rule must not apply."""
    check(Example(rule, False, text, opset, weights, options))


def lowers(rule, text, opset=17, weights=None, illegal=None, then=(), **options):
    """`fires` for a lowering. By default, its ops are illegal. `then` lowers its result."""
    return check(Example(rule, True, text, opset, weights, options, illegal, then))


def keeps(rule, text, opset=17, weights=None, illegal=None, then=(), **options):
    """`spares` for a lowering."""
    check(Example(rule, False, text, opset, weights, options, illegal, then))


def spares_unrun(rule, text, opset=17, weights=None, **options):
    """`spares` for a model that cannot run: it is malformed, or it has an unknown op."""
    result = Example(rule, False, text, opset, weights, options).simplify(run=False)
    assert rule not in result.report.rewrites


class Example(NamedTuple):
    rule: str
    applies: bool
    text: str
    opset: int
    weights: dict | None
    options: dict
    illegal: object = None
    then: tuple = ()

    def model(self):
        return parse(self.text, self.opset, **(self.weights or {}))

    def in_force(self):
        """Within this, the rule runs even if it is one that must be asked for."""
        for rule in (rule for rule in OPT_IN if rule.name == self.rule):
            return planned(rules=Plan.rules + RuleSet.of(rule))
        for rule in (rule for rule in lowerings() if rule.name == self.rule):
            cures = RuleSet.of(rule, *(lowerings()[name] for name in self.then))
            return planned(tables=(Refusing(self.illegal or rule.ops),), cures=cures)
        return planned() if any(rule.name == self.rule for rule in LAYERS) else nullcontext()

    def simplify(self, run=True):
        with self.in_force():
            if not run:
                options = {k: v for k, v in self.options.items() if k not in ("feeds", "sizes")}
                return onnxfold.simplify(self.model(), verify=False, **options)
            return checked(self.model(), **self.options)


def check(example):
    result = example.simplify()
    assert (example.rule in result.report.rewrites) == example.applies
    return ops(result.model)


class Refusing:
    """A table that objects to some ops, or to the nodes of which a function says so."""

    def __init__(self, illegal):
        self.illegal = illegal if callable(illegal) else lambda node: node.op in illegal

    def violations(self, node):
        return [Violation("test", "It is illegal.")] if self.illegal(node) else []


def planned(**fields):
    """Within this, simplifying follows a plan of the test's own."""
    return mock.patch(
        "onnxfold._driver.phases.plan_for", lambda model, _: Plan(**{"opset": model.opset} | fields)
    )
