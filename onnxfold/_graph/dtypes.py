"""ONNX element types, and what each can hold."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

UNKNOWN: int = TensorProto.UNDEFINED
BOOL: int = TensorProto.BOOL
UINT8: int = TensorProto.UINT8
INT32: int = TensorProto.INT32
INT64: int = TensorProto.INT64
FLOAT16: int = TensorProto.FLOAT16
BFLOAT16: int = TensorProto.BFLOAT16
FLOAT: int = TensorProto.FLOAT
DOUBLE: int = TensorProto.DOUBLE
STRING: int = TensorProto.STRING

FLOATS = frozenset({FLOAT16, FLOAT, DOUBLE})
INTEGER_RANGES: dict[int, tuple[int, int]] = {
    BOOL: (0, 1),
    TensorProto.INT8: (-(2**7), 2**7 - 1),
    TensorProto.INT16: (-(2**15), 2**15 - 1),
    INT32: (-(2**31), 2**31 - 1),
    INT64: (-(2**63), 2**63 - 1),
    UINT8: (0, 2**8 - 1),
    TensorProto.UINT16: (0, 2**16 - 1),
    TensorProto.UINT32: (0, 2**32 - 1),
    TensorProto.UINT64: (0, 2**64 - 1),
}
# The run of consecutive integers that each type holds without rounding.
EXACT_RANGES = INTEGER_RANGES | {
    FLOAT16: (-(2**11), 2**11),
    FLOAT: (-(2**24), 2**24),
    DOUBLE: (-(2**53), 2**53),
}
NATIVE = frozenset(EXACT_RANGES)  # what numpy and onnxruntime exchange as it is stored
ALL = frozenset(TensorProto.DataType.values()) - {UNKNOWN}

_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}


def checked(dtype: int) -> int:
    """Take a number from a file as an element type, or as UNKNOWN if it names none."""
    return dtype if dtype in ALL else UNKNOWN


@cache
def name(dtype: int) -> str:
    if dtype not in ALL:
        return "?"
    spelled: str = TensorProto.DataType.Name(dtype).lower()
    return {"float": "float32", "double": "float64"}.get(spelled, spelled)


def named(spelled: str) -> int:
    """Return the type that `name` spells so. It raises LookupError for any other text."""
    return {name(dtype): dtype for dtype in ALL}[spelled]


@cache
def to_numpy(dtype: int) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(dtype))


@cache
def from_numpy(dtype: np.dtype[Any]) -> int:
    return STRING if dtype.kind in "OUS" else int(helper.np_dtype_to_tensor_dtype(dtype))


@cache
def bits(dtype: int) -> int:
    return _PACKED_BITS.get(name(dtype).partition("e")[0], to_numpy(dtype).itemsize * 8)


def byte_size(dtype: int, count: int) -> int:
    return (count * bits(dtype) + 7) // 8


def holds_all(wide: int, narrow: int) -> bool:
    """Say whether every value of `narrow` survives a Cast to `wide`."""
    if wide == narrow:
        return True
    if narrow in FLOATS:
        return wide in FLOATS and bits(wide) > bits(narrow)
    if narrow not in INTEGER_RANGES or wide not in EXACT_RANGES:
        return False
    (low, high), (least, most) = INTEGER_RANGES[narrow], EXACT_RANGES[wide]
    return least <= low and high <= most
