"""Choosing sizes for the dynamic dimensions at which real models run."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ..._dims import Dim, Expr, Source, Symbol, arguments_of, source_of, symbols_of
from ..._graph import Model, Value, dtypes
from .forecast import Forecast, Pair, Sizes, holds, size_of
from .uses import uses_of

Series = tuple[int, int]  # the size of the first dimension of a kind, and the step to the next

_LARGEST = 2**22
_MAX_STEPS = 400


class Recipe(NamedTuple):
    """A size for each kind of dimension."""

    batch: int
    lengths: Series
    images: Series
    empty_cache: bool = False


class Style(NamedTuple):
    """Recipes of one character, from small to large."""

    batch: int
    lengths: Sequence[Series]
    images: Sequence[Series]
    empty_cache: bool = False
    wants_room: bool = False  # no axis should shrink to 1 on its way through the model


_LONG = ((37, 2), (301, 2), (2401, 2))
_SQUARE = ((8, 0), (16, 0), (32, 0), (64, 0))
DISTINCT = Style(2, ((5, 2), *_LONG), ((8, 4), (16, 8), (32, 16), (64, 32)), wants_room=True)
ODD = Style(1, ((12, 1), *_LONG), ((13, 6), (45, 16), *_SQUARE), empty_cache=True)
LEAST = Style(3, ((1, 0), (4, 0), *_LONG), _SQUARE)
SPACIOUS = DISTINCT._replace(images=DISTINCT.images[2:])
MANY_ROWS = LEAST._replace(batch=17)
SMALL = (
    DISTINCT._replace(lengths=((3, 1), *_LONG)),
    ODD._replace(lengths=((2, 0), *_LONG)),
)

# For models whose needs the facts do not show. Some take only equal, round or customary sizes.
_CUSTOMARY = (
    Recipe(2, (5, 2), (64, 32)),
    Recipe(1, (12, 1), (45, 16), empty_cache=True),
    Recipe(3, (1, 0), (32, 0)),
    Recipe(1, (16, 0), (128, 32)),
    Recipe(2, (4, 0), (8, 0)),
    Recipe(1, (64, 0), (224, 0)),
    Recipe(1, (576, 0), (256, 0)),
    Recipe(2, (512, 0), (64, 0)),
    Recipe(1, (1, 0), (1, 0)),
    Recipe(1, (3000, 0), (384, 0)),
    Recipe(1, (16000, 0), (640, 0)),
)


class Sizer:
    """Turns a recipe into sizes that meet what one model demands."""

    def __init__(self, model: Model, matches: Iterable[Pair]) -> None:
        self._axes: dict[Symbol, tuple[Value, int]] = {}
        for value in model.inputs:
            for axis, size in enumerate(value.fact.shape or ()):
                if isinstance(size, Expr) and isinstance(size.atom, Symbol):
                    first = self._axes.setdefault(size.atom, (value, axis))
                    # Where an image's batch and height share a name, the height needs the room.
                    if first == (value, 0) and axis > 1 and value.fact.rank > 3:
                        self._axes[size.atom] = value, axis
        self._solver = _Solver()
        # To meet a demand, a length grows rather than a cache, and a batch last.
        self._order = sorted(self._axes, key=lambda s: (_is_batch(*self._axes[s]), s.source))
        self.forecast = Forecast(model, matches, self._axes)
        self._spans = dict(self._mask_spans(model))

    def customary(self, given: Sizes) -> Iterator[Sizes]:
        """Yield common sizes in the order to try, less those that take too much memory."""
        return filter(self.forecast.fits_memory, (self._assign(each, given) for each in _CUSTOMARY))

    def smallest(self, style: Style, given: Sizes) -> Sizes:
        """Return the smallest sizes of a style that the model is predicted to run on."""

        @cache
        def drawbacks(recipe: Recipe) -> tuple[int, ...]:
            outlook = self.forecast.outlook(self._assign(recipe, given))
            return outlook if style.wants_room else outlook[:2]

        best = Recipe(style.batch, style.lengths[0], style.images[0], style.empty_cache)
        are_images = [_is_image(value) for value, _ in self._axes.values()]
        if any(are_images):
            best = min((best._replace(images=each) for each in style.images), key=drawbacks)
        if not all(are_images):
            best = min((best._replace(lengths=each) for each in style.lengths), key=drawbacks)
        sizes = self._assign(best, given)
        if style.wants_room and self.forecast.iterations:
            return self._solved(sizes, given, self.forecast.iterations)
        return sizes

    @property
    def batches(self) -> list[Symbol]:
        """The batch dimensions or, if no input has one, the lengths of the vectors."""
        axes = self._axes.items()
        found = [symbol for symbol, (value, axis) in axes if _is_batch(value, axis)]
        return found or [symbol for symbol, (value, _) in axes if value.fact.rank == 1]

    def adjusted(self, sizes: Sizes, given: Sizes) -> Sizes:
        """Put in the given sizes, and change the others where the graph ties them to those."""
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

    def _solved(self, sizes: Sizes, given: Sizes, wishes: Sequence[Pair] = ()) -> Sizes:
        free = [symbol for symbol in self._order if symbol not in given]
        solved = self._solver.solved(sizes, [*self.forecast.matches, *wishes], free)
        return solved if solved is sizes or self.forecast.fits_memory(solved) else sizes

    def _assign(self, recipe: Recipe, given: Sizes) -> Sizes:
        sizes, taken = {}, {False: 0, True: 0}
        for symbol, (value, axis) in self._axes.items():
            if _is_batch(value, axis):
                size = recipe.batch
            elif _is_channels(value, axis):
                size = 3
            elif recipe.empty_cache and axis == _growing_axis(value):
                size = 0
            else:
                is_image = _is_image(value)
                first, step = recipe.images if is_image else recipe.lengths
                size = first + step * (taken[is_image] % 4)
                taken[is_image] += 1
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
    """Find the axis along which a cache grows. Of several, the batch is the least likely."""
    axes = [a for a, dim in enumerate(value.fact.dims) if source_of([dim]) == Source.CACHE_SIZES]
    return min(axes, key=lambda axis: axis == 0, default=None)


def _is_batch(value: Value, axis: int) -> bool:
    if axis == _growing_axis(value):
        return False
    named = [place for place, dim in enumerate(value.fact.dims) if "batch" in str(dim).lower()]
    return axis in named if named else axis == 0 and value.fact.rank > 1


def _is_image(value: Value) -> bool:
    dims = value.fact.dims
    dynamic = sum(isinstance(size, Expr) for size in dims[1:])
    return len(dims) >= 3 and dynamic >= 2 and value.fact.dtype not in (dtypes.INT64, dtypes.BOOL)


def _is_channels(value: Value, axis: int) -> bool:
    dims = value.fact.dims
    return len(dims) == 4 and axis == 1 and all(isinstance(size, Expr) for size in dims[1:])


class _Solver:
    """Moves sizes until pairs of expressions are equal, such as a length and its whole frames.

    Sizes in a model grow with those of its inputs, so the lesser side of a pair is raised.
    """

    def __init__(self) -> None:
        self._hopeless: set[Pair] = set()  # their sides overtake each other without end

    def solved(self, sizes: Sizes, pairs: Sequence[Pair], free: Sequence[Symbol]) -> Sizes:
        """Meets each pair that it can without breaking another. The first of `free` move first."""
        for pair in pairs:
            if holds(pair, sizes):
                continue
            kept = [pair, *(each for each in pairs if holds(each, sizes))]
            exact = _exact_divisions(pair) if len(symbols_of(pair)) > 1 else []
            ways = ([*exact, *kept], kept) if exact else (kept,)
            least = {s: max(s.low, 1) for s in symbols_of(pair).intersection(free)}
            attempts = (
                self._raised(start, demands, free)
                for start in (sizes, sizes | least)
                for demands in ways
                if demands[0] not in self._hopeless
            )
            sizes = next(filter(None, attempts), sizes)
        return sizes

    def _raised(self, sizes: Sizes, pairs: Sequence[Pair], free: Sequence[Symbol]) -> Sizes | None:
        """Return the next sizes at which all pairs hold."""
        for _ in range(_MAX_STEPS):
            if (unmet := next((pair for pair in pairs if not holds(pair, sizes)), None)) is None:
                return sizes
            lesser, greater = sorted(unmet, key=lambda side: size_of(side, sizes))
            goal, involved = size_of(greater, sizes), symbols_of([lesser])
            moves = (_reaching(lesser, goal, s, sizes) for s in free if s in involved)
            if (move := next(filter(None, moves), None)) is None:
                return None
            sizes = move
        self._hopeless.add(pairs[0])
        return None


def _exact_divisions(pair: Pair) -> list[Pair]:
    """Ask that no quotient leave a remainder: an image is whole windows along each axis."""
    left, right = ({*side.atoms()} if isinstance(side, Expr) else set() for side in pair)
    quotients = ((a.as_dim(), arguments_of(a.as_dim(), "floordiv")) for a in sorted(left ^ right))
    return [(parts[0], quotient * parts[1]) for quotient, parts in quotients if parts]


def _reaching(dim: Dim, goal: int, symbol: Symbol, sizes: Sizes) -> Sizes | None:
    """Raise one symbol just far enough for `dim` to reach the goal."""

    def reaches(size: int) -> bool:
        return size_of(dim, sizes | {symbol: size}) >= goal

    larger, span = range(sizes[symbol] + 1, min(symbol.high, _LARGEST) + 1), 1
    if not larger or not reaches(larger[-1]):
        return None
    while not reaches(larger[:span][-1]):  # the answer is mostly near
        span *= 4
    return sizes | {symbol: larger[bisect_left(larger[:span], True, key=reaches)]}
