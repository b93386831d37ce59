import re
from pathlib import Path

import pytest

from onnxfold._passes import PASSES
from onnxfold._rules import RULES

TESTS = "".join(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("test_*.py"))


@pytest.mark.parametrize("check", ["fires", "spares"])
def test_each_rule_and_pass_has_a_hit_and_a_near_miss(check):
    covered = set(re.findall(rf'\b{check}\(\s*"([a-z-]+)"', TESTS))
    assert {*RULES, *PASSES} - covered == set()
