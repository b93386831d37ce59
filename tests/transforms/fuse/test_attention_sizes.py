import pytest
from helpers import checked, model_of, ops, unverified


@pytest.mark.parametrize(
    ("kind", "batch", "is_fused", "is_assumed"),
    [("float", "B", True, True), ("float", "2", True, False), ("double", "B", False, False)],
)
def test_sizes_are_assumed_only_for_an_attention_that_needs_it(kind, batch, is_fused, is_assumed):
    body = "s = MatMul(x, x) p = Softmax(s) y = MatMul(p, x)"
    result = checked(model_of(f"{kind}[{batch},2,3,3] x", body, 23), opset=23)
    assert ("Attention" in ops(result.model)) == is_fused
    assert ("attention-sizes" in result.report.assumptions) == is_assumed


def test_only_a_softmax_is_searched_for_scores():
    model = model_of("float[B,2,3] x", "r = RandomUniform<shape = [3]>() y = Add(x, r)", 23)
    assert not unverified(model, opset=23).report.assumptions
