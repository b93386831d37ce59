"""Constant factors on one part of a projection that gives queries, keys and values at once."""

import numpy as np

from ..._graph import Array, Node, Unknown, Value, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Pattern, Var, op, rewrite
from ..._rewrite.queries import only_user, with_scalar
from .affine import scaled_weight
from .scales import MAX_DISTANCE, modest_factor


def _split_projection(x: Var, weight: Var, bias: Var, matmul: Var) -> Pattern:
    product = op.MatMul(x, Constant(weight)).named(matmul)
    return op.Split(product + Constant(bias) | product, ...)


@rewrite(_split_projection)
def fuse_packed_scale(
    b: Patch, x: Value, weight: Value, bias: Value | None, matmul: Value
) -> list[Value] | None:
    """A constant factor on one part of a packed projection goes into that part's weights."""
    split, projection = b.node, b.node.inputs[0]
    packed = projection.fact
    if packed.axis(split.attribute("axis")) != packed.rank - 1:
        return None
    if weight.fact.dims[1:] != packed.dims[-1:]:
        return None
    step, by_part = _first_scaling(split.outputs, projection)
    factors = np.repeat(by_part, integers(tuple(part.fact.dims[-1] for part in split.outputs)))
    result = b.remake(matmul.node, x, scaled_weight(b, weight, factors))
    if bias:
        shift = scaled_weight(b, bias, factors)
        result = b.remake(projection.node, result.output, shift)
    parts = b.remake(split, result.output, *split.inputs[1:]).outputs
    scaled = next(value for value in step.inputs if value.tensor is None)
    b.replace(step, [dict(zip(split.outputs, parts, strict=True)).get(scaled, scaled)])
    return parts


def _first_scaling(parts: list[Value], packed: Value) -> tuple[Node, Array]:
    """The nodes ahead have no facts yet, so the packed value stands in for them."""
    for index, value in enumerate(parts):
        for _ in range(MAX_DISTANCE):
            if (layout := only_user(value, *VIEW_OPS, "Transpose")) is None:
                break
            value = layout.output
        step = only_user(value, "Mul", "Div")
        if step and (found := with_scalar(step)):
            factors = np.ones(len(parts))
            factors[index] = modest_factor(step, found[1], packed)
            return step, factors
    raise Unknown
