"""Sizes for the dynamic dimensions, such that real models run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..._dims import Dim, Expr, Source, Symbol, source_of, symbols_of
from ..._graph import Model, Value, dtypes
from .forecast import Forecast, Pair, size_of
from .size_solver import Solver
from .uses import uses_of

Sizes = dict[Symbol, int]
Series = tuple[int, int]  # the size of the first dimension of a kind, and the step to the next


class Pattern(NamedTuple):
    batch: int
    lengths: Series
    pictures: Series
    empty_cache: bool = False


class Style(NamedTuple):
    """Patterns of one character, from small to large."""

    batch: int
    lengths: Sequence[Series]
    pictures: Sequence[Series]
    empty_cache: bool = False
    wants_room: bool = False  # no axis should shrink to 1 on its way through the model


_LONG = ((37, 2), (301, 2), (2401, 2))
_SQUARE = ((8, 0), (16, 0), (32, 0), (64, 0))
DISTINCT = Style(2, ((5, 2), *_LONG), ((8, 4), (16, 8), (32, 16), (64, 32)), wants_room=True)
ODD = Style(1, ((12, 1), *_LONG), ((13, 6), (45, 16), *_SQUARE), empty_cache=True)
LEAST = Style(3, ((1, 0), (4, 0), *_LONG), _SQUARE)
SPACIOUS = DISTINCT._replace(pictures=DISTINCT.pictures[2:])
MANY_ROWS = LEAST._replace(batch=17)
FRUGAL = (
    DISTINCT._replace(lengths=((3, 1), *_LONG)),
    ODD._replace(lengths=((2, 0), *_LONG)),
)

# For models whose needs the facts do not show. Some take only equal, round or customary sizes.
_LADDER = (
    Pattern(2, (5, 2), (64, 32)),
    Pattern(1, (12, 1), (45, 16), empty_cache=True),
    Pattern(3, (1, 0), (32, 0)),
    Pattern(1, (16, 0), (128, 32)),
    Pattern(2, (4, 0), (8, 0)),
    Pattern(1, (64, 0), (224, 0)),
    Pattern(1, (576, 0), (256, 0)),
    Pattern(2, (512, 0), (64, 0)),
    Pattern(1, (1, 0), (1, 0)),
    Pattern(1, (3000, 0), (384, 0)),
    Pattern(1, (16000, 0), (640, 0)),
)


class Sizer:
    def __init__(self, model: Model, matches: Iterable[Pair]) -> None:
        self._axes: dict[Symbol, tuple[Value, int]] = {}
        for value in model.inputs:
            for axis, size in enumerate(value.fact.shape or ()):
                if isinstance(size, Expr) and isinstance(size.atom, Symbol):
                    first = self._axes.setdefault(size.atom, (value, axis))
                    # Where a picture's batch and height share a name, the height needs the room.
                    if first == (value, 0) and axis > 1 and value.fact.rank > 3:
                        self._axes[size.atom] = value, axis
        self._solver = Solver()
        # To meet a demand, a length grows rather than a cache, and a batch last.
        self._order = sorted(self._axes, key=lambda s: (_is_batch(*self._axes[s]), s.source))
        self.forecast = Forecast(model, matches, self._axes)
        self._spans = dict(self._mask_spans(model))

    def candidates(self, given: Mapping[Symbol, int]) -> Iterator[Sizes]:
        """Customary sizes, in the order to try. Those that take too much memory are left out."""
        return filter(self.forecast.fits_memory, (self._assign(each, given) for each in _LADDER))

    def smallest(self, style: Style, given: Mapping[Symbol, int]) -> Sizes:
        """The smallest sizes of a style that the model is predicted to run on."""

        @cache
        def drawbacks(pattern: Pattern) -> tuple[int, ...]:
            outlook = self.forecast.outlook(self._assign(pattern, given))
            return outlook if style.wants_room else outlook[:2]

        best = Pattern(style.batch, style.lengths[0], style.pictures[0], style.empty_cache)
        kinds = {_is_picture(value) for value, _ in self._axes.values()}
        if True in kinds:
            best = min((best._replace(pictures=each) for each in style.pictures), key=drawbacks)
        if False in kinds:
            best = min((best._replace(lengths=each) for each in style.lengths), key=drawbacks)
        sizes = self._assign(best, given)
        if style.wants_room and self.forecast.iterations:
            return self._solved(sizes, given, self.forecast.iterations)
        return sizes

    @property
    def batches(self) -> list[Symbol]:
        """If no input has a batch axis, the lengths of the vectors take its place."""
        axes = self._axes.items()
        found = [symbol for symbol, (value, axis) in axes if _is_batch(value, axis)]
        return found or [symbol for symbol, (value, _) in axes if value.fact.rank == 1]

    def adjusted(self, sizes: Sizes, given: Mapping[Symbol, int]) -> Sizes:
        """With the given sizes, and with the others changed where the graph ties them to those."""
        sizes, fixed = sizes | dict(given), set(given)
        sizes |= {s: size_of(span, sizes) for s, span in self._spans.items() if s not in fixed}
        for pair in self.forecast.matches:
            for one, other in sorted((pair, pair[::-1]), key=lambda p: -_serial(p[0])):
                symbol = one.atom if isinstance(one, Expr) else None
                if not isinstance(symbol, Symbol) or symbol in fixed | symbols_of([other]):
                    continue
                if symbol.low <= (wanted := size_of(other, sizes)) <= symbol.high:
                    sizes[symbol] = wanted
                    fixed |= {symbol, *symbols_of([other])}
                    break
        return self._solved(sizes, given)

    def _solved(
        self, sizes: Sizes, given: Mapping[Symbol, int], wishes: Sequence[Pair] = ()
    ) -> Sizes:
        free = [symbol for symbol in self._order if symbol not in given]
        solved = self._solver.solved(sizes, [*self.forecast.matches, *wishes], free)
        return solved if solved is sizes or self.forecast.fits_memory(solved) else sizes

    def _assign(self, pattern: Pattern, given: Mapping[Symbol, int]) -> Sizes:
        sizes, taken = {}, {False: 0, True: 0}
        for symbol, (value, axis) in self._axes.items():
            if _is_batch(value, axis):
                size = pattern.batch
            elif _is_channels(value, axis):
                size = 3
            elif pattern.empty_cache and axis == _growing_axis(value):
                size = 0
            else:
                is_picture = _is_picture(value)
                first, step = pattern.pictures if is_picture else pattern.lengths
                size = first + step * (taken[is_picture] % 4)
                taken[is_picture] += 1
            sizes[symbol] = min(max(size, symbol.low), symbol.high)
        return self.adjusted(sizes, given)

    def _mask_spans(self, model: Model) -> Iterator[tuple[Symbol, Dim]]:
        """A mask with a length of its own spans the cache and the new tokens."""
        joined = (
            node.output.fact.shape or () for node in model.graph.walk() if node.op == "Concat"
        )
        span = next((dim for shape in joined for dim in shape if self._is_grown_cache(dim)), None)
        if span is None:
            return
        for symbol, (value, axis) in self._axes.items():
            if axis == value.fact.rank - 1 and symbol not in symbols_of([span]):
                if value.fact.dtype in dtypes.INTEGER_RANGES or uses_of(value).is_mask:
                    yield symbol, span

    def _is_grown_cache(self, dim: Dim) -> bool:
        symbols = symbols_of([dim])
        if not isinstance(dim, Expr) or dim.atom or not symbols <= self._axes.keys():
            return False
        return any(symbol.source == Source.CACHE_SIZES for symbol in symbols)


def _serial(dim: Dim) -> int:
    return dim.atom.serial if isinstance(dim, Expr) and dim.atom else -1


def _growing_axis(value: Value) -> int | None:
    """Of a cache. Where the facts allow several, the batch is the least likely."""
    axes = [a for a, dim in enumerate(value.fact.dims) if source_of([dim]) == Source.CACHE_SIZES]
    return min(axes, key=lambda axis: axis == 0, default=None)


def _is_batch(value: Value, axis: int) -> bool:
    if axis == _growing_axis(value):
        return False
    named = [place for place, dim in enumerate(value.fact.dims) if "batch" in str(dim).lower()]
    return axis in named if named else axis == 0 and value.fact.rank > 1


def _is_picture(value: Value) -> bool:
    dims = value.fact.dims
    dynamic = sum(isinstance(size, Expr) for size in dims[1:])
    return len(dims) >= 3 and dynamic >= 2 and value.fact.dtype not in (dtypes.INT64, dtypes.BOOL)


def _is_channels(value: Value, axis: int) -> bool:
    dims = value.fact.dims
    return len(dims) == 4 and axis == 1 and all(isinstance(size, Expr) for size in dims[1:])
