"""The inputs that two models are compared on: the user's, or seeded ones."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._base.limits import MIB
from .._base.options import Checks, Feed
from .._dims import Dim, Expr, symbols_of
from .._graph import Model, Value, dtypes
from .._report.wording import some
from .._runtime import RunError
from .._transforms.surgery.interface import resolve_pins
from .elements import Filler, Vocabulary, as_elements
from .forecast import size_of
from .given import checked_feed, sizes_from
from .sizes import DISTINCT, FRUGAL, LEAST, MANY_ROWS, ODD, Sizer, Sizes
from .slices import weight_bytes
from .thresholds import crossings
from .uses import RECURRENT, Uses, uses_of

Setting = dict[Value, float]  # a number for each input that is a flag or picks a case

_RANKS_TO_GUESS = ((2, 4), (2, 4, 8), (1, 3, 32, 32), (4,), ())
_FED_TYPES = dtypes.NATIVE | {dtypes.STRING, dtypes.BFLOAT16}
_TRIFLING, _COSTLY = 10**6, 4 * 10**9  # multiplications in one run
_HEAVY = 128 * MIB
_MAX_SETTINGS, _MAX_CROSSINGS = 16, 8


class NoSamplesError(RunError):
    """Inputs cannot be made up for this model. The message says why."""


class Sample(NamedTuple):
    feed: Feed
    label: str  # its sizes and flags, as users read them
    setting: int = 0  # samples with the same flags share it
    is_costly: bool = False


class Sampler:
    """The same model always gets the same samples."""

    def __init__(self, model: Model, matches: Iterable[tuple[Dim, Dim]], checks: Checks) -> None:
        """`model` must have its facts. Faults in what the user gave are raised at once."""
        self._model, self._sizer = model, Sizer(model, matches)
        self._shapes = resolve_pins(model, checks.shapes)
        self._given = [checked_feed(model, data) for data in checks.data]
        self._sizes = sizes_from(self._shapes)
        self._uses = {value: uses_of(value) for value in model.inputs}
        self._settings = _settings(self._uses)
        self._time_axes = list(_time_axes(model))
        self.too_costly: list[str] = []  # sizes beyond a threshold that `planned` left out

    @cached_property
    def planned(self) -> list[Sample]:
        """Those that are worth running in any case."""
        if self._given:
            return [self._completed(given) for given in self._given]
        usual = self._usual_sizes(self._sizes)
        settings = range(len(self._settings))
        plan = list(itertools.product(usual, settings))
        if len(plan) > _MAX_SETTINGS or len(usual) < 3:
            pairs = zip(itertools.cycle(usual), itertools.cycle(settings))
            plan = list(itertools.islice(pairs, max(len(usual), len(settings))))
        samples = [
            self._sample(sizes, setting, variant=index // len(settings) + setting)
            for index, (sizes, setting) in enumerate(plan)
        ]
        for index, sizes in enumerate(self._beyond_thresholds(usual)):
            samples.append(self._sample(sizes, index % len(settings), variant=3 * index + 3))
        return samples

    def spares(self) -> Iterator[Sample]:
        """For when the planned ones did not run, or did not tell enough."""
        if self._given:
            return
        first = self._usual_sizes(self._sizes)[0]
        ladder = list(self._sizer.candidates(self._sizes))
        ladder[:4] = [*ladder[1:4], first, first, *ladder[:1]]
        seen: list[Sizes] = []
        for variant, sizes in enumerate(ladder, 3):
            if seen.count(sizes) < 3:  # the same sizes are worth a few kinds of elements
                seen.append(sizes)
                yield from (self._sample(sizes, n, variant) for n in range(len(self._settings)))

    def _usual_sizes(self, fixed: Sizes) -> list[Sizes]:
        sizer, forecast = self._sizer, self._sizer.forecast
        first = sizer.smallest(DISTINCT, fixed)
        cost = forecast.cost(first)
        if cost > _COSTLY or weight_bytes(self._model) > _HEAVY:
            usual = [sizer.smallest(style, fixed) for style in FRUGAL]
            usual = usual[:1] if usual[0] == usual[1] else usual
        else:
            styles = (ODD, MANY_ROWS if cost < _TRIFLING else LEAST)
            usual = [first, *(sizer.smallest(style, fixed) for style in styles)]
        if not (usual := list(filter(forecast.fits_memory, usual))):
            raise NoSamplesError("a run would take more memory than verification allows itself")
        return usual

    def _beyond_thresholds(self, usual: Sequence[Sizes]) -> list[Sizes]:
        forecast, found = self._sizer.forecast, list[Sizes]()
        for symbol, sizes in crossings(self._model, self._sizer, usual, self._sizes):
            is_affordable = forecast.cost(sizes) <= max(_COSTLY, forecast.cost(usual[0]))
            if is_affordable and len(found) < _MAX_CROSSINGS:
                found.append(sizes)
            else:
                self.too_costly.append(f"{symbol}={sizes[symbol]}")
        return found

    def _completed(self, given: Feed) -> Sample:
        inputs = self._model.inputs
        shapes = {v: np.shape(given[v.name]) for v in inputs if v.name in given and v.fact.shape}
        sizes = self._sizes | sizes_from(shapes)
        if len(given) < len(inputs):
            return self._sample(self._usual_sizes(sizes)[0], 0, 0, given)
        return Sample(given, _label(sizes, {}))

    def _sample(
        self, sizes: Sizes, setting: int, variant: int, given: Feed | None = None
    ) -> Sample:
        feed = dict(given or {})
        steps = next((axis for axis in self._time_axes if symbols_of([axis]) <= sizes.keys()), 1)
        filler = Filler(variant, variant * _MAX_SETTINGS + setting, size_of(steps, sizes))
        flags = {v: n for v, n in self._settings[setting].items() if v.name not in feed}
        for value in self._model.inputs:
            if value in flags:
                numbers = np.full(value.fact.static_shape or (), flags[value])
                feed[value.name] = as_elements(numbers, value.fact.dtype)
            elif value.name not in feed:
                feed[value.name] = self._input(value, sizes, variant, filler)
        is_costly = self._sizer.forecast.cost(sizes) > _COSTLY
        return Sample(feed, _label(sizes, flags), setting, is_costly)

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
