"""Finding the rewrite that made two models differ."""

from collections.abc import Callable, Sequence

from ..._rewrite.journal import Step


def first_bad_step(steps: Sequence[Step], differs_after: Callable[[int], bool]) -> Step | None:
    """Bisect on the number of steps taken. None if the models differ before the first."""
    if differs_after(0):
        return None
    good, bad = 0, len(steps)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if differs_after(middle) else (middle, bad)
    return steps[bad - 1] if bad else None
