"""Making a graph fit for a file: outputs bound to their names, constants placed, names unique."""

from collections.abc import Iterable

from .core import Graph, Model, Node, Value
from .tensor import SMALL_BYTES


def seal(model: Model) -> None:
    """Make a model fit to encode, after the last change. A second call changes nothing."""
    graphs = list(model.graph.graphs())
    for graph in graphs:
        _bind_outputs(graph, model.opset)
    _place_constants(graphs)
    _name_values(graphs)
    for graph in graphs:
        _make_unique([node for node in graph if node.name], set())
        for info, value in zip(graph.declared_outputs, graph.outputs, strict=True):
            info.name = value.name
    if model.header.ir_version < 4 and any(graph.constants for graph in graphs):
        model.header.ir_version = 4  # before it, every initializer had to be an input


def _bind_outputs(graph: Graph, opset: int) -> None:
    """Give each output a value of its own that can bear its name."""
    is_main = graph.owner is None
    bound: set[Value] = set()
    by_name: dict[str, Value] = {}  # a model may list one output twice
    outputs: list[Value] = []
    for info, value in zip(graph.declared_outputs, graph.outputs, strict=True):
        if is_main and info.name in by_name:
            value = by_name[info.name]
        elif value in bound or not _can_bear(value, info.name, graph):
            value = _stand_in(value, graph) if is_main or can_relay(value, opset) else value
        if is_main or not value.name:
            value.name = info.name
        bound.add(value)
        by_name[info.name] = value
        outputs.append(value)
    graph.exit.set_inputs(outputs)


def can_relay(value: Value, opset: int) -> bool:
    """Say whether this opset's Identity takes the value, which an output may need it to."""
    container = value.fact.container
    return container is None or opset >= (14 if container.HasField("sequence_type") else 16)


def _can_bear(value: Value, name: str, graph: Graph) -> bool:
    if value.producer is not None:
        renamable = not value.producer.kept or value.name == name or graph.owner is not None
        return value.producer.graph is graph and renamable
    # A subgraph must compute its outputs: runtimes trip on inputs that are passed straight on.
    return graph.owner is None and (value.name == name or value.tensor is not None)


def _stand_in(value: Value, graph: Graph) -> Value:
    if graph.owner is None and value.tensor is not None and value.tensor.nbytes <= SMALL_BYTES:
        return Value(tensor=value.tensor)
    node = graph.insert(Node("Identity", [value]))
    node.output.fact, node.output.declared = value.fact, value.declared
    return node.output


def _place_constants(graphs: list[Graph]) -> None:
    """Store a weight once, where all its users see it. Copy small constants to their users.

    Converters often read an axis or a shape only from the graph that they are in.
    """
    readers: dict[Value, dict[Graph, list[Node]]] = {}
    for graph in graphs:
        graph.constants = []
        for node in (*graph, graph.exit):
            for value in node.inputs:
                if value.tensor is not None:
                    readers.setdefault(value, {}).setdefault(graph, []).append(node)
    for value, homes in readers.items():
        first, *others = homes
        if others and value.constant.nbytes > SMALL_BYTES:
            _common_ancestor(homes).constants.append(value)
            continue
        first.constants.append(value)
        for graph in others:
            twin = Value(value.name, value.tensor)
            graph.constants.append(twin)
            for node in dict.fromkeys(homes[graph]):
                node.set_inputs(twin if each is value else each for each in node.inputs)
    for graph in graphs[1:]:
        _order_by_first_use(graph)


def _order_by_first_use(graph: Graph) -> None:
    """Sort the constants, so that their order does not depend on which ones were copied."""
    own = set(graph.constants)
    read = (value for node in (*graph, graph.exit) for value in node.inputs if value in own)
    graph.constants = list(dict.fromkeys((*read, *graph.constants)))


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
