import re
from pathlib import Path

import pytest
from rule_examples import examples

from onnxfold._transforms.catalogue import RULES, lowerings
from onnxfold._transforms.passes import PASSES

TESTS = "".join(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("test_*.py"))


@pytest.mark.parametrize("check", ["fires|lowers", "spares|keeps"])
def test_each_rule_and_pass_has_a_hit_and_a_near_miss(check):
    covered = set(re.findall(rf'\b(?:{check})\(\s*"([a-z0-9-]+)"', TESTS))
    applies = "lowers" in check
    covered |= {e.rule for each in examples().values() for e in each if e.applies == applies}
    names = {*RULES, *PASSES}
    if applies:  # many lowerings have no guard, and so no near miss
        names |= {rule.name for rule in lowerings()}
    assert names - covered == set()
