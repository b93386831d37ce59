"""Fusing and merging linear layers: MatMul and Gemm."""

import math
from typing import Any

from ..._dims import product
from ..._graph import Array, Node, Unknown, Value, dtypes, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Pattern, Shared, Var, op, rewrite
from ..._rewrite.queries import is_quantized, only_user
from ..._shapes import permutation
from .affine import finite_weight


def _could_be_gemm(layer: Node) -> bool:
    return layer.output.fact.dtype in dtypes.FLOATS and not is_quantized(layer)


@rewrite(lambda matmul, bias: op.MatMul(...).named(matmul) + bias)
def fuse_gemm(b: Patch, matmul: Value, bias: Value) -> Value | None:
    """A MatMul of two matrices and an Add are a Gemm."""
    layer = matmul.node
    if any(value.fact.rank != 2 for value in layer.inputs) or not _could_be_gemm(layer):
        return None
    if b.node.output.fact.dims != layer.output.fact.dims:
        return None
    return b.remake(layer, *layer.inputs, bias, op="Gemm").output


def _reshaped_projection(data: Var, weight: Var, bias: Var, projection: Var) -> Pattern:
    return op.Reshape(op.MatMul(data, Constant(weight)).named(projection) + bias, ...)


@rewrite(_reshaped_projection)
def flatten_into_gemm(
    b: Patch, data: Value, weight: Value, bias: Value, projection: Value
) -> Value | None:
    """Projections of one input that are each reshaped next are Gemms on its rows."""
    layer = projection.node
    if data.fact.rank < 3 or not _could_be_gemm(layer):
        return None
    # untestable: the shape rule of Gemm refuses another rank too
    if weight.fact.rank != 2 or bias.fact.dims != weight.fact.dims[1:]:
        return None
    *batch, width = data.fact.dims
    rows = (product(batch), width)
    is_flattened = any(u.op in VIEW_OPS and u.output.fact.shape == rows for u in data.users)
    has_siblings = sum(map(_is_reshaped_projection, data.users)) > 1
    if not (is_flattened or has_siblings or data.made_only_by(*VIEW_OPS)):
        return None
    gemm = b.remake(layer, b.view(data, rows), weight, bias, op="Gemm")
    return b.view(gemm.output, b.node.output.fact.dims)


def _is_reshaped_projection(node: Node) -> bool:
    add = only_user(node.output, "Add") if node.op == "MatMul" else None
    return bool(add and node.inputs[1].tensor and only_user(add.output, "Reshape"))


def _gemm_of_transposed(x: Var, transposed: Var, other: Var) -> Pattern:
    operand = op.Transpose(x).named(transposed)
    return op.Gemm(operand, ...) | op.Gemm(other, operand, ...)


@rewrite(_gemm_of_transposed)
def fuse_gemm_transpose(b: Patch, x: Value, transposed: Value) -> Value | None:
    """Gemm transposes its operands itself."""
    if permutation(transposed.node) != (1, 0):
        return None
    node, inputs = b.node, list(b.node.inputs)
    index = inputs.index(transposed)
    inputs[index], flag = x, ("transA", "transB")[index]
    toggled: dict[str, Any] = {flag: int(not node.attribute(flag))}
    return b.remake(node, *inputs, **toggled).output


def _product_between_views(data: Var, flat: Var, on_rows: Var) -> Pattern:
    rows = Shared(op[VIEW_OPS](data, ...)).named(flat)
    layer = op.Gemm(rows, ..., alpha=1.0, beta=1.0, transA=0) | op.MatMul(rows, ...)
    return op[VIEW_OPS](layer.named(on_rows), ...)


@rewrite(_product_between_views)
def unflatten_gemm(b: Patch, data: Value, flat: Value, on_rows: Value) -> Value | None:
    """Flattening for a Gemm and restoring the shape after it is a MatMul and an Add."""
    layer = on_rows.node
    matrix, shift = layer.inputs[1], layer.input(2)
    if data.fact.rank < 2 or matrix.fact.rank != 2 or is_quantized(layer):
        return None
    *batch, width = data.fact.dims
    if flat.fact.dims != (product(batch), width):
        return None
    if b.node.output.fact.dims != (*batch, layer.output.fact.dims[1]):
        return None
    if shift and shift.fact.rank > 1:
        return None
    if layer.attribute("transB"):
        if not b.may_rewrite(matrix):
            return None
        matrix = b.Transpose(matrix, perm=[1, 0])
    result = b.remake(layer, data, matrix, op="MatMul", **dict.fromkeys(layer.attributes)).output
    return b.Add(result, shift) if shift else result


def _two_layers(
    x: Var, weight: Var, first_layer: Var, first_bias: Var, second_weight: Var
) -> Pattern:
    gemm = op.Gemm(x, Constant(weight), ..., alpha=1.0, beta=1.0, transA=0).named(first_layer)
    matmul = op.MatMul(x, Constant(weight)).named(first_layer)
    hidden, last = gemm | matmul | matmul + Constant(first_bias), Constant(second_weight)
    return op.MatMul(hidden, last) | op.Gemm(hidden, last, ..., alpha=1.0, transA=0)


@rewrite(_two_layers)
def merge_linear_layers(
    b: Patch,
    x: Value,
    weight: Value,
    first_layer: Value,
    first_bias: Value | None,
    second_weight: Value,
) -> Value | None:
    """Two linear layers in a row are one, if the product of their weights is smaller."""
    first, second = first_layer.node, b.node
    if second.output.fact.dtype not in (dtypes.FLOAT, dtypes.DOUBLE):
        return None
    (rows, middle), (_, columns) = _matrix_shape(first), _matrix_shape(second)
    if rows * columns >= middle * (rows + columns):
        b.decline("the product of the weights would be no smaller")
    if not b.may_rewrite(weight) or not b.may_rewrite(second_weight):
        return None
    shift, last_shift = first_bias or first.input(2), second.input(2)
    if shift and shift.fact.dims != (middle,):
        return None
    if b.ranges.of(x).magnitude == math.inf:
        b.decline("the input may be infinite, of which two products make NaN and one may not")
    right = _matrix(second)
    merged = finite_weight(b, _matrix(first) @ right, second_weight)
    result = b.remake(second, x, merged, op="MatMul", **dict.fromkeys(second.attributes))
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
    """Return a layer's weight, with a row for each input feature."""
    array = layer.inputs[1].constant.array()
    return array.T if layer.attribute("transB") else array
