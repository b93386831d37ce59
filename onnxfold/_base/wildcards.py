"""Names that may hold * and ?."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from .errors import OptionError
from .suggestions import suggest

_T = TypeVar("_T")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """A name is only itself, whatever it holds. Brackets are plain text, as exporters use them."""
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(name, str(pattern).replace("[", "[[]"))]


def by_name(
    given: Mapping[str, _T],
    names: Collection[str],
    kind: str,
    error: type[OptionError] = OptionError,
) -> dict[str, _T]:
    """What is given for each name. A name overrides a pattern, and a pattern an earlier one."""
    found: dict[str, _T] = {}
    for pattern in sorted(given, key=lambda pattern: pattern in names):
        if not (matches := matching(pattern, names)):
            raise error(
                f"The model has no {kind} '{pattern}'. Its {kind}s are: {suggest(pattern, names)}."
            )
        found |= dict.fromkeys(matches, given[pattern])
    return found
