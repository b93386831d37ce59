"""Running the original until its outputs are evidence enough, and keeping them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from ..._base.limits import MAX_VERIFIED_BYTES
from ..._base.options import Feed
from ..._dims import Source
from ..._graph import Array
from ..._runtime import RunError, RunTimeoutError
from ..inputs.samples import EdgeCase, Fallback, Sample
from ..running.runnable import Outcome, Outputs, Runnable
from .gaps import arrays_in, is_float

_ENOUGH_RUNS = 3
_MAX_FALLBACK_RUNS = 4  # that succeed, for a model whose outputs show nothing


@dataclass(eq=False)
class Example:
    """Some inputs, and the outputs that are expected for them."""

    feed: Feed
    outputs: Outputs
    label: str = ""


class NoRunError(RunError):
    """The model loads, but ran on none of the inputs."""

    def __init__(self, refusals: Sequence[tuple[Sample, RunError]]) -> None:
        super().__init__(str(refusals[0][1]))
        self.refusals = refusals


class Reference:
    """The examples that other models are held to."""

    def __init__(
        self,
        original: Runnable,
        planned: Sequence[Sample],
        fallbacks: Iterable[Fallback] = (),
        known: Sequence[Outcome] = (),
    ) -> None:
        """Run the planned samples, and then fallbacks until there is enough. Raises RunError.

        `known` are the outcomes for the first samples, which then need no run.
        """
        self.original, self.names = original, original.output_names
        self.outcomes: list[Outcome] = []  # of all samples, in order
        self.examples: list[Example] = []
        self.edge_cases: dict[EdgeCase, Example] = {}  # they test rewrites, and are not typical
        self.first_run: Sample | None = None
        self.refusals: list[tuple[Sample, RunError]] = []
        self.failed_example: Example | None = None  # on which the last model judged differed
        self._kept_bytes = 0
        usual = [sample for sample in planned if not sample.edge_case]
        self._settings_left = {sample.setting for sample in usual}
        with closing(original):
            if self._run(planned, known):
                self._run(self._needed(fallbacks, min(len(usual) or 2, _ENOUGH_RUNS)))
        if not self.examples:
            raise NoRunError(self.refusals) from self.refusals[-1][1]

    @property
    def feeds(self) -> list[Feed]:
        return [example.feed for example in self.examples]

    def extend(self, samples: Sequence[Sample]) -> None:
        with closing(self.original), suppress(RunError):
            self._run(samples)

    def silent_outputs(self) -> list[str]:
        """Name those that are no evidence: empty, NaN, or constant although they read data."""
        silent = []
        for index, value in enumerate(self.original.model.graph.outputs):
            is_evidence = varies if value.source == Source.DATA else has_elements
            if not is_evidence([example.outputs[index] for example in self.examples]):
                silent.append(self.names[index])
        return silent

    @property
    def proves_nothing(self) -> bool:
        return self.silent_outputs() == self.names

    def _run(self, samples: Iterable[Sample], known: Sequence[Outcome] = ()) -> bool:
        """Return whether it is any use running more."""
        pending = iter(samples)
        started = list(islice(pending, len(known)))

        def feeds() -> Iterator[Feed]:
            for sample in pending:
                started.append(sample)
                yield sample.feed

        for index, outcome in enumerate(chain(known, self.original.outcomes(feeds()))):
            sample = started[index]
            self.outcomes.append(outcome)
            if sample.edge_case:
                if not isinstance(outcome, RunError):
                    self.edge_cases[sample.edge_case] = Example(sample.feed, outcome, sample.label)
            elif isinstance(outcome, RunError):
                self.refusals.append((sample, outcome))
                if isinstance(outcome, RunTimeoutError):
                    return False
            else:
                self.examples.append(Example(sample.feed, outcome, sample.label))
                self.first_run = self.first_run or sample
                self._settings_left.discard(sample.setting)
                self._kept_bytes += sum(array.nbytes for array in arrays_in(outcome))
                if self._kept_bytes > MAX_VERIFIED_BYTES // 2:  # another as large would not fit
                    return False
        return True

    def _needed(self, fallbacks: Iterable[Fallback], wanted: int) -> Iterator[Sample]:
        """Yield samples while there are too few examples, or none for a setting of the flags."""
        most, pending = len(self.examples) + _MAX_FALLBACK_RUNS, iter(fallbacks)
        while True:
            count = len(self.examples)
            is_short = count < most and (count < wanted or self.proves_nothing)
            if not (is_short or self._settings_left) or (fallback := next(pending, None)) is None:
                return
            is_wanted = is_short or fallback.setting in self._settings_left
            if is_wanted and (fallback.is_affordable or not self.examples):
                yield fallback.make()


def has_elements(output: Any) -> bool:
    """Say whether an output, or a list of them, has an element that is no NaN."""
    return any(not np.isnan(a).all() if is_float(a) else a.size for a in arrays_in(output))


def varies(runs: list[Any]) -> bool:
    """Say whether an output, over some runs, is more than one number or one row over and over."""
    arrays = [array for array in arrays_in(runs) if array.size]
    if not arrays:
        return False
    first = arrays[0]
    if len(arrays) == 1:
        is_one_number = first.size == 1 and bool(first.any()) and has_elements(first)
        return is_one_number or not _repeats(first.flat[0], first)
    units = (first.flat[0], first.reshape(-1, *first.shape[-1:])[0], first)
    return not any(all(_repeats(unit, array) for array in arrays) for unit in units)


def _repeats(unit: Any, array: Array) -> bool:
    if np.shape(unit) not in ((), array.shape[-1:], array.shape):
        return False
    repeated = np.broadcast_to(unit, array.shape)
    return np.array_equal(repeated, array, equal_nan=is_float(repeated) and is_float(array))
