"""Verifying a model with another interface, or in float32, against the original."""

import numpy as np
import pytest
from helpers import model_of, ops

import onnxfold
from onnxfold._transforms.surgery import channels_last


def conv(shape="N,3,6,6"):
    return model_of(f"float[{shape}] x", "y = Conv(x, w)", w=(4, 3, 1, 2))


@pytest.mark.parametrize(
    ("shape", "pin"), [("N,3,6,6", None), ("1,3,6,6", ["n", 6, 6, 3]), ("1,3,6,6", [1, 8, "w", 3])]
)
def test_the_original_is_run_in_its_own_types_and_layouts(shape, pin):
    result = onnxfold.simplify(
        conv(shape),
        pin and {"x": pin},
        rename="y=out",
        input_types="x:uint8",
        output_types="y:float16",
        channels_last="*",
        strict=True,
    )
    assert ops(result.model) == ["Cast", "Transpose", "Conv", "Transpose", "Cast"]


def test_a_fault_in_the_edit_itself_is_found(monkeypatch):
    after_input = channels_last.after_input

    def swapping_height_and_width(model, value, op, attributes, suffix):
        after_input(model, value, op, {"perm": (0, 3, 2, 1)}, suffix)

    monkeypatch.setattr(channels_last, "after_input", swapping_height_and_width)
    with pytest.raises(onnxfold.VerificationError, match="differs"):
        onnxfold.simplify(conv(), channels_last="x")


def test_floats_for_integers_are_whole_numbers():
    model = model_of("int64[N] x", "u = Unsqueeze(x, [0]) y = Cast<to = 1>(u)")
    result = onnxfold.simplify(model, input_types="x:float32", strict=True)
    assert (ops(result.model), result.report.undone) == (["Unsqueeze"], ())
    with pytest.raises(onnxfold.OptionError, match=r"holds 0\.5, which its old type"):
        onnxfold.simplify(model, input_types="x:float32", test_data={"x": [0.5]})


@pytest.mark.parametrize(
    ("inputs", "text", "new"),
    [
        ("float[4] x", "y = Tanh(x)", "int32"),
        ("float[4] x", "y = Add(x, 100000.)", "float16"),
        ("int64[4] x", "y = Add(x, 300)", "uint8"),
        ("int64[4] x", "y = Add(x, 16777216)", "float32"),
    ],
)
def test_an_output_that_does_not_fit_its_new_type_is_refused(inputs, text, new):
    with pytest.raises(onnxfold.VerificationError, match=f"'y' holds .*, which {new} cannot"):
        onnxfold.simplify(model_of(inputs, text), output_types={"y": new})


def in_float32(dtype, text, **weights):
    result = onnxfold.simplify(model_of(f"{dtype}[N,4] x", text, **weights), float32=True)
    return result.report.verification


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "double"])
def test_float32_is_compared_with_the_old_type(dtype):
    found = in_float32(dtype, "t = Tanh(x) y = Mul(t, x)")
    assert found.verdict == "verified"
    assert f"In {dtype.replace('double', 'float64')}, it is up to" in found.reason


def test_float32_is_refused_where_float64_is_needed():
    with pytest.raises(onnxfold.VerificationError, match="Float32 is too coarse"):
        in_float32("double", "t = Add(x, w) y = Sub(t, w)", w=np.float64(1e9))


def test_an_original_that_overflows_leaves_float32_unverified():
    found = in_float32("float", "m = Mul(x, 100000.) h = Cast<to = 10>(m) y = Cast<to = 1>(h)")
    assert found.verdict == "not verified"
    assert "In float16, it was not shown to agree" in found.reason
