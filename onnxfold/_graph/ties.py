"""What a graph demands of the dynamic dimensions of the model's inputs, if it is to run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from .core import Value

InputAxis: TypeAlias = tuple["Value", int]


@dataclass
class Ties:
    # For an axis that equals others, the one that stands for them all.
    equal: dict[InputAxis, InputAxis] = field(default_factory=dict)
    # Pairs whose second is 1 or equals the first, so that they broadcast to the first.
    absorbs: set[tuple[InputAxis, InputAxis]] = field(default_factory=set)

    def first(self, axis: InputAxis) -> InputAxis:
        return self.equal.get(axis, axis)

    def join(self, one: InputAxis, other: InputAxis) -> bool:
        """Note that two axes are equal, and say whether that is new."""
        kept, gone = self.first(one), self.first(other)
        if kept != gone:
            followers = [axis for axis, first in self.equal.items() if first == gone]
            self.equal |= dict.fromkeys([gone, *followers], kept)
        return kept != gone
