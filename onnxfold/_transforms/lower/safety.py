"""Proving that a node runs on anything that can reach it, whatever its elements are.

Facts hold only if a node runs, so each test here proves afresh what the op demands of its inputs.
"""

from collections.abc import Callable, Sequence

from ..._dims import Dim, at_most, nonnegative, product, total
from ..._graph import Node, Ties, Unknown, Value, dtypes, integers, is_pure, operand, operand_ints
from ..._graph.op_kinds import BROADCASTING_OPS, RECURRENT_OPS, REDUCTION_OPS, UNARY_OPS
from ..._rewrite.queries import scalar
from ..._shapes import squeezed_axes


def cannot_fail(node: Node) -> bool:
    """Say whether the node is proved to run, even where the original would not have run it."""
    test = _DEMANDS.get(node.op)
    values = [value for value in (*node.inputs, *node.outputs) if not value.absent]
    if test is None or not is_pure(node):
        return False
    if node.graph and node.graph.owner and node.graph.ties != Ties():
        return False  # its facts hold only for the sizes on which its branch runs
    if any(v.fact.shape is None or v.fact.dtype in (dtypes.STRING, dtypes.UNKNOWN) for v in values):
        return False
    try:
        return test(node)
    except Unknown:
        return False


def _fits(part: Sequence[Dim], whole: Sequence[Dim]) -> bool:
    """Say whether one shape broadcasts to the other."""
    pairs = zip(reversed(part), reversed(whole), strict=False)
    return len(part) <= len(whole) and all(size in (1, other) for size, other in pairs)


def _not_empty(*values: Value) -> bool:
    return all(nonnegative(size - 1) for value in values for size in value.fact.dims)


def _given(node: Node, start: int) -> list[Value]:
    return [value for value in node.inputs[start:] if not value.absent]


def _broadcasts(node: Node) -> bool:
    if node.op in ("Div", "Mod") and node.output.fact.dtype in dtypes.INTEGER_RANGES:
        if (node.inputs[1].constant.array() <= 0).any():
            return False
    return all(_fits(value.fact.dims, node.output.fact.dims) for value in _given(node, 0))


def _multiplies(node: Node) -> bool:
    left, right = (value.fact.dims for value in node.inputs[:2])
    left = left[::-1] if node.attribute("transA") else left
    right = right[::-1] if node.attribute("transB") else right
    result = node.output.fact.dims
    if min(len(left), len(right)) < 2 or left[-1] != right[-2]:
        return False
    batches_fit = _fits(left[:-2], result[:-2]) and _fits(right[:-2], result[:-2])
    return batches_fit and all(_fits(bias.fact.dims, result) for bias in _given(node, 2))


def _slides(node: Node) -> bool:
    """Check a convolution or a pool. Static sizes that are too small give it no output shape."""
    data = node.inputs[0].fact.dims
    integers(data[1:])
    if node.op == "Conv" and data[1] != node.inputs[1].fact.dims[1] * node.attribute("group"):
        return False
    return min(integers(node.output.fact.dims[1:])) > 0 and _one_per_channel(node, 2)


def _one_per_channel(node: Node, start: int = 1) -> bool:
    return all(value.fact.dims == node.output.fact.dims[1:2] for value in _given(node, start))


def _recurs(node: Node) -> bool:
    data, weights, recurrence = (value.fact.dims for value in node.inputs[:3])
    if node.input(4) or node.attribute("layout") or data[2:] != weights[2:]:
        return False
    state = (weights[0], data[1], recurrence[2])
    return _not_empty(node.inputs[0]) and all(v.fact.dims == state for v in _given(node, 5))


def _reshapes(node: Node) -> bool:
    """Check a Reshape. A 0 in the shape copies a size, and so hides whether the sizes fit."""
    data, shape = node.inputs[0].fact.dims, node.inputs[1].fact.elements
    if not all(size == -1 or nonnegative(size - 1) for size in shape):
        return False
    return product(data) == product(node.output.fact.dims)


