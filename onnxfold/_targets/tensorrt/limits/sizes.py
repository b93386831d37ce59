"""Shape tensors: the values that decide sizes, which TensorRT works out before it runs a model."""

from collections.abc import Iterable

from ...._graph import Graph, Model, Node, Value, downstream, dtypes
from ...._graph.op_kinds import ELEMENTWISE_OPS, REDUCTION_OPS, VIEW_OPS
from ...fixes import CUT, NO_IF
from ...limits import warns_if_too_far
from ...target import Limit
from ...traits import data_behind

# The inputs whose elements set the sizes of an op's output.
_SIZING = {
    **dict.fromkeys(("Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"), slice(1, 2)),
    **dict.fromkeys(("Resize", "Slice", "Upsample"), slice(1, None)),
    **dict.fromkeys(("ConstantOfShape", "Range"), slice(None)),
}
_MAX_SHAPE_TENSOR = 64  # elements
# Through other ops, a size is data, and is found only while the model runs.
_SIZE_ARITHMETIC = (ELEMENTWISE_OPS | VIEW_OPS | REDUCTION_OPS) | {
    *("Concat", "Expand", "Gather", "Identity", "MatMul", "Slice", "Split", "Transpose"),
}


def _sizing_inputs(nodes: Iterable[Node]) -> list[Value]:
    return [value for node in nodes for value in node.inputs[_SIZING.get(node.op, slice(0))]]


def _is_arithmetic(value: Value) -> bool:
    return value.made_by(*_SIZE_ARITHMETIC) is not None and value.fact.static_shape is not None


def _static_inputs_behind(nodes: Iterable[Node], graph: Graph, bounded: bool) -> list[Value]:
    found = set(data_behind(_sizing_inputs(nodes), _is_arithmetic, bounded))
    return [v for v in graph.inputs if v in found and v.fact.static_shape is not None]


def shape_inputs(model: Model) -> list[Value]:
    """Return the inputs whose values, and not only whose shapes, a profile must give."""
    found = _static_inputs_behind(model.graph.walk(), model.graph, bounded=False)
    return [value for value in model.inputs if value in found]


@warns_if_too_far
def _is_sized_by_floats(node: Node) -> bool:
    assert node.graph
    inputs = _static_inputs_behind([node], node.graph.ancestry()[0], bounded=True)
    return any(value.fact.dtype not in (dtypes.INT32, dtypes.INT64) for value in inputs)


def _is_long(value: Value) -> bool:
    return (value.fact.size or 0) > _MAX_SHAPE_TENSOR


@warns_if_too_far
def _is_sized_by_long_tensor(node: Node) -> bool:
    """What a Slice cuts a shape tensor from is one too, and so is a CumSum. Neither may be long."""
    starts = _sizing_inputs([node])

    def is_shape_tensor(value: Value) -> bool:
        is_short = value in starts or (bool(value.fact.size) and not _is_long(value))
        return is_short and value.made_by(*_SIZE_ARITHMETIC) is not None

    makers = (v.producer for v in data_behind(starts, is_shape_tensor) if is_shape_tensor(v))
    return any(
        _is_long(value) and (maker.op == "Slice" or value.made_by("CumSum"))
        for maker in filter(None, makers)
        for value in maker.inputs
    )


def _has_size_from_data(owner: Node) -> bool:
    """Blame the If or the Loop, and not the node in it, since only its lowering can help."""
    if any(node.op in ("NonMaxSuppression", "NonZero") for node in owner.walk()):
        return True
    found = data_behind(_sizing_inputs(owner.walk()), _is_arithmetic, bounded=False)
    return any(value.producer and not _is_arithmetic(value) for value in found)


def _has_size_by_iteration(loop: Node) -> bool:
    assert loop.graph
    bodies = [*loop.graph.ancestry()[1:], *(g for node in loop.walk() for g in node.subgraphs)]
    changing = {value for body in bodies for value in body.inputs}
    found = data_behind(_sizing_inputs(loop.walk()), _has_no_subgraph, bounded=False)
    return _has_size_from_data(loop) or not changing.isdisjoint(found)


def _has_no_subgraph(value: Value) -> bool:
    return value.producer is not None and not value.producer.subgraphs


@warns_if_too_far
def _gives_a_size(branching: Node) -> bool:
    def is_vector(value: Value) -> bool:
        return value.fact.static_shape is not None and value.fact.rank < 2

    def passes(node: Node) -> bool:
        return node.op in _SIZE_ARITHMETIC and any(map(is_vector, node.outputs))

    found = filter(is_vector, downstream(filter(is_vector, branching.outputs), passes))
    return any(value in _sizing_inputs(value.users) for value in found)


# fmt: off
PARSER = (
    Limit("float-shape-input", _SIZING, _is_sized_by_floats,
          "TensorRT needs an input that decides a size to be int32 or int64.",
          "Give its value with --input-value, or export it as an integer.", lowered=True),
)
SEEN_ON_RTX = (
    Limit("long-shape-tensor", _SIZING, _is_sized_by_long_tensor,
          f"TensorRT takes no size from a Slice or a CumSum of over {_MAX_SHAPE_TENSOR} elements.",
          f"Export it as a ReduceSum or a Gather, or {CUT}.", lowered=True),
    Limit("size-from-if", ["If"], _gives_a_size,
          "TensorRT does not let the output of an If decide a size.", NO_IF, lowered=True),
    Limit("size-in-branch", ["If"], _has_size_from_data,
          "TensorRT takes no size that depends on data inside a branch.", NO_IF, lowered=True),
    Limit("size-by-trip", ["Loop", "Scan"], _has_size_by_iteration,
          "TensorRT builds no body in which a size or a Slice's start changes with the iteration.",
          f"Export with Gather in place of Slice, or {CUT}.", lowered=True),
)
# fmt: on
