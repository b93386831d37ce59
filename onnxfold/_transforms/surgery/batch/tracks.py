"""For each op, the axes along which its elements never meet, so that a batch may lie there."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...._graph import Node, Unknown, is_training, operand, softmax_axes
from ...._graph.op_kinds import REDUCTION_OPS, UNARY_OPS
from ...._shapes import Context, cuts, padding, permutation, reduced_axes
from ...._shapes.ops.indexing import Cut


class Track(NamedTuple):
    """One axis on its way through a node. Entry i of it comes from entry i of each input."""

    inputs: Mapping[int, int]  # the axis in each input that has it, by position
    output: int | tuple[int, ...]  # the axis in all outputs, or in each
    broadcasts: Container[int] = ()  # the inputs in which it may have the size 1


Tracks = Iterable[Track]
Finder = Callable[[Node, Context], Tracks]
TRACKS: dict[str, Finder] = {}


def tracks_of(*ops: str) -> Callable[[Finder], Finder]:
    def register(finder: Finder) -> Finder:
        TRACKS.update(dict.fromkeys(ops, finder))
        return finder

    return register


def axes_of(node: Node) -> range:
    return range(node.inputs[0].fact.rank)


def all_but(node: Node, used: Iterable[int], positions: Iterable[int] = (0,)) -> Tracks:
    busy = {node.inputs[0].fact.axis(axis) for axis in used}
    return [
        Track(dict.fromkeys(positions, axis), axis) for axis in axes_of(node) if axis not in busy
    ]


def from_the_back(node: Node, axis: int, positions: Iterable[int]) -> dict[int, int]:
    """Where broadcasting finds an axis of the output in these inputs."""
    back = node.output.fact.rank - axis
    given = ((position, node.input(position)) for position in positions)
    return {at: value.fact.rank - back for at, value in given if value and value.fact.rank >= back}


@tracks_of(*UNARY_OPS, "CastLike", "Clip", "Dropout", "Identity")
def _pointwise(node: Node, context: Context) -> Tracks:
    return all_but(node, ())


@tracks_of("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Max", "Min", "Mean", "Sum", "Where")
@tracks_of("And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "PRelu")
@tracks_of("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
def _broadcasting(node: Node, context: Context) -> Tracks:
    every = range(len(node.inputs))
    broadcasts = (1,) if node.op == "PRelu" else every
    axes = range(node.output.fact.rank)
    return [Track(from_the_back(node, axis, every), axis, broadcasts) for axis in axes]


@tracks_of("Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "DepthToSpace", "SpaceToDepth")
@tracks_of("AveragePool", "LpPool", "MaxPool", "GlobalAveragePool", "GlobalLpPool")
@tracks_of("GlobalMaxPool", "GroupNormalization", "InstanceNormalization", "LRN")
@tracks_of("BatchNormalization", "GridSample", "Col2Im", "STFT")
def _batch_first(node: Node, context: Context) -> Tracks:
    if is_training(node):
        return []
    if any(value.users for value in node.outputs[1:]):
        raise Unknown  # MaxPool's indices count through the whole batch
    return [Track({0: 0, 1: 0} if node.op == "GridSample" else {0: 0}, 0)]


@tracks_of("QuantizeLinear", "DequantizeLinear")
def _quantization(node: Node, context: Context) -> Tracks:
    if node.attribute("block_size"):
        raise Unknown
    return all_but(node, () if node.inputs[1].fact.size == 1 else [node.attribute("axis")])


@tracks_of("Softmax", "LogSoftmax", "Hardmax")
def _softmax(node: Node, context: Context) -> Tracks:
    return all_but(node, softmax_axes(node, context.opset))


@tracks_of("LayerNormalization", "RMSNormalization")
@tracks_of("::LayerNormalization", "::SimplifiedLayerNormalization")
def _layer_norm(node: Node, context: Context) -> Tracks:
    axes = axes_of(node)[: node.attribute("axis", -1)]
    return [Track(from_the_back(node, axis, range(3)), axis, (1, 2)) for axis in axes]


@tracks_of("LpNormalization", "TopK", "Split")
def _along_one_axis(node: Node, context: Context) -> Tracks:
    return all_but(node, [node.attribute("axis", 0 if node.op == "Split" else -1)])


@tracks_of("Concat", "GatherElements", "ScatterElements")
def _along_one_axis_of_all(node: Node, context: Context) -> Tracks:
    return all_but(node, [node.attribute("axis", 0)], range(len(node.inputs)))


@tracks_of("CumSum")
def _cumulative(node: Node, context: Context) -> Tracks:
    return all_but(node, node.inputs[1].constant.array().ravel().tolist())


@tracks_of("MeanVarianceNormalization")
def _mean_and_variance(node: Node, context: Context) -> Tracks:
    return all_but(node, node.attribute("axes", (0, 2, 3)) or axes_of(node))


@tracks_of("OneHot")
def _one_hot(node: Node, context: Context) -> Tracks:
    added = node.output.fact.axis(node.attribute("axis", -1))
    return [Track({0: axis}, axis + (axis >= added)) for axis in axes_of(node)]


@tracks_of("Trilu")
def _triangle(node: Node, context: Context) -> Tracks:
    return all_but(node, [-2, -1])


@tracks_of(*REDUCTION_OPS, "ArgMax", "ArgMin")
def _reduction(node: Node, context: Context) -> Tracks:
    data = node.inputs[0].fact
    gone = (
        reduced_axes(node) if node.op in REDUCTION_OPS else [data.axis(node.attribute("axis", 0))]
    )
    left = [axis for axis in axes_of(node) if axis not in gone]
    keeps = node.attribute("keepdims")
    return [Track({0: axis}, axis if keeps else place) for place, axis in enumerate(left)]


@tracks_of("Transpose")
def _transpose(node: Node, context: Context) -> Tracks:
    return [Track({0: axis}, place) for place, axis in enumerate(permutation(node))]


@tracks_of("Expand")
def _expand(node: Node, context: Context) -> Tracks:
    added = node.output.fact.rank - node.inputs[0].fact.rank
    return [Track({0: axis}, axis + added) for axis in axes_of(node)]


@tracks_of("Tile")
def _tile(node: Node, context: Context) -> Tracks:
    return all_but(node, ())  # an axis that is repeated changes its size, which the caller sees


@tracks_of("Pad")
def _pad(node: Node, context: Context) -> Tracks:
    return all_but(node, [a for a, pads in enumerate(padding(node, context)) if pads != (0, 0)])


@tracks_of("Slice")
def _slice(node: Node, context: Context) -> Tracks:
    """Exporters that list every axis write the batch's size as its end."""
    sizes, by_axis = node.inputs[0].fact.dims, cuts(node, context)

    def takes_all(axis: int, cut: Cut) -> bool:
        picks_rows = len(by_axis) == 1 and cut.end == sizes[axis]
        return cut.span(sizes[axis]) == (0, sizes[axis]) and not picks_rows

    return all_but(node, [axis for axis, cut in by_axis.items() if not takes_all(axis, cut)])


