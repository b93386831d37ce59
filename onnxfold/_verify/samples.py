"""The inputs that two models are compared on: the user's, or seeded ones."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base.options import Checks, Feed
from .._dims import Dim, Expr, symbols_of
from .._graph import Model, Value, dtypes
from .._report.wording import some
from .._transforms.surgery.interface import resolve_pins
from .elements import Filler, Vocabulary, as_elements
from .forecast import size_of
from .given import checked_feed, sizes_from
from .size_plan import NoSamplesError, SizePlan
from .sizes import Sizes
from .uses import RECURRENT, Uses, uses_of

Setting = dict[Value, float]  # a number for each input that is a flag or picks a case

_RANKS_TO_GUESS = ((2, 4), (2, 4, 8), (1, 3, 32, 32), (4,), ())
_FED_TYPES = dtypes.NATIVE | {dtypes.STRING, dtypes.BFLOAT16}
_MAX_SETTINGS, _MAX_CROSSED_SETTINGS = 16, 4
_GENTLE = 0.25  # the spread of floats for a costly model: its sizes may grow with them


class Sample(NamedTuple):
    feed: Feed
    label: str  # its sizes and flags, as users read them
    setting: int = 0  # samples with the same flags share it


class Spare(NamedTuple):
    """A sample that is made only if it is needed, since it may be large."""

    make: Callable[[], Sample]
    setting: int = 0
    is_costly: bool = False


class Sampler:
    """The same model always gets the same samples."""

    def __init__(self, model: Model, matches: Iterable[tuple[Dim, Dim]], checks: Checks) -> None:
        """`model` must have its facts. Faults in what the user gave are raised at once."""
        self._model, self._shapes = model, resolve_pins(model, checks.shapes)
        self._given = [checked_feed(model, data) for data in checks.data]
        self._plan = SizePlan(model, matches, sizes_from(self._shapes))
        self._uses = {value: uses_of(value) for value in model.inputs}
        self._settings = _settings(self._uses)
        self._time_axes = list(_time_axes(model))

    @cached_property
    def planned(self) -> list[Sample]:
        """Those that are worth running in any case."""
        if self._given:
            return [self._completed(given) for given in self._given]
        usual, settings = self._plan.usual, range(len(self._settings))
        plan = list(itertools.product(usual, settings))
        if len(plan) > _MAX_SETTINGS or self._plan.is_frugal:
            pairs = zip(itertools.cycle(usual), itertools.cycle(settings))
            plan = list(itertools.islice(pairs, max(len(usual), len(settings))))
        samples = [
            self._sample(sizes, setting, variant=index // len(settings) + setting)
            for index, (sizes, setting) in enumerate(plan)
        ]
        return [*samples, *self.beyond_thresholds(self._model)]

    def beyond_thresholds(self, model: Model) -> list[Sample]:
        """Further samples for the thresholds of a model, which may be another than the original."""
        if self._given:
            return []
        settings = range(min(len(self._settings), _MAX_CROSSED_SETTINGS))
        return [
            self._sample(sizes, setting, variant)
            for sizes in self._plan.beyond_thresholds(model)
            for setting in settings
            for variant in range(3 if self._plan.is_cheap(sizes) else 1)
        ]

    def spares(self) -> Iterator[Spare]:
        """For when the planned ones did not run, or did not tell enough."""
        for variant, sizes in enumerate(() if self._given else self._plan.spares(), 3):
            for setting in range(len(self._settings)):
                make = partial(self._sample, sizes, setting, variant)
                yield Spare(make, setting, not self._plan.is_affordable(sizes))

    @property
    def left_out(self) -> list[str]:
        return [f"{name} from {size} up" for name, size in self._plan.too_costly.items()]

    def _completed(self, given: Feed) -> Sample:
        inputs = self._model.inputs
        shapes = {v: np.shape(given[v.name]) for v in inputs if v.name in given and v.fact.shape}
        if len(given) < len(inputs):
            return self._sample(self._plan.around(sizes_from(shapes)), 0, 0, given)
        return Sample(given, _label(sizes_from(shapes), {}))

    def _sample(
        self, sizes: Sizes, setting: int, variant: int, given: Feed | None = None
    ) -> Sample:
        feed = dict(given or {})
        steps = next((axis for axis in self._time_axes if symbols_of([axis]) <= sizes.keys()), 1)
        spread = _GENTLE if self._plan.is_frugal else 1.0
        filler = Filler(variant, variant * _MAX_SETTINGS + setting, size_of(steps, sizes), spread)
        flags = {v: n for v, n in self._settings[setting].items() if v.name not in feed}
        for value in self._model.inputs:
            if value in flags:
                numbers = np.full(value.fact.static_shape or (), flags[value])
                feed[value.name] = as_elements(numbers, value.fact.dtype)
            elif value.name not in feed:
                feed[value.name] = self._input(value, sizes, variant, filler)
        return Sample(feed, _label(sizes, flags), setting)

    def _input(self, value: Value, sizes: Sizes, variant: int, filler: Filler) -> Any:
        fact, uses = value.fact, self._uses[value]
        if fact.container is not None:
            return _container(value, filler)
        if fact.dtype not in _FED_TYPES:
            raise NoSamplesError(f"onnxruntime takes no {dtypes.name(fact.dtype)} input from numpy")
        if fact.shape is not None:
            shape = [size_of(size, sizes) for size in fact.shape]
        else:
            guess = self._shapes.get(value, _RANKS_TO_GUESS[variant % len(_RANKS_TO_GUESS)])
            shape = [size if isinstance(size, int) else 2 for size in guess]
        if fact.dtype == dtypes.STRING:
            return filler.strings(shape, self._vocabulary)
        table = min((max(size_of(size, sizes), 1) for size in uses.tables), default=None)
        return filler.numbers(fact.dtype, shape, uses, table)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self._model)


def _container(value: Value, filler: Filler) -> Any:
    declared = value.declared
    assert declared
    inner = declared.optional_type.elem_type if declared.HasField("optional_type") else declared
    is_sequence = inner.HasField("sequence_type")
    tensor = (inner.sequence_type.elem_type if is_sequence else inner).tensor_type
    if tensor.elem_type not in dtypes.NATIVE:
        raise NoSamplesError(f"no sample can be made for the {value.fact} input '{value.name}'")
    shape = [max(dim.dim_value, 0) or 2 for dim in tensor.shape.dim]
    items = [filler.numbers(tensor.elem_type, shape, Uses(), None) for _ in range(3)]
    return items if is_sequence else items[0]


def _settings(uses: dict[Value, Uses]) -> list[Setting]:
    """Every combination of the flags, or a seeded choice of them."""
    options = {
        v: cases for v, its in uses.items() if v.fact.size == 1 and (cases := _cases(v, its))
    }
    rows: Iterable[Sequence[float]] = itertools.product(*options.values())
    if prod(map(len, options.values())) > _MAX_SETTINGS:
        random = np.random.default_rng(0)
        columns = (random.permutation(np.resize(each, _MAX_SETTINGS)) for each in options.values())
        rows = zip(*columns, strict=True)
    return [dict(zip(options, row, strict=True)) for row in rows]


def _cases(value: Value, uses: Uses) -> list[float]:
    if value.fact.dtype == dtypes.BOOL or (uses.is_mask and not value.fact.shape):
        return [0, 1]
    return [] if uses.tables else uses.cases


def _time_axes(model: Model) -> Iterator[Dim]:
    """The sizes that an input of lengths may count up to, the likeliest first."""
    for node in model.graph.walk():
        if node.op in RECURRENT and node.input(4) and node.inputs[0].fact.shape:
            yield node.inputs[0].fact.dims[0]
    for value in model.inputs:
        after_batch = (value.fact.shape or ())[1:]
        yield from [size for size in after_batch if isinstance(size, Expr)] or after_batch


def _label(sizes: Sizes, flags: Setting) -> str:
    parts = [f"{value.name}={number:g}" for value, number in flags.items()]
    return some([*parts, *(f"{symbol}={size}" for symbol, size in sizes.items())], most=6)
