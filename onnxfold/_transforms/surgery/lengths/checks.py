"""The ops that may read a varying shape, and how each can hide an old size from its shape rule.

A check raises BlockedError or Unknown, unless the node takes any size.
"""

from collections.abc import Callable, Iterable

from ...._dims import Dim, Source, all_terms
from ...._graph import Loop, Node, Unknown, Value, dtypes, integers, operand, operand_dims
from ...._graph.op_kinds import POOLING_OPS, RECURRENT_OPS, REDUCTION_OPS, SHAPE_OPS, SOFTMAX_OPS
from ...._shapes import Context, cuts, squeezed_axes
from .. import ops
from ..changes import BlockedError
from ..ops import contrib
from .sizes import Axis, Sizes

CHECKS = ops.ByOp[Callable[[Node, Sizes, Context], None]]()
_checks = CHECKS.register

_ENDLESS = 10**8  # exporters write "to the end" as this or more


@_checks(*ops.POINTWISE, *ops.GLOBAL_POOLS, *POOLING_OPS, *REDUCTION_OPS, *SHAPE_OPS, *SOFTMAX_OPS)
@_checks("CumSum", "LpNormalization", "LRN", "MeanVarianceNormalization")
@_checks("ArgMax", "ArgMin", "Transpose", "Unsqueeze", "Flatten", "Pad", "Tile", "Trilu")
@_checks("Conv", "ConvInteger", "QLinearConv", "DepthToSpace", "SpaceToDepth", "STFT", "EyeLike")
@_checks("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm", "Einsum", "DynamicQuantizeLinear")
@_checks("RandomNormalLike", "RandomUniformLike", "Bernoulli", "NonZero", "Unique", "OneHot")
@_checks("Reshape", "Expand", "Upsample", "If")
@_checks(*contrib("FusedConv", "FusedGemm", "FusedMatMul", "DynamicQuantizeMatMul", "QGemm"))
@_checks(*contrib("MatMulIntegerToFloat", "Gelu", "QuickGelu", "QLinearAdd", "QLinearMul"))
@_checks(*contrib("QLinearConcat", "QLinearWhere", "QLinearGlobalAveragePool", "QLinearSigmoid"))
@_checks(*contrib("QLinearLeakyRelu", "QLinearSoftmax", "EmbedLayerNormalization"))
def _hides_nothing(node: Node, sizes: Sizes, context: Context) -> None:
    """Its shape rule tells which sizes must be equal, or another file reads its constants."""


@_checks(*ops.BROADCASTING, *ops.LAYER_NORMS, *contrib("BiasGelu", "FastGelu"))
@_checks(*contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"))
def _broadcasting(node: Node, sizes: Sizes, context: Context) -> None:
    """At an old length of 1, a table with a row for each position looks like a bias."""
    given = [value for value in node.inputs if not value.absent]
    shape = context.broadcast(*(value.fact.dims for value in given))
    ones = [len(shape) - axis for axis, size in enumerate(shape) if sizes.changed.get(size) == 1]
    for value in given:
        is_table = value.source == Source.CONSTANTS and value.fact.size != 1
        if is_table and any(value.fact.rank >= rank for rank in ones):
            raise BlockedError(node, "reads a constant that may be for the first position alone")


# For each op, the axes of its first input that must keep their size.
_FIXED_AXES: dict[str, Callable[[Node], Iterable[int]]] = {
    **{f"{kind}Normalization": lambda node: [1] for kind in ("Batch", "Group", "Instance")},
    **dict.fromkeys(contrib("MatMulBnb4", "MatMulNBits"), lambda node: [-1]),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), ops.scaled_axes),
    **dict.fromkeys(contrib("DequantizeLinear", "QuantizeLinear"), ops.scaled_axes),
    "Squeeze": squeezed_axes,
}


@_checks(*_FIXED_AXES)
def _with_fixed_axes(node: Node, sizes: Sizes, context: Context) -> None:
    for axis in _FIXED_AXES[node.op](node):
        if found := _varying_axis(node.inputs[0], sizes, axis):
            raise BlockedError(node, f"is made for the size {found.was} on its axis {axis}")


@_checks("ConvTranspose")
def _conv_transpose(node: Node, sizes: Sizes, context: Context) -> None:
    if node.attribute("output_shape"):
        raise BlockedError(node, "has the shape of its output as a constant")


@_checks("Resize")
def _resize(node: Node, sizes: Sizes, context: Context) -> None:
    if ops.resize_sizes_are_given(node) and node.inputs[3].fact.known_elements is None:
        raise Unknown


@_checks("Concat")
def _concat(node: Node, sizes: Sizes, context: Context) -> None:
    """A constant part as long as the data was may be a folded `zeros_like`."""
    axis = node.attribute("axis")
    old = {each.was for value in node.inputs if (each := _varying_axis(value, sizes, axis))}
    for value in node.inputs:
        if not sizes.is_computed(value) and value.fact.dims[axis] in old & sizes.distinctive:
            raise _made_for_the_old_size(node, value)


@_checks("GridSample")
def _grid_sample(node: Node, sizes: Sizes, context: Context) -> None:
    """Even a computed grid may have the old size, from a constant one or from an AffineGrid."""
    data, grid = node.inputs
    old = {axis.was for axis in sizes.varying_axes(data).values()}
    fixed = {size for size in grid.fact.dims[1:-1] if isinstance(size, int)}
    if not sizes.is_computed(grid) or old & fixed:
        raise _made_for_the_old_size(node, grid)


