"""Patterns for names and paths, in which * stands for any text and ? for one character."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TypeVar

from .errors import OptionError
from .suggestions import suggest

_T = TypeVar("_T")
_IN_NAMES = {"**/": ".*/", "**": ".*", "*": ".*", "?": "."}
_IN_PATHS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """Return the names that match. An exact name is only itself, whatever it holds."""
    if pattern in names:
        return [pattern]
    return list(filter(_compiled(str(pattern), is_path=False).fullmatch, names))


def matches_path(glob: str, path: str) -> bool:
    """Tell whether a glob matches a relative path or one of its folders, as in .gitignore."""
    glob = glob.replace("\\", "/").rstrip("/")
    glob = glob.removeprefix("./").removeprefix("/") if "/" in glob else f"**/{glob}"
    return any(_compiled(each, is_path=True).fullmatch(path) for each in (glob, f"{glob}/**"))


def _compiled(pattern: str, is_path: bool) -> re.Pattern[str]:
    """Translate a pattern. Brackets are plain text, and in a path also a set such as [1-3]."""
    wildcards, parts = _IN_PATHS if is_path else _IN_NAMES, []
    for piece in re.findall(r"\*\*/|\*\*|\[!?[\w-]+\]|.", pattern, re.DOTALL):
        part = wildcards.get(piece) or re.escape(piece)
        if is_path and piece.startswith("["):
            with suppress(re.error):  # [fp-16] is no set
                part = f"(?:{part}|{re.compile(piece.replace('[!', '[^')).pattern})"
        parts.append(part)
    return re.compile("".join(parts), re.DOTALL)


def by_name(
    given: Mapping[str, _T],
    names: Collection[str],
    kind: str,
    error: type[OptionError] = OptionError,
) -> dict[str, _T]:
    """Expand the patterns among the keys. A name overrides patterns, as later ones do."""
    found: dict[str, _T] = {}
    for pattern in sorted(given, key=lambda pattern: pattern in names):
        if not (matches := matching(pattern, names)):
            kinds = f"{kind.replace(' or ', 's and ')}s"
            raise error(
                f"The model has no {kind} '{pattern}'. Its {kinds} are: {suggest(pattern, names)}."
            )
        found |= dict.fromkeys(matches, given[pattern])
    return found
