"""Verifying small models that are given as text."""

import pytest
from helpers import parse, simplify_by

import onnxfold
from onnxfold._base.options import Options
from onnxfold._driver.plan import Plan
from onnxfold._driver.simplification import Simplification
from onnxfold._graph import seal
from onnxfold._rewrite.journal import Journal
from onnxfold._rewrite.rules import Rule, RuleSet
from onnxfold._runtime import Session
from onnxfold._shapes import Propagator
from onnxfold._verify.inputs.samples import EdgeCase


class _InProcess:
    def __init__(self, model, *, libraries=(), weights=dict, engine=Session):
        threads = {"threads": 1} if engine is Session else {}
        self._load = lambda: engine(model, libraries=libraries, **threads)
        self._weights, self._session = weights(), None

    def wait(self):
        self._session = self._session or self._load()

    def run(self, feed, seconds):
        return self._session.run({**self._weights, **feed}, seconds)

    def close(self):
        self._session = None


@pytest.fixture(autouse=True)
def _in_process(monkeypatch):
    """Spares a folder's tests the child processes, which would take most of their time."""
    monkeypatch.setattr("onnxfold._verify.running.runnable.IsolatedSession", _InProcess)


def verification(text, opset=17, weights=None, **options):
    """Gives the verdict of a simplification in which nothing was undone."""
    report = onnxfold.simplify(parse(text, opset, **(weights or {})), **options).report
    assert not report.undone
    return report.verification


def compared(text, first, second, **options):
    """Compares the two models that the text is with each of these put in."""
    return onnxfold.compare(parse(text % first), parse(text % second), **options).verification


def verdict(first, second):
    return onnxfold.compare(first, second).verification.verdict


def verifier_of(model, edge_cases=(), **options):
    return Simplification(model, Options(**options), lambda _: None).verifier(edge_cases)


def judged(text, first, second, edge_cases=EdgeCase, opset=17):
    """Gives the verdict on a second model as if it were the result of the first."""
    work = Simplification(parse(text % second, opset), Options(), lambda _: None)
    other = work.prepared(Journal())
    Propagator(other).infer_graph(other.graph)
    seal(other)
    return verifier_of(parse(text % first, opset), edge_cases).check(other)


def feeds(model, **options):
    """Gives the inputs that are generated for a model, all of which it must run on."""
    reference = verifier_of(model, **options).reference
    assert not reference.refusals
    return reference.feeds


def with_wrong_rule(model, op, propose=lambda b, node: node.inputs[0]):
    """Simplifies with one more rule, by default one that drops the op."""
    rules = RuleSet([Rule("faulty", "", (op,), propose)]) + Plan.rules
    return simplify_by(Plan(17, rules), model)


def branching(inputs, condition):
    """Gives the text of a model whose then branch takes the name of an op."""
    return f"""({inputs}) => (float[B,N] y) {{ {condition}
        ["gate"] y = If(c) <then_branch = t () => (float[B,N] a) {{ a = %s(x) }},
                            else_branch = e () => (float[B,N] b) {{ b = Relu(x) }}> }}"""


def on_size(comparison, size):
    limit = f"k = Constant<value_ints = [{size}]>()"
    return branching("float[B,N] x", f"{limit} s = Shape<start = 1>(x) c = {comparison}(s, k)")
