"""Finding the node at which a runtime goes wrong, by running ever shorter starts of the model."""

from collections.abc import Sequence

from ..._base.options import Checks, Feed
from ..._graph import Model, Node, Value, dtypes, extract
from ..._runtime import RunError, Session
from ..._shapes import Propagator, declare_facts
from ..._storage import Layout
from .agreement import disagreement
from .process import Runtime

_MAX_RUNS = 48


def first_wrong_node(
    runtime: Runtime, model: Model, feed: Feed, checks: Checks, seconds: float
) -> Node | None:
    """Only the values at a cut become outputs: more would change what the runtime fuses."""
    nodes = list(model.graph)

    def is_wrong_by(position: int) -> bool | None:
        """None if the model does not run when it is cut there."""
        start = _start_of(model, nodes[: position + 1])
        path = runtime.folder / "start.onnx"
        Layout(start).save(path)
        given = {value.name: feed[value.name] for value in start.inputs}
        try:
            expected = Session(path, libraries=checks.custom_ops).run(given, seconds)
        except RunError:
            return None
        names = [port.name for port in start.graph.declared_outputs]
        runs = runtime.attempt(path, [given], names, seconds).outputs
        pairs = zip(expected, runs[0] if runs else (), strict=False)
        return any(disagreement(*pair, checks) for pair in pairs) if runs else None

    suspects, culprit = list(range(len(nodes))), None
    for _ in range(_MAX_RUNS):
        if not suspects:
            break
        middle = len(suspects) // 2
        is_wrong = is_wrong_by(suspects[middle])
        if is_wrong is None:
            del suspects[middle]
        elif is_wrong:
            suspects, culprit = suspects[:middle], nodes[suspects[middle]]
        else:
            suspects = suspects[middle + 1 :]
    return None if suspects else culprit


def _start_of(model: Model, nodes: Sequence[Node]) -> Model:
    """These nodes, with an output for each tensor that they make for the rest."""
    inside = {inner for node in nodes for inner in node.walk()}
    inside |= {graph.exit for node in list(inside) for graph in node.subgraphs}
    read = {value for node in nodes for value in node.reads()}

    def leaves(value: Value) -> bool:
        is_data = value.fact.dtype in dtypes.NATIVE and not value.made_by("Shape", "Size")
        return is_data and not inside.issuperset(value.users)

    inputs = {value.name: value for value in model.inputs if value in read}
    outputs = {value.name: value for node in nodes for value in node.outputs if leaves(value)}
    start = extract(nodes, inputs, outputs, model.header)
    Propagator(start).infer_graph(start.graph)
    declare_facts(start, name_sizes=False)
    return start
