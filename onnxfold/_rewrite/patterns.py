"""Patterns, in which what a rule looks for reads as its formula: `lambda x: x * op.Sigmoid(x)`.

A formula is a function whose parameters are its variables. Each part of a pattern stands for one
value, so a variable or a part that is used twice is the same value twice.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, wraps
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from .._graph import Node, Value, dtypes
from .._graph.op_kinds import COMMUTATIVE_OPS
from .patch import Declined, Patch
from .queries import scalar
from .rules import Proposal, Rule, rule

Operand: TypeAlias = "Pattern | float"
_Bound: TypeAlias = dict["Pattern", Value]


class Pattern:
    """A description of how a value is computed. Python's operators combine patterns."""

    ops: frozenset[str] = frozenset()  # one of these makes the value; empty if any may
    input_ops: frozenset[str] = frozenset()  # one of these makes some input of its node

    def named(self, variable: Var) -> Pattern:
        """Return the same pattern, whose value the rule then gets as this variable."""
        return _Named(self, variable)

    def bind(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        """Yield once for each way in which the value fits, while `bound` holds all the parts."""
        if self in bound:
            if bound[self] is value:
                yield
        elif not self.ops or value.made_by(*self.ops):
            bound[self] = value
            yield from self._bind_parts(value, reader, bound)
            del bound[self]

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        yield

    def __or__(self, other: Pattern) -> Pattern:
        return _Either(self, other)

    def __neg__(self) -> Pattern:
        return op.Neg(self)

    def __add__(self, other: Operand) -> Pattern:
        return op.Add(self, other)

    def __sub__(self, other: Operand) -> Pattern:
        return op.Sub(self, other)

    def __mul__(self, other: Operand) -> Pattern:
        return _Product(self, _as_pattern(other))

    def __truediv__(self, other: Operand) -> Pattern:
        return op.Div(self, other) if isinstance(other, Pattern) else self * (1 / other)

    def __rtruediv__(self, other: float) -> Pattern:
        quotient = op.Div(other, self)
        return quotient | op.Reciprocal(self) if other == 1 else quotient

    def __pow__(self, exponent: float) -> Pattern:
        power, square = op.Pow(self, exponent), op.Mul(self, self)
        if exponent == 2:
            return power | square
        return power | op.Mul(Shared(square), self) if exponent == 3 else power

    __radd__ = __add__
    __rmul__ = __mul__


class Var(Pattern):
    """A parameter of a formula. It matches any value, unless it names a part of the pattern."""

    names_a_part = False


class _Either(Pattern):
    """Matches any of its forms, which are tried from the left."""

    def __init__(self, *forms: Pattern) -> None:
        self.forms = forms
        if all(form.ops for form in forms):
            self.ops = self.ops.union(*(form.ops for form in forms))
        if all(form.input_ops for form in forms):
            self.input_ops = self.input_ops.union(*(form.input_ops for form in forms))

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        for form in self.forms:
            yield from form.bind(value, reader, bound)


class Shared(_Either):
    """`Shared(part)` is a node that others may read too, so that it may outlive the rewrite."""


class Constant(_Either):
    """`Constant(x)` matches only a constant."""

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        if value.tensor is not None:
            yield from super()._bind_parts(value, reader, bound)


class Number(_Either):
    """`Number(x)` matches only a constant of one element that adds no axes by broadcasting."""

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        if _is_number(value, reader):
            yield from super()._bind_parts(value, reader, bound)


class _Literal(Pattern):
    """Matches a Number that is exactly this one, as its type stores it."""

    def __init__(self, number: float) -> None:
        self.number = number

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        expected = self.number
        if value.fact.dtype in dtypes.FLOATS:
            expected = dtypes.to_numpy(value.fact.dtype).type(expected).item()
        if scalar(value) == expected and _is_number(value, reader):
            yield


class _Named(_Either):
    def __init__(self, part: Pattern, variable: Var) -> None:
        super().__init__(part)
        self.variable, variable.names_a_part = variable, True

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        for _ in super()._bind_parts(value, reader, bound):
            yield from self.variable.bind(value, reader, bound)


class _Product(_Either):
    """Matches factors in any order, each multiplied onto those before. A number may divide."""

    def __init__(self, *factors: Pattern) -> None:
        self.factors: list[Pattern] = []
        for factor in factors:
            self.factors += factor.factors if isinstance(factor, _Product) else [factor]
        forms = []
        for index, last in enumerate(self.factors):
            others = self.factors[:index] + self.factors[index + 1 :]
            rest = _Product(*others) if others[1:] else others[0]
            if index or others[1:]:  # for two factors, Mul itself tries both orders
                forms.append(op.Mul(rest, last))
            if isinstance(last, _Literal) and last.number:
                forms.append(op.Div(rest, 1 / last.number))
        super().__init__(*forms)


class _Op(Pattern):
    def __init__(
        self, ops: Collection[str], *inputs: Operand | EllipsisType, **attributes: Any
    ) -> None:
        self.ops = frozenset(ops)
        self.inputs = [_as_pattern(each) for each in inputs if each is not ...]
        self.takes_more, self.attributes = ... in inputs, attributes
        self.input_ops = next((each.ops for each in self.inputs if each.ops), frozenset())

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        node = value.node
        extra = len(node.inputs) - len(self.inputs)
        if extra < 0 or (extra and not self.takes_more):
            return
        for name, expected in self.attributes.items():
            if _as_stored(node.attribute(name)) != _as_stored(expected):
                return
        yield from self._bind_inputs(node.inputs, node, bound)
        if node.op in COMMUTATIVE_OPS and node.inputs[0] is not node.inputs[-1]:
            yield from self._bind_inputs(node.inputs[::-1], node, bound)

    def _bind_inputs(
        self, values: list[Value], node: Node, bound: _Bound, index: int = 0
    ) -> Iterator[None]:
        if index == len(self.inputs):
            yield
            return
        for _ in self.inputs[index].bind(values[index], node, bound):
            yield from self._bind_inputs(values, node, bound, index + 1)


class _Ops:
    """`op.Pad(x, ..., mode="edge")` matches a node, and `op["Mul", "Div"](x, y)` one of either op.

    `...` stands for any further inputs. An attribute that the node leaves out has its default.
    """

    def __getitem__(self, ops: Collection[str]) -> Callable[..., Pattern]:
        return partial(_Op, [ops] if isinstance(ops, str) else ops)

    def __getattr__(self, name: str) -> Callable[..., Pattern]:
        return self[name]


op = _Ops()


class Formula:
    """A pattern with its variables. As a decorator, it makes one of a function."""

    def __init__(self, function: Callable[..., Pattern]) -> None:
        self.variables = {name: Var() for name in inspect.signature(function).parameters}
        self.pattern = function(**self.variables)

    def matches(self, value: Value) -> Iterator[dict[str, Value]]:
        """Yield the variables' values for each way in which the value fits.

        A variable is missing if it occurs only in alternatives that were not taken.
        """
        bound: _Bound = {}
        for _ in self.pattern.bind(value, None, bound):
            if _leaves_nothing_behind(bound, value):
                yield {name: bound[each] for name, each in self.variables.items() if each in bound}

    def match(self, value: Value) -> dict[str, Value] | None:
        """Return the first of `matches`."""
        return next(self.matches(value), None)


def rewrite(
    function: Callable[..., Pattern], *, needs: Sequence[str] = (), since: int = 0
) -> Callable[[Callable[..., Proposal]], Rule]:
    """Make a rule that is called with each match of a formula, until it gives a result.

    The rule takes the builder, and then by name the variables that it needs: each is a Value, or
    None if it occurs only in alternatives that were not taken. `b.node` is the last node.
    """
    formula = Formula(function)
    input_ops = formula.pattern.input_ops

    def make(replace: Callable[..., Proposal]) -> Rule:
        _, *wanted = inspect.signature(replace).parameters
        if unknown := [name for name in wanted if name not in formula.variables]:
            raise TypeError(f"The formula of {replace.__name__} has no variable '{unknown[0]}'.")

        @wraps(replace)
        def propose(b: Patch, node: Node) -> Proposal:
            for value in node.inputs:
                if not input_ops or (value.producer and value.producer.op in input_ops):
                    break
            else:
                return None  # most nodes end here, before any search
            declined = None
            for found in formula.matches(node.output):
                try:
                    proposal = replace(b, **{name: found.get(name) for name in wanted})
                except Declined as reason:
                    proposal, declined = None, reason
                if proposal is not None:
                    return proposal
            if declined:
                raise declined
            return None

        return rule(*formula.pattern.ops, needs=needs, since=since)(propose)

    return make


def _leaves_nothing_behind(bound: _Bound, root: Value) -> bool:
    """Say whether the inner nodes go with the root, but for those that are marked as shared."""
    made = {value for part, value in bound.items() if isinstance(part, _Op)}
    shared = {value for part, value in bound.items() if isinstance(part, Shared)}
    operands = {v for part, v in bound.items() if isinstance(part, Var) and not part.names_a_part}
    nodes, inner = {value.node for value in made}, made - shared - {root}
    if any(value.node.graph is not root.node.graph for value in inner):
        return False
    return inner.isdisjoint(operands) and all(nodes.issuperset(value.users) for value in inner)


def _is_number(value: Value, reader: Node | None) -> bool:
    if scalar(value) is None:
        return False
    others = (each for each in (reader.inputs if reader else ()) if each is not value)
    return value.fact.rank <= max((len(each.fact.shape or ()) for each in others), default=0)


def _as_stored(attribute: Any) -> Any:
    return float(np.float32(attribute)) if isinstance(attribute, float) else attribute


def _as_pattern(operand: Operand) -> Pattern:
    return operand if isinstance(operand, Pattern) else _Literal(operand)
