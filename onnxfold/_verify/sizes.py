"""Sizes for the dynamic dimensions, such that real models run."""

from collections.abc import Iterable, Iterator, Mapping

from .._base.limits import MAX_VERIFIED_BYTES
from .._dims import Dim, Expr, Source, Symbol, evaluate, product, symbols_of
from .._graph import Model, Value, dtypes

Sizes = dict[Symbol, int]

# Each rung is a batch size, then the first size and the step between sizes for lengths, and the
# same for pictures. Distinct sizes catch more, but some models need equal or round ones.
_LADDER = (
    (2, (5, 2), (64, 32)),
    (1, (12, 1), (45, 16)),
    (3, (1, 0), (32, 0)),
    (1, (16, 0), (128, 32)),
    (2, (4, 0), (8, 0)),
    (1, (64, 0), (224, 0)),
    (1, (576, 0), (256, 0)),
    (2, (512, 0), (64, 0)),
    (1, (1, 0), (1, 0)),
    (1, (3000, 0), (384, 0)),
    (1, (16000, 0), (640, 0)),
)


class Sizer:
    def __init__(self, model: Model, matches: Iterable[tuple[Dim, Dim]]) -> None:
        self._inputs = model.inputs
        self._axes: dict[Symbol, tuple[Value, int]] = {}
        for value in model.inputs:
            for axis, size in enumerate(value.fact.shape or ()):
                if isinstance(size, Expr) and isinstance(size.atom, Symbol):
                    self._axes.setdefault(size.atom, (value, axis))
        self._matches = [pair for pair in matches if symbols_of(pair) <= self._axes.keys()]
        facts = {value.fact[:2] for node in model.graph.walk() for value in node.outputs}
        facts |= {value.fact[:2] for value in model.inputs}
        self._volumes = {
            product(shape) * (dtypes.bits(dtype) // 8 or 1)
            for dtype, shape in facts
            if dtype and shape is not None and symbols_of(shape) <= self._axes.keys()
        }

    def candidates(self, given: Mapping[Symbol, int]) -> Iterator[Sizes]:
        """Assignments to try, in order. Those that would take too much memory are left out."""
        for rung, (batch, lengths, pictures) in enumerate(_LADDER):
            sizes, taken = dict(given), {lengths: 0, pictures: 0}
            for symbol, (value, axis) in self._axes.items():
                if symbol in sizes:
                    continue
                if _is_batch(symbol, value, axis):
                    size = batch
                elif _is_channels(value, axis):
                    size = 3
                elif symbol.source == Source.CACHE_SIZES and rung == 1:
                    size = 0  # a cache starts empty
                else:
                    kind = pictures if _is_picture(value) else lengths
                    size = kind[0] + kind[1] * (taken[kind] % 4)
                    taken[kind] += 1
                sizes[symbol] = min(max(size, symbol.low), symbol.high)
            self._cover_cache(sizes, given)
            self._reconcile(sizes, given)
            if all((_value_of(each, sizes) or 0) <= MAX_VERIFIED_BYTES for each in self._volumes):
                yield sizes

    def _cover_cache(self, sizes: Sizes, given: Mapping[Symbol, int]) -> None:
        """An attention mask spans the cache and the new tokens."""
        past = [sizes[symbol] for symbol in sizes if symbol.source == Source.CACHE_SIZES]
        ids = [
            v for v in self._inputs if "mask" not in v.name and len(v.fact.shape or ()) in (2, 3)
        ]
        for symbol, (value, axis) in self._axes.items() if past and ids else ():
            if "mask" in value.name and axis == value.fact.rank - 1 and symbol not in given:
                sizes[symbol] = past[0] + evaluate(ids[0].fact.dims[1], sizes)

    def _reconcile(self, sizes: Sizes, given: Mapping[Symbol, int]) -> None:
        """Where the graph needs a dimension to equal some other size, make it so."""
        settled = set(given)
        for pair in self._matches:
            for one, other in sorted((pair, pair[::-1]), key=lambda p: -_serial(p[0])):
                symbol = one.atom if isinstance(one, Expr) else None
                wanted = _value_of(other, sizes)
                if not isinstance(symbol, Symbol) or symbol in settled | symbols_of([other]):
                    continue
                if wanted is not None and symbol.low <= wanted <= symbol.high:
                    sizes[symbol] = wanted
                    settled |= {symbol, *symbols_of([other])}
                    break


def _serial(dim: Dim) -> int:
    return dim.atom.serial if isinstance(dim, Expr) and dim.atom else -1


def _value_of(dim: Dim, sizes: Sizes) -> int | None:
    try:
        return evaluate(dim, sizes)
    except ZeroDivisionError:
        return None


def _is_batch(symbol: Symbol, value: Value, axis: int) -> bool:
    if symbol.source == Source.CACHE_SIZES:
        return False
    return "batch" in symbol.name.lower() or (axis == 0 and value.fact.rank > 1)


def _is_picture(value: Value) -> bool:
    dims = value.fact.dims
    dynamic = sum(isinstance(size, Expr) for size in dims[1:])
    return len(dims) >= 3 and dynamic >= 2 and value.fact.dtype not in (dtypes.INT64, dtypes.BOOL)


def _is_channels(value: Value, axis: int) -> bool:
    dims = value.fact.dims
    return len(dims) == 4 and axis == 1 and all(isinstance(size, Expr) for size in dims[1:])
