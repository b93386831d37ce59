import numpy as np
import pytest
from cases import hit, miss
from helpers import (
    model_of,
    ops,
    unverified,
)
from transforms.convert.models import converted, refusal

import onnxfold

BYTES = "(uint8[2,4] x, uint8[2,4] z) => (uint8[2,4] y) { y = %s(x, z) }"


def is_of_bytes(node):
    return node.op != "Cast" and any(str(x.fact).startswith("uint8") for x in node.inputs)


# fmt: off
CASES = [
    hit("compute-in-int32", "a product of bytes",
        BYTES % "Mul", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-int32", "int64 does not fit", BYTES.replace("uint8", "int64") % "Mul"),

    hit("compute-in-floats", "a maximum of bytes",
        BYTES % "Max", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-floats", "a product must wrap around", BYTES % "Mul", illegal=is_of_bytes),
]
# fmt: on


@pytest.mark.parametrize(
    ("call", "dtype", "new"),
    [("Mul(x, x)", "uint8", 13), ("Clip(x, k)", "int8", 11), ("Pad(x, p)", "int32", 10)],
)
def test_a_type_that_the_op_once_lacked_is_widened(call, dtype, new):
    text, x = f"({dtype}[3] x) => ({dtype}[?] y) {{ y = {call} }}", np.array([3, 100, 127], dtype)
    weights = {"k": np.array(7, dtype), "p": [1, 2]}
    converted(text, 14, new, weights, feeds=[{"x": x}])


def test_integers_are_not_computed_in_floats_that_would_round_them():
    text = "(int64[3] x) => (int64[?] y) { y = Pad(x, p) }"
    assert "int64" in refusal(text, 14, 10, {"p": [1, 2]})


def test_int64_is_not_narrowed_to_find_a_form():
    model = model_of("int64[2] x, int64[2] w", "y = Less(x, w)", 9)
    with pytest.raises(onnxfold.OptionError, match="is of the type int64"):
        unverified(model, opset=8)


def test_half_floats_are_summed_as_float32():
    model = model_of("float16[4] x", "y = CumSum(x, 0)", 14)
    assert ops(unverified(model, opset=13).model) == ["Cast", "CumSum", "Cast"]
