"""MatMul and Gemm."""

from typing import Any

from ..._dims import product
from ..._graph import QUANTIZATION_OPS, Node, Unknown, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import VIEW_OPS, either_order, only_user
from ..._rewrite.rules import rule
from ..._shapes import permutation
from ..simplify.views import view


def _is_quantised(layer: Node) -> bool:
    """Runtimes find their low-precision kernels by the ops around these."""
    return any(v.producer and v.producer.op in QUANTIZATION_OPS for v in layer.inputs)


@rule("Add")
def fuse_gemm(node: Node, patch: Patch) -> Value | None:
    """A MatMul of two matrices and an Add are a Gemm."""
    for data, bias in either_order(node):
        matmul = data.made_only_by("MatMul")
        if not matmul or data is bias or data.fact.dtype not in dtypes.FLOATS:
            continue
        if all(value.fact.rank == 2 for value in matmul.inputs) and not _is_quantised(matmul):
            if bias.fact.rank <= 2 and node.output.fact.dims == data.fact.dims:
                return patch.remake(matmul, *matmul.inputs, bias, op="Gemm").output
    return None


@rule("Reshape")
def flatten_into_gemm(node: Node, patch: Patch) -> Value | None:
    """Projections of one input that are each reshaped next are Gemms on its rows."""
    matmul, bias = _projection_before(node)
    data, weight = matmul.inputs
    *batch, width = data.fact.dims
    rows = (product(batch), width)
    is_paid_for = (
        any(user.op in VIEW_OPS and user.output.fact.shape == rows for user in data.users)
        or sum(map(_is_reshaped_projection, data.users)) > 1
    )
    if len(batch) < 2 or not (is_paid_for or data.made_only_by(*VIEW_OPS)):
        return None
    gemm = patch.remake(matmul, view(data, rows, patch), weight, bias, op="Gemm").output
    return view(gemm, node.output.fact.dims, patch)


def _projection_before(reshape: Node) -> tuple[Node, Value]:
    add = reshape.inputs[0].made_only_by("Add")
    for data, bias in either_order(add) if add else ():
        matmul = data.made_only_by("MatMul")
        if matmul and matmul.inputs[1].tensor and data.fact.dtype in dtypes.FLOATS:
            fits = bias.fact.dims == matmul.inputs[1].fact.dims[1:] and bias.fact.rank == 1
            if fits and matmul.inputs[0].fact.rank > 2 and not _is_quantised(matmul):
                return matmul, bias
    raise Unknown


def _is_reshaped_projection(node: Node) -> bool:
    add = only_user(node.output, "Add") if node.op == "MatMul" else None
    return bool(add and node.inputs[1].tensor and only_user(add.output, "Reshape"))


@rule("Gemm")
def fuse_gemm_transpose(node: Node, patch: Patch) -> Value | None:
    """Gemm transposes its operands itself."""
    for index, flag in enumerate(("transA", "transB")):
        transpose = node.inputs[index].made_only_by("Transpose")
        if transpose and permutation(transpose) == (1, 0):
            inputs = [transpose.inputs[0] if i == index else v for i, v in enumerate(node.inputs)]
            toggled: dict[str, Any] = {flag: int(not node.attribute(flag))}
            return patch.remake(node, *inputs, **toggled).output
    return None


@rule("Reshape")
def unflatten_gemm(node: Node, patch: Patch) -> Value | None:
    """Flattening for a Gemm and restoring the shape after it is a MatMul and an Add."""
    gemm = node.inputs[0].made_only_by("Gemm", "MatMul")
    flatten = gemm and gemm.inputs[0].made_by(*VIEW_OPS)
    if not gemm or not flatten or _is_quantised(gemm) or gemm.attribute("transA"):
        return None
    data, weight, bias = flatten.inputs[0], gemm.inputs[1], gemm.input(2)
    *batch, width = data.fact.dims or (None,)
    if weight.fact.rank != 2 or flatten.output.fact.dims != (product(batch), width):
        return None
    if node.output.fact.dims != (*batch, gemm.output.fact.dims[1]) or not batch:
        return None
    if {gemm.attribute("alpha", 1.0), gemm.attribute("beta", 1.0)} != {1.0}:
        return None
    if (bias and bias.fact.rank > 1) or (
        gemm.attribute("transB") and not patch.may_rewrite(weight)
    ):
        return None
    if gemm.attribute("transB"):
        weight = patch.add("Transpose", weight, perm=[1, 0])
    result = patch.remake(gemm, data, weight, op="MatMul", **dict.fromkeys(gemm.attributes)).output
    return patch.add("Add", result, bias) if bias else result
