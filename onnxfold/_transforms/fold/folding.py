"""Deciding which constant nodes to fold, and when.

Nodes wait until the sweep ends, so that a whole constant subgraph is judged by its result and
runs in one session. Only a value that a shape depends on is worked out sooner.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._base.limits import MAX_EVALUATED_GROWTH
from ..._graph import (
    MAX_KNOWN_ELEMENTS,
    SMALL_BYTES,
    Fact,
    Node,
    Tensor,
    Value,
    dtypes,
    is_pure,
)
from ..._rewrite.gate import Gate
from ..passes import FOLD_CONSTANTS
from .cost import Cost, cost_of
from .evaluation import Evaluator, allowance, may_crash
from .growth import USUAL_TEXT, stored_size, worth_storing
from .narrow_types import has_narrow_type, has_runnable_types

_READ_FLOAT_SIZES = frozenset({"Resize", "Upsample", "Range", "OneHot"})


class _Sources(NamedTuple):
    """A summary of the constants that a waiting node is computed from."""

    largest_constant: int  # in bytes
    text_length: int


class ConstantFolder:
    """Collects the constant nodes of each sweep, and folds those that are worth it at its end."""

    _gate: Gate

    def __init__(self, opset: int, limit: int | None) -> None:
        self._evaluator, self._limit = Evaluator(opset), limit
        self._waiting: dict[Node, Cost] = {}
        self._sources: dict[Node | None, _Sources] = {}
        self._newly_waiting: list[Node] = []
        self._failed: set[Node] = set()

    def begin(self, gate: Gate) -> None:
        """Start on a sweep. What failed in earlier ones is not tried again."""
        self._gate = gate

    def consider(self, node: Node) -> None:
        """Have the node wait for folding, if it is constant, and safe and cheap enough to run."""
        largest = 0
        for value in node.reads():
            if value.tensor is not None:
                largest = max(largest, value.tensor.nbytes)
            # untestable: without the size, it is refused for its cost or folds a round sooner
            elif value.producer in self._waiting and value.fact.size is not None:
                largest = max(largest, self._sources[value.producer].largest_constant)
            elif not value.absent:
                return
        if node in self._failed or not is_pure(node):
            return
        if not self._gate.journal.allows(FOLD_CONSTANTS):
            return
        if not _can_run(node, 2 * largest + MAX_EVALUATED_GROWTH):
            return
        text_length = _longest_text(node, self._sources)
        cost, allowed = cost_of(node, text_length), allowance(largest)
        # untestable: a shortcut, as the evaluator refuses it too
        if cost.steps > allowed.steps or cost.memory > allowed.memory:
            return
        self._waiting[node], self._sources[node] = cost, _Sources(largest, text_length)
        self._newly_waiting.append(node)

    def evaluate_sizes(self, node: Node) -> bool:
        """Evaluate what waits, if the shapes of `node` may depend on it. Say whether it did."""
        if not self._newly_waiting:  # untestable: only a shortcut
            return False
        awaited = [v.fact for v in node.inputs if v.producer in self._waiting]
        if not any(_may_be_a_size(fact, node) for fact in awaited):
            return False
        if not node.subgraphs and all(value.fact.size is not None for value in node.outputs):
            return False
        candidates, self._newly_waiting = self._newly_waiting, []
        targets = [each for each in candidates if all(map(_is_small, each.outputs))]
        for target, tensors in self._evaluate(targets):
            if all(tensor.nbytes <= SMALL_BYTES for tensor in tensors):
                self._store(target, tensors)
            else:
                _note_shapes(target, tensors)
        return True

    def finish(self) -> None:
        """Fold every waiting node whose result is worth its size in the file."""
        self._waiting = {node: cost for node, cost in self._waiting.items() if node.graph}
        unsized = [n for n in self._waiting if any(v.fact.size is None for v in _outputs(n))]
        for target, tensors in self._evaluate(unsized):
            _note_shapes(target, tensors)
        while True:
            failures = len(self._failed)
            targets = worth_storing(self._waiting, self._limit)
            for target, tensors in self._evaluate(targets):
                self._store(target, tensors)
            if len(self._failed) == failures:
                break
        self._waiting, self._sources, self._newly_waiting = {}, {}, []

    def _evaluate(self, targets: list[Node]) -> Iterator[tuple[Node, list[Tensor]]]:
        failed = set()
        for node, tensors in self._evaluator.evaluate(targets, self._waiting):
            if tensors is None:
                failed.add(node)
            elif node.graph:
                yield node, tensors
        self._failed |= failed
        if not failed:  # untestable: only a shortcut
            return
        for node in list(self._waiting):
            if node in failed or any(value.producer in failed for value in node.reads()):
                failed.add(node)
                del self._waiting[node]

    def _store(self, node: Node, tensors: list[Tensor]) -> None:
        made = (Value(tensor=self._gate.spill.keep(tensor)) for tensor in tensors)
        values = [value if value.absent else next(made) for value in node.outputs]
        self._gate.replace(FOLD_CONSTANTS, node, values)


def _outputs(node: Node) -> list[Value]:
    return [value for value in node.outputs if not value.absent]


def _note_shapes(node: Node, tensors: list[Tensor]) -> None:
    for value, tensor in zip(_outputs(node), tensors, strict=True):
        value.fact = Fact(tensor.dtype, tensor.shape)


def _is_small(value: Value) -> bool:
    return (value.fact.size or 0) <= MAX_KNOWN_ELEMENTS


def _may_be_a_size(fact: Fact, reader: Node) -> bool:
    if fact.size is None:
        return True
    is_index = fact.dtype in dtypes.INTEGER_RANGES or reader.op in _READ_FLOAT_SIZES
    return is_index and fact.size <= MAX_KNOWN_ELEMENTS


def _longest_text(node: Node, sources: Mapping[Node | None, _Sources]) -> int:
    """Bound the length of each string that the node reads or makes."""
    lengths = [USUAL_TEXT]
    for value in (value for inner in node.walk() for value in inner.inputs):
        if value.tensor and isinstance(value.tensor.data, list):
            lengths.append(max(map(len, value.tensor.data), default=0))
        elif earlier := sources.get(value.producer):
            lengths.append(earlier.text_length)
    return max(lengths) * (2 if node.op == "StringConcat" else 1)


def _can_run(node: Node, largest_value: int) -> bool:
    if node.subgraphs and any(map(has_narrow_type, node.walk())):
        return False
    return all(
        has_runnable_types(inner)
        and not may_crash(inner)
        and all((stored_size(value) or 0) <= largest_value for value in _outputs(inner))
        for inner in node.walk()
    )
