"""Finding the node at which a runtime goes wrong, by running ever shorter starts of the model."""

from bisect import bisect_left
from collections.abc import Sequence

from ..._base.options import Checks, Feed
from ..._graph import Model, Node, Value, dtypes, extract
from ..._runtime import RunError, Session
from ..._shapes import Propagator, declare_facts
from ..._storage import Layout
from .agreement import disagreement
from .process import Runtime


def first_wrong_node(
    runtime: Runtime, model: Model, feed: Feed, checks: Checks, seconds: float
) -> Node | None:
    """Only the values at a cut become outputs: more would change what the runtime fuses."""
    nodes = list(model.graph)

    def is_wrong_by(position: int) -> bool:
        start = _start_of(model, nodes[: position + 1])
        path = runtime.folder / "start.onnx"
        Layout(start).save(path)
        given = {value.name: feed[value.name] for value in start.inputs}
        try:
            expected = Session(path, libraries=checks.custom_ops).run(given, seconds)
        except RunError:
            return False
        names = [port.name for port in start.graph.ports]
        runs = runtime.attempt(path, [given], names, seconds).outputs
        pairs = zip(expected, runs[0] if runs else (), strict=False)
        return any(disagreement(*pair, checks) for pair in pairs)

    position = bisect_left(range(len(nodes)), True, key=is_wrong_by)
    return nodes[position] if position < len(nodes) else None


def _start_of(model: Model, nodes: Sequence[Node]) -> Model:
    """These nodes, with an output for each tensor that they make for the rest."""
    inside = {inner for node in nodes for inner in node.walk()}
    inside |= {graph.exit for node in list(inside) for graph in node.subgraphs}
    read = {value for node in nodes for value in node.reads()}

    def leaves(value: Value) -> bool:
        return value.fact.dtype in dtypes.NATIVE and not inside.issuperset(value.users)

    inputs = {value.name: value for value in model.inputs if value in read}
    outputs = {value.name: value for node in nodes for value in node.outputs if leaves(value)}
    start = extract(nodes, inputs, outputs, model.header)
    Propagator(start).infer_graph(start.graph)
    declare_facts(start, name_sizes=False)
    return start
