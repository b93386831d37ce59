"""The inputs that two models are compared on: the user's, or seeded ones."""

import itertools
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._base.errors import OptionError, ShapeError
from .._base.options import Checks, Feed, PathLike
from .._base.suggestions import suggest
from .._dims import Dim, Expr, Symbol, evaluate, symbols_of
from .._graph import Fact, Model, Value, dtypes
from .._transforms.surgery.interface import resolve_pins
from .elements import fill
from .sizes import Sizer

_RANKS_TO_GUESS = ((2, 4), (2, 4, 8), (1, 3, 32, 32), (4,), ())


class NoSamplesError(Exception):
    """Inputs cannot be made up for this model. The message says why."""


class Sampler:
    def __init__(self, model: Model, matches: Iterable[tuple[Dim, Dim]], checks: Checks) -> None:
        """`model` must have its facts. Faults in what the user gave are raised at once."""
        self._model, self._sizer = model, Sizer(model, matches)
        self._shapes = resolve_pins(model, checks.shapes)
        self._given = [_checked_feed(model, data) for data in checks.data]
        self._sizes = _sizes_from(self._shapes)
        self._time_axes = list(_time_axes(model))
        self.wanted = len(self._given) or 3

    def feeds(self) -> Iterator[dict[str, Any]]:
        """As many as it takes for some to run."""
        for given in self._given or [{}]:
            if len(given) >= len(self._model.inputs) and self._given:
                yield given
                continue
            shapes = {v: np.shape(given[v.name]) for v in self._model.inputs if v.name in given}
            made = self._made_up(self._sizes | _sizes_from(shapes), given)
            yield from itertools.islice(made, 1 if self._given else None)

    def _made_up(self, fixed: dict[Symbol, int], given: Feed) -> Iterator[dict[str, Any]]:
        seen: list[dict[Symbol, int]] = []
        for trial, sizes in enumerate(self._sizer.candidates(fixed)):
            if seen.count(sizes) < 3:  # the same sizes are worth a few kinds of elements
                seen.append(sizes)
                random = np.random.default_rng(trial)
                missing = (value for value in self._model.inputs if value.name not in given)
                yield {**given, **{v.name: self._input(v, sizes, trial, random) for v in missing}}
        if not seen:
            raise NoSamplesError("a run would take more memory than verification allows itself")

    def _input(
        self, value: Value, sizes: dict[Symbol, int], trial: int, random: np.random.Generator
    ) -> Any:
        fact = value.fact
        if fact.container is not None:
            return self._container(value, trial, random)
        if fact.dtype not in dtypes.NATIVE and fact.dtype != dtypes.STRING:
            raise NoSamplesError(f"onnxruntime takes no {dtypes.name(fact.dtype)} input from numpy")
        if fact.shape is not None:
            shape = [evaluate(size, sizes) for size in fact.shape]
        else:
            guess = self._shapes.get(value, _RANKS_TO_GUESS[trial % len(_RANKS_TO_GUESS)])
            shape = [size if isinstance(size, int) else 2 for size in guess]
        return fill(value, shape, self._sequence_length(sizes), trial, random)

    def _container(self, value: Value, trial: int, random: np.random.Generator) -> Any:
        declared = value.declared
        assert declared
        inner = declared.optional_type.elem_type if declared.HasField("optional_type") else declared
        is_sequence = inner.HasField("sequence_type")
        tensor = (inner.sequence_type.elem_type if is_sequence else inner).tensor_type
        if tensor.elem_type not in dtypes.NATIVE:
            raise NoSamplesError(f"no sample can be made for the {value.fact} input '{value.name}'")
        item = Value(value.name)
        item.fact = Fact(tensor.elem_type)
        shape = [max(dim.dim_value, 0) or 2 for dim in tensor.shape.dim]
        items = [fill(item, shape, 1, trial, random) for _ in range(3)]
        return items if is_sequence else items[0]

    def _sequence_length(self, sizes: dict[Symbol, int]) -> int:
        for steps in self._time_axes:
            if symbols_of([steps]) <= sizes.keys():
                return evaluate(steps, sizes)
        return 1


def _time_axes(model: Model) -> Iterator[Dim]:
    """The sizes that an input of lengths may count up to, the likeliest first."""
    for node in model.graph.walk():
        if node.op in ("RNN", "GRU", "LSTM") and node.input(4) and node.inputs[0].fact.shape:
            yield node.inputs[0].fact.dims[0]
    for value in model.inputs:
        after_batch = (value.fact.shape or ())[1:]
        yield from [size for size in after_batch if isinstance(size, Expr)] or after_batch


def _sizes_from(shapes: Mapping[Value, Iterable[int | str | None]]) -> dict[Symbol, int]:
    sizes = {}
    for value, shape in shapes.items():
        for dim, size in zip(value.fact.shape or (), shape, strict=False):
            if not isinstance(size, int):
                continue
            if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                sizes[dim.atom] = size
            elif dim != size:
                raise ShapeError(
                    f"The test shape of '{value.name}' has {size} where the input, {value.fact}, "
                    f"has {dim}. Give a shape that fits it."
                )
    return sizes


def _checked_feed(model: Model, data: Feed | PathLike) -> dict[str, Any]:
    feed = dict(data) if isinstance(data, Mapping) else _load_arrays(data)
    inputs = {value.name: value for value in model.inputs}
    for name, array in feed.items():
        if name not in inputs:
            raise OptionError(
                f"The test data holds '{name}', which is no input. "
                f"The inputs are: {suggest(name, inputs)}."
            )
        fact = inputs[name].fact
        if fact.container is not None:
            continue
        array, wanted = np.asarray(array), dtypes.to_numpy(fact.dtype)
        if not np.can_cast(array.dtype, wanted, "same_kind"):
            raise OptionError(
                f"The test data for '{name}' is {array.dtype}, but the input is {fact}. "
                "Save it with the input's type."
            )
        feed[name] = array.astype(wanted)
        _sizes_from(resolve_pins(model, {name: array.shape}))
    return feed


def _load_arrays(path: PathLike) -> dict[str, Any]:
    cure = "Write it with numpy.savez(path, input_name=array)."
    try:
        loaded = np.load(path, allow_pickle=False)
        if not isinstance(loaded, Mapping):
            raise ValueError
        with loaded:  # type: ignore[attr-defined]
            return dict(loaded)
    except OSError as error:
        raise OptionError(f"Cannot read the test data {path}: {error.strerror}. {cure}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise OptionError(f"The test data {path} is no .npz file of plain arrays. {cure}") from None
