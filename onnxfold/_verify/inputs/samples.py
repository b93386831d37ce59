"""The inputs that two models are compared on: the user's, or generated ones."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Feed, Options
from ..._dims import Dim, Expr, Symbol, symbols_of
from ..._graph import Model, Value, dtypes
from ..._graph.op_kinds import RECURRENT_OPS
from ..._report.wording import some
from ..._transforms.surgery.interface import resolve_pins
from ..running.heavy_models import is_heavy
from .categories import categories_of
from .elements import Filler, Vocabulary, as_elements
from .forecast import Pair, Sizes, size_of
from .shared_names import AxisSizes, SharedNames
from .size_plan import NoSamplesError, SizePlan
from .user_data import checked_feed, sizes_from
from .uses import Uses, uses_of

Setting = dict[Value, float]  # a number for each input that is a flag or picks a case

_RANKS_TO_GUESS = ((2, 4), (2, 4, 8), (1, 3, 32, 32), (4,), ())
FED_TYPES = dtypes.NATIVE | {dtypes.STRING, dtypes.BFLOAT16}
_MAX_SETTINGS, _MAX_CROSSED_SETTINGS = 16, 4
_NARROW = 0.25  # the spread of floats for a costly model: its sizes may grow with them
# ONNX does not say what these make of a NaN, and a Loop may not end on one.
_OPEN_ON_NAN = frozenset(
    {"ArgMax", "ArgMin", "GlobalMaxPool", "GridSample", "Hardmax", "Loop", "MaxPool", "MaxRoiPool"}
    | {"NonMaxSuppression", "RoiAlign", "TopK", "Unique"}
)


class EdgeCase(Enum):
    """A kind of sample that counts only if the original runs on it."""

    UNEQUAL = auto()  # dimensions of one name differ
    EMPTY = auto()
    NAN = auto()


class Sample(NamedTuple):
    """The inputs for one run."""

    feed: Feed
    label: str  # its sizes and flags, as users read them
    setting: int = 0  # samples with the same flags share it
    sizes: Mapping[Symbol, int] = {}
    edge_case: EdgeCase | None = None


class Fallback(NamedTuple):
    """A sample that is made only if it is needed, since it may be large."""

    make: Callable[[], Sample]
    setting: int = 0
    is_affordable: bool = True


class Sampler:
    """Makes the samples for a model, which are the same each time."""

    def __init__(
        self, model: Model, matches: Iterable[Pair], shared_names: SharedNames, options: Options
    ) -> None:
        """`model` must have its facts. Test shapes or data that do not fit it raise at once."""
        self._model, self._shapes = model, resolve_pins(model, options.test_input_shapes)
        self.test_data = [checked_feed(model, data) for data in options.test_data]
        self._plan = SizePlan(model, matches, sizes_from(self._shapes))
        self._shared_names = shared_names
        self._fixed = shared_names.completed(_by_axis(self._shapes))
        self._categories = {value: categories_of(value) for value in model.inputs}
        self._uses = {value: uses_of(value) for value in model.inputs}
        self._settings = _settings(self._uses)
        self._time_axes = list(_time_axes(model))

    @cached_property
    def planned(self) -> list[Sample]:
        """The samples that are worth running in any case."""
        if self.test_data:
            return [self._completed(given) for given in self.test_data]
        usual, settings = self._plan.usual, range(len(self._settings))
        plan = list(itertools.product(usual, settings))
        if len(plan) > _MAX_SETTINGS or self._plan.is_costly:
            pairs = zip(itertools.cycle(usual), itertools.cycle(settings))
            plan = list(itertools.islice(pairs, max(len(usual), len(settings))))
        samples = [
            self._sample(sizes, setting, variant=index // len(settings) + setting)
            for index, (sizes, setting) in enumerate(plan)
        ]
        return [*samples, *self.beyond_thresholds(self._model)]

    def edge_cases(self, kinds: Collection[EdgeCase], base: Sample) -> list[Sample]:
        """Vary a sample once for each kind that applies. A heavy model gets one in all."""
        if self.test_data:
            return []
        makers = {
            EdgeCase.UNEQUAL: self._unequal,
            EdgeCase.EMPTY: self._empty,
            EdgeCase.NAN: self._with_nan,
        }
        made = ((kind, make(base)) for kind, make in makers.items() if kind in kinds)
        found = (sample._replace(edge_case=kind) for kind, sample in made if sample)
        return list(itertools.islice(found, 1 if is_heavy(self._model) else None))

    def _unequal(self, base: Sample) -> Sample | None:
        if not self._plan.is_cheap(sizes := dict(base.sizes)):
            return None
        usual = _axis_sizes(self._model, sizes) | self._fixed
        axes = self._shared_names.made_unequal(usual, self._fixed)
        return self._sample(sizes, base.setting, 0, axes=axes) if axes else None

    def _empty(self, base: Sample) -> Sample | None:
        zeros = dict.fromkeys(self._plan.free_batches, 0)
        return self._sample({**base.sizes, **zeros}, base.setting, 0) if zeros else None

    def _with_nan(self, base: Sample) -> Sample | None:
        """Put one NaN into the first input that holds float data."""
        is_open = any(node.op in _OPEN_ON_NAN for node in self._model.graph.walk())
        if is_open or not self._plan.is_cheap(dict(base.sizes)):
            return None
        for value, uses in self._uses.items():
            is_data = not (uses.is_mask or uses.is_truncated or uses.range_unit)
            if is_data and value.fact.dtype in dtypes.FLOATS and base.feed[value.name].size:
                array = base.feed[value.name].copy()
                array.flat[array.size // 3] = np.nan
                return Sample({**base.feed, value.name: array}, f"a NaN in '{value.name}'")
        return None

    def beyond_thresholds(self, model: Model) -> list[Sample]:
        """Make further samples for the thresholds of the original, or of another model."""
        if self.test_data:
            return []
        settings = range(min(len(self._settings), _MAX_CROSSED_SETTINGS))
        return [
            self._sample(sizes, setting, variant)
            for sizes in self._plan.beyond_thresholds(model)
            for setting in settings
            for variant in range(3 if self._plan.is_cheap(sizes) else 1)
        ]

    def fallbacks(self) -> Iterator[Fallback]:
        """Yield samples for when the planned ones did not run, or did not tell enough."""
        for variant, sizes in enumerate(() if self.test_data else self._plan.fallbacks(), 3):
            for setting in range(len(self._settings)):
                make = partial(self._sample, sizes, setting, variant)
                yield Fallback(make, setting, self._plan.is_affordable(sizes))

    @property
    def left_out(self) -> list[str]:
        """The sizes beyond a threshold that were too costly to run."""
        return [f"{name} from {size} up" for name, size in self._plan.too_costly.items()]

    def _completed(self, given: Feed) -> Sample:
        inputs = self._model.inputs
        shapes = {v: np.shape(given[v.name]) for v in inputs if v.name in given and v.fact.shape}
        axes = self._shared_names.completed(_by_axis(shapes))
        if len(given) < len(inputs):
            return self._sample(self._plan.around(sizes_from(shapes)), 0, 0, given, axes)
        return Sample(given, _label(axes, {}))

    def _sample(
        self,
        sizes: Sizes,
        setting: int,
        variant: int,
        given: Feed | None = None,
        axes: AxisSizes | None = None,
    ) -> Sample:
        """`axes` and the test shapes hold where they differ from the sizes of their symbols."""
        feed, axes = dict(given or {}), _axis_sizes(self._model, sizes) | self._fixed | (axes or {})
        steps = next((axis for axis in self._time_axes if symbols_of([axis]) <= sizes.keys()), 1)
        spread = _NARROW if self._plan.is_costly else 1.0
        filler = Filler(variant, variant * _MAX_SETTINGS + setting, size_of(steps, sizes), spread)
        flags = {v: n for v, n in self._settings[setting].items() if v.name not in feed}
        for value in self._model.inputs:
            if value in flags:
                numbers = np.full(value.fact.static_shape or (), flags[value])
                feed[value.name] = as_elements(numbers, value.fact.dtype)
            elif value.name not in feed:
                feed[value.name] = self._input(value, sizes, axes, variant, filler)
        return Sample(feed, _label(axes, flags), setting, sizes)

    def _input(
        self, value: Value, sizes: Sizes, axes: AxisSizes, variant: int, filler: Filler
    ) -> Any:
        fact, uses = value.fact, self._uses[value]
        if fact.container is not None:
            return _container(value, filler)
        if fact.dtype not in FED_TYPES:
            raise NoSamplesError(f"onnxruntime takes no {dtypes.name(fact.dtype)} input from numpy")
        if fact.shape is not None:
            shape = [axes[value, axis] for axis in range(fact.rank)]
        else:
            guess = self._shapes.get(value, _RANKS_TO_GUESS[variant % len(_RANKS_TO_GUESS)])
            shape = [size if isinstance(size, int) else 2 for size in guess]
        if fact.dtype == dtypes.STRING:
            elements = filler.strings(shape, self._vocabulary)
        else:
            table = min((max(size_of(size, sizes), 1) for size in uses.tables), default=None)
            numbers = filler.numbers(_generated_as(value, self._model), shape, uses, table)
            elements = as_elements(numbers, fact.dtype)
        return filler.with_categories(elements, self._categories[value])

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self._model)


def _generated_as(value: Value, model: Model) -> int:
    """Give the type to generate. An input that was of integers holds only those in a new type."""
    new = value.fact.dtype
    old = model.former_types.get(value.name, new)
    return old if old in dtypes.INTEGER_RANGES and not dtypes.holds_all(old, new) else new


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
    """List every combination of the flags, or a seeded choice of them."""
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
    """Yield the sizes that an input of lengths may count up to, the likeliest first."""
    for node in model.graph.walk():
        if node.op in RECURRENT_OPS and node.input(4) and node.inputs[0].fact.shape:
            yield node.inputs[0].fact.dims[0]
    for value in model.inputs:
        after_batch = (value.fact.shape or ())[1:]
        yield from [size for size in after_batch if isinstance(size, Expr)] or after_batch


def _axis_sizes(model: Model, sizes: Sizes) -> AxisSizes:
    return _by_axis({v: [size_of(dim, sizes) for dim in v.fact.shape or ()] for v in model.inputs})


def _by_axis(shapes: Mapping[Value, Iterable[int | str | None]]) -> AxisSizes:
    sizes = (((v, axis), size) for v, shape in shapes.items() for axis, size in enumerate(shape))
    return {axis: size for axis, size in sizes if isinstance(size, int)}


def _label(axes: AxisSizes, flags: Setting) -> str:
    """Name the flags and sizes. A dimension whose axes differ reads as "length=7/3"."""
    sizes: dict[Expr, dict[int, None]] = {}
    for (value, axis), size in axes.items():
        if value.fact.shape and isinstance(dim := value.fact.shape[axis], Expr):
            sizes.setdefault(dim, {})[size] = None
    parts = [f"{value.name}={number:g}" for value, number in flags.items()]
    parts += [f"{dim}={'/'.join(map(str, each))}" for dim, each in sizes.items()]
    return some(parts, most=6)
