import numpy as np
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import of_rank, on, unary

BYTES = np.array([[0, 1, 127], [128, 200, 255]], np.uint8)
SIGNED = BYTES.view(np.int8)


def uint8(*numbers):
    return np.array(numbers, np.uint8)


def bits_are_shifted_options(direction):
    return on(BYTES, f'y = BitShift<direction = "{direction}">(x, k)', "uint8[2,3]")


EDGES = np.array([np.nan, np.inf, -np.inf, 0, 0.5, 1.5, -0.5, -2.5, 0.49999997, 1], np.float32)
INTEGERS = {"a": np.array([7, -7, 7, -7, 6, 0]), "b": np.array([3, 3, -3, -3, -3, 5])}


def binary(call, dtype, result=None):
    return f"({dtype}[n] a, {dtype}[n] b) => ({result or dtype}[n] y) {{ y = {call}(a, b) }}"


def mixes(node):
    return node.op == "Pow" and len({value.fact.dtype for value in node.inputs}) > 1


# fmt: off
CASES = [
    hit("invert-by-subtracting", "uint8",
        opset=18, **on(BYTES, "y = BitwiseNot(x)", "uint8[2,3]"), left="Sub"),
    hit("invert-by-subtracting", "int32",
        opset=18,
        **on(SIGNED.astype(np.int32), "y = BitwiseNot(x)",
            "int32[2,3]"), left="Sub"),

    hit("mask-as-modulo", "low bits of uint8",
        opset=18, weights={"k": np.array([0, 1, 15], np.uint8)},
        **on(BYTES, "y = BitwiseAnd(k, x)", "uint8[2,3]"), left="Mod"),
    hit("mask-as-modulo", "low bits of int32",
        opset=18, weights={"k": np.array([0, 1, 15], np.int32)},
        **on(SIGNED.astype(np.int32), "y = BitwiseAnd(k, x)",
            "int32[2,3]"), left="Mod"),
    miss("mask-as-modulo", "the uint8 mask has a gap",
        opset=18, weights={"k": np.array(6, np.uint8)},
        **on(BYTES, "y = BitwiseAnd(k, x)", "uint8[2,3]")),
    miss("mask-as-modulo", "the int32 mask has a gap",
        opset=18, weights={"k": np.array(6, np.int32)},
        **on(SIGNED.astype(np.int32), "y = BitwiseAnd(k, x)",
            "int32[2,3]")),
    miss("mask-as-modulo", "the uint8 mask has every bit",
        opset=18, weights={"k": ~np.array(0, np.uint8)},
        **on(BYTES, "y = BitwiseAnd(k, x)", "uint8[2,3]")),
    miss("mask-as-modulo", "the int32 mask is negative",
        opset=18, weights={"k": ~np.array(0, np.int32)},
        **on(SIGNED.astype(np.int32), "y = BitwiseAnd(k, x)",
            "int32[2,3]")),
    miss("mask-as-modulo", "the modulus would overflow uint8",
        opset=18, weights={"k": np.array(np.iinfo(np.uint8).max, np.uint8)},
        **on(BYTES, "y = BitwiseAnd(k, x)", "uint8[2,3]")),
    miss("mask-as-modulo", "the modulus would overflow int32",
        opset=18,
        weights={"k": np.array(np.iinfo(np.int32).max, np.int32)},
        **on(SIGNED.astype(np.int32), "y = BitwiseAnd(k, x)",
            "int32[2,3]")),

    *(
        hit("shift-as-product", direction,
            weights={"k": uint8(0, 4, 7)}, **bits_are_shifted_options(direction))
        for direction in ["LEFT", "RIGHT"]
    ),
    *(
        miss("shift-as-product", f"{direction} by all its bits",
            weights={"k": uint8(8)}, **bits_are_shifted_options(direction))
        for direction in ["LEFT", "RIGHT"]
    ),
    miss("shift-as-product", "signed integers",
        graph("int32[2] x", 'y = BitShift<direction = "RIGHT">(x, k)'),
        weights={"k": np.int32(1)}, runs=False),

    hit("expand-sign", "NaN and infinities", unary("Sign(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-round", "ties and infinities", unary("Round(x)", "n"), feeds=[{"x": EDGES}]),

    hit("expand-integer-mod", "the sign of the divisor",
        binary("Mod<fmod = 0>", "int64"), feeds=[INTEGERS]),
    hit("expand-integer-mod", "the sign of the dividend",
        binary("Mod<fmod = 1>", "int64"), feeds=[INTEGERS]),
    miss("expand-integer-mod", "floats", binary("Mod<fmod = 1>", "float")),

    hit("sum-as-additions", "a Mean", binary("Mean", "float")),

    hit("clip-as-extremes", "limits as attributes", unary("Clip<min = -1.0, max = 0.5>(x)"), 10),

    hit("integer-extreme-as-where", "Max", binary("Max", "int64"), feeds=[INTEGERS]),
    hit("integer-extreme-as-where", "Min", binary("Min", "int64"), feeds=[INTEGERS]),
    miss("integer-extreme-as-where", "floats", binary("Max", "float")),

    hit("power-in-one-type", "an integer exponent",
        "(float[n] x) => (float[n] y) { y = Pow(x, e) }", weights={"e": 5}, illegal=mixes,
        left="Pow"),
    hit("power-in-one-type", "a float64 exponent",
        "(float[n] x) => (float[n] y) { y = Pow(x, e) }", weights={"e": 0.1}, illegal=mixes,
        left={"Cast": 2}),
    miss("power-in-one-type", "an integer base",
        "(int64[n] x) => (int64[n] y) { y = Pow(x, e) }", weights={"e": np.int32(5)},
        illegal=mixes),

    *(
        hit("expand-expm1", f"precise at {x}",
            "(float[1] x) => (float[1] y) { y = Expm1(x) }", 29, feeds=[{"x": np.float32([x])}],
            runner=ReferenceEvaluator)
        for x in [1e-10, -1e-5, 3, -1, np.inf]
    ),

    *(
        hit("expand-log1p", f"precise at {x}",
            "(float[1] x) => (float[1] y) { y = Log1p(x) }", 29, feeds=[{"x": np.float32([x])}],
            runner=ReferenceEvaluator)
        for x in [1e-10, -1e-5, 3, -1, np.inf]
    ),

    hit("extremes-in-pairs", "extremes are taken in pairs",
        of_rank("y = Min(x, a, b)"), weights={"a": (3,), "b": (2, 1)},
        illegal=lambda n: len(n.inputs) > 2),

    hit("power-as-products", "a cube",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(3), 2)), weights={"k": np.float32(3)}),
    miss("power-as-products", "a fraction",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(2.5), 2)), weights={"k": np.float32(2.5)}),
    miss("power-as-products", "too many factors",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(9), 2)), weights={"k": np.float32(9)}),
    miss("power-as-products", "the exponent adds an axis",
        of_rank("y = Pow(x, k)", rank=max(np.ndim([[[3]]]), 2)),
        weights={"k": np.float32([[[3]]])}),
]
# fmt: on
