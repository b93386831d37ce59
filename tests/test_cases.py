"""Every rule has its cases, in the right place, and a case that is wrong fails."""

import inspect
import re
from collections import Counter
from pathlib import Path

import pytest
from cases import cases_by_file, cases_by_rule, hit, miss
from helpers import constants, graph, parse

from onnxfold._targets import every_lowering
from onnxfold._transforms.catalogue import DEFAULT_RULES, LAYERS, OPT_IN, RULES
from onnxfold._transforms.passes import PASSES
from tools.mirror import mirror_of

TWO_NEGS = graph("float[2] x", "a = Neg(x) b = Neg(a) y = Tanh(b)")


def names_with(applies):
    cases = (case for each in cases_by_rule().values() for case in each)
    return {case.rule for case in cases if case.applies == applies}


def has_a_guard(lowering):
    return re.search(
        r"return (.* else )?None\b(?!\))|\.decline\(", inspect.getsource(lowering.propose)
    )


def test_every_rule_has_a_hit():
    assert {*PASSES, *RULES, *(rule.name for rule in every_lowering())} - names_with(True) == set()


def test_every_rule_with_a_guard_has_a_near_miss():
    guarded = {rule.name for rule in every_lowering() if has_a_guard(rule)}
    assert {*PASSES, *RULES, *guarded} - names_with(False) == set()


def test_a_case_is_in_the_file_that_mirrors_its_rule():
    rules = DEFAULT_RULES + OPT_IN + LAYERS + every_lowering()
    sources = {rule.name: rule.propose.__module__.replace(".", "/") + ".py" for rule in rules}
    misplaced = {
        case.rule: str(mirror_of(sources[case.rule]))
        for file, cases in cases_by_file().items()
        for case in cases
        if case.rule in sources and mirror_of(sources[case.rule]) != Path("tests", file)
    }
    assert misplaced == {}


def test_no_two_cases_of_a_rule_share_a_name():
    names = Counter(str(case) for cases in cases_by_rule().values() for case in cases)
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    "case",
    [
        miss("no-such-rule", "the rule does not exist", TWO_NEGS),
        miss("drop-double-negation", "it applies", TWO_NEGS),
        hit("merge-slices", "it does not apply", TWO_NEGS),
        hit("drop-double-negation", "other ops are left", TWO_NEGS, left="Neg"),
        hit("drop-double-negation", "another count", TWO_NEGS, left={"Tanh": 0}),
    ],
    ids=str,
)
def test_a_wrong_case_fails(case):
    with pytest.raises(AssertionError):
        case.check()


def test_only_a_node_s_inputs_are_constants_written_in_place():
    model = parse("""(float[2,3,4] x) => (y) <int64[3] s = {1, 2, 3}> {
        t = Transpose<perm = [0, 2, 1]>(x)   g = Gather(t, -1)   y = Mul(g, [0.5,2]) }""")
    found = {name: (str(each.dtype), each.tolist()) for name, each in constants(model).items()}
    assert found == {"s": ("int64", [1, 2, 3]), "k0": ("int64", -1), "k1": ("float32", [0.5, 2])}
