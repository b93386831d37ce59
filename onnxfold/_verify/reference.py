"""What the original gives on some inputs, and holding another model to it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.options import Checks, Feed
from .._report.results import OutputGap, Verification
from .._report.wording import quoted
from .._runtime import RunError, RunTimeoutError
from .closeness import Gap, measure, widest
from .sensitivity import NUDGES, drowns, explains, nudged_outputs
from .subjects import Subject

_ENOUGH_SECONDS = 15.0  # after which one good run will do


@dataclass
class Trial:
    feed: Feed
    outputs: list[Any]
    nudged: list[list[Any]] = field(default_factory=list)


class Reference:
    def __init__(
        self, subject: Subject, feeds: Iterable[Feed], wanted: int, checks: Checks
    ) -> None:
        """Run the original until `wanted` feeds have told something, or raise RunError."""
        self.subject, self._checks = subject, checks
        self.names = [port.name for port in subject.model.graph.ports]
        self.trials: list[Trial] = []
        self.failed_trial: Trial | None = None
        self.refusals: list[RunError] = []
        with subject.opened() as run:
            started, telling = time.monotonic(), 0
            for feed in feeds:
                try:
                    self.trials.append(Trial(feed, outputs := run(feed)))
                except RunError as error:
                    self.refusals.append(error)
                    if isinstance(error, RunTimeoutError):
                        break
                    continue
                telling += measure(outputs, outputs, checks).informative
                late = time.monotonic() - started > _ENOUGH_SECONDS and not checks.data
                if telling == wanted or late:
                    break
        if not self.trials:
            raise NoRunError(str(self.refusals[0])) from self.refusals[-1]

    def judge(self, other: Subject, order: Sequence[int] | None = None) -> Verification:
        """`order` gives, for each of the original's outputs, its position among the other's."""
        try:
            with other.opened() as run:
                gaps = [self._gaps(trial, run(trial.feed), order) for trial in self.trials]
        except RunError as error:
            return Verification("differs", f"The original runs but the other does not: {error}")
        sensitive: set[str] = set()
        for trial, row in zip(self.trials, gaps, strict=True):
            for index in (index for index, gap in enumerate(row) if not gap.close):
                if not self._is_own_noise(trial, index, row[index]):
                    self.failed_trial = trial
                    reason = f"The output '{self.names[index]}' {row[index]}{_at(trial.feed)}."
                    return Verification("differs", reason, len(gaps), self._by_output(gaps))
                row[index] = row[index]._replace(close=True, informative=not drowns(row[index]))
                sensitive.add(self.names[index])
        return self._verdict(gaps, sensitive)

    def _gaps(self, trial: Trial, outputs: list[Any], order: Sequence[int] | None) -> list[Gap]:
        outputs = outputs if order is None else [outputs[position] for position in order]
        has_loops = self.subject.has_loops
        return [
            Gap() if has_loops and _are_empty_stacks(*pair) else measure(*pair, self._checks)
            for pair in zip(trial.outputs, outputs, strict=True)
        ]

    def _is_own_noise(self, trial: Trial, index: int, gap: Gap) -> bool:
        if self._checks.rtol is not None or self._checks.atol is not None:
            return False
        for attempt in range(len(NUDGES)):
            if attempt == len(trial.nudged):
                results = nudged_outputs(self.subject, [each.feed for each in self.trials], attempt)
                for each, result in zip(self.trials, results, strict=True):
                    each.nudged.append(result)
            outputs = trial.nudged[attempt]
            if outputs and explains(measure(trial.outputs[index], outputs[index], Checks()), gap):
                return True
        return False

    def _by_output(self, gaps: list[list[Gap]]) -> tuple[OutputGap, ...]:
        columns = zip(self.names, map(widest, zip(*gaps, strict=True)), strict=True)
        return tuple(OutputGap(name, gap.largest, gap.close) for name, gap in columns)

    def _verdict(self, gaps: list[list[Gap]], sensitive: set[str]) -> Verification:
        columns = zip(self.names, zip(*gaps, strict=True), strict=True)
        silent = [name for name, column in columns if not widest(column).informative]
        runs, outputs = len(gaps), self._by_output(gaps)
        if len(silent) == len(self.names):
            cause = (
                "The original amplifies rounding so much that its outputs cannot be compared."
                if sensitive
                else "Every output was empty or all NaN, which proves nothing."
            )
            return Verification(
                "not verified", f"{cause} Give real inputs as test data.", runs, outputs
            )
        reason = f"The outputs agree on {runs} input{'s' * (runs > 1)}."
        if sensitive:
            names = quoted(sorted(sensitive), None)
            reason += f" {names} moved no more than rounding moves the original's."
        if silent:
            reason += f" {quoted(sorted(silent), None)} showed nothing to compare."
        if self._checks.data and self.refusals:
            reason += f" The original refused {len(self.refusals)} more: {self.refusals[0]}"
        return Verification("verified", reason, runs, outputs)


class NoRunError(RunError):
    """The model loads, but ran on none of the inputs."""


def _are_empty_stacks(*outputs: Any) -> bool:
    """After no trip, onnxruntime gives a Loop's stack whatever inner sizes it happens to know."""
    return all(getattr(output, "shape", ())[:1] == (0,) for output in outputs)


def _at(feed: Feed) -> str:
    shapes = [
        f"{name} {list(array.shape)}" for name, array in feed.items() if hasattr(array, "shape")
    ]
    return f" for {', '.join(shapes[:3])}" if shapes else ""
