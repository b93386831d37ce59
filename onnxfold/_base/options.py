"""Everything that a caller can ask for, checked once."""

import numbers
import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from .errors import OptionError, ShapeError

Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]
Feed: TypeAlias = Mapping[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]

TARGETS = (
    *("tensorrt", "tensorrt-rtx", "openvino", "tract", "opencv", "opencv4"),
    *("mnn", "ncnn", "tvm", "onnxruntime"),
)
_MAX_PIN = 2**53
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


@dataclass(frozen=True)
class Checks:
    """How two models are compared."""

    shapes: Shapes = field(default_factory=dict)
    data: Sequence[Feed | PathLike] = ()
    rtol: float | None = None
    atol: float | None = None
    custom_ops: Sequence[Path] = ()


@dataclass(frozen=True)
class Options:
    """How a model is simplified."""

    input_shapes: Shapes = field(default_factory=dict)
    dims: Mapping[str, int] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    keep: Sequence[str] = ()
    skip: Sequence[str] = ()
    fold_limit: int | None = None
    allow_empty: bool = False
    max_dim: int | None = None
    trust_shapes: bool = False
    keep_initializer_inputs: bool = False
    opset: int | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        if self.target not in (None, *TARGETS):
            raise OptionError(f"There is no target '{self.target}'. Choose {', '.join(TARGETS)}.")
        if self.max_dim is not None and not _is_size(self.max_dim, least=1):
            raise OptionError(f"The maximum dimension {self.max_dim!r} is no size. Give 1 or more.")
        if self.opset is not None and not _is_size(self.opset, least=1):
            raise OptionError(f"There is no opset {self.opset!r}. Give its number, such as 17.")
        for name in (*self.outputs, *self.keep, *self.skip):
            if not isinstance(name, str):
                raise OptionError(f"{name!r} is no name. Give names as text.")


def checked_shapes(shapes: Mapping[str, Iterable[Any]] | None) -> Shapes:
    """Shapes of sizes, names and None, the last for -1 and "?" too."""
    if not isinstance(shapes, Mapping | None):
        raise ShapeError("Shapes must be a mapping, such as {'image': [1, 3, 224, 224]}.")
    checked = {}
    for name, shape in (shapes or {}).items():
        if isinstance(shape, str | bytes) or not isinstance(shape, Iterable):
            raise ShapeError(f"The shape of '{name}' is {shape!r}. Give a list, such as [1, 3].")
        checked[name] = [_checked_dim(name, dim) for dim in shape]
    return checked


def _checked_dim(name: str, dim: Any) -> int | str | None:
    if isinstance(dim, str) and dim.isidentifier():
        return dim
    stays = dim is None or (isinstance(dim, str | numbers.Real) and dim in ("?", -1))
    return None if stays else checked_size(name, dim)


def checked_size(name: str, size: Any) -> int:
    if not _is_size(size):
        raise ShapeError(f"{size!r} is no size for '{name}'. Give a whole number, 0 or more.")
    return operator.index(size)


def _is_size(size: Any, least: int = 0) -> bool:
    try:
        return not isinstance(size, bool) and least <= operator.index(size) <= _MAX_PIN
    except TypeError:
        return False


def checked_tolerance(name: str, tolerance: float | None) -> float | None:
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
        raise OptionError(f"{name} is {tolerance!r}. Give a number, 0 or more.")
    return tolerance


def byte_count(size: int | str | None) -> int | None:
    """From a number of bytes, or text such as "64KB" or "1.5 MiB". A K is 1024 either way."""
    if size is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([kmg]?)(?:i?b)?\s*", str(size).lower())
    if found is None:
        raise OptionError(f"'{size}' is no size in bytes. Write it like 4096, 64KB or 2MB.")
    return int(float(found[1]) * _UNITS[found[2]])


def several(given: Any) -> tuple[Any, ...]:
    """One item stands for a list of one, so that a name is never taken letter by letter."""
    if given is None:
        return ()
    is_one = isinstance(given, str | bytes | os.PathLike | Mapping)
    return (given,) if is_one or not isinstance(given, Iterable) else tuple(given)
