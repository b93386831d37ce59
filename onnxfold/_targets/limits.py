"""The limits that several runtimes have, and the parts that limits are made of."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from .._base.target_file import Form
from .._dims import Source, equal, source_of
from .._graph import Array, If, Model, Node, Tensor, Unknown, Value, downstream
from .._rewrite.profile import Violation
from .._rewrite.rules import ANY_OP
from .._transforms.lower.low_rank import sizes_of
from .._transforms.lower.resize import sample_places
from .fixes import NO_IF, PIN, RUN_ONNXFOLD
from .forms import checked_form, matching
from .op_table import OpTable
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


def pin_if_enough(origin: Source) -> str:
    """Return the fix of pinning the inputs, if that makes values of this origin constant."""
    return PIN if Source.CONSTANTS < origin < Source.DATA else ""


def warns_if_too_far(test: Test) -> Test:
    """Make a test that walks the graph give a warning, and not a pass, if its walk gives up."""

    def guarded(node: Node) -> Violation | bool | None:
        try:
            return test(node)
        except Unknown:
            return Violation(sure=False)

    return guarded


def at_least_for(opsets: Mapping[str, int]) -> Callable[[Model], int]:
    """Make a `wanted_opset` for a runtime that gets these ops right only from these opsets on."""
    return lambda model: max([model.opset, *(opsets.get(n.op, 0) for n in model.graph.walk())])


def denied_by(table: OpTable) -> Iterator[Limit]:
    """Make limits of a table's `[[deny]]` entries."""
    for entry in table.deny:
        forms = [*map(checked_form, entry["ops"])]
        fields = {**entry, "ops": {form.op for form in forms}}
        yield Limit(**fields, test=partial(_has_form, forms), lowered=True)


def _has_form(forms: Iterable[Form], node: Node) -> bool:
    return bool(matching(forms, node))


def rank_in(ranks: Container[int]) -> Test:
    return lambda node: node.inputs[0].fact.rank in ranks


def rank_not(rank: int) -> Test:
    return lambda node: node.inputs[0].fact.rank != rank


def _slope_is_not_by_channel(node: Node) -> bool:
    data, slope = (value.fact.shape or () for value in node.inputs)
    varying = [len(data) - len(slope) + axis for axis, size in enumerate(slope) if size != 1]
    return varying not in ([], [1])


def lacks_attribute(name: str) -> Test:
    return lambda node: name not in node.attributes


def attribute_in(name: str, *values: object) -> Test:
    return lambda node: node.attributes.get(name) in values


def attribute_not(name: str, default: object) -> Test:
    return lambda node: node.attribute(name, default) != default


def not_foldable(*positions: int) -> Test:
    """Test for computed inputs, in a runtime that folds constants and static sizes by itself."""

    def test(node: Node) -> Violation | None:
        worst = max(map(source, filter(None, map(node.input, positions))), default=Source.CONSTANTS)
        return _unless_folded(worst) if worst else None

    return test


def branch_ranks_differ(node: Node) -> Violation | None:
    pairs = [(a.fact.shape, b.fact.shape) for a, b in If(node).choices]
    if any(a is not None and b is not None and len(a) != len(b) for a, b in pairs):
        return _unless_decided(node)
    return None


def branch_sizes_differ(node: Node) -> Violation | None:
    """It is sure only of sizes that cannot be one symbol, whatever a runtime infers."""
    violation = None
    for first, second in If(node).choices:
        shapes = first.fact.shape, second.fact.shape
        if shapes[0] is None or shapes[1] is None or len(shapes[0]) != len(shapes[1]):
            continue
        from_data = Source.DATA in (size_source(first), size_source(second))
        for a, b in zip(shapes[0], shapes[1], strict=True):
            if equal(a, b) is False or (from_data and isinstance(a, int) != isinstance(b, int)):
                return _unless_decided(node)
            if a != b and (found := _unless_decided(node)):
                violation = replace(found, sure=False)
    return violation


def _unless_decided(branching: Node) -> Violation | None:
    """A runtime that can decide the condition never looks at the other branch."""
    condition = branching.inputs[0]
    return _unless_folded(source(condition)) if condition.tensor is None else None


def _unless_folded(origin: Source) -> Violation:
    return Violation(fix=pin_if_enough(origin), sure=origin == Source.DATA)


def shape_is_data(node: Node) -> bool:
    shape = node.input(SHAPE_OPERANDS[node.op])
    return shape is not None and reads_elements(shape)


def _picks_other_neighbours(node: Node) -> Violation | bool:
    """These runtimes round the plain quotient down, whatever the attributes ask for."""
    if node.attribute("mode") != "nearest" or len(node.inputs) < 3:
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


@warns_if_too_far
def _feeds_tensor_list(node: Node) -> bool:
    users = (user for value in downstream(node.outputs, ["Identity"]) for user in value.users)
    return any(user.op_type.startswith("TensorList") for user in users)


def reads_sparse_initializer(node: Node) -> bool:
    return any(not isinstance(value.stored, Tensor | None) for value in node.inputs)


def _drops_at_random(node: Node) -> bool:
    training = node.input(2)
    return training is not None and training.fact.known_elements == (1,)


# Below opset 13 a Softmax joins the axes from its own on, which some runtimes do not do.
with_plain_softmax = at_least_for({"Softmax": 13, "LogSoftmax": 13})
# fmt: off
SPARSE_INITIALIZER = Limit("sparse-initializer", [ANY_OP], reads_sparse_initializer,
    "It reads a sparse initializer, which this runtime does not load.",
    "Export with dense weights.")
TRAINING_DROPOUT = Limit("training-mode", ["Dropout"], _drops_at_random,
    "This runtime has no training mode.", "Export for inference.", sure=False)
TENSOR_LIST_LOOP = Limit("tensor-list-loop", ["Loop"], _feeds_tensor_list,
    "It fills a TensorFlow tensor list that tf2onnx did not convert.",
    "Convert again with a newer tf2onnx, or export without tf.map_fn and tf.while_loop.",
    sure=False)
NEAREST_ROUNDING = Limit("nearest-rounding", ["Resize"], _picks_other_neighbours,
    "This runtime picks other nearest neighbours than `nearest_mode` asks for.", lowered=True)
IF_RANKS = Limit("if-ranks", ["If"], branch_ranks_differ,
                 "This runtime needs the same rank from both branches.", NO_IF)
WRAPPING_PAD = Limit("pad-mode", ["Pad"], attribute_in("mode", "wrap"),
    "This runtime has no mode 'wrap'.", lowered=True)
SLOPE_AXIS = Limit("slope-axis", ["PRelu"], _slope_is_not_by_channel,
                   "This runtime applies the slopes along axis 1, whatever their shape.",
                   lowered=True)
LOCAL_FUNCTION = Violation("local-function", "This runtime may not expand local functions.",
    RUN_ONNXFOLD, sure=False)
UNPINNED = Violation("dynamic-input", "This runtime and its lowerings often need static sizes.",
    PIN, sure=False)
# fmt: on
