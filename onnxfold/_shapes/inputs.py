"""The facts of a model's inputs, from which all others follow."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from onnx import TensorShapeProto

from .._dims import MAX_SIZE, Dim, Source, Symbol, learn_at_least, total
from .._graph import Fact, Graph, InputAxis, Model, Tensor, Ties, Value
from .caches import concatenated_axes
from .context import Assumption, Context
from .fallback import type_only

PINNED_ZERO = "EMPTY"
"""The denotation that tells a dimension pinned to 0 from the 0 that old files write for "any"."""


def declared_dims(value: Value) -> list[int | str | None] | None:
    """List each dimension as a size, a name, or None for an independent unknown."""
    if value.declared is None or not value.declared.tensor_type.HasField("shape"):
        return None
    return [_size_or_name(dim) for dim in value.declared.tensor_type.shape.dim]


def _size_or_name(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.dim_value > 0 or (dim.HasField("dim_value") and dim.denotation == PINNED_ZERO):
        return int(dim.dim_value)
    return name_of(dim)


def name_of(dim: TensorShapeProto.Dimension) -> str | None:
    """Return the name of a dimension, unless it is one of the ways to write "unknown"."""
    name: object = dim.dim_param  # protobuf gives bytes for what is not UTF-8
    return name if isinstance(name, str) and name not in ("", "?", "0", "-1") else None


def named_axes(model: Model) -> dict[str, list[InputAxis]]:
    """Return the axes of the inputs, by the name of their dimension."""
    found = defaultdict(list)
    for value in model.graph.inputs:
        for axis, dim in enumerate(declared_dims(value) or ()):
            if isinstance(dim, str):
                found[dim].append((value, axis))
    return found


def seed_inputs(model: Model, context: Context, max_dim: int | None, trust_names: bool) -> None:
    """Give each dynamic axis a symbol, which only the axes that are tied to it share."""
    declared = {value: declared_dims(value) for value in model.graph.inputs}

    def key_of(value: Value, axis: int, dim: int | str | None) -> object:
        if trust_names and dim:
            return dim
        return model.graph.ties.first((value, axis))

    grown = {
        key_of(value, axis, dims[axis])
        for value, dims in declared.items()
        if dims
        for axis in concatenated_axes(value, len(dims))
    }
    never_empty = set(map(model.graph.ties.first, model.never_empty))
    symbols: dict[object, Dim] = {}
    for value, dims in declared.items():
        value.fact = type_only(value.declared)
        if dims is None:
            continue
        shape: list[Dim] = []
        for axis, dim in enumerate(dims):
            key = key_of(value, axis, dim)
            if not isinstance(dim, int) and key not in symbols:
                source = Source.CACHE_SIZES if key in grown else Source.INPUT_SIZES
                name = dim or f"{value.name}[{axis}]"
                low, high = int(key in never_empty), max_dim or MAX_SIZE
                symbol = Symbol(name, source, low=low, high=high, origin=value)
                symbols[key], context.input_axes[symbol] = symbol.as_dim(), (value, axis)
            shape.append(dim if isinstance(dim, int) else symbols[key])
        value.fact = value.fact.with_shape(shape)
    context.has_twin_names = len(set(map(str, context.input_axes))) < len(context.input_axes)
    context.absorbs = _absorbing(model.graph.ties)
    for axes in model.graph.ties.not_all_empty:
        learn_at_least(total(set(map(_size, axes))), 1)
    if max_dim and symbols:
        context.assumptions.add(Assumption.MAX_DIMENSION)


@contextmanager
def tied_within(graph: Graph, model: Model, context: Context) -> Iterator[None]:
    """Give the model's inputs the sizes that a subgraph demands, while that is inferred."""
    before = {value: value.fact for value in model.graph.inputs if value.fact.shape}
    absorbs = context.absorbs
    equal = {_size(axis): _size(first) for axis, first in graph.ties.equal.items()}
    for value, fact in before.items() if equal else ():
        value.fact = fact._replace(shape=tuple(equal.get(size, size) for size in fact.dims))
    context.absorbs = absorbs | _absorbing(graph.ties)
    try:
        yield
    finally:
        context.absorbs = absorbs
        for value, fact in before.items():
            value.fact = fact


def _absorbing(ties: Ties) -> set[tuple[Dim, Dim]]:
    return {(_size(one), _size(other)) for one, other in ties.absorbs}


def _size(axis: InputAxis) -> Dim:
    value, index = axis
    return value.fact.dims[index]


def stored_fact(value: Value) -> Fact:
    """Return the fact of an initializer that is not a constant."""
    stored = value.stored
    assert stored is not None
    if isinstance(stored, Tensor):
        return Fact(stored.dtype, stored.shape)
    return Fact(stored.values.data_type, tuple(stored.dims))
