"""For each op, the axes along which it mixes no elements, so that a batch may lie there."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...._graph import Node, Unknown, einsum_labels, is_training, softmax_axes
from ...._graph.op_kinds import POOLING_OPS, RECURRENT_OPS, REDUCTION_OPS, SOFTMAX_OPS
from ...._shapes import Context, cuts, padding, permutation, reduced_axes
from ...._shapes.ops.indexing import Cut
from .. import ops
from ..ops import contrib


class Axis(NamedTuple):
    """An independent axis: entry i of the output depends only on entry i of each input."""

    inputs: Mapping[int, int]  # the axis in each input that has it, by position
    output: int | tuple[int, ...]  # the axis in all outputs, or in each
    broadcasts: Container[int] = ()  # the inputs in which it may have the size 1


Axes = Iterable[Axis]
INDEPENDENT_AXES = ops.ByOp[Callable[[Node, Context], Axes]]()
_finds = INDEPENDENT_AXES.register


def _axes_of(node: Node) -> range:
    return range(node.inputs[0].fact.rank)


def _all_but(node: Node, used: Iterable[int], positions: Iterable[int] = (0,)) -> Axes:
    """List the axes of the first input but for the `used`, as axes of these inputs."""
    busy = {node.inputs[0].fact.axis(axis) for axis in used}
    return [
        Axis(dict.fromkeys(positions, axis), axis) for axis in _axes_of(node) if axis not in busy
    ]


def _from_the_back(node: Node, axis: int, positions: Iterable[int]) -> dict[int, int]:
    """Find the axes of these inputs that broadcast to an axis of the output."""
    back = node.output.fact.rank - axis
    given = ((position, node.input(position)) for position in positions)
    return {at: value.fact.rank - back for at, value in given if value and value.fact.rank >= back}


# The ops whose output has the axes of their first input, and the axes along which each works.
_WORKS_ALONG: dict[str, Callable[[Node], Iterable[int]]] = {
    # An axis that is tiled changes its size, which the proof sees.
    **dict.fromkeys((*ops.POINTWISE, "Tile"), lambda node: []),
    **dict.fromkeys(("LpNormalization", "Split", "TopK"), lambda node: [node.attribute("axis")]),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), ops.scaled_axes),
    "CumSum": lambda node: node.inputs[1].constant.array().ravel().tolist(),
    "MeanVarianceNormalization": lambda node: node.attribute("axes", (0, 2, 3)) or _axes_of(node),
    "Trilu": lambda node: [-2, -1],
}


@_finds(*_WORKS_ALONG)
def _other_axes(node: Node, context: Context) -> Axes:
    return _all_but(node, _WORKS_ALONG[node.op](node))


@_finds(*ops.BROADCASTING, *contrib("QLinearAdd", "QLinearMul"))
def _broadcasting(node: Node, context: Context) -> Axes:
    operands = range(len(node.inputs)) if node.is_standard else (0, 3)  # the rest are scales
    broadcasts = (1,) if node.op == "PRelu" else operands
    axes = range(node.output.fact.rank)
    return [Axis(_from_the_back(node, axis, operands), axis, broadcasts) for axis in axes]


@_finds("Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "DepthToSpace", "SpaceToDepth")
@_finds(*POOLING_OPS, *ops.GLOBAL_POOLS, "GroupNormalization", "InstanceNormalization", "LRN")
@_finds("BatchNormalization", "GridSample", "Col2Im", "STFT")
def _batch_first(node: Node, context: Context) -> Axes:
    if is_training(node):
        return []
    if any(value.users for value in node.outputs[1:]):
        raise Unknown  # MaxPool's indices count through the whole batch
    return [Axis({0: 0, 1: 0} if node.op == "GridSample" else {0: 0}, 0)]


@_finds(*SOFTMAX_OPS)
def _softmax(node: Node, context: Context) -> Axes:
    return _all_but(node, softmax_axes(node, context.opset))


@_finds(*ops.LAYER_NORMS)
def _layer_norm(node: Node, context: Context) -> Axes:
    axes = _axes_of(node)[: node.attribute("axis", -1)]
    return [Axis(_from_the_back(node, axis, range(3)), axis, (1, 2)) for axis in axes]


@_finds("Concat", "GatherElements", "ScatterElements")
def _along_one_axis(node: Node, context: Context) -> Axes:
    return _all_but(node, [node.attribute("axis")], range(len(node.inputs)))


@_finds("OneHot")
def _one_hot(node: Node, context: Context) -> Axes:
    added = node.output.fact.axis(node.attribute("axis"))
    return [Axis({0: axis}, axis + (axis >= added)) for axis in _axes_of(node)]


@_finds(*REDUCTION_OPS, "ArgMax", "ArgMin")
def _reduction(node: Node, context: Context) -> Axes:
    data = node.inputs[0].fact
    gone = reduced_axes(node) if node.op in REDUCTION_OPS else [data.axis(node.attribute("axis"))]
    left = [axis for axis in _axes_of(node) if axis not in gone]
    keeps = node.attribute("keepdims")
    return [Axis({0: axis}, axis if keeps else place) for place, axis in enumerate(left)]


@_finds("Transpose")
def _transpose(node: Node, context: Context) -> Axes:
    return [Axis({0: axis}, place) for place, axis in enumerate(permutation(node))]


@_finds("Expand")
def _expand(node: Node, context: Context) -> Axes:
    added = node.output.fact.rank - node.inputs[0].fact.rank
    return [Axis({0: axis}, axis + added) for axis in _axes_of(node)]


@_finds("Pad")
def _pad(node: Node, context: Context) -> Axes:
    return _all_but(node, [a for a, pads in enumerate(padding(node, context)) if pads != (0, 0)])


@_finds("Slice")
def _slice(node: Node, context: Context) -> Axes:
    """Exporters that list every axis write the batch's size as its end."""
    sizes, by_axis = node.inputs[0].fact.dims, cuts(node, context)

    def takes_all(axis: int, cut: Cut) -> bool:
        picks_rows = len(by_axis) == 1 and cut.end == sizes[axis]
        return cut.span(sizes[axis]) == (0, sizes[axis]) and not picks_rows

    return _all_but(node, [axis for axis, cut in by_axis.items() if not takes_all(axis, cut)])


