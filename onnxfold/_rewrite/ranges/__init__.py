"""What numbers a value can hold, on any input: an interval, and whether NaN is among them.

A float input may hold anything. The bounds are those of each op as ONNX defines it, rounded to its
type. A kernel's last bits may lie outside them, so a proof should leave some room.
"""

from contextlib import suppress

from ..._dims import bounds
from ..._graph import Unknown, Value
from . import layers  # noqa: F401  (it registers rules)
from .elementwise import RANGE_RULES, position, range_of_tensor
from .intervals import ZERO, Range

__all__ = ["Range", "Ranges"]


class _Missing(Exception):  # noqa: N818
    """A rule asks for values whose ranges are still to be worked out."""


class Ranges:
    """Works out a value's range when it is first asked for. Rules have one as `b.ranges`."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._known: dict[Value, Range] = {}
        self._is_walking = False

    def of(self, value: Value) -> Range:
        return self.each(value)[0]

    def each(self, *values: Value) -> list[Range]:
        if missing := [value for value in values if value not in self._known]:
            if self._is_walking:
                raise _Missing(*missing)
            self._walk(missing)
        return [self._known[value] for value in values]

    def share(self, known: Value, equal: Value) -> None:
        """Give a new value the range of an equal one, which its own nodes do not show."""
        self._known[equal] = self.of(known)

    def _walk(self, pending: list[Value]) -> None:
        """Work out ranges without recursion: a rule that lacks one is tried again later."""
        self._is_walking = True
        try:
            while pending:
                try:
                    if (value := pending[-1]) not in self._known:
                        self._known[value] = self._work_out(value)
                    pending.pop()
                except _Missing as missing:
                    pending += missing.args
        finally:
            self._is_walking = False

    def _work_out(self, value: Value) -> Range:
        fact, node = value.fact, value.producer
        if value.tensor:
            return range_of_tensor(value.tensor)
        if fact.size == 0:
            return ZERO
        found = Range.of_type(fact.dtype)
        if node and not node.kept and (rule := RANGE_RULES.get(node.op)):
            if value is node.output or node.op == "Split":
                with suppress(Unknown):
                    found = rule(node, self).stored_as(fact.dtype)
        if node and node.op == "TopK" and value is not node.output:
            with suppress(Unknown):
                found = position(node, self)
        if fact.known_elements:
            lows, highs = zip(*map(bounds, fact.known_elements), strict=True)
            return Range(max(found.low, min(lows)), min(found.high, max(highs)))
        return found
