"""Ops as methods, so that a lowering reads as its formula."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._graph import Unknown, Value, dtypes, schema


class Operators:
    """An input may be a Value, None to leave it out, or numbers. A known result is a constant."""

    def __init__(
        self, add: Callable[..., Value], constant: Callable[[Any, int | None], Value], opset: int
    ) -> None:
        self._add, self._constant, self._opset = add, constant, opset

    def __getattr__(self, op: str) -> Callable[..., Value]:
        return partial(self._apply, op)

    def _apply(self, op: str, *inputs: Any, **parameters: Any) -> Value:
        values = [self._value(op, inputs, position) for position in range(len(inputs))]
        result = self._add(op, *values, **parameters)
        known = result.fact.as_tensor() if result.fact.contents else None
        return result if known is None else Value(tensor=known)

    def _value(self, op: str, inputs: Sequence[Any], position: int) -> Value:
        """Numbers take the type of an input that must match them, or else int64 or float32."""
        given = inputs[position]
        if given is None:
            return Value.omitted()
        if isinstance(given, Value):
            return given
        if found := schema(op, self._opset):
            formals = [formal.type_str for formal in found.inputs]
            formals += formals[-1:] * len(inputs)
            for formal, other in zip(formals, inputs, strict=False):
                if formal == formals[position] and isinstance(other, Value) and not other.absent:
                    if not other.fact.dtype:
                        raise Unknown
                    return self._constant(given, other.fact.dtype)
        return self._constant(given, _plain_type(given))


def _plain_type(numbers: Any) -> int | None:
    """None for an array, which has its own."""
    if isinstance(numbers, list | tuple | range):
        return _plain_type(numbers[0]) if numbers else dtypes.INT64
    return {bool: dtypes.BOOL, int: dtypes.INT64, float: dtypes.FLOAT}.get(type(numbers))
