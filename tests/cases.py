"""A rule's hits and near misses, as data.

The test file that mirrors a rule's source file lists them in `CASES`. conftest.py makes a test of
each, and the examples in docs/passes.md and docs/lowerings.md come from the same lists.

    CASES = [
        hit("merge-slices", "two Slices of one axis",
            graph("float[N,4] x", "t = Slice(x, [1], [9]) y = Slice(t, [1], [3])"), left="Slice"),
        miss("merge-slices", "the first runs backwards",
            graph("float[6] x", "t = Slice(x, [4], [0], [0], [-1]) y = Slice(t, [1], [3])")),
    ]

The rule must apply to a `hit`, and must not apply to a `miss`. Either way the model is simplified
with verification off, and then the original and the result are run and must agree.

The arguments of both are:

    rule      Its name, as `--skip` takes it. A lowering or an opt-in rule is switched on.
    name      The form that a hit shows, or the guard that stops a miss.
    text      The model in ONNX's text form; see `helpers.parse` for constants written in place.
              `graph(inputs, body)` saves declaring the outputs.
    opset     17 by default.
    weights   Initializers by name. A tuple is a shape, to be filled with random numbers.

and, as keywords only:

    left      The ops of the result in order, as "Neg Slice"; or some counts, as {"Softmax": 0}.
    illegal   For a lowering: the ops to refuse, or a function that says so of a node. By default
              they are the ops that the lowering is for.
    then      For a lowering: the names of other lowerings that its result needs.
    sizes     For each run, the sizes that the dynamic dimensions take in turn.
    feeds     The inputs of each run, in place of random ones.
    runner    What runs the models, if onnxruntime cannot: onnx's ReferenceEvaluator.
    runs      False if nothing can run the model. Only whether the rule applies is then checked.

Any other keyword goes to `onnxfold.simplify`.
"""

import importlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path

from helpers import SIZES, Refusing, checked, op_counts, ops, parse, session, simplify_by

from onnxfold._driver.names import every_name
from onnxfold._driver.plan import Plan
from onnxfold._rewrite.rules import RuleSet
from onnxfold._targets import every_lowering
from onnxfold._transforms.catalogue import OPT_IN
from onnxfold._transforms.fuse import LAYERS

TESTS = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    rule: str
    name: str
    applies: bool
    text: str
    opset: int
    weights: dict
    options: dict = field(default_factory=dict)
    left: str | dict[str, int] | None = None
    illegal: Collection[str] | Callable | None = None
    then: Sequence[str] = ()
    sizes: Sequence[Sequence[int]] = SIZES
    feeds: Sequence[dict] | None = None
    runner: Callable = session
    runs: bool = True

    def __str__(self):
        return f"{self.rule}: {self.name}"

    def model(self):
        return parse(self.text, self.opset, **self.weights)

    def plan(self):
        """Return the plan that switches the rule on, or None if it runs by default."""
        if lowering := _find(self.rule, every_lowering()):
            chosen = RuleSet.of(lowering, *(every_lowering()[name] for name in self.then))
            return Plan(
                self.opset, tables=(Refusing(self.illegal or lowering.ops),), lowerings=chosen
            )
        if opt_in := _find(self.rule, OPT_IN):
            return Plan(self.opset, rules=Plan.rules + RuleSet.of(opt_in))
        return Plan(self.opset) if _find(self.rule, LAYERS) else None

    def simplify(self, model=None):
        """Return the Result for the case's model or for a variant of it. Nothing is run."""
        return simplify_by(
            self.plan(), self.model() if model is None else model, verify=False, **self.options
        )

    def check(self):
        """Assert all that the case says, and return the ops that are left."""
        assert self.rule in _names(), f"There is no rule or pass '{self.rule}'."
        if self.runs:
            how = {"plan": self.plan(), "runner": self.runner, **self.options}
            result = checked(self.model(), self.feeds, self.sizes, **how)
        else:
            result = self.simplify()
        if self.applies:
            assert self.rule in result.report.rewrites
        else:
            assert self.rule not in result.report.rewrites
        if isinstance(self.left, str):
            assert ops(result.model) == self.left.split()
        elif self.left:
            assert {op: op_counts(result.model)[op] for op in self.left} == self.left
        return ops(result.model)


def hit(rule, name, text, opset=17, weights=None, **keywords):
    return _case(rule, name, True, text, opset, weights or {}, **keywords)


def miss(rule, name, text, opset=17, weights=None, **keywords):
    return _case(rule, name, False, text, opset, weights or {}, **keywords)


def _case(*arguments, **keywords):
    own = {each.name: keywords.pop(each.name) for each in fields(Case) if each.name in keywords}
    return Case(*arguments, options=keywords, **own)


_names = cache(every_name)


def _find(name, rules):
    return next((rule for rule in rules if rule.name == name), None)


@cache
def cases_by_file():
    """Return the CASES of each test file that has some, by its path under tests/."""
    found = {}
    for path in sorted(TESTS.rglob("test_*.py")):
        if re.search(r"^from cases import .*^CASES\b", path.read_text("utf-8"), re.M | re.S):
            file = path.relative_to(TESTS)
            found[file] = importlib.import_module(".".join(file.with_suffix("").parts)).CASES
    return found


@cache
def cases_by_rule():
    found = {}
    for cases in cases_by_file().values():
        for case in cases:
            found.setdefault(case.rule, []).append(case)
    return found
