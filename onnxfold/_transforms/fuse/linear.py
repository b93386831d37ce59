"""MatMul and Gemm."""

import math
from typing import Any

from ..._dims import product
from ..._graph import Array, Node, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import QUANTIZATION_OPS, VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Op, Shared, Var, fusion, op
from ..._rewrite.queries import only_user
from ..._shapes import permutation
from .affine import finite_weight

x, bias, weight = Var(), Var(), Constant()
matmul = op.MatMul(...)


def _is_quantised(layer: Node) -> bool:
    """Runtimes find their low-precision kernels by the ops around these."""
    return any(v.producer and v.producer.op in QUANTIZATION_OPS for v in layer.inputs)


def _could_be_gemm(layer: Node) -> bool:
    return layer.output.fact.dtype in dtypes.FLOATS and not _is_quantised(layer)


@fusion(matmul + bias)
def fuse_gemm(b: Patch, found: Match) -> Value | None:
    """A MatMul of two matrices and an Add are a Gemm."""
    layer = found.node(matmul)
    if any(value.fact.rank != 2 for value in layer.inputs) or not _could_be_gemm(layer):
        return None
    if b.subject.output.fact.dims != layer.output.fact.dims:
        return None
    return b.remake(layer, *layer.inputs, found[bias], op="Gemm").output


projection = op.MatMul(x, weight)


@fusion(op.Reshape(projection + bias, ...))
def flatten_into_gemm(b: Patch, found: Match) -> Value | None:
    """Projections of one input that are each reshaped next are Gemms on its rows."""
    layer, data = found.node(projection), found[x]
    if data.fact.rank < 3 or not _could_be_gemm(layer):
        return None
    if found[weight].fact.rank != 2 or found[bias].fact.dims != found[weight].fact.dims[1:]:
        return None
    *batch, width = data.fact.dims
    rows = (product(batch), width)
    is_flattened = any(u.op in VIEW_OPS and u.output.fact.shape == rows for u in data.users)
    has_siblings = sum(map(_is_reshaped_projection, data.users)) > 1
    if not (is_flattened or has_siblings or data.made_only_by(*VIEW_OPS)):
        return None
    gemm = b.remake(layer, b.view(data, rows), found[weight], found[bias], op="Gemm")
    return b.view(gemm.output, b.subject.output.fact.dims)


def _is_reshaped_projection(node: Node) -> bool:
    add = only_user(node.output, "Add") if node.op == "MatMul" else None
    return bool(add and node.inputs[1].tensor and only_user(add.output, "Reshape"))


transposed = op.Transpose(x)


@fusion(op.Gemm(transposed, ...) | op.Gemm(Var(), transposed, ...))
def fuse_gemm_transpose(b: Patch, found: Match) -> Value | None:
    """Gemm transposes its operands itself."""
    if permutation(found.node(transposed)) != (1, 0):
        return None
    node, inputs = b.subject, list(b.subject.inputs)
    index = inputs.index(found[transposed])
    inputs[index], flag = found[x], ("transA", "transB")[index]
    toggled: dict[str, Any] = {flag: int(not node.attribute(flag))}
    return b.remake(node, *inputs, **toggled).output


flat = Shared(Op(VIEW_OPS, x, ...))
on_rows = op.Gemm(flat, ..., alpha=1.0, beta=1.0, transA=0) | op.MatMul(flat, ...)


@fusion(Op(VIEW_OPS, on_rows, ...))
def unflatten_gemm(b: Patch, found: Match) -> Value | None:
    """Flattening for a Gemm and restoring the shape after it is a MatMul and an Add."""
    layer, data = found.node(on_rows), found[x]
    matrix, shift = layer.inputs[1], layer.input(2)
    if data.fact.rank < 2 or matrix.fact.rank != 2 or _is_quantised(layer):
        return None
    *batch, width = data.fact.dims
    if found[flat].fact.dims != (product(batch), width):
        return None
    if b.subject.output.fact.dims != (*batch, layer.output.fact.dims[1]):
        return None
    if shift and shift.fact.rank > 1:
        return None
    if layer.attribute("transB"):
        if not b.may_rewrite(matrix):
            return None
        matrix = b.Transpose(matrix, perm=[1, 0])
    result = b.remake(layer, data, matrix, op="MatMul", **dict.fromkeys(layer.attributes)).output
    return b.Add(result, shift) if shift else result


second_weight, first_bias = Constant(), Constant()
first_layer = op.Gemm(x, weight, ..., alpha=1.0, beta=1.0, transA=0) | projection
hidden = first_layer | projection + first_bias


@fusion(op.MatMul(hidden, second_weight) | op.Gemm(hidden, second_weight, ..., alpha=1.0, transA=0))
def merge_linear_layers(b: Patch, found: Match) -> Value | None:
    """Two linear layers in a row are one, if the product of their weights is smaller."""
    first, second = found.node(first_layer if first_layer in found else projection), b.subject
    if second.output.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        return None
    (rows, middle), (_, columns) = _matrix_shape(first), _matrix_shape(second)
    if rows * columns >= middle * (rows + columns):
        return None
    if not b.may_rewrite(found[weight]) or not b.may_rewrite(found[second_weight]):
        return None
    shift, last_shift = found.get(first_bias) or first.input(2), second.input(2)
    if shift and shift.fact.dims != (middle,):
        return None
    if b.ranges.of(found[x]).magnitude == math.inf:
        return None  # two sums make NaN of an infinity that one lets through
    right = _matrix(second)
    merged = finite_weight(b, _matrix(first) @ right, found[second_weight])
    result = b.remake(second, found[x], merged, op="MatMul", **dict.fromkeys(second.attributes))
    total = shift.constant.array() @ right if shift else None
    if last_shift:
        last = last_shift.constant.array() * second.attribute("beta", 1.0)
        total = last if total is None else total + last
    if total is None:
        return result.output
    return b.Add(result.output, finite_weight(b, total, merged, "_bias"))


def _matrix_shape(layer: Node) -> tuple[int, ...]:
    shape = integers(layer.inputs[1].fact.shape)
    if len(shape) != 2:
        raise Unknown
    return shape[::-1] if layer.attribute("transB") else shape


def _matrix(layer: Node) -> Array:
    """Its weight, with a row for each input."""
    array = layer.inputs[1].constant.array()
    return array.T if layer.attribute("transB") else array
