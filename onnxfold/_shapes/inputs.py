"""The facts of a model's inputs, from which all others follow."""

from collections import Counter

from onnx import TensorShapeProto

from .._dims import MAX_SIZE, Dim, Source, Symbol
from .._graph import Fact, Model, Tensor, Value
from .caches import concatenated_axes
from .context import Assumption, Context
from .fallback import type_only

PINNED_ZERO = "EMPTY"
"""The denotation that tells a dimension pinned to 0 from the 0 that old files write for "any"."""


def declared_dims(value: Value) -> list[int | str | None] | None:
    """Each dimension as a size, a name, or None for an independent unknown."""
    if value.declared is None or not value.declared.tensor_type.HasField("shape"):
        return None
    return [_size_or_name(dim) for dim in value.declared.tensor_type.shape.dim]


def _size_or_name(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.dim_value > 0 or (dim.HasField("dim_value") and dim.denotation == PINNED_ZERO):
        return int(dim.dim_value)
    return name_of(dim)


def name_of(dim: TensorShapeProto.Dimension) -> str | None:
    """The name of a dimension, unless it is one of the ways to write "unknown"."""
    name: object = dim.dim_param  # protobuf gives bytes for what is not UTF-8
    return name if isinstance(name, str) and name not in ("", "?", "0", "-1") else None


def seed_inputs(model: Model, context: Context, max_dim: int | None) -> None:
    declared = {value: declared_dims(value) for value in model.graph.inputs}
    grown = {
        (dims[axis] or (value, axis))
        for value, dims in declared.items()
        if dims
        for axis in concatenated_axes(value, len(dims))
    }
    symbols: dict[object, Dim] = {}
    for value, dims in declared.items():
        value.fact = type_only(value.declared)
        if dims is None:
            continue
        shape: list[Dim] = []
        for axis, dim in enumerate(dims):
            key = dim or (value, axis)
            if not isinstance(dim, int) and key not in symbols:
                source = Source.CACHE_SIZES if key in grown else Source.INPUT_SIZES
                name = dim or f"{value.name}[{axis}]"
                symbol = Symbol(name, source, high=max_dim or MAX_SIZE, origin=value)
                symbols[key] = symbol.as_dim()
            shape.append(dim if isinstance(dim, int) else symbols[key])
        value.fact = value.fact.with_shape(shape)
    names = Counter(d for dims in declared.values() for d in dims or () if isinstance(d, str))
    if any(count > 1 for count in names.values()):
        context.assumptions.add(Assumption.NAMED_DIMENSIONS)
    if max_dim and symbols:
        context.assumptions.add(Assumption.MAX_DIMENSION)


def stored_fact(value: Value) -> Fact:
    """Of an initializer that is no constant."""
    stored = value.stored
    assert stored is not None
    if isinstance(stored, Tensor):
        return Fact(stored.dtype, stored.shape)
    return Fact(stored.values.data_type, tuple(stored.dims))
