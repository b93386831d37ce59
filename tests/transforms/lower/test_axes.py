import pytest
from helpers import model_of, ops, simplify_by

from onnxfold._driver.plan import Plan
from onnxfold._rewrite.profile import Violation
from onnxfold._rewrite.rules import RuleSet
from onnxfold._transforms.lower.sorting import top_k_by_comparing


class RefusingTopK:
    def __init__(self, sure):
        self.sure = sure

    def violations(self, node):
        return [Violation("test", "It is illegal.", sure=self.sure)] if node.op == "TopK" else []


@pytest.mark.parametrize(
    ("length", "sure", "is_lowered", "warns"),
    [
        (12, False, True, False),
        (3000, False, False, False),
        ("N", False, False, False),
        ("N", True, True, True),
    ],
)
def test_a_form_that_compares_all_pairs_is_for_small_sizes_or_sure_violations(
    length, sure, is_lowered, warns
):
    plan = Plan(17, tables=(RefusingTopK(sure),), lowerings=RuleSet.of(top_k_by_comparing))
    model = model_of(f"float[{length}] x", "y, z = TopK(x, [9])")
    result = simplify_by(plan, model, verify=False)
    assert ("TopK" not in ops(result.model)) == is_lowered
    assert any("largest sizes" in each for each in result.report.warnings) == warns
