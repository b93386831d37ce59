"""Narrow integers, bits and quantisation, as TensorRT needs them."""

import numpy as np
import onnx
import pytest
from rule_checks import keeps, lowers

from onnxfold._targets.limits import reads_sparse_initializer

BYTES = np.array([[0, 1, 127], [128, 200, 255]], np.uint8)
SIGNED = BYTES.view(np.int8)


def computes_narrow(node):
    """Only an input may be narrow, and only a Cast may read it."""
    narrow = [value for value in node.inputs if value.fact.dtype in (2, 3, 4, 5, 12)]
    return node.op != "<exit>" and any(node.op != "Cast" or value.producer for value in narrow)


def on(x, nodes, result="float[?,?]"):
    name = "float" if x.dtype.kind == "f" else x.dtype.name
    return f"({name}[2,3] x) => ({result} y) {{ {nodes} }}", {"feeds": [{"x": x}]}


TO_FLOAT = "  y = Cast<to = 1>(t)"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        on(BYTES, "t = Transpose(x)" + TO_FLOAT),
        on(BYTES, "y = Transpose(x)", "uint8[3,2]"),
        on(BYTES, "a = Add(x, x)  t = Sub(a, k)" + TO_FLOAT),
        on(BYTES, "y = Less(x, k)", "bool[2,3]"),
        on(SIGNED, "y = Mul(x, x)", "int8[2,3]"),
        on(BYTES, "t = Cast<to = 3>(x)" + TO_FLOAT),
        on(BYTES.astype(np.int64) * 3 - 2**40, "t = Cast<to = 2>(x)" + TO_FLOAT),
        on(BYTES.astype(np.int32) * 999, "a = Cast<to = 5>(x)  t = Neg(a)" + TO_FLOAT),
        on(BYTES.astype(np.int64) << 24, "a = Cast<to = 12>(x)  t = Add(a, a)" + TO_FLOAT),
        on(BYTES, 't = Resize(x, "", s)' + TO_FLOAT),
    ],
)
def test_narrow_integers_are_widened(text, options):
    weights = {"k": np.uint8(130), "s": np.array([1, 2], np.float32)}
    lowers("widen-integers", text, weights=weights, illegal=computes_narrow, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        on(BYTES, 't = Resize<mode = "linear">(x, "", s)' + TO_FLOAT),
        on(BYTES, 't = ScatterND<reduction = "add">(x, i, x)' + TO_FLOAT),
        on(BYTES.astype(np.int64) << 24, "a = Cast<to = 12>(x)  t = Mul(a, a)" + TO_FLOAT),
    ],
)
def test_work_that_depends_on_the_type_stays(text, options):
    weights = {"i": np.array([[0], [1]]), "s": np.array([1, 2], np.float32)}
    keeps("widen-integers", text, weights=weights, illegal=computes_narrow, **options)


def reads_constant_bytes(node):
    return any(value.tensor and value.fact.dtype in (2, 3) for value in node.inputs)


def test_a_constant_of_bytes_is_cast():
    options = {"weights": {"k": SIGNED, "s": np.float32(2)}, "illegal": reads_constant_bytes}
    text = "(int8[2,3] x) => (int8[2,3] y) { y = Max(x, k) }"
    assert lowers("constant-as-cast", text, **options) == ["Cast", "Max"]
    text = "(float[2,3] x) => (float[2,3] y) { w = DequantizeLinear(k, s)  y = Add(x, w) }"
    keeps("constant-as-cast", text, **options)


def test_halves_are_computed_in_float32():
    text = "(%s[2,3] x) => (%s[2,3] y) { y = Mish(x) }"
    options = {"illegal": lambda node: node.op == "Mish" and node.inputs[0].fact.dtype != 1}
    left = lowers("compute-in-float32", text % ("float16", "float16"), 18, **options)
    assert left == ["Cast", "Mish", "Cast"]
    keeps("compute-in-float32", text % ("float", "float"), 18)


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_is_written_out(places):
    values = onnx.numpy_helper.from_array(np.array([2, 3], np.float32), "w")
    indices = onnx.numpy_helper.from_array(np.array(places))
    weights = {"w": onnx.helper.make_sparse_tensor(values, indices, [2, 3])}
    text = "(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }"
    lowers("sparse-as-dense", text, weights=weights, illegal=reads_sparse_initializer)


def is_asymmetric(node):
    if "QuantizeLinear" not in node.op.replace("Dequ", "Qu"):
        return False
    point = node.input(2)
    return node.inputs[0].fact.dtype in (2, 21) or bool(point and point.constant.array().any())


