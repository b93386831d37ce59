import pytest
from helpers import checked, model_of, ops


@pytest.mark.parametrize(
    ("denial", "left"),
    [('ops = ["Sigmoid"]', "Mul Exp Add Div"), ("ranks = [5]", "Reshape Sigmoid Reshape")],
)
def test_an_op_is_decomposed_only_if_it_is_at_fault_itself(tmp_path, denial, left):
    (file := tmp_path / "npu.toml").write_text(f"deny.{denial}")
    result = checked(model_of("float[2,2,2,2,2] x", "y = Sigmoid(x)"), target=file)
    assert ops(result.model) == left.split()
