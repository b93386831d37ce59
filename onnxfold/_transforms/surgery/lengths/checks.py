"""For each op, the ways in which it can hold an old size that its shape rule does not show."""

from collections.abc import Callable, Iterable

import numpy as np

from ...._dims import Dim, Source, all_terms, product
from ...._graph import Node, Unknown, Value, dtypes, operand, operand_dims
from ...._graph.op_kinds import REDUCTION_OPS, UNARY_OPS
from ...._shapes import Context, cuts, reduced_axes, squeezed_axes
from ..changes import BlockedError
from .sizes import Axis, Sizes

Check = Callable[[Node, Sizes, Context], None]
_CHECKS: dict[str, Check] = {}

_ENDLESS = 10**8  # exporters write "to the end" as this or more
_TELLING_SIZE = 32  # smaller floats are everywhere, as scales and strides


def _contrib(*ops: str) -> list[str]:
    return [f"com.microsoft::{op}" for op in ops]


def _checks(*ops: str) -> Callable[[Check], Check]:
    def register(function: Check) -> Check:
        _CHECKS.update(dict.fromkeys(ops, function))
        return function

    return register


def check(node: Node, sizes: Sizes, context: Context) -> None:
    """Raise BlockedError or Unknown, unless a node that reads a varying shape takes any."""
    if node.op not in _CHECKS:
        raise Unknown
    _CHECKS[node.op](node, sizes, context)


def check_constants(node: Node, sizes: Sizes) -> None:
    """Raise BlockedError for a constant that may hold an old size, though no shape shows it."""
    if node.op in ("Mul", "Div", "Mod") and node.output.source == Source.DATA:
        _check_factor(node, sizes)
    elif node.op in ("Gather", "GatherElements", "GatherND") and node.inputs[1] in sizes.positions:
        _check_table(node, sizes)


def _check_table(node: Node, sizes: Sizes) -> None:
    """A detector looks its anchors up by the positions of the best scores."""
    table = node.inputs[0].fact
    picked = table.dims if node.op == "GatherND" else [table.dims[node.attribute("axis", 0)]]
    for size in picked:
        if isinstance(size, int) and sizes.was_some_size(size):
            raise BlockedError(node, f"looks positions up in a table of the old size, {size}")


def _check_factor(node: Node, sizes: Sizes) -> None:
    """Such a constant is in `index % width`, and in a sum over its count."""
    for value, other in (node.inputs, node.inputs[::-1]):
        if value.tensor is None or value.tensor.size > 4:
            continue
        if value.fact.dtype in dtypes.FLOATS:
            suspects: list[Dim] = [was for was in sizes.changed.values() if was >= _TELLING_SIZE]
        else:
            suspects = [each.was for each in sizes.first_axes.values() if each.was not in (1, 2)]
        if (total := other.made_by("ReduceSum")) and sizes.has_varying_shape(total.inputs[0]):
            axes = sizes.varying_axes(total.inputs[0])
            if not axes.keys().isdisjoint(summed := reduced_axes(total)):
                suspects.append(product(sizes.old_shape(total.inputs[0])[a] for a in summed))
        numbers = value.tensor.array().astype(float)
        for was in suspects:
            if isinstance(was, int) and np.isclose([numbers / was, numbers * was], 1, 1e-4).any():
                raise BlockedError(node, f"reads a constant that may be the old size, {was}")


