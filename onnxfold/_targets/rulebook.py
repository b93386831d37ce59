"""The form of a runtime's rules, and the tests that several runtimes' rules share."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from .._analysis.tracing import INPUTS, Trace
from .._dims import Dim, equal
from .._graph import Node, Tensor, Value

CUT = "cut the model before it"
MAKE_CONSTANT = f"Make it a constant in the export, or {CUT}."
NO_IF = f"Export without the If, or {CUT}."
RUN_ONNXFOLD = "Run onnxfold with the same options."
PIN = "Pin the inputs with --input-shape, and simplify."


class Match(NamedTuple):
    """A rule applies. `cure`, if given, is more to the point than the rule's own."""

    sure: bool = True
    cure: str | None = None


Test: TypeAlias = Callable[[Node, Trace], Match | bool | None]


@dataclass(frozen=True)
class Rule:
    """One limit of a runtime. It is only `sure` if it holds for every version that we know."""

    id: str
    ops: Collection[str] | None  # None for all
    test: Test
    reason: str
    cure: str = f"Export the model without it, or {CUT}."
    sure: bool = True


@dataclass(frozen=True)
class ModelRule:
    """A limit on what a model declares, rather than on a node."""

    id: Literal["dynamic-input", "zero-dimension", "named-sizes", "local-function"]
    reason: str
    cure: str
    sure: bool


@dataclass(frozen=True)
class Runtime:
    name: str
    basis: str  # the version that the rules hold for, and how they were found
    missing: Collection[str]  # standard ops that it lacks
    doubtful: Mapping[str, str]  # ops that it may lack, each with the reason
    extra: Collection[str]  # ops that it has beyond the standard
    rules: tuple[Rule, ...]
    extension: str  # how a user adds an op
    domains: Collection[str] = ()  # of which it has an unlisted part
    ignores_domains: bool = False
    opsets: range | None = None
    model_rules: tuple[ModelRule, ...] = ()
    cures: Mapping[str, str] = field(default_factory=dict)  # for missing ops that have a better one


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def attribute_in(name: str, *values: object) -> Test:
    return lambda node, _: node.attribute(name) in values


def attribute_not(name: str, default: object) -> Test:
    return lambda node, _: node.attribute(name, default) != default


def not_stored(*positions: int) -> Test:
    """For a runtime that computes nothing while it loads a model."""

    def test(node: Node, trace: Trace) -> Match | None:
        computed = [v for v in _operands(node, positions) if v.tensor is None and v.stored is None]
        return Match(True, _pin_if_enough(computed, trace)) if computed else None

    return test


def not_foldable(*positions: int) -> Test:
    """For a runtime that folds constants and static sizes by itself."""

    def test(node: Node, trace: Trace) -> Match | None:
        open_ = [v for v in _operands(node, positions) if trace.elements(v) and v.stored is None]
        sure = any(map(trace.depends_on_data, open_))
        return Match(sure, _pin_if_enough(open_, trace)) if open_ else None

    return test


def branch_ranks_differ(node: Node, trace: Trace) -> Match | None:
    pairs = [(a.fact.shape, b.fact.shape) for a, b in _branch_pairs(node)]
    if any(a is not None and b is not None and len(a) != len(b) for a, b in pairs):
        return _by_condition(node, trace)
    return None


def branch_sizes_differ(node: Node, trace: Trace) -> Match | None:
    """Sure only for sizes that cannot be the same symbol, whatever a runtime infers."""
    match = None
    for first, second in _branch_pairs(node):
        shapes = first.fact.shape, second.fact.shape
        if shapes[0] is None or shapes[1] is None or len(shapes[0]) != len(shapes[1]):
            continue
        from_data = any(_has_sizes_from_data(value, trace) for value in (first, second))
        for a, b in zip(shapes[0], shapes[1], strict=True):
            if equal(a, b) is False or (from_data and _only_one_is_static(a, b)):
                return _by_condition(node, trace)
            if a != b and (found := _by_condition(node, trace)):
                match = found._replace(sure=False)
    return match


def feeds_tensor_list(node: Node, _: Trace) -> bool:
    users = [user for value in node.outputs for user in value.users]
    while users:
        user = users.pop()
        if user.op == "Identity":
            users += user.output.users
        elif user.op_type.startswith("TensorList"):
            return True
    return False


def reads_sparse_initializer(node: Node, _: Trace) -> bool:
    return any(not isinstance(value.stored, Tensor | None) for value in node.inputs)


def drops_at_random(node: Node, _: Trace) -> bool:
    training = node.input(2)
    return training is not None and training.fact.contents == (1,)


SPARSE_INITIALIZER = Rule(
    "sparse-initializer",
    None,
    reads_sparse_initializer,
    "It reads a sparse initializer, which this runtime does not load.",
    "Export with dense weights.",
)
TRAINING_DROPOUT = Rule(
    "training-mode",
    ["Dropout"],
    drops_at_random,
    "This runtime has no training mode.",
    "Export for inference.",
    sure=False,
)
TENSOR_LIST_LOOP = Rule(
    "tensor-list-loop",
    ["Loop"],
    feeds_tensor_list,
    "It fills a TensorFlow tensor list that tf2onnx did not convert.",
    "Convert again with a newer tf2onnx, or export without tf.map_fn and tf.while_loop.",
    sure=False,
)


def _operands(node: Node, positions: Collection[int]) -> Iterator[Value]:
    return (value for position in positions if (value := node.input(position)))


def _pin_if_enough(values: Collection[Value], trace: Trace) -> str | None:
    return PIN if max(map(trace.elements, values)) == INPUTS else None


def _branch_pairs(node: Node) -> Iterator[tuple[Value, Value]]:
    return zip(*(branch.outputs for branch in node.subgraphs), strict=False)


def _by_condition(node: Node, trace: Trace) -> Match | None:
    """A runtime that can settle the condition never looks at the other branch."""
    condition = node.inputs[0]
    if condition.tensor is not None:
        return None
    return Match(trace.depends_on_data(condition), _pin_if_enough([condition], trace))


def _has_sizes_from_data(value: Value, trace: Trace) -> bool:
    cause = trace.shape(value)
    return cause > INPUTS and trace.causes[cause].kind == "data"


def _only_one_is_static(first: Dim, second: Dim) -> bool:
    return isinstance(first, int) != isinstance(second, int)
