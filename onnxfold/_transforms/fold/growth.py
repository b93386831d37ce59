"""Choosing the constant results that are worth their size in the file."""

from collections.abc import Collection, Iterable

from ..._base.limits import KIB, MIB
from ..._graph import SMALL_BYTES, Node, Value, ancestors, dtypes
from ..._rewrite.patch import GROWTH_PER_NODE

USUAL_TEXT = 64  # the length of a string that is made from a number
_FREE_GROWTH = KIB
_MAX_GROWTH = 4 * MIB


def worth_storing(waiting: Collection[Node], limit: int | None) -> list[Node]:
    """List the constant nodes to fold. `limit` is the growth allowed, if the user gave one."""
    return [node for group in _groups(waiting) for node in _worthwhile(group, waiting, limit)]


def _groups(waiting: Collection[Node]) -> list[list[Node]]:
    """Group the waiting nodes, in order, by the values and the weights that they share."""
    leader: dict[Node | Value, Node | Value] = {}

    def find(item: Node | Value) -> Node | Value:
        while (above := leader.setdefault(item, item)) is not item:
            leader[item] = leader[above]
            item = above
        return item

    alive = [node for node in waiting if node.graph]
    for node in alive:
        for value in node.reads():
            if value.producer or (value.tensor and value.tensor.nbytes > SMALL_BYTES):
                leader[find(value.producer or value)] = find(node)
    groups: dict[Node | Value, list[Node]] = {}
    for node in alive:
        groups.setdefault(find(node), []).append(node)
    return list(groups.values())


def _worthwhile(group: list[Node], waiting: Collection[Node], limit: int | None) -> list[Node]:
    """List the nodes whose outputs to store: the group's results, or smaller values before them."""
    members = {inner for node in group for inner in node.walk()}
    needed = {n for n in group if any(not members.issuperset(v.users) for v in n.outputs)}
    if sum(map(_bytes_of, needed)) - _freed(group) <= _allowance(group, limit):
        return [node for node in group if node in needed]
    chosen, ceiling = [], _freed(group) + _allowance(group, limit)
    for node in reversed(group):
        if node not in needed:
            continue
        # untestable: only a shortcut
        subgraph = ancestors(node.outputs, waiting) if _bytes_of(node) <= ceiling else []
        if subgraph and _bytes_of(node) - _freed(_exclusive(subgraph)) <= _allowance(
            subgraph, limit
        ):
            chosen.append(node)
        else:
            needed.update(value.producer for value in node.reads() if value.producer)
    return chosen[::-1]


def _allowance(nodes: list[Node], limit: int | None) -> int:
    if limit is not None:
        return limit
    # Weights stored in a narrow type were meant to stay so.
    count = sum(node.op != "Cast" for node in nodes)
    return min(_MAX_GROWTH, _FREE_GROWTH + GROWTH_PER_NODE * count)


def _bytes_of(node: Node) -> int:
    return sum(stored_size(value) or 0 for value in node.outputs if value.users)


def stored_size(value: Value) -> int | None:
    """Return the size in bytes. A string counts as long as the longest that it is made from."""
    if value.fact.dtype != dtypes.STRING or value.fact.size is None or value.producer is None:
        return value.fact.nbytes
    sources = (each.tensor.data for each in value.producer.inputs if each.tensor)
    lengths = (len(text) for data in sources if isinstance(data, list) for text in data)
    return value.fact.size * (2 + max(lengths, default=USUAL_TEXT))


def _exclusive(subgraph: list[Node]) -> list[Node]:
    """List the ancestors that nothing else needs, and the node itself, which comes last."""
    gone = {subgraph[-1]}
    for node in reversed(subgraph):
        if all(gone.issuperset(value.users) for value in node.outputs):
            gone.add(node)
    return list(gone)


def _freed(nodes: Iterable[Node]) -> int:
    """Return the size of the constants that only these nodes read."""
    members = {inner for node in nodes for inner in node.walk()}
    read = {value for node in members for value in node.inputs if value.tensor}
    return sum(value.constant.nbytes for value in read if members.issuperset(value.users))
