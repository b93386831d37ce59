"""Shape tensors: the values that decide sizes, which TensorRT works out before it runs a model."""

from collections.abc import Iterator

from ...._dims import Source
from ...._graph import Model, Node, Value, dtypes
from ...._graph.op_kinds import ELEMENTWISE_OPS, REDUCTION_OPS, VIEW_OPS
from ...fixes import CUT, NO_IF
from ...target import Limit
from ...traits import source

# The inputs whose elements set the sizes of an op's output.
_SIZING = {
    **dict.fromkeys(("Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"), slice(1, 2)),
    **dict.fromkeys(("Resize", "Slice", "Upsample"), slice(1, None)),
    **dict.fromkeys(("ConstantOfShape", "Range"), slice(None)),
}
_MAX_SHAPE_TENSOR = 64  # elements
_SIZED_BY_DATA = ("NonMaxSuppression", "NonZero")
# Through other ops, a size is data, and is found only while the model runs.
_SIZE_ARITHMETIC = frozenset(
    (*ELEMENTWISE_OPS, *VIEW_OPS, *REDUCTION_OPS, "Concat", "Gather", "Identity", "Slice", "Split")
) | {"Expand", "MatMul", "Transpose"}


def _origins(node: Node, through_any_op: bool = False) -> Iterator[Value]:
    """Where the data that decides a node's sizes starts, or stops being arithmetic on sizes."""
    pending, seen = node.inputs[_SIZING.get(node.op, slice(0))], set()
    while pending:
        value = pending.pop()
        maker = value.producer
        if value in seen or source(value) != Source.DATA or value.made_by("Shape", "Size"):
            continue
        seen.add(value)
        is_arithmetic = value.made_by(*_SIZE_ARITHMETIC) and value.fact.static_shape is not None
        if maker and not maker.subgraphs and (through_any_op or is_arithmetic):
            pending += maker.inputs
        else:
            yield value


def _inputs_behind(node: Node) -> Iterator[Value]:
    assert node.graph
    inputs = node.graph.ancestry()[0].inputs
    return (v for v in _origins(node) if v in inputs and v.fact.static_shape is not None)


def shape_inputs(model: Model) -> list[Value]:
    """The inputs whose values, and not only whose shapes, a profile must give."""
    sized = (node for node in model.graph.walk() if node.op in _SIZING)
    found = {value for node in sized for value in _inputs_behind(node)}
    return [value for value in model.inputs if value in found]


def _is_sized_by_floats(node: Node) -> bool:
    return any(v.fact.dtype not in (dtypes.INT32, dtypes.INT64) for v in _inputs_behind(node))


def _is_sized_by_long_tensor(node: Node) -> bool:
    """A Slice of a shape tensor is one too, and so is a CumSum, but neither may be long."""
    pending, seen = node.inputs[_SIZING[node.op]], set()
    while pending:
        maker = pending.pop().made_by(*_SIZE_ARITHMETIC)
        if maker and maker not in seen and source(maker.output) == Source.DATA:
            seen.add(maker)
            long = [value for value in maker.inputs if (value.fact.size or 0) > _MAX_SHAPE_TENSOR]
            if any(maker.op == "Slice" or value.made_by("CumSum") for value in long):
                return True
            pending += [value for value in maker.inputs if value.fact.size and value not in long]
    return False


def _is_sized_by_data(node: Node) -> bool:
    return node.op in _SIZED_BY_DATA or any(value.producer for value in _origins(node))


def _is_sized_by_trip(node: Node) -> bool:
    assert node.graph
    changing = {value for graph in node.graph.ancestry()[1:] for value in graph.inputs}
    return not changing.isdisjoint(_origins(node, through_any_op=True))


def _has_size_by_trip(loop: Node) -> bool:
    """Said of the Loop, since only writing it out can cure it."""
    return any(_is_sized_by_data(node) or _is_sized_by_trip(node) for node in loop.walk())


def _reads_if_as_size(node: Node) -> bool:
    """Said of the If, likewise."""
    pending, seen = list(node.outputs), set()
    while pending:
        value = pending.pop()
        if value not in seen and value.fact.static_shape is not None and len(value.fact.dims) < 2:
            seen.add(value)
            for user in value.users:
                if user.op in _SIZING and value in user.inputs[_SIZING[user.op]]:
                    return True
                pending += user.outputs if user.op in _SIZE_ARITHMETIC else ()
    return False


# fmt: off
PARSER = (
    Limit("float-shape-input", _SIZING, _is_sized_by_floats,
          "TensorRT needs an input that decides a size to be int32 or int64.",
          "Give its value with --input-value, or export it as an integer."),
)
SEEN_ON_RTX = (
    Limit("long-shape-tensor", _SIZING, _is_sized_by_long_tensor,
          f"TensorRT takes no size from a Slice or a CumSum of over {_MAX_SHAPE_TENSOR} elements.",
          f"Export it as a ReduceSum or a Gather, or {CUT}."),
    Limit("size-from-if", ["If"], _reads_if_as_size,
          "TensorRT takes no result of an If as a size.", NO_IF),
    Limit("size-in-branch", ["If"], lambda node: any(map(_is_sized_by_data, node.walk())),
          "TensorRT finds sizes from data only outside of If and Loop.", NO_IF),
    Limit("size-by-trip", ["Loop", "Scan"], _has_size_by_trip,
          "TensorRT builds no body in which a size or a Slice's start changes with the trip.",
          f"Export with Gather in place of Slice, or {CUT}."),
)
# fmt: on
