"""Constant data, held in memory or left in a file."""

from __future__ import annotations

import math
import zlib
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from onnx import TensorProto, numpy_helper

from .._base.errors import VerificationError
from .._base.limits import KIB, MAX_RANK, MIB
from . import dtypes
from .dtypes import Array

SMALL_BYTES = KIB  # up to here a tensor is a parameter of its op rather than a weight
_CHUNK = 4 * MIB
_SAMPLE = 64


def is_possible(shape: Sequence[int]) -> bool:
    """Say whether an array can have this shape. Even an empty one needs 64-bit strides."""
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        return False
    return math.prod(filter(None, shape)) < 2**59


class Readable(Protocol):
    def read(self, offset: int, length: int) -> bytes: ...


class Extent(NamedTuple):
    """A range of bytes that are still in a file."""

    file: Readable
    offset: int
    length: int


class Tensor:
    """An immutable tensor. `data` is ONNX's raw layout, or the elements if they are strings."""

    __slots__ = ("_checksum", "_extremes", "_fingerprint", "data", "dtype", "metadata", "shape")

    def __init__(
        self, dtype: int, shape: Sequence[int], data: bytes | Extent | list[bytes]
    ) -> None:
        self.dtype, self.shape, self.data = dtype, tuple(shape), data
        self.metadata = b""  # its doc string and metadata, serialised
        self._fingerprint: Hashable = None
        self._checksum: int | None = None
        self._extremes: tuple[float, float, bool] | None = None

    @classmethod
    def of(cls, values: Any, dtype: int | None = None) -> Tensor:
        """Make a tensor from an array, a number or nested lists."""
        array = np.asarray(values, dtypes.to_numpy(dtype) if dtype else None)
        dtype = dtype or dtypes.from_numpy(array.dtype)
        if dtype == dtypes.STRING:
            texts = [text.encode() if isinstance(text, str) else text for text in array.flat]
            if not all(isinstance(text, bytes) for text in texts):
                raise TypeError("a tensor of strings holds no numbers")
            return cls(dtype, array.shape, texts)
        if dtype in dtypes.NATIVE:
            stored = array.astype(array.dtype.newbyteorder("<"), copy=False)
            return cls(dtype, array.shape, stored.tobytes())
        return cls(dtype, array.shape, numpy_helper.from_array(array).raw_data)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        if isinstance(self.data, list):
            return sum(len(text) + 2 for text in self.data)
        return self.data.length if isinstance(self.data, Extent) else len(self.data)

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        """Read some or all of the raw bytes."""
        assert not isinstance(self.data, list)
        length = self.nbytes - start if length is None else min(length, self.nbytes - start)
        if isinstance(self.data, Extent):
            return self.data.file.read(self.data.offset + start, length)
        return self.data[start : start + length]

    def chunks(self) -> Iterator[bytes]:
        return (self.read(start, _CHUNK) for start in range(0, self.nbytes, _CHUNK))

    def checked_chunks(self) -> Iterator[bytes]:
        """Yield the chunks. The first reading sets the checksum, which later ones must match."""
        checksum = 0
        for chunk in self.chunks():
            checksum = zlib.crc32(chunk, checksum)
            yield chunk
        if self._checksum not in (None, checksum):
            raise VerificationError(
                "A weight changed on disk while it was in use. Nothing was written. "
                "Run again, and leave the model's files alone until the result is saved."
            )
        self._checksum = checksum

    def checksum(self) -> int:
        """Give the CRC-32 of the bytes that verification ran, or else of those that are there."""
        if self._checksum is None:
            deque(self.checked_chunks(), maxlen=0)
        assert self._checksum is not None
        return self._checksum

    def array(self) -> Array:
        """Read the elements into a read-only array, anew each time so that no weight stays."""
        if isinstance(self.data, list):
            texts = [text.decode(errors="surrogateescape") for text in self.data]
            return np.array(texts, object).reshape(self.shape)
        if self.dtype in dtypes.NATIVE:
            stored = dtypes.to_numpy(self.dtype).newbyteorder("<")
            return np.frombuffer(self.read(), stored).reshape(self.shape)
        proto = TensorProto(data_type=self.dtype, dims=self.shape, raw_data=self.read())
        return numpy_helper.to_array(proto)

    def reshaped(self, shape: Sequence[int]) -> Tensor:
        twin = Tensor(self.dtype, shape, self.data)
        twin._checksum = self._checksum
        return twin

    def moved_to(self, extent: Extent) -> Tensor:
        """Give a twin that reads its bytes from a file, and will notice if they are not these."""
        twin = Tensor(self.dtype, self.shape, extent)
        twin._checksum = self.checksum()
        return twin

    def is_filled_with(self, number: float) -> bool:
        """Say whether there are elements and each equals `number`. It stops at the first miss."""
        if self.dtype not in dtypes.NATIVE or not self.size:
            return False
        stored = dtypes.to_numpy(self.dtype).newbyteorder("<")
        if np.frombuffer(self.read(0, stored.itemsize), stored).item() != number:
            return False
        return all((np.frombuffer(chunk, stored) == number).all() for chunk in self.chunks())

    def extremes(self) -> tuple[float, float, bool]:
        """Return the least and the greatest number of a native type, and whether there is a NaN."""
        if self._extremes is None:
            low, high, has_nan = math.inf, -math.inf, False
            stored = dtypes.to_numpy(self.dtype).newbyteorder("<")
            for part in (np.frombuffer(chunk, stored) for chunk in self.chunks()):
                has_nan |= bool(np.isnan(part.min()))
                numbers = part[~np.isnan(part)] if has_nan else part
                if numbers.size:
                    low, high = min(low, numbers.min().item()), max(high, numbers.max().item())
            self._extremes = low, high, has_nan
        return self._extremes

    def fingerprint(self) -> Hashable:
        """Return a key that equal tensors share. Small ones that share it are equal."""
        if self._fingerprint is None:
            if isinstance(self.data, list):
                sample: Hashable = tuple(self.data)
            elif self.nbytes <= SMALL_BYTES:
                sample = self.read()
            else:
                starts = (0, self.nbytes // 2, self.nbytes - _SAMPLE)
                sample = tuple(self.read(start, _SAMPLE) for start in starts)
            self._fingerprint = (self.dtype, self.shape, sample)
        return self._fingerprint

    def same_as(self, other: Tensor) -> bool:
        if self.fingerprint() != other.fingerprint():
            return False
        if isinstance(self.data, list) or self.data == other.data:
            return True
        return all(a == b for a, b in zip(self.chunks(), other.chunks(), strict=True))
