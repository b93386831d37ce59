"""`--input-type` and `--output-type`."""

import numpy as np
import onnx
import pytest
from helpers import model_of, ops, parse, run, unverified

import onnxfold


def types(ports):
    return {port.name: port.dtype for port in ports}


def test_wildcards_match_and_a_full_name_overrides():
    model = model_of("int64[2] a1, int64[2] a2, int64[2] b", "t = Add(a1, a2) y = Add(t, b)")
    result = unverified(model, input_types={"a2": np.uint8, "a*": "int32"}, output_types="*:fp32")
    assert types(result.report.after.inputs) == {"a1": "int32", "a2": "uint8", "b": "int64"}
    feed = {"a1": np.int32([2**31 - 1, 0]), "a2": np.uint8([1, 200]), "b": np.int64([0, -3])}
    (y,) = run(result.model, **feed)
    assert (y.dtype, y.tolist()) == (np.float32, [2**31, 197])
    assert "new-types-fit" in result.report.assumptions
    onnx.checker.check_model(result.model, full_check=True)


def test_the_callers_model_is_left_alone():
    model = parse("(float[2] x) => (float[2] y) { y = Abs(x) }")
    before = model.SerializeToString()
    unverified(model, input_types="x:uint8", output_types="y:float16")
    assert model.SerializeToString() == before


@pytest.mark.parametrize("name", ["x", "image"])
def test_a_renamed_input_goes_by_either_name(name):
    model = model_of("float[2] x", "y = Abs(x)")
    report = unverified(model, rename="x=image", input_types={name: "uint8"}).report
    assert types(report.after.inputs) == {"image": "uint8"}


def test_a_name_may_hold_a_colon():
    model = parse("(float[2] x) => (y) { y = Abs(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "x:0"
    assert types(unverified(model, input_types="x:0:uint8").report.after.inputs) == {"x:0": "uint8"}


def test_the_type_that_it_has_changes_nothing():
    result = unverified(model_of("float[2] x", "y = Abs(x)"), input_types="x:float")
    assert ops(result.model) == ["Abs"]


@pytest.mark.parametrize(
    ("inputs", "text", "options", "cause"),
    [
        ("float[2] x", "y = Abs(x)", {"input_types": "w:int32"}, "no input 'w'"),
        ("float[2] x", "y = Abs(x)", {"output_types": "x:int32"}, "no output 'x'"),
        ("float[2] x", "y = Abs(x)", {"input_types": "x:int33"}, "'int33' is no type"),
        ("float[2] x", "y = Abs(x)", {"input_types": "int32"}, "Write NAME:TYPE"),
        ("float[2] x", "y = Abs(x)", {"input_types": ["x:int32", "x:int8"]}, "given twice"),
        ("string[2] x", "y = Identity(x)", {"input_types": "x:int32"}, "'x' is string"),
        ("float[2] x", "y = SplitToSequence(x)", {"output_types": "y:int32"}, "tensor of numbers"),
        ("int64[2] x", "y = Gather(w, x)", {"input_types": "x:uint8"}, "among 257 entries"),
        ("float[2] x", "y = Abs(x)", {"input_types": "x:bf16"}, "no Cast to bfloat16"),
        ("float[2] x", "y = Abs(x)", {"input_types": "x:int8", "outputs": ["x"]}, "both an input"),
    ],
)
def test_what_cannot_be_right_is_refused(inputs, text, options, cause):
    with pytest.raises(onnxfold.OptionError, match=cause):
        unverified(model_of(inputs, text, 12, w=(257,)), **options)
