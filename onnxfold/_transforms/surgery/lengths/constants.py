"""Refusing constants that may hold an old size, in nodes that need not read a varying shape."""

from collections.abc import Iterator

import numpy as np

from ...._dims import Dim, Source, product
from ...._graph import Graph, Node, Value, behind, dtypes
from ...._graph.op_kinds import COMPARISON_OPS, REDUCTION_OPS, VIEW_OPS
from ...._shapes import reduced_axes
from ..changes import BlockedError
from .sizes import Sizes

_SCALING = {"Div", "Mod", "Mul"}
_CLAMPING = {"Clip", "Max", "Min"}
_ARITHMETIC = _SCALING | _CLAMPING | COMPARISON_OPS | {"Add", "OneHot", "Sub"}
_KEEPING_NUMBERS = VIEW_OPS | {"Cast", "Identity"}
_LEAST_FLOAT_SIZE = 32  # smaller floats are everywhere, as scales and strides


def check_constants(node: Node, sizes: Sizes) -> None:
    """Raise BlockedError for a constant that may hold an old size, though no shape shows it."""
    if node.op in _ARITHMETIC and node.output.source == Source.DATA:
        _check_arithmetic(node, sizes)
    elif node.op in ("Gather", "GatherElements", "GatherND") and node.inputs[1] in sizes.positions:
        # A detector looks its anchors up by the positions of the best scores.
        table = node.inputs[0].fact
        picked = table.dims if node.op == "GatherND" else [table.dims[node.attribute("axis")]]
        if any(sizes.was_some_size(size) for size in picked if isinstance(size, int)):
            raise BlockedError(node, "looks positions up in a table of the old size")
    elif node.op in ("Resize", "Upsample") and node.output.source == Source.DATA:
        _check_scales(node, sizes)


def check_outputs(graph: Graph, sizes: Sizes) -> None:
    """Raise BlockedError for a constant output of an old size, such as a detector's anchors."""
    for declared, value in zip(graph.declared_outputs, graph.outputs, strict=True):
        if sizes.is_computed(value) or value.fact.shape is None:
            continue
        if sizes.distinctive.intersection(value.fact.dims):
            raise BlockedError(f"the output '{declared.name}'", "is a constant of the old size")


def _check_scales(node: Node, sizes: Sizes) -> None:
    """From a size of 1, as after a global pool, a scale is the size itself."""
    if node.input(3) or node.output.fact.shape is None:
        return
    pairs = zip(node.inputs[0].fact.dims, node.output.fact.dims, strict=True)
    if any(before == 1 and after in sizes.distinctive for before, after in pairs):
        raise BlockedError(node, "has constant scales, which may be the old size")


def _check_arithmetic(node: Node, sizes: Sizes) -> None:
    origins = [behind(value, lambda each: each.op in _KEEPING_NUMBERS) for value in node.inputs]
    for value, origin in zip(node.inputs, origins, strict=True):
        tensor = origin.tensor or origin.fact.as_tensor()
        if tensor is None or tensor.size > 4 or tensor.dtype == dtypes.STRING:
            continue
        numbers = tensor.array().astype(float)
        for was in _suspects(node, value, origins, sizes):
            if isinstance(was, int) and np.isclose([numbers / was, numbers * was], 1, 1e-3).any():
                raise BlockedError(node, f"reads {was}, which may come from the old size")


def _suspects(node: Node, constant: Value, origins: list[Value], sizes: Sizes) -> Iterator[Dim]:
    """Yield the numbers that, in this node, are likelier to come from an old size than not."""
    if not sizes.positions.isdisjoint(origins):  # as in `index % width` and `min(index, width - 1)`
        yield from (was - less for was in sizes.distinctive for less in (0, 1))
    if constant.fact.dtype in dtypes.FLOATS:
        if node.op in _SCALING | _CLAMPING:  # as in `clip(boxes, 0, width)`
            yield from (was for was in sizes.changed.values() if was >= _LEAST_FLOAT_SIZE)
    elif node.op in _SCALING:
        yield from sizes.distinctive
    for reduction in (origin.producer for origin in origins if node.op in _SCALING):
        if reduction and reduction.op in REDUCTION_OPS:
            yield from _old_counts(reduction, sizes)


def _old_counts(reduction: Node, sizes: Sizes) -> list[Dim]:
    """List what a mean and an unbiased variance divide by, if the reduced axes vary."""
    data = reduction.inputs[0]
    if not sizes.has_varying_shape(data):
        return []
    axes = reduced_axes(reduction)
    if sizes.varying_axes(data).keys().isdisjoint(axes):
        return []
    count = product(sizes.old_shape(data)[axis] for axis in axes)
    return [count] if count in (1, 2) else [count, count - 1]
