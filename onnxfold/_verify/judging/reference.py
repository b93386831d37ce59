"""What the original gives on some inputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from ..._base.limits import MAX_VERIFIED_BYTES
from ..._base.options import Checks, Feed
from ..._dims import Source
from ..._runtime import RunError, RunTimeoutError
from ..inputs.samples import Extra, Sample, Spare
from ..running.runnable import Outputs, Subject
from .gaps import arrays_in, measure, varies

_ENOUGH_RUNS = 3
_MAX_SPARE_RUNS = 4  # that ran, for a model whose outputs show nothing


@dataclass(eq=False)
class Trial:
    feed: Feed
    outputs: Outputs
    label: str = ""
    nudged: list[Outputs] = field(default_factory=list)  # a cache, with an entry for each try


class NoRunError(RunError):
    """The model loads, but ran on none of the inputs."""

    def __init__(self, refusals: Sequence[tuple[Sample, RunError]]) -> None:
        super().__init__(str(refusals[0][1]))
        self.refusals = refusals


class Reference:
    def __init__(
        self, subject: Subject, planned: Sequence[Sample], spares: Iterable[Spare] = ()
    ) -> None:
        """Run the planned samples, and spares until there is enough to go on. Raises RunError."""
        self.subject = subject
        self.names = [port.name for port in subject.model.graph.declared_outputs]
        self.trials: list[Trial] = []
        self.extras: dict[Extra, Trial] = {}  # they test rewrites, and are no examples of inputs
        self.first_run: Sample | None = None
        self.refusals: list[tuple[Sample, RunError]] = []
        self.failed_trial: Trial | None = None  # on which the last model judged differed
        self._kept_bytes = 0
        usual = [sample for sample in planned if not sample.extra]
        self._unrun = {sample.setting for sample in usual}
        with closing(subject):
            if self._run(planned):
                self._run(self._needed(spares, min(len(usual) or 2, _ENOUGH_RUNS)))
        if not self.trials:
            raise NoRunError(self.refusals) from self.refusals[-1][1]

    def extend(self, samples: Sequence[Sample]) -> None:
        with closing(self.subject), suppress(RunError):
            self._run(samples)

    def silent_outputs(self) -> list[str]:
        """Those that are no evidence: empty, NaN, or constant although they depend on data."""
        silent = []
        for index, value in enumerate(self.subject.model.graph.outputs):
            runs = [trial.outputs[index] for trial in self.trials]
            if value.source < Source.DATA:
                tells = measure(runs, runs, Checks()).informative
            else:
                tells = varies(runs)
            silent += [] if tells else [self.names[index]]
        return silent

    def _run(self, samples: Iterable[Sample]) -> bool:
        """False if it is no use going on."""
        started: list[Sample] = []

        def feeds() -> Iterator[Feed]:
            for sample in samples:
                started.append(sample)
                yield sample.feed

        for index, outcome in enumerate(self.subject.outcomes(feeds())):
            sample = started[index]
            if sample.extra:
                if not isinstance(outcome, RunError):
                    self.extras[sample.extra] = Trial(sample.feed, outcome, sample.label)
            elif isinstance(outcome, RunError):
                self.refusals.append((sample, outcome))
                if isinstance(outcome, RunTimeoutError):
                    return False
            else:
                self.trials.append(Trial(sample.feed, outcome, sample.label))
                self.first_run = self.first_run or sample
                self._unrun.discard(sample.setting)
                self._kept_bytes += sum(array.nbytes for array in arrays_in(outcome))
                if self._kept_bytes > MAX_VERIFIED_BYTES // 2:  # another as large would not fit
                    return False
        return True

    def _needed(self, spares: Iterable[Spare], wanted: int) -> Iterator[Sample]:
        most = len(self.trials) + _MAX_SPARE_RUNS
        pending = iter(spares)
        while True:
            is_short = len(self.trials) < wanted or self.silent_outputs() == self.names
            is_short &= len(self.trials) < most
            if not (is_short or self._unrun) or (spare := next(pending, None)) is None:
                return
            is_wanted = is_short or spare.setting in self._unrun
            if is_wanted and not (spare.is_costly and self.trials):
                yield spare.make()
