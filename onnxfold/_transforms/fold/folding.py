"""Deciding which constant nodes to fold, and when.

Nodes wait until the sweep ends, so that a whole constant subgraph is judged by its result and
runs in one session. Only a value that a shape depends on is worked out sooner.
"""

from collections.abc import Iterable, Iterator

from ..._base.limits import KIB, MAX_EVALUATED_GROWTH, MAX_EVALUATED_TRIPS, MIB
from ..._graph import (
    MAX_CONTENTS,
    SMALL_BYTES,
    Fact,
    Node,
    Tensor,
    Value,
    ancestors,
    dtypes,
    is_pure,
)
from ..._rewrite.gate import Gate
from ..._rewrite.patch import GROWTH_PER_NODE
from ..._shapes import trip_count
from ..passes import FOLD_CONSTANTS
from .evaluation import evaluate, may_crash

_FREE_GROWTH = KIB
_USUAL_TEXT = 64
_MAX_GROWTH = 4 * MIB
_READ_FLOAT_SIZES = frozenset({"Resize", "Upsample", "Range", "OneHot"})
_NEVER_MUCH_LARGER = frozenset(
    {"NonZero", "Unique", "Compress", "NonMaxSuppression", "StringNormalizer"}
)


class Folder:
    _gate: Gate

    def __init__(self, opset: int, limit: int | None) -> None:
        self._opset, self._limit = opset, limit
        self._waiting: dict[Node, int] = {}  # with the size of the largest constant behind each
        self._unpeeked: list[Node] = []
        self._failed: set[Node] = set()

    def begin(self, gate: Gate) -> None:
        """Start on a sweep. What failed in earlier ones is not tried again."""
        self._gate = gate

    def enlist(self, node: Node) -> bool:
        """Whether the node is constant and will be considered for folding."""
        largest = 0
        for value in node.reads():
            if value.tensor is not None:
                largest = max(largest, value.tensor.nbytes)
            elif value.producer in self._waiting and value.fact.size is not None:
                largest = max(largest, self._waiting[value.producer])
            elif not value.absent:
                return False
        if node in self._failed or not is_pure(node):
            return False
        if not self._gate.journal.allows(FOLD_CONSTANTS):
            return False
        if not _is_affordable(node, 2 * largest + MAX_EVALUATED_GROWTH):
            return False
        self._waiting[node] = largest
        self._unpeeked.append(node)
        return True

    def evaluate_sizes(self, node: Node) -> bool:
        """Evaluate what waits, if the shapes of `node` may depend on it. Say whether it did."""
        if not self._unpeeked:
            return False
        awaited = [v.fact for v in node.inputs if v.producer in self._waiting]
        if not any(_may_be_a_size(fact, node) for fact in awaited):
            return False
        if not node.subgraphs and all(value.fact.size is not None for value in node.outputs):
            return False
        candidates, self._unpeeked = self._unpeeked, []
        targets = [each for each in candidates if each.graph and all(map(_is_small, each.outputs))]
        for target, tensors in self._evaluate(targets):
            if all(tensor.nbytes <= SMALL_BYTES for tensor in tensors):
                self._store(target, tensors)
            else:
                for value, tensor in zip(_outputs(target), tensors, strict=True):
                    value.fact = Fact(tensor.dtype, tensor.shape)
        return True

    def finish(self) -> None:
        """Fold all that is worth its size."""
        self._waiting = {node: size for node, size in self._waiting.items() if node.graph}
        unsized = [n for n in self._waiting if any(v.fact.size is None for v in _outputs(n))]
        for target, tensors in self._evaluate(unsized):
            for value, tensor in zip(_outputs(target), tensors, strict=True):
                value.fact = Fact(tensor.dtype, tensor.shape)
        while True:
            failures = len(self._failed)
            targets = [node for group in self._groups() for node in self._worthwhile(group)]
            for target, tensors in self._evaluate(targets):
                self._store(target, tensors)
            if len(self._failed) == failures:
                break
        self._waiting, self._unpeeked = {}, []

    def _evaluate(self, targets: list[Node]) -> Iterator[tuple[Node, list[Tensor]]]:
        failed = set()
        for node, tensors in evaluate(targets, self._waiting, self._opset):
            if tensors is None:
                failed.add(node)
            elif node.graph:
                yield node, tensors
        self._failed |= failed
        for node in list(self._waiting) if failed else ():
            if node in failed or any(value.producer in failed for value in node.reads()):
                failed.add(node)
                del self._waiting[node]

    def _store(self, node: Node, tensors: list[Tensor]) -> None:
        made = (Value(tensor=self._gate.spill.keep(tensor)) for tensor in tensors)
        values = [value if value.absent else next(made) for value in node.outputs]
        self._gate.replace(FOLD_CONSTANTS, node, values)

    def _groups(self) -> list[list[Node]]:
        """The waiting nodes, in order, joined by the values and the weights that they share."""
        leader: dict[Node | Value, Node | Value] = {}

        def find(item: Node | Value) -> Node | Value:
            while (above := leader.setdefault(item, item)) is not item:
                leader[item] = leader[above]
                item = above
            return item

        alive = [node for node in self._waiting if node.graph]
        for node in alive:
            for value in node.reads():
                if value.producer or (value.tensor and value.tensor.nbytes > SMALL_BYTES):
                    leader[find(value.producer or value)] = find(node)
        groups: dict[Node | Value, list[Node]] = {}
        for node in alive:
            groups.setdefault(find(node), []).append(node)
        return list(groups.values())

    def _worthwhile(self, group: list[Node]) -> list[Node]:
        """The nodes whose outputs to store: the group's results, or smaller values before them."""
        members = {inner for node in group for inner in node.walk()}
        needed = {n for n in group if any(not members.issuperset(v.users) for v in n.outputs)}
        if sum(map(_bytes_of, needed)) - _freed(group) <= self._allowance(group):
            return [node for node in group if node in needed]
        chosen, ceiling = [], _freed(group) + self._allowance(group)
        for node in reversed(group):
            if node not in needed:
                continue
            cone = ancestors(node.outputs, self._waiting) if _bytes_of(node) <= ceiling else []
            if cone and _bytes_of(node) - _freed(_exclusive(cone)) <= self._allowance(cone):
                chosen.append(node)
            else:
                needed.update(value.producer for value in node.reads() if value.producer)
        return chosen[::-1]

    def _allowance(self, nodes: list[Node]) -> int:
        if self._limit is not None:
            return self._limit
        # Weights stored in a narrow type were meant to stay so.
        count = sum(node.op != "Cast" for node in nodes)
        return min(_MAX_GROWTH, _FREE_GROWTH + GROWTH_PER_NODE * count)


