"""Fixing inputs at given values."""

import os
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

import numpy as np

from ..._base.errors import OptionError
from ..._base.value_text import read_array
from ..._base.wildcards import by_name
from ..._graph import Array, Model, Tensor, Value, dtypes, static
from ..._rewrite.journal import Journal
from ..._shapes import declared_dims
from . import edit


def drop_defaults(model: Model, names: Collection[str]) -> None:
    """Make plain inputs of those with an initializer that are to get another value."""
    graph = model.graph
    for value in graph.inputs:
        if value.stored is not None and value.name in names:
            value.stored = None
            graph.stored.remove(value)


def arrays_for(model: Model, given: Mapping[str, Any]) -> dict[str, Array]:
    """Convert each given value to the type and the shape of its input."""
    inputs = {value.name: value for value in model.inputs}
    chosen = by_name(given, inputs, "input").items()
    return {name: _shaped(_typed(each, inputs[name]), inputs[name]) for name, each in chosen}


def fix_inputs(model: Model, arrays: Mapping[str, Array], journal: Journal) -> None:
    """Replace inputs by constants."""
    for value in model.inputs:
        if value.name in arrays:
            with edit("fix-input", model, journal):
                array = _shaped(arrays[value.name], value)  # its shape may have changed since
                constant = Value(value.name, Tensor.of(array, _dtype(value)))
                value.replace_with(constant)
                model.graph.inputs.remove(value)
                model.graph.constants.append(constant)


def _dtype(value: Value) -> int:
    assert value.declared
    if not value.declared.HasField("tensor_type"):
        raise OptionError(f"The input '{value.name}' is no tensor, so it cannot be given a value.")
    return int(value.declared.tensor_type.elem_type)


def _typed(given: Any, value: Value) -> Array:
    """Convert to the input's type. Floats may be rounded, but nothing else may change."""
    dtype = _dtype(value)
    is_npy = isinstance(given, str) and given.lower().endswith(".npy")
    if is_npy or isinstance(given, os.PathLike):
        given = read_array(given)
    try:
        array = np.asarray(given)
    except ValueError:
        _refuse(value, "has rows of different lengths")
    if dtype == dtypes.STRING:
        return array.astype(str).astype(object)
    if not np.can_cast(array.dtype, np.complex128):
        _refuse(value, "is no number, true, false, list of those or .npy file")
    if (misfit := first_misfit(array, dtype)) is not None:
        _refuse(value, f"holds {misfit}, which that type cannot")
    return array.astype(dtypes.to_numpy(dtype))


def first_misfit(array: Array, dtype: int, may_round: bool = True) -> Any:
    """Return the first number that a type cannot hold, or None. A float type `may_round` it."""
    with np.errstate(all="ignore"):
        typed = array.astype(dtypes.to_numpy(dtype))
    if may_round and dtype in dtypes.FLOATS | {dtypes.BFLOAT16}:
        survives = np.isfinite(typed) == np.isfinite(array)
    else:
        survives = typed.astype(object) == array.astype(object)
    return None if np.all(survives) else array[~np.asarray(survives)].flat[0]


def _shaped(array: Array, value: Value) -> Array:
    """Check the shape. A static input may be filled from one number, or from a flat list."""
    dims = declared_dims(value)
    if dims is None:
        return array
    if (shape := static(tuple(dims))) is not None:  # type: ignore[arg-type]
        if array.ndim == 0:
            return np.broadcast_to(array, shape)
        if array.shape == (np.prod(shape, dtype=int),):
            return array.reshape(shape)
    elif array.ndim == 0:
        _refuse(value, "does not tell its dynamic sizes", "Pin its shape too, or give a list.")
    pairs = zip(dims, array.shape, strict=False)
    if array.ndim != len(dims) or any(isinstance(d, int) and d != size for d, size in pairs):
        _refuse(value, f"has the shape {list(array.shape)}")
    return array


def _refuse(value: Value, fault: str, fix: str = "Give one that fits the input.") -> NoReturn:
    kind = dtypes.name(_dtype(value))
    if (dims := declared_dims(value)) is not None:
        kind += f"[{', '.join('?' if dim is None else str(dim) for dim in dims)}]"
    raise OptionError(f"The value for the input '{value.name}', {kind}, {fault}. {fix}")