@_finds("Resize", "Upsample")
def _resize(node: Node, context: Context) -> Axes:
    if node.attribute("coordinate_transformation_mode", "").startswith("tf_"):
        raise Unknown  # these shift even an axis that keeps its size
    has_sizes = ops.resize_sizes_are_given(node)
    if "axes" in node.attributes:
        return _all_but(node, node.attributes["axes"] or _axes_of(node))
    if has_sizes:
        return _all_but(node, ())
    scales = node.attributes.get("scales") or node.inputs[:3][-1].constant.array()
    return _all_but(node, [axis for axis, by in enumerate(scales) if by != 1])


@_finds("Gather")
def _gather(node: Node, context: Context) -> Iterator[Axis]:
    data, indices = (value.fact for value in node.inputs)
    picked = data.axis(node.attribute("axis"))
    yield from (Axis({0: axis}, axis) for axis in range(picked))
    yield from (Axis({1: axis}, picked + axis) for axis in range(indices.rank))
    yield from (Axis({0: axis}, axis + indices.rank - 1) for axis in _axes_of(node)[picked + 1 :])


@_finds("GatherND")
def _gather_nd(node: Node, context: Context) -> Iterator[Axis]:
    shared, indices = node.attribute("batch_dims"), node.inputs[1].fact
    yield from (Axis({0: axis, 1: axis}, axis) for axis in range(shared))
    yield from (Axis({1: axis}, axis) for axis in range(shared, indices.rank - 1))
    for axis in range(indices.rank - 1, node.output.fact.rank):
        yield Axis(_from_the_back(node, axis, [0]), axis)
    # Into an axis of size 1 an index can only pick the row that it is in, as `batch_dims` does.
    has_more_indices = indices.rank > 1 and indices.dims[-1] != 1
    if node.inputs[0].fact.dims[0] == 1 and has_more_indices:
        yield Axis({0: 0, 1: 0}, 0)


# Matrix products, recurrent layers, attention, and the ops of other domains

# For each op: how many inputs lead with the batch, and how many inputs are understood.
_CONTRIB = {
    "Attention": (1, 3),
    "MultiHeadAttention": (3, 4),
    "MatMulNBits": (1, 6),
    **dict.fromkeys(("MatMulBnb4", "FusedConv"), (1, 3)),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), (1, 5)),
    **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid"), (1, 5)),
    **dict.fromkeys(("Gelu", "BiasGelu", "FastGelu", "QuickGelu"), (1, 2)),
}


