"""What is provably true of one value."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from onnx import TypeProto

from .._dims import Dim
from . import dtypes
from .tensor import Tensor, is_possible

Shape: TypeAlias = tuple[Dim, ...]

MAX_KNOWN_ELEMENTS = 64  # larger tensors are data, not shape arithmetic
MAX_AXES = 32  # of a tensor with known elements; numpy iterates over no more


class Unknown(Exception):  # noqa: N818
    """Something that is needed is not known. Raising it gives up a rule, and may say why."""


class Fact(NamedTuple):
    """The element type and the shape of a value, as far as they are proved.

    `known_elements` lists the elements, row by row, of a small tensor that holds integers.
    `dims`, `rank` and `elements` raise Unknown where `shape` or `known_elements` is None.
    Sequences, maps and optionals have only a `container` type.
    """

    dtype: int = dtypes.UNKNOWN
    shape: Shape | None = None
    known_elements: tuple[Dim, ...] | None = None
    container: TypeProto | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> Fact:
        known_elements = None
        if tensor.size <= MAX_KNOWN_ELEMENTS and len(tensor.shape) <= MAX_AXES:
            if tensor.dtype in dtypes.INTEGER_RANGES:
                known_elements = tuple(map(int, tensor.array().ravel().tolist()))
            elif tensor.dtype in dtypes.FLOATS and tensor.size <= 4:
                known_elements = _whole_numbers(tensor)
        return cls(tensor.dtype, tensor.shape, known_elements)

    @property
    def dims(self) -> Shape:
        if self.shape is None:
            raise Unknown
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def elements(self) -> tuple[Dim, ...]:
        if self.known_elements is None:
            raise Unknown
        return self.known_elements

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        return static(self.shape)

    @property
    def size(self) -> int | None:
        shape = self.static_shape
        return None if shape is None else math.prod(shape)

    @property
    def nbytes(self) -> int | None:
        size = self.size
        return None if size is None or not self.dtype else dtypes.byte_size(self.dtype, size)

    def axis(self, axis: int) -> int:
        """Count an axis of this tensor from the front."""
        return from_front(axis, self.rank)

    def with_shape(self, shape: Iterable[Dim]) -> Fact:
        """Return the fact of a tensor of this type, with another shape and unknown elements."""
        return Fact(self.dtype, tuple(shape))

    def as_tensor(self) -> Tensor | None:
        """Return the constant that this is, if all of it is known."""
        shape = self.static_shape
        numbers = () if shape and 0 in shape else static(self.known_elements)
        if shape is None or numbers is None or self.dtype not in dtypes.NATIVE:
            return None
        return Tensor.of(numbers, self.dtype).reshaped(shape) if is_possible(shape) else None

    def __repr__(self) -> str:
        if self.container is not None:
            return str(self.container.WhichOneof("value")).removesuffix("_type")
        shape = "[...]" if self.shape is None else str(list(self.shape))
        return dtypes.name(self.dtype) + shape


def static(dims: tuple[Dim, ...] | None) -> tuple[int, ...] | None:
    """Return the same numbers if none is symbolic, or else None."""
    if dims is None:
        return None
    for dim in dims:
        if type(dim) is not int:
            return None
    return cast("tuple[int, ...]", dims)


def integers(dims: tuple[Dim, ...] | None) -> tuple[int, ...]:
    """Return the same numbers if none is symbolic, or else raise Unknown."""
    numbers = static(dims)
    if numbers is None:
        raise Unknown
    return numbers


def from_front(axis: int, rank: int) -> int:
    """Count an axis from the front, or raise Unknown if it is out of range."""
    if axis < -rank or axis >= rank:
        raise Unknown
    return axis % rank


def _whole_numbers(tensor: Tensor) -> tuple[int, ...] | None:
    """Read floats as integers, but only from +0 up, which keeps -0 out of the algebra."""
    array = tensor.array().ravel()
    limit = dtypes.EXACT_RANGES[tensor.dtype][1]
    numbers = array.tolist()
    if not all(number <= limit and number.is_integer() for number in numbers):
        return None
    return None if np.signbit(array).any() else tuple(map(int, numbers))