def _outputs(node: Node) -> list[Value]:
    return [value for value in node.outputs if not value.absent]


def _bytes_of(node: Node) -> int:
    return sum(_size(value) or 0 for value in node.outputs if value.users)


def _size(value: Value) -> int | None:
    """In bytes. Strings are taken to be as long as the longest that they are made from."""
    if value.fact.dtype != dtypes.STRING or value.fact.size is None or value.producer is None:
        return value.fact.nbytes
    sources = (each.tensor.data for each in value.producer.inputs if each.tensor)
    lengths = (len(text) for data in sources if isinstance(data, list) for text in data)
    return value.fact.size * (2 + max(lengths, default=_USUAL_TEXT))


def _exclusive(cone: list[Node]) -> list[Node]:
    """Those nodes of a cone that go with its last one."""
    gone = {cone[-1]}
    for node in reversed(cone):
        if all(gone.issuperset(value.users) for value in node.outputs):
            gone.add(node)
    return list(gone)


def _freed(nodes: Iterable[Node]) -> int:
    """The size of the constants that only these nodes read."""
    members = {inner for node in nodes for inner in node.walk()}
    read = {value for node in members for value in node.inputs if value.tensor}
    return sum(value.constant.nbytes for value in read if members.issuperset(value.users))


def _is_small(value: Value) -> bool:
    return (value.fact.size or 0) <= MAX_CONTENTS


def _may_be_a_size(fact: Fact, reader: Node) -> bool:
    if fact.size is None:
        return True
    is_index = fact.dtype in dtypes.INTEGER_RANGES or reader.op in _READ_FLOAT_SIZES
    return is_index and fact.size <= MAX_CONTENTS


def _is_affordable(node: Node, budget: int, trips: int = 1) -> bool:
    """Whether running the node is sure to take bounded memory and a bounded number of steps."""
    if may_crash(node):
        return False
    for value in _outputs(node):
        if value.fact.dtype not in dtypes.NATIVE and value.fact.dtype != dtypes.STRING:
            return False
        size = _size(value)
        if node.op not in _NEVER_MUCH_LARGER if size is None else size > budget:
            return False
    if node.op == "Loop":
        count = trip_count(node)
        if count is None and (limit := node.input(0)) and limit.fact.contents:
            count = limit.fact.contents[0]
        if not isinstance(count, int):
            return False
        trips *= max(count, 1)
    elif node.op == "Scan":
        trips *= max(value.fact.size or 1 for value in node.inputs)
    inner = (each for graph in node.subgraphs for each in graph)
    return trips <= MAX_EVALUATED_TRIPS and all(_is_affordable(n, budget, trips) for n in inner)
