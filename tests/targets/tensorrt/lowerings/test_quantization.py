import numpy as np
import onnx
from cases import hit, miss
from helpers import graph
from transforms.lower.models import reading

from onnxfold._graph import dtypes

BYTES = np.array([[0, 1, 127], [128, 200, 255]], np.uint8)
SIGNED = BYTES.view(np.int8)


def is_asymmetric(node):
    if "QuantizeLinear" not in node.op.replace("Dequ", "Qu"):
        return False
    point = node.input(2)
    return node.inputs[0].fact.dtype in (2, 21) or bool(point and point.constant.array().any())


WEIGHT = "(float[2,3] x) => (float[2,3] y) { w = DequantizeLinear%s(k, s, z)  y = Add(x, w) }"


def uint8(*numbers):
    return np.array(numbers, np.uint8)


PAIR = """(float[N,9] x) => (float[N,9] y) <float s = {0.01}, uint8 a = {%d}, uint8 b = {%d}> {
    q = QuantizeLinear(x, s, a)  y = DequantizeLinear(q, s, b) }"""

TABLE = """(int64[N] x) => (float[N,3] y) {
    rows = Gather(k, x)  y = DequantizeLinear(rows, s) }"""

X = "float[2,4] x"

INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)


def reads_constant_bytes(node):
    return any(value.tensor and value.fact.dtype in (2, 3) for value in node.inputs)


BYTE_CONSTANT_OPTIONS = {
    "weights": {"k": SIGNED, "s": np.float32(2)},
    "illegal": reads_constant_bytes,
}
ZEROS = {"o": np.uint8(9), "p": np.uint8(3)}


def reads_a_constant(node):
    return any(value.tensor is not None for value in node.inputs)


# fmt: off
CASES = [
    hit("centre-quantized-weight", "one zero point",
        WEIGHT % "", 21, {"k": BYTES, "s": np.float32(2), "z": np.uint8(128)},
        illegal=is_asymmetric, left="DequantizeLinear Add"),
    hit("centre-quantized-weight", "a zero point for each row",
        WEIGHT % "<axis = 0>", 21, {"k": BYTES, "s": (2,), "z": uint8(0, 200)},
        illegal=is_asymmetric, left="DequantizeLinear Add"),
    hit("centre-quantized-weight", "zero points in blocks",
        WEIGHT % "<block_size = 2>", 21,
        {"k": BYTES, "s": (2, 2), "z": uint8([0, 3], [100, 250])}, illegal=is_asymmetric,
        left="DequantizeLinear Add"),
    miss("centre-quantized-weight", "a level would be too large",
        WEIGHT % "", 21, {"k": BYTES, "s": np.float32(2), "z": np.uint8(127)},
        illegal=is_asymmetric),
    miss("centre-quantized-weight", "a level would be too small",
        WEIGHT % "", 21, {"k": BYTES, "s": np.float32(2), "z": np.uint8(129)},
        illegal=is_asymmetric),
    miss("centre-quantized-weight", "a bias is not centred",
        WEIGHT % "", weights={"k": SIGNED.astype(np.int32), "s": np.float32(2), "z": np.int32(0)}),
    miss("centre-quantized-weight", "a weight with no zero point does not fit",
        graph(X, "d = DequantizeLinear(w, 0.5) y = Add(x, d)"),
        weights={"w": np.uint8([1, 2, 3, 200])}, **reading("DequantizeLinear", dtypes.UINT8)),
    miss("centre-quantized-weight", "the weight is no unsigned integer",
        graph(X, "d = DequantizeLinear(w, 0.5) y = Add(x, d)"),
        weights={"w": np.int32([1, 2, 3, 4])}),

    hit("centre-quantized-pair", "both zero points are 128",
        PAIR % (128, 128), illegal=is_asymmetric),
    miss("centre-quantized-pair", "uint16",
        (PAIR % (128, 128)).replace("uint8", "uint16"), 21, illegal=is_asymmetric),
    miss("centre-quantized-pair", "the first has no zero point",
        (PAIR % (0, 0)).replace("s, a)", "s)"), illegal=is_asymmetric),
    miss("centre-quantized-pair", "a weight has no QuantizeLinear",
        WEIGHT % "", weights={"k": BYTES, "s": (), "z": np.uint8(128)}),
    miss("centre-quantized-pair", "the first zero point is 127",
        PAIR % (127, 128), illegal=is_asymmetric),
    miss("centre-quantized-pair", "the second zero point is 127",
        PAIR % (128, 127), illegal=is_asymmetric),
    miss("centre-quantized-pair", "an input has no QuantizeLinear",
        graph("uint8[4] x", "y = DequantizeLinear(x, 0.5, o)"), weights={"o": np.uint8(128)}),
    miss("centre-quantized-pair", "neither has a zero point",
        graph(X, "q = QuantizeLinear(x, 0.5) y = DequantizeLinear(q, 0.5)")),

    hit("rearrange-quantized-weight", "a packed weight is transposed",
        """(float[3,2] x) => (float[3,2] y) <float s = {2}> { t = Transpose(k)
            w = DequantizeLinear(t, s) y = Add(x, w) }""", 21,
        {"k": np.array([[1, -2, 3], [-8, 5, 7]]).astype(INT4)},
        skip=["fold-constants"], left="DequantizeLinear Add"),

    hit("dequantize-before-gather", "a constant table",
        TABLE, weights={"k": SIGNED, "s": np.float32(2)}, left="DequantizeLinear Gather"),
    miss("dequantize-before-gather", "the table is an input",
        TABLE.replace("x) =>", "x, int8[2,3] k) =>"), weights={"s": np.float32(2)}),
    miss("dequantize-before-gather", "a scale for each column",
        TABLE, weights={"k": SIGNED, "s": (3,)}),
    miss("dequantize-before-gather", "no DequantizeLinear follows",
        graph("int64[2] x", "y = Gather(w, x)"), weights={"w": np.int8([[1, 2], [3, 4]])}),
    miss("dequantize-before-gather", "an input is gathered",
        graph("int8[2,4] x", "g = Gather(x, 1) y = DequantizeLinear(g, 0.5)")),

    hit("constant-as-cast", "an int8 operand",
        "(int8[2,3] x) => (int8[2,3] y) { y = Max(x, k) }", **BYTE_CONSTANT_OPTIONS,
        left="Cast Max"),
    miss("constant-as-cast", "a DequantizeLinear reads it",
        "(float[2,3] x) => (float[2,3] y) { w = DequantizeLinear(k, s)  y = Add(x, w) }",
        **BYTE_CONSTANT_OPTIONS),
    miss("constant-as-cast", "the constant is a float",
        graph(X, "y = Add(x, 0.5)"), illegal=reads_a_constant),
    miss("constant-as-cast", "a Cast reads it already",
        graph("float[1] x", "c = Cast<to = 1>(w) y = Add(x, c)"),
        weights={"w": np.arange(20000).astype(np.int8)}, illegal=reads_a_constant),
    miss("constant-as-cast", "an unknown op reads it",
        graph(X, "y = vendor.Op(x, o)"), weights=ZEROS, illegal=reads_a_constant, runs=False),
]
# fmt: on
