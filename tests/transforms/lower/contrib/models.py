"""Builders of models with onnxruntime's own ops, and the weights that they read."""

import numpy as np

RANDOM = np.random.default_rng(0)


def levels(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 120, shape).astype(dtype)


WEIGHTS = {
    "v": (8,), "u": (8,), "w": RANDOM.normal(0, 0.3, (8, 24)).astype(np.float32), "b": (24,),
    "kernel": (4, 3, 3), "table": (9, 8), "cos": (32, 2), "sin": (32, 2), "first": np.int64([3]),
    "s": np.float32(0.047), "t": np.float32(0.113), "wide": np.float32(1.37), "z": np.uint8(117),
    "q": levels(8, 6), "qt": levels(6, 8), "s6": (6,), "z6": levels(6), "c6": levels(6, dtype="i"),
    "packed": levels(6, 2, 8), "s12": (12,), "qk": levels(6, 3, 3), "s3": (3,), "z3": levels(3),
}  # fmt: skip

TOKENS_OF_8 = "float[2,3,8] x"
QUANTIZED = "a = QuantizeLinear(x, s, z)"


def contrib_graph(inputs, body, outputs="float[?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body.replace('ms.', 'com.microsoft.')} }}"


def quantized(node, rank=3):
    body = f"{QUANTIZED}   c = {node}   y = DequantizeLinear(c, t, z)"
    return contrib_graph(TOKENS_OF_8, body, f"float[{','.join('?' * rank)}] y")
