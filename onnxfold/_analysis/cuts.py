"""Where to end a model so that it loses some nodes, and as little else as possible."""

from collections.abc import Collection, Container

from .._graph import Model, Node, Value
from .tracing import DATA, Trace


def cut_before(
    blocked: Collection[Node], model: Model, trace: Trace, names: Container[str]
) -> tuple[str, ...]:
    """The last real data that none of the nodes has a part in, among values with these names."""
    lost: dict[Node, None] = {}
    for node in model.graph if blocked else ():
        holds_one = any(inner in blocked for inner in node.walk())
        if holds_one or any(value.producer in lost for value in node.reads()):
            lost[node] = None
    if not lost:
        return ()
    pending = [*(value for node in lost for value in node.reads()), *model.graph.outputs]
    seen: set[Value] = set()
    chosen: set[Value] = set()
    while pending:
        value = pending.pop()
        producer = value.producer
        if value in seen or producer is None or producer in lost or trace.elements(value) != DATA:
            continue
        seen.add(value)
        if value.name in names and _can_be_output(value):
            chosen.add(value)
        else:
            pending += producer.reads()
    return tuple(value.name for node in model.graph for value in node.outputs if value in chosen)


def _can_be_output(value: Value) -> bool:
    """The checker demands a rank, and the command line splits names at commas."""
    spellable = "," not in value.name and not value.name.startswith("-")
    return spellable and value.fact.shape is not None