@_checks(*UNARY_OPS, *REDUCTION_OPS, "CastLike", "Clip", "Dropout", "Identity")
@_checks("Shape", "Size", "CumSum")
@_checks("Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "LRN", "MeanVarianceNormalization")
@_checks("ArgMax", "ArgMin", "Transpose", "Unsqueeze", "Flatten", "Concat", "Pad", "Tile", "Trilu")
@_checks("Conv", "ConvInteger", "QLinearConv", "DepthToSpace", "SpaceToDepth", "STFT", "EyeLike")
@_checks("AveragePool", "MaxPool", "LpPool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
@_checks("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm", "Einsum", "DynamicQuantizeLinear")
@_checks("RandomNormalLike", "RandomUniformLike", "Bernoulli", "NonZero", "Unique", "OneHot")
@_checks("Reshape", "Expand", "Upsample", "If", "RoiAlign", "MaxRoiPool")
@_checks(*_contrib("FusedConv", "FusedGemm", "FusedMatMul", "DynamicQuantizeMatMul", "QGemm"))
@_checks(*_contrib("MatMulIntegerToFloat", "Gelu", "QuickGelu", "QLinearAdd", "QLinearMul"))
@_checks(*_contrib("QLinearConcat", "QLinearWhere", "QLinearGlobalAveragePool", "QLinearSigmoid"))
@_checks(*_contrib("QLinearLeakyRelu", "QLinearSoftmax", "EmbedLayerNormalization"))
def _shown_by_its_shapes(node: Node, sizes: Sizes, context: Context) -> None:
    """Its shape rule tells which sizes must be equal, or the sweep reads its constants."""


@_checks("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Max", "Min", "Mean", "Sum", "Where")
@_checks("And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "PRelu")
@_checks("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
@_checks("LayerNormalization", "RMSNormalization", "::LayerNormalization")
@_checks("::SimplifiedLayerNormalization", *_contrib("BiasGelu", "FastGelu"))
@_checks(*_contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"))
def _broadcasting(node: Node, sizes: Sizes, context: Context) -> None:
    """At an old length of 1, a table with a row for each position looks like a bias."""
    given = [value for value in node.inputs if not value.absent]
    shape = context.broadcast(*(value.fact.dims for value in given))
    ones = [len(shape) - axis for axis, size in enumerate(shape) if sizes.changed.get(size) == 1]
    for value in given if ones else ():
        is_table = value.source == Source.CONSTANTS and value.fact.size != 1
        if is_table and value.fact.rank >= min(ones):
            raise BlockedError(node, "reads a constant that may be for the first position alone")


@_checks("BatchNormalization", "InstanceNormalization", "GroupNormalization")
def _by_channel(node: Node, sizes: Sizes, context: Context) -> None:
    _needs_fixed(node, sizes, [1])


@_checks(*_contrib("MatMulNBits", "MatMulBnb4"))
def _packed_weights(node: Node, sizes: Sizes, context: Context) -> None:
    _needs_fixed(node, sizes, [-1])


@_checks("QuantizeLinear", "DequantizeLinear", *_contrib("QuantizeLinear", "DequantizeLinear"))
def _quantization(node: Node, sizes: Sizes, context: Context) -> None:
    if node.attribute("block_size"):
        raise Unknown
    _needs_fixed(node, sizes, [] if node.inputs[1].fact.size == 1 else [node.attribute("axis", 1)])


@_checks("Squeeze")
def _squeeze(node: Node, sizes: Sizes, context: Context) -> None:
    _needs_fixed(node, sizes, squeezed_axes(node))


@_checks("ConvTranspose")
def _conv_transpose(node: Node, sizes: Sizes, context: Context) -> None:
    if node.attribute("output_shape"):
        raise BlockedError(node, "has the shape of its output baked in")


@_checks("Resize")
def _resize(node: Node, sizes: Sizes, context: Context) -> None:
    if (target := node.input(3)) and target.fact.size != 0:
        if node.attribute("keep_aspect_ratio_policy") != "stretch":
            raise Unknown
        if target.fact.known_elements is None:
            raise Unknown


@_checks("GridSample")
def _grid_sample(node: Node, sizes: Sizes, context: Context) -> None:
    if not sizes.is_computed(node.inputs[1]):
        raise BlockedError(node, "has a constant grid, which may have been made for the old size")


@_checks("RNN", "GRU", "LSTM", *_contrib("DynamicQuantizeLSTM"))
def _recurrent(node: Node, sizes: Sizes, context: Context) -> None:
    if (lengths := node.input(4)) and not sizes.is_computed(lengths):
        raise BlockedError(node, "has the lengths of its sequences baked in")


@_checks("ReverseSequence")
def _reverse(node: Node, sizes: Sizes, context: Context) -> None:
    if not sizes.is_computed(node.inputs[1]):
        raise BlockedError(node, "has the lengths of its sequences baked in")


@_checks("Loop")
def _loop(node: Node, sizes: Sizes, context: Context) -> None:
    """Its count, or a bound that it carries or reads, may be the old length."""
    for value in node.reads():
        if value.fact.dtype in (dtypes.INT32, dtypes.INT64) and value.fact.size == 1:
            (number,) = value.fact.known_elements or (None,)
            is_count = value is node.inputs[0] and not sizes.is_computed(value)
            if (is_count or number != 1) and sizes.was_some_size(number):
                raise BlockedError(node, f"reads a constant that may be the old size, {number}")


@_checks("Attention", "RotaryEmbedding", "NonMaxSuppression", "Compress", "Scan")
@_checks(*_contrib("Attention", "QAttention", "MultiHeadAttention", "RotaryEmbedding"))
def _no_table_of_the_old_size(node: Node, sizes: Sizes, context: Context) -> None:
    """Their shape rules do not compare the operands, of which a mask or a table may be baked."""
    given = [value for value in node.inputs if not value.absent]
    old = {each.was for value in given for each in sizes.varying_axes(value).values()}
    for value in (value for value in given if not sizes.is_computed(value)):
        if not old.isdisjoint(value.fact.dims):
            raise BlockedError(node, f"reads '{value.name}', which may be made for the old size")


@_checks("TopK")
def _top_k(node: Node, sizes: Sizes, context: Context) -> None:
    axis = _varying_axis(node, sizes, node.attribute("axis", -1))
    if axis and operand_dims(node, "k") == (axis.was,):
        raise BlockedError(node, f"takes the top {axis.was}, which may mean all or that many")


@_checks("Split")
def _split(node: Node, sizes: Sizes, context: Context) -> None:
    parts = operand(node, "split")
    if parts and parts.fact.size != 0 and not sizes.is_computed(parts):
        _needs_fixed(node, sizes, [node.attribute("axis")])


@_checks("Slice")
def _slice(node: Node, sizes: Sizes, context: Context) -> None:
    varying = sizes.varying_axes(node.inputs[0])
    for axis, cut in cuts(node, context).items():
        if axis in varying:
            _check_positions(node, varying[axis], (cut.start, cut.end))


@_checks("Gather", "GatherElements", "ScatterElements", "Scatter")
def _indexing(node: Node, sizes: Sizes, context: Context) -> None:
    indices = node.inputs[1]
    if sizes.is_computed(indices):
        return
    if node.op != "Gather":
        raise _baked_indices(node)
    if axis := _varying_axis(node, sizes, node.attribute("axis")):
        if indices.fact.known_elements is None or (
            axis.was != 1 and len(indices.fact.elements) > 1
        ):
            raise _baked_indices(node)
        if axis.was in (1, 2) and axis.was - 1 in indices.fact.elements:
            raise BlockedError(node, f"picks position {axis.was - 1}, which may mean the last")
        _check_positions(node, axis, indices.fact.elements)


@_checks("GatherND", "ScatterND")
def _indexing_by_rows(node: Node, sizes: Sizes, context: Context) -> None:
    data, indices = node.inputs[:2]
    depth = node.attribute("batch_dims", 0) + indices.fact.dims[-1]
    if not isinstance(depth, int):
        raise Unknown
    if not sizes.is_computed(indices) and min(sizes.varying_axes(data), default=0) < depth:
        raise _baked_indices(node)


def _baked_indices(node: Node) -> BlockedError:
    return BlockedError(node, "has constant indices, which may have been made for the old size")


def _varying_axis(node: Node, sizes: Sizes, axis: int) -> Axis | None:
    data: Value = node.inputs[0]
    return sizes.varying_axes(data).get(data.fact.axis(axis))


def _needs_fixed(node: Node, sizes: Sizes, axes: Iterable[int]) -> None:
    for axis in axes:
        if found := _varying_axis(node, sizes, axis):
            raise BlockedError(node, f"is made for the size {found.was} on its axis {axis}")


def _check_positions(node: Node, axis: Axis, positions: Iterable[Dim]) -> None:
    """A constant position must be at an end, or within tokens that the graph put there.

    Any other may have been computed from the old size, as the bounds of a centre crop are. One
    that counts from the end was written so by the author, unless it reaches the middle.
    """
    tokens = max(1, dict(all_terms(axis.size)).get((), 0))
    old = axis.was if isinstance(axis.was, int) else _ENDLESS
    for position in positions:
        if not isinstance(position, int) or position in (0, -1) or abs(position) >= _ENDLESS:
            continue
        if position >= min(tokens + 1, old) or -position * 2 >= old:
            reason = f"has the position {position}, which may be fixed or may follow the size"
            raise BlockedError(node, f"{reason} {axis.was}")
