"""Settings that an earlier run has already applied.

An edit erases the names that it speaks of, and the next run must not miss them.
"""

import difflib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import OptionError
from .._base.wildcards import matching

Keywords = dict[str, Any]

_NAMING_KEYS = ("input_shapes", "dims", "input_values", "inputs", "outputs", "unused_outputs")


class Remaining(NamedTuple):
    """What is left to do to a model. A name that it lacks may also have been misspelt."""

    options: Keywords
    lacking: list[str]  # the names whose edits are taken as made
    doubts: list[str]  # a sentence for each of those that is close to a name of the model's


def without_spent_edits(path: Path, options: Keywords) -> Remaining:
    if not any(options.get(key) for key in ("rename", *_NAMING_KEYS[1:])):
        return Remaining(options, [], [])
    model, renames = _Interface(path), options.get("rename", {})
    options = _after_renaming(options, model)
    outputs, inputs = options.get("outputs"), options.get("inputs")
    is_cut = model.outputs == outputs or bool(inputs and model.inputs.issuperset(inputs))

    fixed = _lacking(options.get("input_values", {}), model.inputs | model.weights)
    dropped = _lacking(options.get("unused_outputs", ()), model.outputs)
    pins, shapes = options.get("dims", {}), options.get("input_shapes", {})
    to_come = {*options.get("rename", {}).values(), *(d for dims in shapes.values() for d in dims)}
    gone = [name for name in pins if name not in model.dims and name not in to_come]
    pinned = [name for name in gone if pins[name] in model.sizes or is_cut or fixed]
    if is_cut or fixed:  # a shape may be for an input that went
        lost = _lacking({*shapes, *options.get("test_input_shapes", {})} - {""}, model.inputs)
        lost = [name for name in lost if is_cut or _was_fixed(name, fixed)]
    else:
        lost = []

    live = {
        "input_values": _without(options.get("input_values", {}), fixed),
        "unused_outputs": [n for n in options.get("unused_outputs", ()) if n not in dropped],
        "dims": _without(pins, pinned),
    }
    for key in options.keys() & {"input_shapes", "test_input_shapes"}:
        kept = _without(options[key], lost).items()
        live[key] = {n: [pins[d] if d in pinned else d for d in shape] for n, shape in kept}
    renamed = [old for old in renames if old not in options["rename"]]
    unexplained = [old for old in renamed if renames[old] not in model.names]
    doubts = [
        *_doubts("input, output or dimension is named", unexplained, model.names, "renamed"),
        *_doubts("input has a dimension named", pinned, model.dims - pins.keys(), "pinned"),
        *_doubts("input is named", fixed, model.inputs, "fixed"),
        *_doubts("output is named", dropped, model.outputs, "dropped"),
    ]
    return Remaining(options | live, [*renamed, *pinned, *fixed, *dropped], doubts)


class _Interface:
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


def _after_renaming(options: Keywords, model: _Interface) -> Keywords:
    """In the names that the model has by now."""
    renames = options.get("rename", {})
    if not renames.keys().isdisjoint(renames.values()):
        raise OptionError(
            "A name is both old and new in 'rename', so each run would rename it again. "
            "Do that once with the command."
        )
    done = {
        old: new for old, new in renames.items() if old not in model.names and new in model.names
    }
    pins = options.get("dims") or options.get("input_shapes")  # these erase dimensions' names
    spent = renames.keys() - model.names if pins else done
    live: Keywords = {"rename": _without(renames, spent)}
    for key in options.keys() & _NAMING_KEYS:
        given = options[key]
        names = [done.get(name, name) for name in given]
        live[key] = dict(zip(names, given.values(), strict=True)) if type(given) is dict else names
    return options | live


def _was_fixed(name: str, fixed: Collection[str]) -> bool:
    return any(matching(each, [name]) or matching(name, [each]) for each in fixed)


def _lacking(patterns: Collection[str], names: Collection[str]) -> list[str]:
    return [pattern for pattern in patterns if not matching(pattern, names)]


def _without(table: Keywords, names: Collection[str]) -> Keywords:
    return {name: each for name, each in table.items() if name not in names}


def _doubts(what: str, spent: list[str], real: Collection[str], done: str) -> Iterator[str]:
    for name in spent:
        for close in difflib.get_close_matches(name, real, n=1, cutoff=0.75):
            yield f"No {what} '{name}'. Unless it is {done} already, write '{close}'."
