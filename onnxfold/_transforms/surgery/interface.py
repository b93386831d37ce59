"""The inputs' declarations: which of them are weights, and the sizes that the user pins."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import ShapeError
from ..._base.options import Shapes
from ..._base.suggestions import suggest
from ..._base.wildcards import by_name
from ..._dims import Source
from ..._graph import Fact, Model, Tensor, Value, without
from ..._report.wording import quoted
from ..._rewrite.journal import Journal
from ..._shapes import PINNED_ZERO, Assumption, declared_dims
from ..passes import FOLLOW_BATCH

Pin = int | str | None  # a size, a name, or "as it is"
Pins = dict[Value, list[Pin]]


class Batch(NamedTuple):
    """A static size that is to change, and which the graph may have baked in."""

    axes: Mapping[str, int]  # by input
    was: int
    size: int | str
    is_named: bool  # then the user has said that it is a batch

    def declare(self, model: Model) -> None:
        for value in model.inputs:
            if value.name in self.axes:
                declare_sizes(value, {self.axes[value.name]: self.size})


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
        if value.declared is None or not value.declared.HasField("tensor_type"):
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
) -> tuple[Batch | None, bool]:
    """Write the pins into the inputs' declared types, all but a change of a static batch.

    Returns that change, and whether any other static size was overwritten.
    """
    pins = resolve_pins(model, shapes)
    _check_names(model, pins, sizes)
    _warn_of_static_sizes(pins, journal)
    batch = _batch_among(pins, sizes, numbers=FOLLOW_BATCH not in journal.skip)
    carried, overwrites = _carried_over(pins), False
    for value in model.inputs:
        dims, new = declared_dims(value), dict[int, Pin]()
        if dims is None and value not in pins:
            continue
        for axis, was in enumerate([None] * len(pins[value]) if dims is None else dims):
            pin = pins[value][axis] if value in pins else carried.get(was)
            if pin is None or (batch and batch.axes.get(value.name) == axis):
                pin = was
            elif value not in pins and was not in sizes:
                journal.assumptions.add(Assumption.NAMED_DIMENSIONS)
            new[axis] = None if pin is None else _sized(pin, sizes)
            overwrites |= isinstance(was, int) and new[axis] != was
        declare_sizes(value, new)
    return batch, overwrites


def declare_sizes(value: Value, sizes: Mapping[int, Pin]) -> None:
    assert value.declared
    value.declared = without(value.declared)
    shape = value.declared.tensor_type.shape
    shape.SetInParent()
    for axis, size in sizes.items():
        dim = shape.dim[axis] if axis < len(shape.dim) else shape.dim.add()
        if size is None:
            dim.ClearField("value")
        elif isinstance(size, str):
            dim.dim_param = size
        else:
            dim.dim_value = size
            if size == 0:
                dim.denotation = PINNED_ZERO


def dimension_names(values: Collection[Value]) -> set[str]:
    return {dim for value in values for dim in declared_dims(value) or () if isinstance(dim, str)}


def _sized(pin: int | str, sizes: Mapping[str, int]) -> int | str:
    return sizes.get(pin, pin) if isinstance(pin, str) else pin


def _changes(pins: Pins) -> list[tuple[Value, int, Pin, Pin]]:
    """Each axis that is given, with what it was and what it is to be."""
    return [
        (value, axis, dims[axis] if dims else None, pin)
        for value, shape in pins.items()
        for dims in [declared_dims(value)]
        for axis, pin in enumerate(shape)
    ]


def _check_names(model: Model, pins: Pins, sizes: Mapping[str, int]) -> None:
    names = dimension_names(model.inputs)
    for value, _, was, pin in _changes(pins):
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
    for name in sizes.keys() - names:
        raise ShapeError(
            f"No input has a dimension named '{name}'. "
            f"The named dimensions are: {suggest(name, sorted(names))}."
        )


def _warn_of_static_sizes(pins: Pins, journal: Journal) -> None:
    stay = (v.name for v, _, was, pin in _changes(pins) if pin is None and isinstance(was, int))
    if names := list(dict.fromkeys(stay)):
        journal.warnings.append(
            f"A ? leaves a static size of {quoted(names)} as it is. To make a batch dynamic, "
            "give it a name, such as 'batch', in place of the ?."
        )


def _carried_over(pins: Pins) -> dict[Pin, int]:
    """The size of each named dimension that the shapes pin, where they agree on it."""
    found: dict[str, set[int]] = defaultdict(set)
    for _, _, was, pin in _changes(pins):
        if isinstance(was, str) and isinstance(pin, int):
            found[was].add(pin)
    return {name: sizes.pop() for name, sizes in found.items() if len(sizes) == 1}


def _batch_among(pins: Pins, sizes: Mapping[str, int], numbers: bool) -> Batch | None:
    """A name marks the batch on any axis. A number is taken for one only on a first axis."""
    static = [
        (value, axis, was, pin)
        for value, axis, was, pin in _changes(pins)
        if isinstance(was, int) and pin is not None and _sized(pin, sizes) != was
    ]
    named = [(value, axis, was, pin) for value, axis, was, pin in static if isinstance(pin, str)]
    leading = [(value, axis, was, pin) for value, axis, was, pin in static if axis == 0 and pin]
    first = named or (leading if numbers else [])
    if not first:
        return None
    _, _, was, pin = first[0]
    assert pin is not None
    axes: dict[str, int] = {}
    for value, axis, *change in static:
        if change == [was, pin]:
            axes.setdefault(value.name, axis)
    _refuse_other_names([each[:2] for each in named if axes.get(each[0].name) != each[1]])
    return Batch(axes, was, _sized(pin, sizes), bool(named))


def _refuse_other_names(others: Sequence[tuple[Value, int]]) -> None:
    for value, axis in others:
        raise ShapeError(
            f"Axis {axis} of '{value.name}' is static, and only one size, the batch, can be made "
            "dynamic. Give it a number, or export the model again with that axis dynamic."
        )
