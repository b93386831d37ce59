"""Making a graph fit for a file: outputs bound to their names, constants placed, names unique."""

from collections.abc import Iterable

from .core import Graph, Model, Node, Value
from .tensor import SMALL_BYTES


def seal(model: Model) -> None:
    """Call this after the last edit and before encoding. A second call changes nothing."""
    graphs = list(model.graph.graphs())
    for graph in graphs:
        _bind_outputs(graph)
    _place_constants(graphs)
    _name_values(graphs)
    for graph in graphs:
        _make_unique([node for node in graph if node.name], set())
        for port, value in zip(graph.ports, graph.outputs, strict=True):
            port.name = value.name
    if model.header.ir_version < 4 and any(graph.constants for graph in graphs):
        model.header.ir_version = 4  # before it, every initializer had to be an input


def _bind_outputs(graph: Graph) -> None:
    """Give each output a value of its own that can bear its name."""
    bound: dict[Value, str] = {}
    outputs: list[Value] = []
    is_main = graph.owner is None
    for port, value in zip(graph.ports, graph.outputs, strict=True):
        same = next((v for v in outputs if v.name == port.name), None) if is_main else None
        if same is None and not _can_bear(value, port.name, graph, bound):
            value = _stand_in(value, graph)
        value = same or value
        if is_main or not value.name:
            value.name = port.name
        bound[value] = port.name
        outputs.append(value)
    graph.exit.set_inputs(outputs)


def _can_bear(value: Value, name: str, graph: Graph, bound: dict[Value, str]) -> bool:
    if value in bound:
        return False
    if value.producer is not None:
        renamable = not value.producer.kept or value.name == name or graph.owner is not None
        return value.producer.graph is graph and renamable
    # A subgraph must compute its outputs: runtimes trip on inputs that are passed straight on.
    return graph.owner is None and (value.name == name or value.tensor is not None)


def _stand_in(value: Value, graph: Graph) -> Value:
    if value.tensor is not None and value.tensor.nbytes <= SMALL_BYTES:
        if graph.owner is None:
            return Value(tensor=value.tensor)
        if graph.ancestry()[0].exit not in value.users and len(value.users) > 1:
            value = Value(tensor=value.tensor)
    node = graph.insert(Node("Identity", [value]))
    node.output.fact, node.output.declared = value.fact, value.declared
    return node.output


def _place_constants(graphs: list[Graph]) -> None:
    """Store a weight once, where all its users see it. Copy small constants to their users.

    Converters often read an axis or a shape only from the graph that they are in.
    """
    seen: set[Value] = set()
    for graph in graphs:
        graph.constants = []
    for graph in graphs:
        for node in (*graph, graph.exit):
            for value in list(node.inputs):
                if value.tensor is None or value in seen:
                    continue
                seen.add(value)
                homes = {user.graph for user in value.users if user.graph} if graphs[1:] else ()
                if len(homes) > 1 and value.tensor.nbytes > SMALL_BYTES:
                    _common_ancestor(homes).constants.append(value)
                    continue
                graph.constants.append(value)
                if len(homes) > 1:
                    twin = Value(value.name, value.tensor)
                    for user in [user for user in value.users if user.graph is not graph]:
                        user.set_inputs(twin if v is value else v for v in user.inputs)


def _common_ancestor(graphs: Iterable[Graph]) -> Graph:
    levels: Iterable[tuple[Graph, ...]] = zip(*(graph.ancestry() for graph in graphs), strict=False)
    return [level[0] for level in levels if len(set(level)) == 1][-1]


def _name_values(graphs: list[Graph]) -> None:
    """Make names unique in the whole model. The interface, then older names, come first."""
    main = graphs[0]
    values = dict.fromkeys((*main.inputs, *main.outputs))
    for graph in graphs:
        values |= dict.fromkeys((*graph.inputs, *graph.stored))
        values |= {value: None for node in graph for value in node.outputs if not value.absent}
        values |= dict.fromkeys(graph.constants)
    taken = {value.name for value in values}
    for value in values:
        if not value.name:
            value.name = value.producer.op_type.lower() if value.producer else "constant"
            value.name += "_" * (value.name in taken)
    _make_unique(list(values), taken)


def _make_unique(named: list[Value] | list[Node], taken: set[str]) -> None:
    taken |= {item.name for item in named}
    counts: dict[str, int] = {}
    for item in named:
        stem = item.name
        if stem not in counts:
            counts[stem] = 0
            continue
        while item.name in taken:
            counts[stem] += 1
            item.name = f"{stem.rstrip('_')}_{counts[stem]}"
        taken.add(item.name)
