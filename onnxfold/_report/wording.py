"""Phrases that the terminal, the page and the results share."""

import os
import shlex
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """Spell out control codes, so that a name from a model stays text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def file_size(count: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def multiply_adds_in_words(count: int | str | None, complete: bool = False) -> str:
    if isinstance(count, str):
        return count if complete or len(count) <= 100 else "depends on the inputs' sizes"
    return "unknown" if count is None else f"{count:,}"


def some(items: Sequence[str], most: int | None = 3) -> str:
    """List the first few items, as in "a, b, c and 4 more"."""
    if most is None or len(items) <= (most + 1 if most > 1 else most):
        return ", ".join(items)
    return f"{', '.join(items[:most])} and {len(items) - most:,} more"


def quoted(names: Sequence[str], most: int | None = 3) -> str:
    return some([f"'{name}'" for name in names], most)


def command_line(words: Iterable[str]) -> str:
    """Join the words, quoted for this system's shell."""
    if os.name == "nt":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)
