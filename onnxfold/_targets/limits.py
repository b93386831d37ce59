"""The tests and limits that several targets share."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._dims import Dim, Source, at_most, equal, source_of
from .._graph import Array, Model, Node, Tensor, Unknown, Value, dtypes, operand_ints
from .._rewrite.profile import Violation
from .._rewrite.rules import ANY_OP
from .._transforms.lower.low_rank import sizes_of
from .._transforms.lower.resize_forms import sample_places
from .fixes import PIN
from .target import Limit, Test
from .traits import reads_elements, source

SHAPE_OPERANDS = {"ConstantOfShape": 0, "Expand": 1, "Reshape": 1, "Tile": 1, "Resize": 3}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}


def size_source(value: Value) -> Source:
    return Source.DATA if value.fact.shape is None else source_of(value.fact.shape)


def pin_if_enough(*sources: Source) -> str:
    return PIN if Source.CONSTANTS < max(sources) < Source.DATA else ""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def at_least_for(opsets: Mapping[str, int]) -> Callable[[Model], int]:
    """The opset to ask for, if the runtime gets some ops right only from a later one on."""
    return lambda model: max([model.opset, *(opsets.get(n.op, 0) for n in model.graph.walk())])


def is_not_rank(*ranks: int) -> Test:
    return lambda node: (shape := node.inputs[0].fact.shape) is not None and len(shape) not in ranks


def slope_is_not_by_channel(node: Node) -> bool:
    data, slope = (value.fact.shape or () for value in node.inputs)
    varying = [len(data) - len(slope) + axis for axis, size in enumerate(slope) if size != 1]
    return varying not in ([], [1])


def lacks_attribute(name: str) -> Test:
    return lambda node: name not in node.attributes


def attribute_in(name: str, *values: object) -> Test:
    return lambda node: node.attributes.get(name) in values


def attribute_not(name: str, default: object) -> Test:
    return lambda node: node.attribute(name, default) != default


def not_stored(*positions: int) -> Test:
    """For a runtime that computes nothing while it loads a model."""

    def test(node: Node) -> Violation | None:
        computed = [v for v in _operands(node, positions) if v.tensor is None and v.stored is None]
        return Violation(fix=pin_if_enough(*map(source, computed))) if computed else None

    return test


def not_foldable(*positions: int) -> Test:
    """For a runtime that folds constants and static sizes by itself."""

    def test(node: Node) -> Violation | None:
        worst = max(map(source, _operands(node, positions)), default=Source.CONSTANTS)
        return Violation(fix=pin_if_enough(worst), sure=worst == Source.DATA) if worst else None

    return test


def branch_ranks_differ(node: Node) -> Violation | None:
    pairs = [(a.fact.shape, b.fact.shape) for a, b in _branch_pairs(node)]
    if any(a is not None and b is not None and len(a) != len(b) for a, b in pairs):
        return _by_condition(node)
    return None


def branch_sizes_differ(node: Node) -> Violation | None:
    """Sure only for sizes that cannot be the same symbol, whatever a runtime infers."""
    match = None
    for first, second in _branch_pairs(node):
        shapes = first.fact.shape, second.fact.shape
        if shapes[0] is None or shapes[1] is None or len(shapes[0]) != len(shapes[1]):
            continue
        from_data = Source.DATA in (size_source(first), size_source(second))
        for a, b in zip(shapes[0], shapes[1], strict=True):
            if equal(a, b) is False or (from_data and _only_one_is_static(a, b)):
                return _by_condition(node)
            if a != b and (found := _by_condition(node)):
                match = replace(found, sure=False)
    return match


def shape_is_data(node: Node) -> bool:
    shape = node.input(SHAPE_OPERANDS[node.op])
    return shape is not None and reads_elements(shape)


def may_end_beyond_data(node: Node) -> bool:
    """Of a Slice: whether it relies on being cut short where a size depends on data."""
    with suppress(Unknown):
        ends, sizes = operand_ints(node, "ends") or (), node.inputs[0].fact.dims
        for axis, end in zip(operand_ints(node, "axes") or range(len(ends)), ends, strict=False):
            is_open = end >= dtypes.INTEGER_RANGES[dtypes.INT32][1]
            if source_of([sizes[axis]]) == Source.DATA and not (
                is_open or at_most(end, sizes[axis])
            ):
                return True
    return False


def _picks_other_neighbours(node: Node) -> Violation | bool:
    """These runtimes round the plain quotient down, whatever the attributes ask for."""
    if node.attribute("mode", "nearest") != "nearest" or len(node.inputs) < 3:
        return False
    rounding = node.attribute("nearest_mode", "round_prefer_floor")
    if (node.attribute("coordinate_transformation_mode"), rounding) == ("asymmetric", "floor"):
        return False
    with suppress(Unknown):
        for old, new in zip(sizes_of(node.inputs[0]), sizes_of(node.output), strict=True):
            picked = _ROUNDINGS[rounding](sample_places(node, old, new, new / old))
            if any(picked.clip(0, old - 1) != np.arange(new) * old // new):
                return True
        return False
    return Violation(sure=False)


def pads_unevenly(node: Node) -> bool:
    pads: tuple[int, ...] = node.attribute("pads", ())
    return pads[: len(pads) // 2] != pads[len(pads) // 2 :]


def feeds_tensor_list(node: Node) -> bool:
    users = [user for value in node.outputs for user in value.users]
    while users:
        user = users.pop()
        if user.op == "Identity":
            users += user.output.users
        elif user.op_type.startswith("TensorList"):
            return True
    return False


def reads_sparse_initializer(node: Node) -> bool:
    return any(not isinstance(value.stored, Tensor | None) for value in node.inputs)


def drops_at_random(node: Node) -> bool:
    training = node.input(2)
    return training is not None and training.fact.contents == (1,)


SPARSE_INITIALIZER = Limit(
    "sparse-initializer",
    [ANY_OP],
    reads_sparse_initializer,
    "It reads a sparse initializer, which this runtime does not load.",
    "Export with dense weights.",
)
TRAINING_DROPOUT = Limit(
    "training-mode",
    ["Dropout"],
    drops_at_random,
    "This runtime has no training mode.",
    "Export for inference.",
    sure=False,
)
TENSOR_LIST_LOOP = Limit(
    "tensor-list-loop",
    ["Loop"],
    feeds_tensor_list,
    "It fills a TensorFlow tensor list that tf2onnx did not convert.",
    "Convert again with a newer tf2onnx, or export without tf.map_fn and tf.while_loop.",
    sure=False,
)
NEAREST_ROUNDING = Limit(
    "nearest-rounding",
    ["Resize"],
    _picks_other_neighbours,
    "This runtime picks other neighbours than the Resize asks for.",
)
# Below opset 13 a Softmax joins the axes from its own on, which these runtimes do not do.
with_plain_softmax = at_least_for({"Softmax": 13, "LogSoftmax": 13})
UNPINNED = Violation(
    "dynamic-input", "This runtime, and most lowerings for it, need known sizes.", PIN, sure=False
)


def _operands(node: Node, positions: Collection[int]) -> Iterator[Value]:
    return (value for position in positions if (value := node.input(position)))


def _branch_pairs(node: Node) -> Iterator[tuple[Value, Value]]:
    return zip(*(branch.outputs for branch in node.subgraphs), strict=False)


def _by_condition(node: Node) -> Violation | None:
    """A runtime that can decide the condition never looks at the other branch."""
    condition = node.inputs[0]
    if condition.tensor is not None:
        return None
    return Violation(fix=pin_if_enough(source(condition)), sure=source(condition) == Source.DATA)


def _only_one_is_static(first: Dim, second: Dim) -> bool:
    return isinstance(first, int) != isinstance(second, int)
