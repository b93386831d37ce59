"""Constant factors on one part of a projection that gives queries, keys and values at once."""

import numpy as np

from ..._dims import product
from ..._graph import Array, Node, Unknown, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Var, fusion, op
from ..._rewrite.queries import VIEW_OPS, only_user, with_scalar
from ..._shapes import permutation
from .affine import scaled_weight
from .scales import MAX_DISTANCE, modest_factor

x, weight, bias = Var(), Constant(), Constant()
matmul = op.MatMul(x, weight)
projection = matmul + bias | matmul
parted = op.Reshape(projection, ...)


@fusion(op.Split(projection, ...) | op.Transpose(parted))
def fuse_packed_scale(found: Match, patch: Patch) -> list[Value] | None:
    """A constant factor on one part of a packed projection goes into that part's weights."""
    node = patch.subject
    (width,) = integers(found[projection].fact.dims[-1:])
    if found[weight].fact.dims[1:] != (width,):
        return None
    step, factors = _scaled_split(node) if node.op == "Split" else _scaled_gather(node, width)
    result = patch.remake(
        found.node(matmul), found[x], scaled_weight(found[weight], factors, patch)
    )
    if bias in found:
        shift = scaled_weight(found[bias], factors, patch)
        result = patch.remake(found.node(projection), result.output, shift)
    if parted in found:
        result = patch.remake(found.node(parted), result.output, found.node(parted).inputs[1])
    outputs = patch.remake(node, result.output, *node.inputs[1:]).outputs
    scaled = next(value for value in step.inputs if value.tensor is None)
    patch.replace(step, [dict(zip(node.outputs, outputs, strict=True)).get(scaled, scaled)])
    return outputs


def _scaled_split(split: Node) -> tuple[Node, Array]:
    """The Mul that follows one of the parts, and the factor for each column."""
    data = split.inputs[0].fact
    if data.axis(split.attribute("axis", 0)) != data.rank - 1:
        raise Unknown
    step, factors = _first_scaling(split.outputs, split.inputs[0])
    return step, np.repeat(factors, integers(tuple(part.fact.dims[-1] for part in split.outputs)))


def _scaled_gather(transpose: Node, width: int) -> tuple[Node, Array]:
    """Likewise, where Gathers take each index of the first axis once."""
    dims, readers = transpose.inputs[0].fact.dims, list(transpose.output.users)
    axis = permutation(transpose)[0]
    if any(each.op != "Gather" or each.kept or each.attribute("axis") for each in readers):
        raise Unknown
    by_index = {integers(each.inputs[1].fact.contents): each.output for each in readers}
    (count,) = integers(dims[axis : axis + 1])
    if len(readers) != count or set(by_index) != {(index,) for index in range(count)}:
        raise Unknown
    if product(dims[axis:]) != width:
        raise Unknown
    step, factors = _first_scaling([by_index[index,] for index in range(count)], transpose.output)
    return step, np.repeat(factors, width // count)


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