@_checks("ReverseSequence", "RoiAlign", "MaxRoiPool")
@_checks(*RECURRENT_OPS, *contrib("DynamicQuantizeLSTM"))
def _with_lengths_or_boxes(node: Node, sizes: Sizes, context: Context) -> None:
    given = node.input(1 if node.op in ("ReverseSequence", "RoiAlign", "MaxRoiPool") else 4)
    if given and not sizes.is_computed(given):
        raise _made_for_the_old_size(node, given)


@_checks("Loop")
def _loop(node: Node, sizes: Sizes, context: Context) -> None:
    """A constant number of iterations, or a bound that the body reads, may be the old length."""
    loop = Loop(node)
    if (limit := loop.limit) and not sizes.is_computed(limit):
        (count,) = integers(limit.fact.elements)
        if sizes.was_some_size(count) or (loop.counter.users and count < _ENDLESS):
            raise BlockedError(node, f"has {count} iterations, which may come from the old size")
    for value in node.reads():
        if value.fact.dtype in (dtypes.INT32, dtypes.INT64) and value.fact.size == 1:
            (number,) = value.fact.known_elements or (1,)
            if number != 1 and (sizes.was_some_size(number) or number + 1 in sizes.distinctive):
                raise BlockedError(node, f"reads {number}, which may come from the old size")


@_checks("Attention", "RotaryEmbedding", "NonMaxSuppression", "Compress", "Scan")
@_checks(*contrib("Attention", "QAttention", "MultiHeadAttention", "RotaryEmbedding"))
def _no_table_of_the_old_size(node: Node, sizes: Sizes, context: Context) -> None:
    """Their shape rules do not compare the operands, such as a constant mask or length."""
    given = [value for value in node.inputs if not value.absent]
    old = {each.was for value in given for each in sizes.varying_axes(value).values()}
    for value in given:
        lengths = sizes.distinctive.intersection(value.fact.known_elements or ())
        if not sizes.is_computed(value) and old.intersection((*value.fact.dims, *lengths)):
            raise _made_for_the_old_size(node, value)


@_checks("TopK")
def _top_k(node: Node, sizes: Sizes, context: Context) -> None:
    axis = _varying_axis(node.inputs[0], sizes, node.attribute("axis"))
    if axis and operand_dims(node, "k") == (axis.was,):
        raise BlockedError(node, f"takes the top {axis.was}, which may mean all or that many")


@_checks("Split")
def _split(node: Node, sizes: Sizes, context: Context) -> None:
    axis = _varying_axis(node.inputs[0], sizes, node.attribute("axis"))
    if axis and (parts := operand(node, "split")) and not sizes.is_computed(parts):
        raise BlockedError(node, f"has constant parts, which add up to the old size, {axis.was}")
    if axis and axis.was == len(node.outputs):
        raise BlockedError(node, f"makes {axis.was} parts, which may mean one for each position")


@_checks("Slice")
def _slice(node: Node, sizes: Sizes, context: Context) -> None:
    varying = sizes.varying_axes(node.inputs[0])
    for axis, cut in cuts(node, context).items():
        if axis in varying:
            _check_positions(node, sizes, varying[axis], (cut.start, cut.end))


@_checks("Gather", "GatherElements", "ScatterElements", "Scatter")
def _indexing(node: Node, sizes: Sizes, context: Context) -> None:
    indices = node.inputs[1]
    if sizes.is_computed(indices):
        return
    if node.op != "Gather":
        raise _made_for_the_old_size(node, indices)
    if axis := _varying_axis(node.inputs[0], sizes, node.attribute("axis")):
        if axis.was != 1 and indices.fact.size != 1:
            raise _made_for_the_old_size(node, indices)
        if axis.was in (1, 2) and axis.was - 1 in indices.fact.elements:
            raise BlockedError(node, f"picks position {axis.was - 1}, which may mean the last")
        _check_positions(node, sizes, axis, indices.fact.elements)


@_checks("GatherND", "ScatterND")
def _indexing_by_rows(node: Node, sizes: Sizes, context: Context) -> None:
    data, indices = node.inputs[:2]
    (depth,) = integers((node.attribute("batch_dims", 0) + indices.fact.dims[-1],))
    if not sizes.is_computed(indices) and min(sizes.varying_axes(data), default=0) < depth:
        raise _made_for_the_old_size(node, indices)


def _made_for_the_old_size(node: Node, value: Value) -> BlockedError:
    return BlockedError(node, f"reads '{value.name}', which may have been made for the old size")


def _varying_axis(data: Value, sizes: Sizes, axis: int) -> Axis | None:
    return sizes.varying_axes(data).get(data.fact.axis(axis))


def _check_positions(node: Node, sizes: Sizes, axis: Axis, positions: Iterable[Dim]) -> None:
    """Refuse a constant position that may have been computed from an old size.

    From the front, only 0, 1 and a few tokens that the graph added are safe. From the end, a count
    is the author's own, unless it reaches the middle or is an old size, as in `x[-length:]`.
    """
    tokens = dict(all_terms(axis.size)).get((), 0)
    old = axis.was if isinstance(axis.was, int) else _ENDLESS
    last_safe = min(max(1, min(tokens, old - tokens - 2)), old - 1)
    for position in positions:
        if not isinstance(position, int) or position in (0, -1) or abs(position) >= _ENDLESS:
            continue
        is_old_length = -position in sizes.distinctive or -position == old - tokens
        if position > last_safe or -position * 2 >= old or is_old_length:
            reason = f"has the position {position}, which may be fixed or may follow the size"
            raise BlockedError(node, f"{reason} {axis.was}")