WEIGHT = "(float[2,3] x) => (float[2,3] y) { w = DequantizeLinear%s(k, s, z)  y = Add(x, w) }"


def uint8(*numbers):
    return np.array(numbers, np.uint8)


@pytest.mark.parametrize(
    ("attributes", "s", "z"),
    [
        ("", np.float32(2), np.uint8(128)),
        ("<axis = 0>", (2,), uint8(0, 200)),
        ("<block_size = 2>", (2, 2), uint8([0, 3], [100, 250])),
    ],
)
def test_a_weight_is_centred(attributes, s, z):
    weights = {"k": BYTES, "s": s, "z": z}
    left = lowers("centre-quantized-weight", WEIGHT % attributes, 21, weights, is_asymmetric)
    assert left == ["DequantizeLinear", "Add"]


@pytest.mark.parametrize("z", [127, 129])
def test_a_weight_that_would_not_fit_is_not_centred(z):
    weights = {"k": BYTES, "s": np.float32(2), "z": np.uint8(z)}
    keeps("centre-quantized-weight", WEIGHT % "", 21, weights, is_asymmetric)


def test_a_bias_is_not_centred():
    weights = {"k": SIGNED.astype(np.int32), "s": np.float32(2), "z": np.int32(0)}
    keeps("centre-quantized-weight", WEIGHT % "", weights=weights)


def test_a_pair_around_128_is_centred():
    text = """(float[N,9] x) => (float[N,9] y) <float s = {0.01}, uint8 a = {%d}, uint8 b = {%d}> {
        q = QuantizeLinear(x, s, a)  y = DequantizeLinear(q, s, b) }"""
    lowers("centre-quantized-pair", text % (128, 128), illegal=is_asymmetric)
    wider = (text % (128, 128)).replace("uint8", "uint16")
    keeps("centre-quantized-pair", wider, 21, illegal=is_asymmetric)
    keeps("centre-quantized-pair", (text % (0, 0)).replace("s, a)", "s)"), illegal=is_asymmetric)
    keeps("centre-quantized-pair", WEIGHT % "", weights={"k": BYTES, "s": (), "z": np.uint8(128)})
    keeps("centre-quantized-pair", text % (127, 128), illegal=is_asymmetric)
    keeps("centre-quantized-pair", text % (128, 127), illegal=is_asymmetric)


def test_a_packed_weight_is_transposed():
    text = """(float[3,2] x) => (float[3,2] y) <float s = {2}> {
        t = Transpose(k)  w = DequantizeLinear(t, s)  y = Add(x, w) }"""
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    weights = {"k": np.array([[1, -2, 3], [-8, 5, 7]]).astype(int4)}
    left = lowers("rearrange-quantized-weight", text, 21, weights, skip=["fold-constants"])
    assert left == ["DequantizeLinear", "Add"]


def test_a_table_is_dequantized_before_the_gather():
    text = """(int64[N] x) => (float[N,3] y) {
        rows = Gather(k, x)  y = DequantizeLinear(rows, s) }"""
    left = lowers("dequantize-before-gather", text, weights={"k": SIGNED, "s": np.float32(2)})
    assert left == ["DequantizeLinear", "Gather"]
    computed = text.replace("x) =>", "x, int8[2,3] k) =>")
    keeps("dequantize-before-gather", computed, weights={"s": np.float32(2)})
    keeps("dequantize-before-gather", text, weights={"k": SIGNED, "s": (3,)})


@pytest.mark.parametrize("x", [BYTES, SIGNED.astype(np.int32)])
def test_bits_are_inverted_and_masked(x):
    text, options = on(x, "y = BitwiseNot(x)", f"{x.dtype}[2,3]")
    assert lowers("invert-by-subtracting", text, 18, **options) == ["Sub"]
    text = text.replace("BitwiseNot(x)", "BitwiseAnd(k, x)")
    masks = {"k": np.array([0, 1, 15], x.dtype)}
    assert lowers("mask-as-modulo", text, 18, masks, **options) == ["Mod"]
    for mask in (np.array(6), np.array(-1), np.array(np.iinfo(x.dtype).max)):
        keeps("mask-as-modulo", text, 18, {"k": mask.astype(x.dtype)}, **options)


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_bits_are_shifted(direction):
    text, options = on(BYTES, f'y = BitShift<direction = "{direction}">(x, k)', "uint8[2,3]")
    lowers("shift-as-product", text, weights={"k": uint8(0, 4, 7)}, **options)
    keeps("shift-as-product", text, weights={"k": uint8(8)}, **options)
