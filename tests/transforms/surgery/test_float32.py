"""`--float32`."""

import numpy as np
import onnx
import pytest
from helpers import branches, constants, model_of, ops, parse, run, unverified
from onnx import TensorProto

import onnxfold


def as_float32(model, **options):
    before = model.SerializeToString()
    result = unverified(model, float32=True, **options).model
    assert model.SerializeToString() == before
    return result


@pytest.mark.parametrize("name", ["float16", "bfloat16", "double"])
def test_every_value_becomes_float32(name):
    number = TensorProto.DataType.Value(name.upper())
    choice = branches("t = Mul(x, w)", f"t = Cast<to = {number}>(c)")
    text = f"""({name}[2] x, bool c) => ({name}[2] y, seq({name}) z) {{
        i = If{choice}(c) s = Shape(x) o = ConstantOfShape<value = {name}[1] {{0}}>(s)
        y = Add(i, o) z = SequenceConstruct(x, y) }}"""
    weight = np.array([0.5, 3], onnx.helper.tensor_dtype_to_np_dtype(number))
    result = as_float32(parse(text, w=weight))
    y, z = run(result, x=np.float32([1.0001, 2]), c=np.array(True))
    np.testing.assert_array_equal(y, np.float32([1.0001, 2]) * np.float32([0.5, 3]))
    assert z[0].dtype == np.float32
    assert name not in onnx.printer.to_text(result)


def test_the_casts_of_a_mixed_model_go():
    model = model_of("float[2] x", "h = Cast<to = 10>(x) r = Relu(h) y = Cast<to = 1>(r)")
    assert ops(as_float32(model)) == ["Relu"]


def test_an_input_with_a_default_is_converted():
    model = parse("(double[2] x, double[2] w) => (y) { y = Add(x, w) }", w=np.ones(2))
    assert run(as_float32(model), x=np.float32([1, 2]))[0].tolist() == [2, 3]


@pytest.mark.parametrize(("node", "options"), [("vendor.Odd", {}), ("Relu", {"keep": "Relu"})])
def test_an_unknown_or_kept_node_keeps_its_types(node, options):
    model = parse(f"(float16[2] x) => (float16[2] y) {{ y = {node}(x) }}")
    result = as_float32(model, **options)
    first, _, last = result.graph.node
    assert (first.attribute[0].i, last.attribute[0].i) == (TensorProto.FLOAT16, TensorProto.FLOAT)
    assert result.graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT


def test_an_undeclared_type_behind_an_unknown_op_is_refused():
    model = model_of("float16[2] x", "t = vendor.Odd(x) y = Add(t, x)")
    with pytest.raises(onnxfold.OptionError, match="The type of 't' behind Odd"):
        as_float32(model)


@pytest.mark.parametrize("limit", ["min", "max", "tiny"])
def test_a_limit_of_float64_becomes_that_of_float32(limit):
    model = model_of("double[2] x", "y = Add(x, w)", w=getattr(np.finfo(np.float64), limit))
    assert constants(as_float32(model))["w"] == getattr(np.finfo(np.float32), limit)


@pytest.mark.parametrize("number", [1e60, -1e60, 1e-60])
def test_a_constant_that_would_be_lost_is_refused(number):
    with pytest.raises(onnxfold.OptionError, match=r"'w' holds .*, which float32 cannot"):
        as_float32(model_of("double[2] x", "y = Add(x, w)", w=np.float64(number)))
