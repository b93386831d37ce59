"""Phrases that the terminal, the page and the results share."""

import os
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .results import Blocker, Region, Summary

PIN_EFFECTS = {"yes": "a pin removes it", "maybe": "a pin may remove it", "no": "no pin removes it"}


def printable(text: object) -> str:
    """With control codes spelt out, so that a name from a model stays text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def file_size(count: int) -> str:
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(items: Sequence[str], most: int | None = 3) -> str:
    """Such as "a, b, c and 4 more"."""
    if most is None or len(items) <= most + (most > 1):
        return ", ".join(items)
    return f"{', '.join(items[:most])} and {len(items) - most:,} more"


def quoted(names: Sequence[str], most: int | None = 3) -> str:
    return some([f"'{name}'" for name in names], most)


def command_line(words: Iterable[str]) -> str:
    """The words, quoted for this system's shell."""
    if os.name == "nt":
        from subprocess import list2cmdline

        return list2cmdline(words)
    return shlex.join(words)


def paired_ops(first: "Summary", second: "Summary") -> dict[str, tuple[int, int]]:
    """For each op of either model, its count in both."""
    return {op: (first.ops.get(op, 0), second.ops.get(op, 0)) for op in {**first.ops, **second.ops}}


def origin_of(region: "Region") -> str:
    """Such as "NonZero 'a' and 2 more"."""
    return f"{region.op or 'input'} {quoted(region.origins, 1 if region.op else 3)}"


def alike(blockers: Iterable["Blocker"]) -> list[list["Blocker"]]:
    """Those that differ only in their node, together. Sure ones that stay come first."""
    groups: dict[object, list[Blocker]] = {}
    for each in blockers:
        groups.setdefault((each.op, each.reason, each.cure, each.sure), []).append(each)
    return sorted(
        groups.values(), key=lambda group: (not group[0].sure, group[0].simplifying_cures)
    )


def nodes_of(group: Sequence["Blocker"], most: int | None) -> str:
    return f"{group[0].op or ''} {quoted([each.node for each in group], most)}".lstrip()