@tracks_of("Resize", "Upsample")
def _resize(node: Node, context: Context) -> Tracks:
    shifts = node.attribute("coordinate_transformation_mode", "").startswith("tf_")
    if shifts:
        raise Unknown
    if node.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unknown
    if "axes" in node.attributes:
        return all_but(node, node.attributes["axes"] or axes_of(node))
    if node.input(3):
        return all_but(node, ())
    scales = operand(node, "scales") if node.op == "Upsample" else node.inputs[-1]
    assert scales
    return all_but(node, [axis for axis, by in enumerate(scales.constant.array()) if by != 1])


@tracks_of("Gather")
def _gather(node: Node, context: Context) -> Iterator[Track]:
    data, indices = (value.fact for value in node.inputs)
    picked = data.axis(node.attribute("axis"))
    yield from (Track({0: axis}, axis) for axis in range(picked))
    yield from (Track({1: axis}, picked + axis) for axis in range(indices.rank))
    yield from (Track({0: axis}, axis + indices.rank - 1) for axis in axes_of(node)[picked + 1 :])


@tracks_of("GatherND")
def _gather_nd(node: Node, context: Context) -> Iterator[Track]:
    shared, indices = node.attribute("batch_dims"), node.inputs[1].fact
    yield from (Track({0: axis, 1: axis}, axis) for axis in range(shared))
    yield from (Track({1: axis}, axis) for axis in range(shared, indices.rank - 1))
    for axis in range(indices.rank - 1, node.output.fact.rank):
        yield Track(from_the_back(node, axis, [0]), axis)
    # Into an axis of size 1 an index can only pick the row that it is in, as `batch_dims` does.
    has_more_indices = indices.rank > 1 and indices.dims[-1] != 1
    if node.inputs[0].fact.dims[0] == 1 and has_more_indices:
        yield Track({0: 0, 1: 0}, 0)
