import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import binary, on

BYTES = np.array([[0, 1, 127], [128, 200, 255]], np.uint8)
SIGNED = BYTES.view(np.int8)


def uint8(*numbers):
    return np.array(numbers, np.uint8)


def bits_are_shifted_options(direction):
    return on(BYTES, f'y = BitShift<direction = "{direction}">(x, k)', "uint8[2,3]")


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

    *(
        hit("combine-bit-by-bit", f"{op} of {numbers.dtype}",
            binary(op, numbers.dtype), 18, feeds=[{"a": numbers.ravel(), "b": numbers.T.ravel()}])
        for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]
        for numbers in [BYTES, SIGNED.astype(np.int32) * 16_777_213]
    ),
    miss("combine-bit-by-bit", "64 bits", binary("BitwiseOr", "int64"), 18),
]
# fmt: on