def _expands(node: Node) -> bool:
    """Check an Expand or a ConstantOfShape. A size from data could be more than memory holds."""
    shape, result = integers(node.inputs[-1].fact.known_elements), node.output.fact.dims
    data_fits = all(_fits(value.fact.dims, result) for value in node.inputs[:-1])
    # untestable: where the shape does not fit, inference finds no result either
    return data_fits and _fits(shape, result)


def _joins(node: Node) -> bool:
    """Check a Concat, or a Split, which is its reverse."""
    whole = node.output if node.op == "Concat" else node.inputs[0]
    parts = node.inputs if node.op == "Concat" else node.outputs
    axis = whole.fact.axis(node.attribute("axis"))
    others = {(*v.fact.dims[:axis], *v.fact.dims[axis + 1 :]) for v in (whole, *parts)}
    return len(others) == 1 and total(v.fact.dims[axis] for v in parts) == whole.fact.dims[axis]


def _slices(node: Node) -> bool:
    """Check a Slice. Starts and ends are clamped, so any will do."""
    operand_ints(node, "axes")
    return 0 not in (operand_ints(node, "steps") or ())


def _gathers(node: Node) -> bool:
    data, indices = node.inputs
    size = data.fact.dims[node.attribute("axis")]
    known = indices.tensor.array().ravel().tolist() if indices.tensor else indices.fact.elements
    return all(at_most(-size, index) and at_most(index, size - 1) for index in known)


def _pads(node: Node) -> bool:
    pads = operand_ints(node, "pads") or ()
    if min(pads, default=0) < 0:
        return False
    if node.attribute("mode") == "constant":
        return True
    sizes = node.inputs[0].fact.dims * 2
    pairs = zip(pads, sizes, strict=False)
    return operand(node, "axes") is None and all(at_most(pad + 1, size) for pad, size in pairs)


def _squeezes(node: Node) -> bool:
    return all(node.inputs[0].fact.dims[axis] == 1 for axis in squeezed_axes(node))


def _suppresses(node: Node) -> bool:
    boxes, scores = (value.fact.dims for value in node.inputs[:2])
    overlap = scalar(node.input(3)) if node.input(3) else 0
    if overlap is None or not 0 <= overlap <= 1:
        return False
    return len(scores) == 3 and boxes == (scores[0], scores[2], 4)


def _has_constant_parameters(node: Node) -> bool:
    return all(value.tensor is not None for value in _given(node, 1))


def _on_some_data(node: Node) -> bool:
    return _has_constant_parameters(node) and _not_empty(node.inputs[0], node.output)


_DEMANDS: dict[str, Callable[[Node], bool]] = {
    **dict.fromkeys(
        (*UNARY_OPS, *REDUCTION_OPS, "Identity", "Shape", "Size", "Transpose", "Unsqueeze"),
        _has_constant_parameters,
    ),
    **dict.fromkeys(("Flatten", "Softmax", "LogSoftmax", "Trilu"), _has_constant_parameters),
    **dict.fromkeys((*BROADCASTING_OPS, "Clip", "PRelu", "LayerNormalization"), _broadcasts),
    **dict.fromkeys(("ArgMax", "ArgMin", "Resize", "Tile"), _on_some_data),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _on_some_data),
    **dict.fromkeys(("MatMul", "Gemm"), _multiplies),
    **dict.fromkeys(("Conv", "MaxPool", "AveragePool"), _slides),
    **dict.fromkeys(("BatchNormalization", "InstanceNormalization"), _one_per_channel),
    **dict.fromkeys(RECURRENT_OPS, _recurs),
    **dict.fromkeys(("Expand", "ConstantOfShape"), _expands),
    **dict.fromkeys(("Concat", "Split"), _joins),
    "Reshape": _reshapes,
    "Slice": _slices,
    "Gather": _gathers,
    "Pad": _pads,
    "Squeeze": _squeezes,
    "NonMaxSuppression": _suppresses,
}
