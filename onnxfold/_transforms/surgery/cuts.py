"""Starting and ending a model at other values."""

from collections.abc import Collection, Sequence

from onnx import TypeProto, ValueInfoProto, helper

from ..._base.errors import OptionError
from ..._base.suggestions import suggest
from ..._base.wildcards import matching
from ..._dims import Dim
from ..._graph import Graph, Value, prune
from ..._report.wording import quoted
from ..._rewrite.gate import Gate
from ..._shapes import declared_dims


def cut_outputs(gate: Gate, names: Sequence[str]) -> None:
    """End the model at these values. Inputs that only the lost part read go with it."""
    graph = gate.model.graph
    chosen, read = _values_named(graph, names), _read_inputs(graph)

    def cut() -> None:
        _end_at(graph, chosen)
        _drop_unread(graph, read)

    gate.change("cut-outputs", graph.exit, cut, required=True)


def drop_outputs(gate: Gate, patterns: Sequence[str]) -> None:
    """The inputs all stay, so that callers go on feeding the model as before."""
    graph = gate.model.graph
    names = [port.name for port in graph.declared_outputs]
    for pattern in patterns:
        matches = matching(pattern, names)
        left = [name for name in names if name not in matches]
        if not left or not matching(pattern, [port.name for port in graph.declared_outputs]):
            raise OptionError(
                f"The output '{pattern}' cannot be dropped. Name some, but not all, of: "
                f"{suggest(pattern, (port.name for port in graph.declared_outputs))}."
            )
        names = left
    chosen = _values_named(graph, names)
    gate.change("cut-outputs", graph.exit, lambda: _end_at(graph, chosen), required=True)


def cut_inputs(gate: Gate, names: Sequence[str], shaped: Collection[str]) -> None:
    """Start the model at these values. Those that are `shaped` will get a shape from the user."""
    graph = gate.model.graph
    gate.facts.infer_graph(graph)
    chosen, read = _values_named(graph, names), _read_inputs(graph)
    sizes = _named_sizes(graph)
    new = {old: _input_for(old, sizes, shaped) for old in chosen if old not in graph.inputs}
    inputs = [new.get(value, value) for value in chosen]

    def cut() -> None:
        for old, value in new.items():
            old.replace_with(value)
            old.name = ""
        _fold_sizes(graph)
        prune(list(graph))
        graph.inputs = [*inputs, *(value for value in graph.inputs if value not in inputs)]
        _drop_unread(graph, read.difference(inputs))

    gate.change("cut-inputs", graph.exit, cut, required=True)
    for value in (value for value in new.values() if not value.users):
        raise OptionError(
            f"No output depends on '{value.name}' once the model is cut. Leave it out."
        )
    if rest := [value.name for value in gate.model.inputs if value not in inputs]:
        gate.journal.warnings.append(f"The model still has {quoted(rest)} among its inputs.")


def _values_named(graph: Graph, names: Sequence[str]) -> list[Value]:
    values = {v.name: v for node in graph for v in (*node.inputs, *node.outputs) if not v.absent}
    values |= {value.name: value for value in graph.inputs}
    values |= {
        port.name: value for port, value in zip(graph.declared_outputs, graph.outputs, strict=True)
    }
    for name in (name for name in names if name not in values):
        raise OptionError(
            f"The main graph has no value '{name}' to cut at. Some of its values: "
            f"{suggest(name, values, most=5)}. `onnxfold inspect MODEL --nodes` lists them all."
        )
    return [values[name] for name in dict.fromkeys(names)]


def _read_inputs(graph: Graph) -> set[Value]:
    return {value for value in graph.inputs if value.users and value.stored is None}


def _drop_unread(graph: Graph, among: Collection[Value]) -> None:
    graph.inputs = [value for value in graph.inputs if value.users or value not in among]


def _end_at(graph: Graph, chosen: list[Value]) -> None:
    ports = {port.name: port for port in graph.declared_outputs}
    graph.set_outputs(
        chosen, [ports.get(v.name) or ValueInfoProto(name=v.name, type=v.declared) for v in chosen]
    )
    prune(list(graph))


def _named_sizes(graph: Graph) -> dict[Dim, str]:
    return {
        size: name
        for value in graph.inputs
        for size, name in zip(value.fact.shape or (), declared_dims(value) or (), strict=False)
        if isinstance(name, str)
    }


def _input_for(old: Value, names: dict[Dim, str], shaped: Collection[str]) -> Value:
    """Typed from the facts. Sizes share a name only if they are equal."""
    fact, value = old.fact, Value(old.name)
    if fact.container is not None:
        value.declared = TypeProto.FromString(fact.container.SerializeToString())
        return value
    if not fact.dtype:
        raise OptionError(f"The type of '{old.name}' is unknown. Start the model at another value.")
    if fact.shape is None and old.name not in shaped:
        raise OptionError(
            f"The rank of '{old.name}' is unknown. Give it with --input-shape '{old.name}:?,?'."
        )
    dims: list[int | str] = []
    for size in fact.shape or ():
        if not isinstance(size, int) and size not in names:
            taken = set(names.values())
            names[size] = next(n for i in range(len(names) + 1) if (n := f"size_{i}") not in taken)
        dims.append(size if isinstance(size, int) else names[size])
    value.declared = helper.make_tensor_type_proto(fact.dtype, None if fact.shape is None else dims)
    return value


def _fold_sizes(graph: Graph) -> None:
    """So that the lost part is not kept only for its known sizes."""
    for node in graph:
        if node.op in ("Shape", "Size") and (known := node.output.fact.as_tensor()):
            node.output.replace_with(Value(node.output.name, known))
