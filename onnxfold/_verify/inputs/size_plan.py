"""Deciding which sizes are worth the time that a run at them takes."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ..._base.limits import MIB
from ..._dims import Symbol, product
from ..._graph import Model
from ..._runtime import RunError
from ..running.heavy_models import WHOLE_BYTES, weight_bytes
from .forecast import Pair, Sizes, size_of
from .sizes import DISTINCT, LEAST, MANY_ROWS, ODD, SMALL, SPACIOUS, Sizer
from .thresholds import crossings, thresholds_of

_TRIFLING, _CHEAP, _COSTLY = 10**7, 10**9, 10**10  # multiplications in one run
_HEAVY = 128 * MIB
_MAX_CROSSINGS = 12
_MAX_FALLBACK_ELEMENTS = 2**22


class NoSamplesError(RunError):
    """Inputs cannot be generated for this model. The message says why."""


class SizePlan:
    def __init__(self, model: Model, matches: Iterable[Pair], given: Sizes) -> None:
        self._model, self._sizer, self.given = model, Sizer(model, matches), given
        self._forecast = self._sizer.forecast
        self._crossed: list[Sizes] = []
        self.too_costly: dict[str, int] = {}  # for a dimension, the least size that was left out

    @cached_property
    def is_costly(self) -> bool:
        """Whether one run is costly, or may be."""
        if self._forecast.cost(self._first) > _COSTLY:
            return True
        most = WHOLE_BYTES if self._forecast.depends_on_data else _HEAVY
        return weight_bytes(self._model) > most

    @cached_property
    def usual(self) -> list[Sizes]:
        """The sizes that are always run. Raises NoSamplesError if even these are too large."""
        if self.is_costly:
            first, second = (self._sizer.smallest(style, self.given) for style in SMALL)
            usual = [first] if first == second else [first, second]
        else:
            last = MANY_ROWS if self._forecast.cost(self._first) < _TRIFLING else LEAST
            usual = [self._first, *(self._sizer.smallest(each, self.given) for each in (ODD, last))]
        if not (usual := list(filter(self._forecast.fits_memory, usual))):
            raise NoSamplesError("a run would take more memory than verification allows itself")
        return usual

    def beyond_thresholds(self, model: Model) -> Iterator[Sizes]:
        """Yield sizes for the sides of a model's thresholds that no earlier sizes were on."""
        for threshold in thresholds_of(model):
            tried = [*self.usual, *self._crossed]
            for symbol, sizes in crossings(threshold, self._sizer, tried, self.given):
                if self.is_affordable(sizes) and len(self._crossed) < _MAX_CROSSINGS:
                    self._crossed.append(sizes)
                    yield sizes
                else:
                    least = self.too_costly.get(symbol.name, sizes[symbol])
                    self.too_costly[symbol.name] = min(least, sizes[symbol])

    def fallbacks(self) -> Iterator[Sizes]:
        """Yield customary sizes, among which the first usual ones get two more chances."""
        most = max(_MAX_FALLBACK_ELEMENTS, self._input_elements(self._first))
        common = [s for s in self._sizer.customary(self.given) if self._input_elements(s) <= most]
        seen: list[Sizes] = []
        for sizes in (*common[1:4], *self.usual[:1] * 2, *common[:1], *common[4:]):
            if seen.count(sizes) < 3:  # the same sizes are worth a few kinds of elements
                seen.append(sizes)
                yield sizes

    def around(self, given: Sizes) -> Sizes:
        """Return the smallest sizes that go with these."""
        # In a tiny image, a detector has next to nothing to choose from.
        detects = any(node.op == "NonMaxSuppression" for node in self._model.graph.walk())
        return self._sizer.smallest(SPACIOUS if detects else DISTINCT, self.given | given)

    @property
    def free_batches(self) -> list[Symbol]:
        return [symbol for symbol in self._sizer.batches if symbol not in self.given]

    def is_cheap(self, sizes: Sizes) -> bool:
        return not self.is_costly and self._forecast.cost(sizes) < _CHEAP

    def is_affordable(self, sizes: Sizes) -> bool:
        cost = self._forecast.cost
        return cost(sizes) <= max(_COSTLY, cost(self._first))

    def _input_elements(self, sizes: Sizes) -> int:
        return sum(size_of(product(value.fact.shape or ()), sizes) for value in self._model.inputs)

    @cached_property
    def _first(self) -> Sizes:
        return self.around({})
