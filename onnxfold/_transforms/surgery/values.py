"""Fixing inputs at given values."""

import os
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..._base.errors import OptionError
from ..._base.value_text import read_array
from ..._base.wildcards import by_name
from ..._graph import Array, Model, Tensor, Value, dtypes, static
from ..._rewrite.gate import Gate
from ..._shapes import declared_dims


def drop_defaults(model: Model, names: Collection[str]) -> None:
    """Make plain inputs of those with an initializer that are to get another value."""
    graph = model.graph
    for value in graph.inputs:
        if value.stored is not None and value.name in names:
            value.stored = None
            graph.stored.remove(value)


def arrays_for(model: Model, given: Mapping[str, Any]) -> dict[str, Array]:
    """By input, in its type and shape."""
    inputs = {value.name: value for value in model.inputs}
    chosen = by_name(given, inputs, "input").items()
    return {name: _shaped(_typed(each, inputs[name]), inputs[name]) for name, each in chosen}


def fix_inputs(gate: Gate, arrays: Mapping[str, Array]) -> None:
    model = gate.model
    for value in [value for value in model.inputs if value.name in arrays]:
        constant = Value(value.name, Tensor.of(arrays[value.name], _dtype(value)))
        patch = gate.patch(model.graph.exit)
        for user in value.users:
            patch.rewire(user, value, constant)
        patch.then(partial(model.graph.inputs.remove, value))
        patch.then(partial(model.graph.constants.append, constant))
        if not gate.commit("fix-input", patch, required=True):
            _refuse(value, "does not fit it")


def _dtype(value: Value) -> int:
    assert value.declared
    if not value.declared.HasField("tensor_type"):
        raise OptionError(f"The input '{value.name}' is no tensor, so it cannot be given a value.")
    return int(value.declared.tensor_type.elem_type)


def _typed(given: Any, value: Value) -> Array:
    """Floats may be rounded. Nothing else may change."""
    dtype = _dtype(value)
    if isinstance(given, os.PathLike) or (
        isinstance(given, str) and given.lower().endswith(".npy")
    ):
        given = read_array(given)
    try:
        array = np.asarray(given)
    except ValueError:
        _refuse(value, "has rows of different lengths")
    if dtype == dtypes.STRING:
        return array.astype(str).astype(object)
    if not np.can_cast(array.dtype, np.complex128):
        _refuse(value, "is no number, true, false, list of those or .npy file")
    with np.errstate(all="ignore"):
        typed = array.astype(dtypes.to_numpy(dtype))
    if dtype in dtypes.FLOATS:
        survives = np.isfinite(typed) == np.isfinite(array)
    else:
        survives = typed.astype(object) == array.astype(object)
    if not np.all(survives):
        _refuse(value, f"holds {array[~np.asarray(survives)].flat[0]}, which that type cannot")
    return typed


def _shaped(array: Array, value: Value) -> Array:
    """A static input may be filled from one number, or from a flat list."""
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


def _refuse(value: Value, fault: str, cure: str = "Give one that fits the input.") -> NoReturn:
    dims = ", ".join("?" if dim is None else str(dim) for dim in declared_dims(value) or ())
    kind = f"{dtypes.name(_dtype(value))}[{dims}]"
    raise OptionError(f"The value for the input '{value.name}', {kind}, {fault}. {cure}")
