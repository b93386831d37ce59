"""Starting and ending a model at other values."""

from collections.abc import Collection, Sequence

from onnx import TypeProto, ValueInfoProto, helper

from ..._base.errors import OptionError
from ..._base.suggestions import suggest
from ..._base.wildcards import matching
from ..._dims import Dim
from ..._graph import Graph, Model, Value, prune
from ..._report.wording import quoted
from ..._rewrite.journal import Journal
from ..._shapes import declared_dims
from . import edit


def cut_outputs(model: Model, names: Sequence[str], journal: Journal) -> None:
    """End the model at these values. Inputs that only the lost part read go with it."""
    read = _read_inputs(model.graph)
    _end_at(model, names, journal)
    _drop_unread(model.graph, read)


def drop_outputs(model: Model, patterns: Sequence[str], journal: Journal) -> None:
    """Drop these outputs. The inputs all stay, so that callers feed the model as before."""
    names = left = [output.name for output in model.graph.declared_outputs]
    for pattern in patterns:
        matches = matching(pattern, names)
        left = [name for name in left if name not in matches]
        if not matches or not left:
            raise OptionError(
                f"The output '{pattern}' cannot be dropped. Name some, but not all, of: "
                f"{suggest(pattern, names)}."
            )
    _end_at(model, left, journal)


def cut_inputs(
    model: Model, names: Sequence[str], shaped: Collection[str], journal: Journal
) -> None:
    """Start the model at these values, which must have facts. The user shapes the `shaped`."""
    graph = model.graph
    chosen, read = _values_named(graph, names), _read_inputs(graph)
    sizes = _named_sizes(graph)
    new = {old: _input_for(old, sizes, shaped) for old in chosen if old not in graph.inputs}
    inputs = [new.get(value, value) for value in chosen]
    with edit("cut-inputs", model, journal):
        for old, value in new.items():
            old.replace_with(value)
            old.name = ""
        _fold_sizes(graph)
        prune(list(graph))
        graph.inputs = [*inputs, *(value for value in graph.inputs if value not in inputs)]
        _drop_unread(graph, read.difference(inputs))
    if unread := [value.name for value in new.values() if not value.users]:
        raise OptionError(f"No output depends on '{unread[0]}' after the cut. Leave it out.")
    if rest := [value.name for value in model.inputs if value not in inputs]:
        journal.warnings.append(f"The model still has {quoted(rest)} among its inputs.")


def _values_named(graph: Graph, names: Sequence[str]) -> list[Value]:
    values = {v.name: v for node in graph for v in (*node.inputs, *node.outputs) if not v.absent}
    values |= {value.name: value for value in graph.inputs}
    values |= zip((each.name for each in graph.declared_outputs), graph.outputs, strict=True)
    if missing := [name for name in names if name not in values]:
        raise OptionError(
            f"The main graph has no value '{missing[0]}' to cut at. Some of its values: "
            f"{suggest(missing[0], values, most=5)}. `onnxfold inspect MODEL --nodes` lists them."
        )
    return [values[name] for name in dict.fromkeys(names)]


def _read_inputs(graph: Graph) -> set[Value]:
    return {value for value in graph.inputs if value.users and value.stored is None}


def _drop_unread(graph: Graph, among: Collection[Value]) -> None:
    graph.inputs = [value for value in graph.inputs if value.users or value not in among]


def _end_at(model: Model, names: Sequence[str], journal: Journal) -> None:
    graph = model.graph
    chosen = _values_named(graph, names)
    old = {each.name: each for each in graph.declared_outputs}
    declared = [old.get(v.name) or ValueInfoProto(name=v.name, type=v.declared) for v in chosen]
    with edit("cut-outputs", model, journal):
        graph.set_outputs(chosen, declared)
        prune(list(graph))


def _named_sizes(graph: Graph) -> dict[Dim, str]:
    return {
        size: name
        for value in graph.inputs
        for size, name in zip(value.fact.shape or (), declared_dims(value) or (), strict=False)
        if isinstance(name, str)
    }


def _input_for(old: Value, names: dict[Dim, str], shaped: Collection[str]) -> Value:
    """Make an input of a value's type and shape. Only equal sizes share a name."""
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
    """Fold known sizes, so that the part before the cut does not stay only for them."""
    for node in graph:
        if node.op in ("Shape", "Size") and (known := node.output.fact.as_tensor()):
            node.output.replace_with(Value(node.output.name, known))
