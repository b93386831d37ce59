"""Finding the few nodes whose rounding spoils the outputs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_MAX_SPLITS = 24  # each takes two runs of the model


def sensitive_items(
    items: Sequence[Item],
    noise_of: Callable[[Sequence[Item]], float],
    suffices: Callable[[list[Item]], bool],
) -> list[Item]:
    """Items to leave out, the noisiest first, until that suffices.

    The noisiest run of items is halved until it is one item. Once the splits are spent, whole
    runs are left out.
    """
    runs, left_out, splits = [(0.0, items)], list[Item](), 0
    while runs:
        runs.sort(key=lambda run: run[0])
        _, worst = runs.pop()
        if len(worst) > 1 and splits < _MAX_SPLITS:
            middle, splits = len(worst) // 2, splits + 1
            runs += [(noise_of(half), half) for half in (worst[:middle], worst[middle:])]
            continue
        left_out += worst
        if suffices(left_out):
            break
    return left_out
