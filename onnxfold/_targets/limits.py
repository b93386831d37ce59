"""The tests and limits that several targets share."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from .._dims import Dim, Source, at_most, equal, source_of
from .._graph import Model, Node, Tensor, Unknown, Value, dtypes, operand_ints
from .target import CUT, Limit, Match, Test
from .target import PIN as PIN
from .traits import reads_elements as reads_elements
from .traits import source as source

SHAPE_OPERANDS = {"ConstantOfShape": 0, "Expand": 1, "Reshape": 1, "Tile": 1, "Resize": 3}
NO_IF = f"Export without the If, or {CUT}."


def size_source(value: Value) -> Source:
    return Source.DATA if value.fact.shape is None else source_of(value.fact.shape)


def pin_if_enough(*sources: Source) -> str | None:
    return PIN if Source.CONSTANTS < max(sources) < Source.DATA else None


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

    def test(node: Node) -> Match | None:
        computed = [v for v in _operands(node, positions) if v.tensor is None and v.stored is None]
        return Match(True, pin_if_enough(*map(source, computed))) if computed else None

    return test


def not_foldable(*positions: int) -> Test:
    """For a runtime that folds constants and static sizes by itself."""

    def test(node: Node) -> Match | None:
        worst = max(map(source, _operands(node, positions)), default=Source.CONSTANTS)
        return Match(worst == Source.DATA, pin_if_enough(worst)) if worst else None

    return test


def branch_ranks_differ(node: Node) -> Match | None:
    pairs = [(a.fact.shape, b.fact.shape) for a, b in _branch_pairs(node)]
    if any(a is not None and b is not None and len(a) != len(b) for a, b in pairs):
        return _by_condition(node)
    return None


def branch_sizes_differ(node: Node) -> Match | None:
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
                match = found._replace(sure=False)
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


SEQUENCE_OPS = words("""
    ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
    SequenceLength SplitToSequence
""")
SPARSE_INITIALIZER = Limit(
    "sparse-initializer",
    None,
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


def _operands(node: Node, positions: Collection[int]) -> Iterator[Value]:
    return (value for position in positions if (value := node.input(position)))


def _branch_pairs(node: Node) -> Iterator[tuple[Value, Value]]:
    return zip(*(branch.outputs for branch in node.subgraphs), strict=False)


def _by_condition(node: Node) -> Match | None:
    """A runtime that can decide the condition never looks at the other branch."""
    condition = node.inputs[0]
    if condition.tensor is not None:
        return None
    return Match(source(condition) == Source.DATA, pin_if_enough(source(condition)))


def _only_one_is_static(first: Dim, second: Dim) -> bool:
    return isinstance(first, int) != isinstance(second, int)
