"""Walks over a graph, which all give up in the same way.

A question that is asked at every node must not walk the whole graph each time. So a walk raises
Unknown once it has passed `MAX_WALK` nodes, and no guard can take a walk that was cut short for
one that found nothing. Pass `bounded=False` only where a walk is made once for a whole model.
"""

import threading
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from functools import wraps
from typing import ParamSpec, TypeAlias, TypeVar

from .core import Node, Value
from .fact import Unknown

MAX_WALK = 64
_TOO_FAR = f"the answer lies more than {MAX_WALK} nodes away"

_Item = TypeVar("_Item", bound=Hashable)
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")

Through: TypeAlias = Container[str] | Callable[[Node], object]
"""The nodes that a walk passes: those of some ops that are not kept, or those that pass a test."""


def reachable(
    starts: Iterable[_Item], step: Callable[[_Item], Iterable[_Item]], *, bounded: bool = True
) -> Iterator[_Item]:
    """Yield the starts and all that `step` leads to from them, each once, and as it goes.

    An item is a value, a node, or a tuple of one and whatever the walk has to carry along.
    """
    seen = dict.fromkeys(starts)
    pending, passed = list(seen), 0
    while pending:
        item = pending.pop()
        yield item
        if new := {each: None for each in step(item) if each not in seen}:
            passed += 1
            if bounded and passed > MAX_WALK:
                raise Unknown(_TOO_FAR)
            seen |= new
            pending += new


def upstream(values: Iterable[Value], through: Through, *, bounded: bool = True) -> Iterator[Value]:
    """Yield the values, and all that they are computed from by the nodes that it may pass."""

    def earlier(value: Value) -> list[Value]:
        node = value.producer
        return node.reads() if node and _passes(node, through) else []

    return reachable(values, earlier, bounded=bounded)


def downstream(
    values: Iterable[Value], through: Through, *, bounded: bool = True
) -> Iterator[Value]:
    """Yield the values, and all that is computed from them by the nodes that it may pass.

    It follows a value into a subgraph that reads it, but does not come out of one.
    """

    def later(value: Value) -> list[Value]:
        return [each for user in value.users if _passes(user, through) for each in user.outputs]

    return reachable(values, later, bounded=bounded)


def behind(value: Value, through: Through) -> Value:
    """Follow first inputs back through the nodes that it may pass, and return where it stops."""
    for _ in range(MAX_WALK + 1):
        node = value.producer
        if node is None or not _passes(node, through):
            return value
        value = node.inputs[0]
    raise Unknown(_TOO_FAR)


def bounded_recursion(analysis: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a recursive function raise Unknown once it has called itself `MAX_WALK` times.

    Calls are counted, not depth, so that a function that branches cannot take exponential time.
    """
    state = threading.local()

    @wraps(analysis)
    def counted(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        calls: int = getattr(state, "calls", 0)
        if calls > MAX_WALK:
            raise Unknown(_TOO_FAR)
        state.calls = calls + 1
        try:
            return analysis(*arguments, **keywords)
        finally:
            if not calls:
                state.calls = 0

    return counted


def _passes(node: Node, through: Through) -> bool:
    return bool(through(node)) if callable(through) else node.op in through and not node.kept
