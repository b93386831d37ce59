"""What the user asks of a model's edges: pinned inputs, and other outputs."""

from collections.abc import Mapping, Sequence

from onnx import ValueInfoProto

from ..._base.errors import OptionError, ShapeError
from ..._base.suggestions import suggest
from ..._dims import Source
from ..._graph import Fact, Graph, Model, Tensor, Value, prune, without
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._shapes import PINNED_ZERO, Assumption, declared_dims

Pins = Mapping[str, Sequence[int | str | None]]


def freeze_initializers(model: Model, journal: Journal) -> None:
    """Make constants of the initializers that are also listed as inputs."""
    for graph in model.graph.graphs():
        listed = set(graph.inputs) & set(graph.stored)
        if graph.owner and not _are_last(listed, graph.inputs):
            continue
        for value in listed:
            if isinstance(value.stored, Tensor):
                value.tensor, value.stored = value.stored, None
                graph.constants.append(value)
                value.fact, value.source = Fact.of(value.tensor), Source.CONSTANTS
            journal.assumptions.add(Assumption.CONSTANT_INITIALIZERS)
        graph.inputs = [value for value in graph.inputs if value not in listed]
        graph.stored = [value for value in graph.stored if value.stored is not None]


def _are_last(listed: set[Value], inputs: list[Value]) -> bool:
    return listed == set(inputs[len(inputs) - len(listed) :])


def resolve_pins(model: Model, shapes: Pins) -> dict[Value, Sequence[int | None]]:
    """Match shapes to inputs and check their ranks. The name "" stands for the only input."""
    inputs = {value.name: value for value in model.inputs}
    resolved: dict[Value, Sequence[int | None]] = {}
    for name, shape in shapes.items():
        value = model.inputs[0] if not name and len(inputs) == 1 else inputs.get(name)
        if value is None:
            fault = f"The model has no input '{name}'" if name else "A shape lacks its input's name"
            raise ShapeError(f"{fault}. Its inputs are: {suggest(name, inputs)}.")
        if value.declared is None or not value.declared.HasField("tensor_type"):
            raise ShapeError(f"The input '{value.name}' is no tensor, so it takes no shape.")
        dims = declared_dims(value)
        if dims is not None and len(dims) != len(shape):
            spelled = ",".join("?" if dim is None else str(dim) for dim in dims)
            raise ShapeError(
                f"The input '{value.name}' has {len(dims)} dimensions ({spelled}), but the shape "
                f"given for it has {len(shape)}. Give {len(dims)}, with ? for any that should stay."
            )
        for size, was in zip(shape, dims or [None] * len(shape), strict=True):
            if isinstance(size, str) and size != was:
                raise ShapeError(
                    f"'{size}' in the shape of '{value.name}' is no size. "
                    "Give a whole number, or ? for a dimension that should stay."
                )
        resolved[value] = [None if isinstance(size, str) else size for size in shape]
    return resolved


def pin_inputs(model: Model, shapes: Pins, by_name: Mapping[str, int]) -> None:
    """Write the pins into the inputs' declared types."""
    pins = resolve_pins(model, shapes)
    names = {d for value in model.inputs for d in declared_dims(value) or () if isinstance(d, str)}
    for name in by_name.keys() - names:
        raise ShapeError(
            f"No input has a dimension named '{name}'. "
            f"The named dimensions are: {suggest(name, sorted(names))}."
        )
    for value in model.inputs:
        dims = declared_dims(value)
        shape = pins.get(value, None if dims is None else [None] * len(dims))
        if shape is None or value.declared is None:
            continue
        value.declared = without(value.declared)
        declared = value.declared.tensor_type.shape
        declared.SetInParent()
        for axis, pin in enumerate(shape):
            dim = declared.dim.add() if dims is None else declared.dim[axis]
            was = None if dims is None else dims[axis]
            if isinstance(was, str) and was in by_name and pin not in (None, by_name[was]):
                raise ShapeError(
                    f"The dimension '{was}' is pinned to {by_name[was]} by name, but to {pin} in "
                    f"the shape of '{value.name}'. Make the two agree."
                )
            size = (
                pin if pin is not None else by_name.get(was, was) if isinstance(was, str) else was
            )
            if size is None:
                dim.ClearField("value")
            elif isinstance(size, str):
                dim.dim_param = size
            else:
                dim.dim_value = size
                if size == 0:
                    dim.denotation = PINNED_ZERO


def cut_outputs(gate: Gate, names: Sequence[str]) -> None:
    """End the model at these values. Inputs that only the lost part read go with it."""
    graph = gate.model.graph
    values = {v.name: v for node in graph for v in (*node.inputs, *node.outputs) if not v.absent}
    values |= {value.name: value for value in (*graph.inputs, *graph.outputs)}
    for name in (name for name in names if name not in values):
        raise OptionError(
            f"The main graph has no value '{name}' to cut at. Some of its values: "
            f"{suggest(name, values, most=5)}. `onnxfold inspect MODEL --nodes` lists them all."
        )
    chosen = [values[name] for name in dict.fromkeys(names)]
    gate.change("cut-outputs", graph.exit, lambda: _end_at(graph, chosen), required=True)


def drop_outputs(gate: Gate, unused: Sequence[str]) -> None:
    names = [port.name for port in gate.model.graph.ports]
    for name in unused:
        if name not in names or set(names) <= set(unused):
            raise OptionError(
                f"The output '{name}' cannot be dropped. Name some, but not all, of: "
                f"{suggest(name, names)}."
            )
    cut_outputs(gate, [name for name in names if name not in unused])


def _end_at(graph: Graph, chosen: list[Value]) -> None:
    ports = {port.name: port for port in graph.ports}
    read = [value for value in graph.inputs if value.users]
    graph.set_outputs(
        chosen, [ports.get(v.name) or ValueInfoProto(name=v.name, type=v.declared) for v in chosen]
    )
    prune(list(graph))
    graph.inputs = [v for v in graph.inputs if v.users or v not in read or v.stored is not None]
