"""onnx's node test cases, lowered to the core ops that docs/core.md lists, and then run.

The page must name just the ops that stay. The quick profile takes one seeded case of each op.
"""

import random
import re
import tomllib
from collections import defaultdict
from pathlib import Path

import onnx
import pytest
from helpers import ops, simplify_by
from node_cases import IS_LONG, all_cases, assert_right_outputs, outcomes, variant

from onnxfold._base.options import Options
from onnxfold._driver.plan import Plan
from onnxfold._graph import OLDEST_OPSET
from onnxfold._targets.described import target_for

PAGE = (Path(__file__).parents[2] / "docs/core.md").read_text("utf-8")
TARGET = re.search(r"```toml target\n(.*?)```", PAGE, re.DOTALL)[1]
CORE = set(tomllib.loads(TARGET)["ops"])
IN_SOME_FORMS, IN_SOME_MODELS, NEVER = (
    set(re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))))
    for section in PAGE.split("\n## ")[1:]
)
STAYING = IN_SOME_MODELS | NEVER
STANDARD = {
    each.name
    for each in onnx.defs.get_all_schemas()
    if not each.domain and not onnx.defs.get_schema(each.name).deprecated
}


@pytest.fixture(scope="module")
def cases_by_op():
    found = defaultdict(list)
    for case in all_cases():
        nodes = [node for node in case.model.graph.node if node.op_type != "Constant"]
        if len(nodes) == 1 and not nodes[0].domain and "_expanded" not in case.name:
            found[nodes[0].op_type].append(case)
    return {op: found[op] for op in sorted(found.keys() & STANDARD - CORE)}


def is_lowered(case, target):
    """Lower it as it is or with constant parameters, and with dynamic sizes. Run what comes out."""
    opset = max(OLDEST_OPSET, *(each.version for each in case.model.opset_import))
    plan = Plan(opset, tables=(target,), lowerings=target.lowerings)

    def lowers(symbolic, constant):
        result = simplify_by(plan, variant(case, symbolic, constant), verify=False).model
        if not CORE.issuperset(ops(result)):
            return False
        assert assert_right_outputs(result, case), "nothing runs the result"
        return True

    return lowers(True, slice(0)) or lowers(False, slice(0)) or lowers(False, slice(1, None))


def test_every_op_is_lowered_rightly_or_listed(cases_by_op, tmp_path):
    (file := tmp_path / "core.toml").write_text(TARGET, "utf-8")
    target = target_for(Options(target=file))

    chosen = [
        (op, case)
        for op, cases in cases_by_op.items()
        for case in (cases if IS_LONG else [random.Random(op).choice(cases)])
    ]
    lowered = outcomes([case for _, case in chosen], lambda case: is_lowered(case, target))
    found = {(op, outcome) for (op, _), outcome in zip(chosen, lowered, strict=True)}
    listed = {(op, op not in STAYING) for op in cases_by_op} | {(op, False) for op in IN_SOME_FORMS}
    assert found == listed if IS_LONG else found <= listed


def test_an_op_without_a_case_is_not_said_to_be_lowered(cases_by_op):
    assert STANDARD - cases_by_op.keys() - CORE - STAYING == set()
