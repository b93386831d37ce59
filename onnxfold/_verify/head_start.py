"""Running the original on another core while this one simplifies."""

from collections.abc import Iterator, Sequence
from functools import partial

from .._runtime import Background
from .inputs.samples import Sample
from .judging.reference import NoRunError, Reference
from .running.coverage import Site, unreached
from .running.runnable import Outcome, Runnable


class HeadStart:
    """Runs the original on some samples, and then finds which sites those did not reach."""

    def __init__(self, original: Runnable, samples: list[Sample], sites: Sequence[Site]) -> None:
        self._samples, self._sites = samples, sites
        self._background = Background(partial(_run, original, samples, sites))

    def outcomes(self, samples: Sequence[Sample]) -> list[Outcome]:
        """Return the outcomes for as many of these samples, from the first on, as were run."""
        outcomes: list[Outcome] = []
        found = self._background.next_result() or ()
        for wanted, run, outcome in zip(samples, self._samples, found, strict=False):
            if wanted.edge_case != run.edge_case:
                break
            outcomes.append(outcome)
        return outcomes

    def coverage(self) -> tuple[int, Sequence[Site]]:
        """Return how many examples were counted, and the sites that they did not reach."""
        count, places = self._background.next_result() or (0, range(len(self._sites)))
        return count, [self._sites[place] for place in places]

    def close(self) -> None:
        self._background.close()


def _run(original: Runnable, samples: list[Sample], sites: Sequence[Site]) -> Iterator[object]:
    try:
        reference = Reference(original, samples)
    except NoRunError as error:  # so that an endless run is not waited for twice
        yield [refusal for _, refusal in error.refusals]
        return
    yield reference.outcomes
    left = unreached(original, reference.feeds, sites)
    yield len(reference.examples), [place for place, site in enumerate(sites) if site in left]
