"""Telling rounding from a real difference, by how far a model's own outputs move with rounding."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.limits import MIB
from ..._base.options import Feed
from ..._graph import Array, Model, Tensor, Value, dtypes
from ..._runtime import RunError
from ..inputs.uses import uses_of
from ..running.runnable import Outputs, Runnable
from .gaps import Gap, measure
from .reference import Example
from .tolerances import BY_TYPE, NOISE_MARGIN, PEAK_OVER_CAP, PERTURBATIONS, Tolerance, rounding_cap

_PARAMETER_BYTES = 64  # constants up to here may be sizes, scales or exponents
_PERTURBED_BYTES = 16 * MIB  # of the weights, from the smallest up
# The unit of the last place. The 16-bit types are so coarse that they move by just one.
_ONE_UNIT = {dtypes.BFLOAT16: 2.0**-7, dtypes.FLOAT16: 2.0**-10}
_UNIT = {dtypes.FLOAT: 2.0**-23, dtypes.DOUBLE: 2.0**-52}

Gaps = Mapping[Example, Sequence[Gap]]


class Miss(NamedTuple):
    """An output that is out of tolerance for an example."""

    example: Example
    output: int
    gap: Gap


def misses_in(gaps: Gaps) -> list[Miss]:
    every = (Miss(example, *each) for example, row in gaps.items() for each in enumerate(row))
    return [miss for miss in every if not miss.gap.is_close]


class Rounding:
    """What rounding can do to the outputs of one model."""

    def __init__(self, runnable: Runnable) -> None:
        self._runnable = runnable
        self._perturbed: list[dict[Example, Outputs]] = [{} for _ in PERTURBATIONS]

    def is_slight(self, gap: Gap) -> bool:
        """Say whether a gap is so small that rounding may cause it in a well-conditioned model."""
        limit = self._cap * gap.signal
        return gap.typical <= limit and gap.largest <= PEAK_OVER_CAP * limit

    def unexplained(self, misses: list[Miss]) -> list[Miss]:
        """Return those that are much wider than what perturbing the inputs and weights causes."""
        plain = self._unperturbed(examples_of(misses))
        for attempt, runs in enumerate(self._perturbed):
            if due := [example for example in examples_of(misses) if example not in runs]:
                runs |= self._run_perturbed(due, attempt)
            misses = [m for m in misses if not _explains(plain[m.example], runs[m.example], m)]
        return misses

    @cached_property
    def _cap(self) -> float:
        return rounding_cap(self._runnable.model)

    def _unperturbed(self, examples: list[Example]) -> dict[Example, Outputs]:
        """Give the edited model's own outputs, so that a wrong edit does not pass for noise."""
        if self._runnable.adapter is None:
            return {example: example.outputs for example in examples}
        return self._run({example: example.feed for example in examples})

    def _run_perturbed(self, examples: list[Example], attempt: int) -> dict[Example, Outputs]:
        model, units = self._runnable.model, PERTURBATIONS[attempt]
        random = np.random.default_rng(attempt)
        # Both models see the very same input, so a tie with a constant is no matter of rounding.
        exact = {value.name for value in model.inputs if uses_of(value).cases}

        def perturbed(feed: Feed) -> Feed:
            return {k: v if k in exact else _perturbed(v, units, random) for k, v in feed.items()}

        feeds = {example: perturbed(example.feed) for example in examples}
        with _perturbed_weights(model, units, random):
            return self._run(feeds)

    def _run(self, feeds: Mapping[Example, Feed]) -> dict[Example, Outputs]:
        """Run the model rather than its file. A feed that does not run gets no outputs."""
        runs: dict[Example, Outputs] = {example: [] for example in feeds}
        runnable = self._runnable.with_model(self._runnable.model)
        with suppress(RunError), closing(runnable):
            for example, outcome in zip(feeds, runnable.outcomes(feeds.values()), strict=True):
                if not isinstance(outcome, RunError):
                    runs[example] = outcome
        return runs


def examples_of(misses: Sequence[Miss]) -> list[Example]:
    return list(dict.fromkeys(miss.example for miss in misses))


def _explains(plain: Outputs, perturbed: Outputs, miss: Miss) -> bool:
    if not plain or not perturbed:
        return False
    noise = measure(plain[miss.output], perturbed[miss.output], Tolerance())
    largest, typical = NOISE_MARGIN * noise.largest, NOISE_MARGIN * noise.typical
    return miss.gap.largest <= largest and miss.gap.typical <= typical


def _perturbed(array: Any, units: int, random: np.random.Generator) -> Any:
    """Leaves whole numbers as they are: masks and indices are exact, and no rounding moves them."""
    dtype = dtypes.from_numpy(array.dtype) if isinstance(array, np.ndarray) else dtypes.UNKNOWN
    if dtype not in BY_TYPE:
        return array
    step = _ONE_UNIT.get(dtype) or units * _UNIT[dtype]
    wide: Array = array.astype(np.float64)
    with np.errstate(all="ignore"):
        factors = 1 + step * random.uniform(-1, 1, wide.shape)
        moved = np.asarray(wide * factors).astype(array.dtype)
        return np.where(np.isfinite(moved) & (wide != np.round(wide)), moved, array)


@contextmanager
def _perturbed_weights(model: Model, units: int, random: np.random.Generator) -> Iterator[None]:
    constants = (value for graph in model.graph.graphs() for value in graph.constants)
    weights, total = dict[Value, Tensor](), 0
    for value in sorted(constants, key=lambda value: value.constant.nbytes):
        tensor = value.constant
        if tensor.dtype in BY_TYPE and tensor.nbytes > _PARAMETER_BYTES:
            if weights and total + tensor.nbytes > _PERTURBED_BYTES:
                break
            weights[value], total = tensor, total + tensor.nbytes
    try:
        for value, tensor in weights.items():
            value.tensor = Tensor.of(_perturbed(tensor.array(), units, random), tensor.dtype)
        yield
    finally:
        for value, tensor in weights.items():
            value.tensor = tensor
