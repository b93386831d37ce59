"""Leaving out the edits that an earlier run of the hook has applied.

An edit removes the names that it speaks of, and the next run must not fail for lack of them.
"""

import difflib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from .._base.errors import OptionError
from .._base.options import Options, Shapes
from .._base.wildcards import matching

_T = TypeVar("_T")


class Remaining(NamedTuple):
    """What is left to do to a model. A name that it lacks may also have been misspelt."""

    options: Options
    applied: list[str]  # the names whose edits are taken as made
    doubts: list[str]  # a sentence for each of those that is close to a name in the model


def without_applied_edits(path: Path, given: Options) -> Remaining:
    changes_names = given.rename or given.dims or given.input_values or given.unused_outputs
    if not (changes_names or given.inputs or given.outputs):
        return Remaining(given, [], [])
    model = _Interface(path)
    options = _in_current_names(given, model)
    starts_as_asked = bool(options.inputs) and model.inputs.issuperset(options.inputs)
    is_cut = starts_as_asked or model.outputs == list(options.outputs)

    renamed = [old for old in given.rename if old not in options.rename]
    fixed = _unmatched(options.input_values, model.inputs | model.weights)
    dropped = _unmatched(options.unused_outputs, model.outputs)
    pins = options.dims
    to_come = {*options.rename.values(), *(d for s in options.input_shapes.values() for d in s)}
    gone = [name for name in pins if name not in model.dims and name not in to_come]
    pinned = [name for name in gone if pins[name] in model.sizes or is_cut or fixed]

    def still_needed(shapes: Shapes) -> Shapes:
        """Drop the shapes of inputs that were cut off or fixed, and fill in the pinned sizes."""
        absent = _unmatched(shapes.keys() - {""}, model.inputs)
        kept = _without(shapes, [name for name in absent if is_cut or _overlaps(name, fixed)])
        sizes: dict[object, int] = {name: pins[name] for name in pinned}
        return {name: [sizes.get(dim, dim) for dim in shape] for name, shape in kept.items()}

    remaining = replace(
        options,
        input_values=_without(options.input_values, fixed),
        unused_outputs=[name for name in options.unused_outputs if name not in dropped],
        dims=_without(pins, pinned),
        input_shapes=still_needed(options.input_shapes),
        test_input_shapes=still_needed(options.test_input_shapes),
    )
    unexplained = [old for old in renamed if given.rename[old] not in model.names]
    doubts = [
        *_doubts("input, output or dimension is named", unexplained, model.names, "renamed"),
        *_doubts("input has a dimension named", pinned, model.dims - pins.keys(), "pinned"),
        *_doubts("input is named", fixed, model.inputs, "fixed"),
        *_doubts("output is named", dropped, model.outputs, "dropped"),
    ]
    return Remaining(remaining, [*renamed, *pinned, *fixed, *dropped], doubts)


class _Interface:
    """The names and sizes of a model's inputs and outputs."""

    def __init__(self, path: Path) -> None:
        from .._storage import StoredModel

        graph = StoredModel(path).proto.graph
        self.weights = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in self.weights]
        dims = [dim for value in inputs for dim in value.type.tensor_type.shape.dim]
        self.weights &= {value.name for value in graph.input}
        self.inputs = {value.name for value in inputs}
        self.outputs = [value.name for value in graph.output]
        self.dims = {dim.dim_param for dim in dims}
        self.sizes = {dim.dim_value for dim in dims if dim.HasField("dim_value")}
        of_outputs = (d.dim_param for v in graph.output for d in v.type.tensor_type.shape.dim)
        self.names = {*self.inputs, *self.outputs, *self.dims, *of_outputs}


def _in_current_names(options: Options, model: _Interface) -> Options:
    """Drop the renames that are made, and use their new names in the other options."""
    renames = options.rename
    if not renames.keys().isdisjoint(renames.values()):
        raise OptionError(
            "A name is both old and new in 'rename', so each run would rename it again. "
            "Do that once with the command."
        )
    absent = renames.keys() - model.names
    done = {old: renames[old] for old in absent if renames[old] in model.names}

    def current(names: Collection[str]) -> list[str]:
        return [done.get(name, name) for name in names]

    def with_current_keys(table: Mapping[str, _T]) -> dict[str, _T]:
        return dict(zip(current(table), table.values(), strict=True))

    has_pins = options.dims or options.input_shapes  # which remove the names of dimensions
    return replace(
        options,
        rename=_without(renames, absent if has_pins else done),
        input_shapes=with_current_keys(options.input_shapes),
        dims=with_current_keys(options.dims),
        input_values=with_current_keys(options.input_values),
        input_types=with_current_keys(options.input_types),
        output_types=with_current_keys(options.output_types),
        channels_last=current(options.channels_last),
        inputs=current(options.inputs),
        outputs=current(options.outputs),
        unused_outputs=current(options.unused_outputs),
    )


def _overlaps(pattern: str, others: Collection[str]) -> bool:
    return any(matching(other, [pattern]) or matching(pattern, [other]) for other in others)


def _unmatched(patterns: Collection[str], names: Collection[str]) -> list[str]:
    return [pattern for pattern in patterns if not matching(pattern, names)]


def _without(table: Mapping[str, _T], names: Collection[str]) -> dict[str, _T]:
    return {name: each for name, each in table.items() if name not in names}


def _doubts(what: str, absent: list[str], real: Collection[str], done: str) -> Iterator[str]:
    for name in absent:
        for close in difflib.get_close_matches(name, real, n=1, cutoff=0.75):
            yield f"No {what} '{name}'. Unless it is {done} already, write '{close}'."