@_finds("MatMul", "MatMulInteger", "QLinearMatMul")
def _matmul(node: Node, context: Context) -> Iterator[Axis]:
    pair = (0, 3) if node.op == "QLinearMatMul" else (0, 1)
    left, right = (node.inputs[position].fact.rank for position in pair)
    if any(v.fact.rank > 1 for at, v in enumerate(node.inputs) if at not in pair and not v.absent):
        raise Unknown  # scales or zero points with axes of their own
    stacks = max(left, right, 2) - 2
    for axis in range(stacks):
        back = stacks + 2 - axis
        ranks = zip(pair, (left, right), strict=True)
        yield Axis({at: rank - back for at, rank in ranks if rank >= back}, axis, pair)
    if left > 1:
        yield Axis({0: left - 2}, stacks)
    if right > 1 and node.op == "MatMul":
        yield Axis({1: right - 1}, node.output.fact.rank - 1)


@_finds(*contrib(*_CONTRIB))
def _contrib(node: Node, context: Context) -> Axes:
    batched, known = _CONTRIB[node.op_type]
    if node.inputs[0].fact.rank < 2 or not all(value.absent for value in node.inputs[known:]):
        raise Unknown
    return [Axis(dict.fromkeys(range(batched), 0), 0)]


@_finds(*contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"))
def _skip_normalization(node: Node, context: Context) -> Axes:
    if {value.fact.rank for value in node.inputs[:2]} != {3}:
        raise Unknown
    return [Axis({0: 0, 1: 0}, 0)]


@_finds("ai.onnx.ml::LinearClassifier", "ai.onnx.ml::LinearRegressor", "ai.onnx.ml::Imputer")
@_finds("ai.onnx.ml::SVMClassifier", "ai.onnx.ml::SVMRegressor", "ai.onnx.ml::Normalizer")
@_finds("ai.onnx.ml::TreeEnsembleClassifier", "ai.onnx.ml::TreeEnsembleRegressor")
@_finds("ai.onnx.ml::TreeEnsemble", "ai.onnx.ml::Scaler", "ai.onnx.ml::Binarizer")
def _by_sample(node: Node, context: Context) -> Axes:
    return [Axis({0: 0}, 0)] if node.inputs[0].fact.rank == 2 else []


@_finds("Gemm", *contrib("FusedGemm", "QGemm"))
def _gemm(node: Node, context: Context) -> Iterator[Axis]:
    bias = [6] if node.op_type == "QGemm" else [2]
    rows = 1 if node.attribute("transA") else 0
    yield Axis({0: rows} | _from_the_back(node, 0, bias), 0, bias)
    if node.op_type != "QGemm":  # which may have a scale for each column
        columns = 0 if node.attribute("transB") else 1
        yield Axis({1: columns} | _from_the_back(node, 1, bias), 1, bias)


@_finds("Einsum")
def _einsum(node: Node, context: Context) -> Iterator[Axis]:
    terms, output = einsum_labels(node)
    for axis, label in enumerate(output):
        if all(term.count(label) < 2 for term in terms):  # else it is a diagonal
            yield Axis({at: t.index(label) for at, t in enumerate(terms) if label in t}, axis)


@_finds(*RECURRENT_OPS)
def _recurrent(node: Node, context: Context) -> Axes:
    if node.attribute("layout"):
        return [Axis(dict.fromkeys((0, 4, 5, 6), 0), 0)]
    return [Axis({0: 1, 4: 0, 5: 1, 6: 1}, (2, 1, 1))]


@_finds("Attention")
def _attention(node: Node, context: Context) -> Axes:
    mask = node.input(3)
    masked = [3] if mask and mask.fact.rank == 4 else []
    return [Axis(dict.fromkeys((0, 1, 2, *masked, 4, 5, 6), 0), 0, masked)]


@_finds("RotaryEmbedding")
def _rotary(node: Node, context: Context) -> Axes:
    return [Axis(dict.fromkeys((0, 3) if node.input(3) else (0, 1, 2), 0), 0)]
