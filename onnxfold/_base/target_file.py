"""What a target file holds. It is also the form of `--lower`, and of what a trial learns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

OWN_RUNTIME = "your runtime"  # the name of one that the user has not named


class Form(NamedTuple):
    """The nodes of one op that have all of these traits. `_targets/forms.py` lists the traits."""

    op: str
    traits: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return " ".join([self.op, *sorted(self.traits)])


@dataclass(frozen=True, kw_only=True)
class TargetFile:
    name: str
    base: str | None = None  # a built-in target
    opset: int | None = None  # the newest that the runtime takes
    ir_version: int | None = None  # the newest, too
    ops: frozenset[str] | None = None  # all that it has
    denied_types: frozenset[str] = frozenset()
    denied_ranks: frozenset[int] = frozenset()
    denied: frozenset[Form] = frozenset()
    allowed: frozenset[Form] = frozenset()  # lowered if they can be, but never blockers
    path: Path | None = field(default=None, compare=False)  # that it was read from
