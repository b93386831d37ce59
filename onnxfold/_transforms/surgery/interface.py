"""The inputs' declarations: which of them are weights, and the sizes that the user pins."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

from ..._base.errors import ShapeError
from ..._base.options import Shapes
from ..._base.suggestions import suggest
from ..._base.wildcards import by_name
from ..._dims import Source
from ..._graph import Fact, Model, Tensor, Value
from ..._report.wording import quoted
from ..._rewrite.journal import Journal
from ..._shapes import Assumption, declared_dims
from . import edit
from .changes import Change, Pin, declare_sizes, joined

Pins = dict[Value, list[Pin]]
_Pin = TypeVar("_Pin", bound=Pin)

_WEIGHT_INPUTS = {
    **dict.fromkeys(("Conv", "ConvTranspose", "ConvInteger", "Gemm", "MatMul"), (1,)),
    **dict.fromkeys(("MatMulInteger", "BatchNormalization", "GRU", "LSTM", "RNN"), (1,)),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul"), (3,)),
    "DequantizeLinear": (0,),
}


def freeze_initializers(model: Model, journal: Journal, is_asked: bool) -> None:
    """Make constants of the initializers that are also listed as inputs.

    Unless that is asked for, an input with a default stays one where it can be meant to be fed.
    """
    for graph in model.graph.graphs():
        listed = set(graph.inputs) & set(graph.stored)
        last = graph.inputs[len(graph.inputs) - len(listed) :]
        if not listed or (graph.owner and listed != set(last)):  # a body's inputs go by position
            continue
        if not (graph.owner or is_asked or _lists_weights(model, listed)):
            names = [value.name for value in graph.inputs if value in listed]
            journal.warnings.append(
                f"The inputs with a default stay inputs: {quoted(names)}. If they are never fed, "
                "--no-keep-initializer-inputs makes constants of them."
            )
            continue
        journal.assumptions.add(Assumption.CONSTANT_INITIALIZERS)
        with edit("freeze-initializers", model, journal):
            for value in listed:
                if isinstance(value.stored, Tensor):
                    value.tensor, value.stored = value.stored, None
                    graph.constants.append(value)
                    value.fact, value.source = Fact.of(value.tensor), Source.CONSTANTS
            graph.inputs = [value for value in graph.inputs if value not in listed]
            graph.stored = [value for value in graph.stored if value.stored is not None]


def _lists_weights(model: Model, listed: set[Value]) -> bool:
    """Say whether the exporter listed every weight as an input, as IR version 3 demanded of it."""
    if model.header.ir_version < 4:
        return True
    graph = model.graph
    initializers = {*graph.stored, *graph.constants} - graph.constant_nodes.keys()
    weights = {value for value in initializers if _is_weight(value)}
    return bool(weights) and weights <= listed


def _is_weight(value: Value) -> bool:
    places = ((user, index) for user in value.users for index in _WEIGHT_INPUTS.get(user.op, ()))
    return any(user.input(index) is value for user, index in places)


def resolve_pins(model: Model, shapes: Shapes) -> Pins:
    """Match shapes to inputs and check their ranks. The name "" stands for the only input."""
    inputs = {value.name: value for value in model.inputs}
    if "" in shapes:
        if len(inputs) != 1:
            raise ShapeError(
                f"A shape lacks its input's name. Its inputs are: {suggest('', inputs)}."
            )
        shapes = {name or model.inputs[0].name: shape for name, shape in shapes.items()}
    resolved = {inputs[n]: [*s] for n, s in by_name(shapes, inputs, "input", ShapeError).items()}
    for value, shape in resolved.items():
        assert value.declared
        if not value.declared.HasField("tensor_type"):
            raise ShapeError(f"The input '{value.name}' is no tensor, so it takes no shape.")
        dims = declared_dims(value)
        if dims is not None and len(dims) != len(shape):
            spelled = ",".join("?" if dim is None else str(dim) for dim in dims)
            raise ShapeError(
                f"The input '{value.name}' has {len(dims)} dimensions ({spelled}), but the shape "
                f"given for it has {len(shape)}. Give {len(dims)}, with ? for any that should stay."
            )
    return resolved


def pin_inputs(
    model: Model, shapes: Shapes, sizes: Mapping[str, int], journal: Journal
) -> list[Change]:
    """Declare the pins of dynamic sizes, and return the changes that static ones still need."""
    pins = resolve_pins(model, shapes)
    _check_names(model, pins, sizes)
    _warn_of_static_sizes(pins, journal)
    changes, carried = _static_changes(pins, sizes), _carried_over(pins)
    for value in model.inputs:
        dims, new = declared_dims(value), dict[int, Pin]()
        given = pins.get(value, None if dims is None else [carried.get(was) for was in dims])
        if given is None:
            continue
        for axis, pin in enumerate(given):
            was = dims[axis] if dims else None
            new[axis] = _sized(was if pin is None or isinstance(was, int) else pin, sizes)
            if value not in pins and pin is not None and was not in sizes:
                journal.assumptions.add(Assumption.NAMED_DIMENSIONS)
        declare_sizes(value, new)
        if list(new.values()) != dims:
            journal.admit("pin-input", model.graph.exit, required=True)
    return changes


def dimension_names(values: Collection[Value]) -> set[str]:
    return {dim for value in values for dim in declared_dims(value) or () if isinstance(dim, str)}


def _sized(pin: _Pin, sizes: Mapping[str, int]) -> _Pin | int:
    return sizes.get(pin, pin) if isinstance(pin, str) else pin


def _pinned_axes(pins: Pins) -> list[tuple[Value, int, Pin, Pin]]:
    """List each axis that is given, with what it was and what it is to be."""
    return [
        (value, axis, dims[axis] if dims else None, pin)
        for value, shape in pins.items()
        for dims in [declared_dims(value)]
        for axis, pin in enumerate(shape)
    ]


def _check_names(model: Model, pins: Pins, sizes: Mapping[str, int]) -> None:
    names = dimension_names(model.inputs)
    for value, _, was, pin in _pinned_axes(pins):
        if isinstance(pin, str):
            names.add(pin)
            if isinstance(was, str) and pin != was:
                raise ShapeError(
                    f"'{pin}' in the shape of '{value.name}' is no size. Give a whole number, or ? "
                    f"for a dimension that should stay; --rename {was}={pin} changes its name."
                )
        elif isinstance(was, str) and pin is not None and sizes.get(was, pin) != pin:
            raise ShapeError(
                f"The dimension '{was}' is pinned to {sizes[was]} by name, but to {pin} in "
                f"the shape of '{value.name}'. Make the two agree."
            )
    if unknown := [name for name in sizes if name not in names]:
        raise ShapeError(
            f"No input has a dimension named '{unknown[0]}'. "
            f"The named dimensions are: {suggest(unknown[0], sorted(names))}."
        )


def _warn_of_static_sizes(pins: Pins, journal: Journal) -> None:
    stay = (v.name for v, _, was, pin in _pinned_axes(pins) if pin is None and isinstance(was, int))
    if names := list(dict.fromkeys(stay)):
        journal.warnings.append(
            f"A ? leaves a static size of {quoted(names)} as it is. To make it dynamic, "
            "give it a name, such as 'batch', in place of the ?."
        )


def _carried_over(pins: Pins) -> dict[Pin, int]:
    """Return the size of each named dimension that the shapes pin, where they agree on it."""
    found: dict[str, set[int]] = defaultdict(set)
    for _, _, was, pin in _pinned_axes(pins):
        if isinstance(was, str) and isinstance(pin, int):
            found[was].add(pin)
    return {name: sizes.pop() for name, sizes in found.items() if len(sizes) == 1}


def _static_changes(pins: Pins, sizes: Mapping[str, int]) -> list[Change]:
    return joined(
        Change(((value.name, axis),), was, _sized(pin, sizes), isinstance(pin, str))
        for value, axis, was, pin in _pinned_axes(pins)
        if isinstance(was, int) and pin is not None and _sized(pin, sizes) != was
    )
