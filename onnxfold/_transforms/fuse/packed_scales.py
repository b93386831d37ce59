"""Constant factors on one part of a projection that gives queries, keys and values at once."""

import numpy as np

from ..._graph import Array, Node, Unknown, Value, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Var, fusion, op
from ..._rewrite.queries import only_user, with_scalar
from .affine import scaled_weight
from .scales import MAX_DISTANCE, modest_factor

x, weight, bias = Var(), Constant(), Constant()
matmul = op.MatMul(x, weight)
projection = matmul + bias | matmul


@fusion(op.Split(projection, ...))
def fuse_packed_scale(b: Patch, found: Match) -> list[Value] | None:
    """A constant factor on one part of a packed projection goes into that part's weights."""
    split, packed = b.subject, found[projection].fact
    if packed.axis(split.attribute("axis")) != packed.rank - 1:
        return None
    if found[weight].fact.dims[1:] != packed.dims[-1:]:
        return None
    step, by_part = _first_scaling(split.outputs, found[projection])
    factors = np.repeat(by_part, integers(tuple(part.fact.dims[-1] for part in split.outputs)))
    result = b.remake(found.node(matmul), found[x], scaled_weight(b, found[weight], factors))
    if bias in found:
        shift = scaled_weight(b, found[bias], factors)
        result = b.remake(found.node(projection), result.output, shift)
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
