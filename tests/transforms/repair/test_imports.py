import pytest
from helpers import parse
from transforms.repair.models import assert_repaired_to


@pytest.mark.parametrize(
    ("node", "version"),
    [
        ("com.microsoft.Gelu(x)", 1),
        ("ai.onnx.ml.LabelEncoder<keys_floats = [0.0], values_floats = [1.0]>(x)", 2),
    ],
)
def test_a_domain_that_is_not_imported(node, version):
    broken, right = (parse(f"(float[N] x) => (float[N] y) {{ y = {node} }}") for _ in range(2))
    del broken.opset_import[1:], right.opset_import[1:]
    right.opset_import.add(domain=right.graph.node[0].domain, version=version)
    assert assert_repaired_to(broken, right, "Imported").opset_import == right.opset_import
