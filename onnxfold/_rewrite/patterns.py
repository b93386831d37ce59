"""Patterns, in which a fusion reads as its formula: `x * op.Sigmoid(x)`.

A pattern stands for one value, so a pattern that is named twice is the same value twice.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, wraps
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from .._graph import Node, Value, attribute_defaults, dtypes
from .patch import Patch
from .queries import scalar
from .rules import Proposal, Rule, rule

_COMMUTATIVE = frozenset({"Add", "Mul", "And", "Or", "Min", "Max"})

Operand: TypeAlias = "Pattern | float"


class Match(dict["Pattern", Value]):
    """The value that each part of a pattern stands for."""

    __slots__ = ("opset",)

    def __init__(self, opset: int) -> None:
        self.opset = opset

    def node(self, pattern: Pattern) -> Node:
        producer = self[pattern].producer
        assert producer
        return producer

    def number(self, pattern: Pattern) -> float:
        return float(self[pattern].constant.array().item())

    def leaves_nothing_behind(self, root: Value) -> bool:
        """Whether the inner nodes go with the root, but for those that are marked as shared."""
        nodes = {self.node(part) for part in self if isinstance(part, Op)}
        shared = {value for part, value in self.items() if isinstance(part, Shared)}
        operands = {value for part, value in self.items() if isinstance(part, Var)}
        inner = {value for part, value in self.items() if isinstance(part, Op)} - shared - {root}
        graphs = {value.producer.graph for value in (root, *inner) if value.producer}
        if len(graphs) > 1 or not inner.isdisjoint(operands):
            return False
        return all(nodes.issuperset(value.users) for value in inner)


class Pattern:
    ops: frozenset[str] = frozenset()  # one of these makes the value; empty if any may
    feeders: frozenset[str] = frozenset()  # likewise for some input of its node

    def matches(self, value: Value, opset: int) -> Iterator[Match]:
        """Each way in which the value fits. A match is good until the next is asked for."""
        found = Match(opset)
        return (found for _ in self.bind(value, None, found) if found.leaves_nothing_behind(value))

    def match(self, value: Value, opset: int) -> Match | None:
        search = self.matches(value, opset)
        if (found := next(search, None)) is None:
            return None
        copy = Match(opset)
        copy.update(found)
        return copy

    def bind(self, value: Value, reader: Node | None, found: Match) -> Iterator[None]:
        if self in found:
            if found[self] is value:
                yield
        elif not self.ops or value.made_by(*self.ops):
            found[self] = value
            yield from self.fit(value, reader, found)
            del found[self]

    def fit(self, value: Value, reader: Node | None, found: Match) -> Iterator[None]:
        """Yields once for each way, with its parts bound in `found`."""
        raise NotImplementedError

    def __or__(self, other: Pattern) -> Pattern:
        return Either(self, other)

    def __neg__(self) -> Pattern:
        return Op("Neg", self)

    def __add__(self, other: Operand) -> Pattern:
        return Op("Add", self, other)

    def __sub__(self, other: Operand) -> Pattern:
        return Op("Sub", self, other)

    def __mul__(self, other: Operand) -> Pattern:
        return Product(self, _pattern(other))

    def __truediv__(self, other: Operand) -> Pattern:
        return Op("Div", self, other) if isinstance(other, Pattern) else self * (1 / other)

    def __rtruediv__(self, other: float) -> Pattern:
        quotient = Op("Div", other, self)
        return quotient | Op("Reciprocal", self) if other == 1 else quotient

    def __pow__(self, exponent: float) -> Pattern:
        power, square = Op("Pow", self, exponent), Op("Mul", self, self)
        if exponent == 2:
            return power | square
        return power | Op("Mul", Shared(square), self) if exponent == 3 else power

    __radd__ = __add__
    __rmul__ = __mul__


class Var(Pattern):
    """Any value."""

    def accepts(self, value: Value, reader: Node | None) -> bool:
        return True

    def fit(self, value: Value, reader: Node | None, found: Match) -> Iterator[None]:
        if self.accepts(value, reader):
            yield


class Constant(Var):
    def accepts(self, value: Value, reader: Node | None) -> bool:
        return value.tensor is not None


class Number(Var):
    """A constant of one element that adds no axes: any, or `exactly` one as its type stores it."""

    def __init__(self, exactly: float | None = None) -> None:
        self.exactly = exactly

    def accepts(self, value: Value, reader: Node | None) -> bool:
        number, expected = scalar(value), self.exactly
        if expected is not None and value.fact.dtype in dtypes.FLOATS:
            expected = dtypes.to_numpy(value.fact.dtype).type(expected).item()
        if number is None or expected not in (None, number):
            return False
        others = (each for each in (reader.inputs if reader else ()) if each is not value)
        return value.fact.rank <= max((len(each.fact.shape or ()) for each in others), default=0)


class Op(Pattern):
    """A node of one of these ops. `...` stands for further inputs, and attributes have defaults."""

    def __init__(
        self, ops: str | Collection[str], *inputs: Operand | EllipsisType, **attributes: Any
    ) -> None:
        self.ops = frozenset([ops] if isinstance(ops, str) else ops)
        self.inputs = [_pattern(each) for each in inputs if each is not ...]
        self.takes_more, self.attributes = ... in inputs, attributes
        self.feeders = next((each.ops for each in self.inputs if each.ops), frozenset())

    def fit(self, value: Value, reader: Node | None, found: Match) -> Iterator[None]:
        node = found.node(self)
        extra = len(node.inputs) - len(self.inputs)
        if extra < 0 or (extra and not self.takes_more):
            return
        for name, expected in self.attributes.items():
            given = node.attribute(name, attribute_defaults(node.op, found.opset).get(name))
            if _as_stored(given) != _as_stored(expected):
                return
        yield from self._bind_inputs(node.inputs, node, found)
        if node.op in _COMMUTATIVE and node.inputs[0] is not node.inputs[-1]:
            yield from self._bind_inputs(node.inputs[::-1], node, found)

    def _bind_inputs(
        self, values: list[Value], node: Node, found: Match, index: int = 0
    ) -> Iterator[None]:
        if index == len(self.inputs):
            yield
            return
        for _ in self.inputs[index].bind(values[index], node, found):
            yield from self._bind_inputs(values, node, found, index + 1)


class Either(Pattern):
    """Its forms are tried from the left."""

    def __init__(self, *forms: Pattern) -> None:
        self.forms = forms
        if all(form.ops for form in forms):
            self.ops = self.ops.union(*(form.ops for form in forms))
        if all(form.feeders for form in forms):
            self.feeders = self.feeders.union(*(form.feeders for form in forms))

    def fit(self, value: Value, reader: Node | None, found: Match) -> Iterator[None]:
        for form in self.forms:
            yield from form.bind(value, reader, found)


class Shared(Either):
    """A node that others may read too, so that it may outlive the fusion."""


class Product(Either):
    """Factors in any order, each multiplied onto those before. A number may divide instead."""

    def __init__(self, *factors: Pattern) -> None:
        self.factors: list[Pattern] = []
        for factor in factors:
            self.factors += factor.factors if isinstance(factor, Product) else [factor]
        forms = []
        for index, last in enumerate(self.factors):
            others = self.factors[:index] + self.factors[index + 1 :]
            rest = Product(*others) if others[1:] else others[0]
            if index or others[1:]:  # for two factors, Mul itself tries both orders
                forms.append(Op("Mul", rest, last))
            if isinstance(last, Number) and last.exactly:
                forms.append(Op("Div", rest, 1 / last.exactly))
        super().__init__(*forms)


class _Ops:
    def __getattr__(self, name: str) -> Callable[..., Pattern]:
        return partial(Op, name)


op = _Ops()


def _as_stored(attribute: Any) -> Any:
    return float(np.float32(attribute)) if isinstance(attribute, float) else attribute


def _pattern(operand: Operand) -> Pattern:
    return operand if isinstance(operand, Pattern) else Number(operand)


def fusion(
    pattern: Pattern, *, needs: Sequence[str] = (), since: int = 0
) -> Callable[[Callable[[Patch, Match], Proposal]], Rule]:
    """A rule that is called with each match of the pattern, until it gives a result."""
    feeders = pattern.feeders

    def make(rewrite: Callable[[Patch, Match], Proposal]) -> Rule:
        @wraps(rewrite)
        def propose(patch: Patch, node: Node) -> Proposal:
            for value in node.inputs:  # most nodes end here, before any search
                if not feeders or (value.producer and value.producer.op in feeders):
                    break
            else:
                return None
            proposals = (rewrite(patch, each) for each in pattern.matches(node.output, patch.opset))
            return next((each for each in proposals if each is not None), None)

        return rule(*sorted(pattern.ops), needs=needs, since=since)(propose)

    return make
