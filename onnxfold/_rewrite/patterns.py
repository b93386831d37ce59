"""Patterns, in which what a rule looks for reads as its formula: `lambda x: x * op.Sigmoid(x)`.

A formula is a function whose parameters are its variables. Each part of a pattern stands for one
value, so a variable or a part that is used twice is the same value twice.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from .._graph import Node, Value, dtypes
from .._graph.op_kinds import COMMUTATIVE_OPS
from .journal import Miss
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
        if type(bound) is _Search:
            bound.note(self._mismatch(value, reader, bound), value)
        if self in bound:
            if bound[self] is value:
                yield
        elif not self.ops or value.made_by(*self.ops):
            bound[self] = value
            yield from self._bind_parts(value, reader, bound)
            del bound[self]

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        yield

    def nodes(self) -> Iterator[tuple[str, Collection[str]]]:
        """Yield each op that it names, with the attributes that it asks of it."""
        yield from ()

    def _mismatch(self, value: Value, reader: Node | None, bound: _Bound) -> str | None:
        """Say why the value does not fit, parts aside. It names no node, so like ones group."""
        if self in bound:
            return None if bound[self] is value else _instead(value, reader, f"the same {self}")
        if not self.ops or value.made_by(*self.ops):
            return self._own_mismatch(value, reader)
        if value.producer and value.producer.op in self.ops:
            return f"its {value.producer.op_type} is to be kept"
        return _instead(value, reader, str(self))

    def __str__(self) -> str:
        return " or ".join(sorted(self.ops)) or "value"

    def _own_mismatch(self, value: Value, reader: Node | None) -> str | None:
        return None

    def __or__(self, other: Pattern) -> Pattern:
        return _Either(self, other)

    def __neg__(self) -> Pattern:
        return op.Neg(self)

    def __add__(self, other: Operand) -> Pattern:
        return op.Add(self, other)

    def __sub__(self, other: Operand) -> Pattern:
        return op.Sub(self, other)

    def __rsub__(self, other: float) -> Pattern:
        return op.Sub(other, self)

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

    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return self._name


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

    def nodes(self) -> Iterator[tuple[str, Collection[str]]]:
        return (each for form in self.forms for each in form.nodes())


class Shared(_Either):
    """`Shared(part)` is a node that others may read too, so that it may outlive the rewrite."""


class Constant(_Either):
    """`Constant(x)` matches only a constant."""

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        if value.tensor is not None:
            yield from super()._bind_parts(value, reader, bound)

    def _own_mismatch(self, value: Value, reader: Node | None) -> str | None:
        return None if value.tensor else _instead(value, reader, "a constant")


class Number(_Either):
    """`Number(x)` matches only a constant of one element that adds no axes by broadcasting."""

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        if _is_number(value, reader):
            yield from super()._bind_parts(value, reader, bound)

    def _own_mismatch(self, value: Value, reader: Node | None) -> str | None:
        return None if _is_number(value, reader) else _instead(value, reader, "one number")


class _Literal(Pattern):
    """Matches a Number that is exactly this one, as its type stores it."""

    def __init__(self, number: float) -> None:
        self.number = number

    def _bind_parts(self, value: Value, reader: Node | None, bound: _Bound) -> Iterator[None]:
        if self._fits(value, reader):
            yield

    def _fits(self, value: Value, reader: Node | None) -> bool:
        expected = self.number
        if value.fact.dtype in dtypes.FLOATS:
            expected = dtypes.to_numpy(value.fact.dtype).type(expected).item()
        return scalar(value) == expected and _is_number(value, reader)

    def _own_mismatch(self, value: Value, reader: Node | None) -> str | None:
        return None if self._fits(value, reader) else _instead(value, reader, f"{self.number:.9g}")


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

    def nodes(self) -> Iterator[tuple[str, Collection[str]]]:
        yield from ((name, self.attributes) for name in sorted(self.ops))
        yield from (each for part in self.inputs for each in part.nodes())

    def _own_mismatch(self, value: Value, reader: Node | None) -> str | None:
        node, wanted = value.node, len(self.inputs)
        if len(node.inputs) < wanted or (len(node.inputs) > wanted and not self.takes_more):
            return f"{node.op_type} has {len(node.inputs)} inputs, and the pattern's has {wanted}"
        for name, expected in self.attributes.items():
            if _as_stored(found := node.attribute(name)) != _as_stored(expected):
                has = f"no attribute {name}" if found is None else f"{name}={found!r}"
                return f"{node.op_type} has {has}, and the pattern's has {name}={expected!r}"
        return None

    def _bind_inputs(
        self, values: list[Value], node: Node, bound: _Bound, index: int = 0
    ) -> Iterator[None]:
        if index == len(self.inputs):
            yield
            return
        for _ in self.inputs[index].bind(values[index], node, bound):
            yield from self._bind_inputs(values, node, bound, index + 1)


class _Search(dict[Pattern, Value]):
    """The parts that are bound, in a search that remembers where it got furthest."""

    closest: Miss | None = None

    def note(self, mismatch: str | None, value: Value) -> None:
        """Count nodes first, then other parts. A wrong op is likelier meant than an input is."""
        closeness = sum(1 if isinstance(part, _Op) else 0.01 for part in self)
        closeness += 0.1 if value.producer else 0
        if mismatch and (self.closest is None or closeness > self.closest.closeness):
            self.closest = Miss(closeness, mismatch)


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
        self.variables = {name: Var(name) for name in inspect.signature(function).parameters}
        self.pattern = function(**self.variables)

    def matches(self, value: Value) -> Iterator[dict[str, Value]]:
        """Yield the variables' values for each way in which the value fits.

        A variable is missing if it occurs only in alternatives that were not taken.
        """
        return (found for found, _ in self.matches_with_nodes(value))

    def matches_with_nodes(self, value: Value) -> Iterator[tuple[dict[str, Value], list[Node]]]:
        """Yield each of `matches` with the nodes that it covers."""
        bound: _Bound = {}
        for _ in self.pattern.bind(value, None, bound):
            if _left_behind(bound, value) is None:
                found = {name: bound[v] for name, v in self.variables.items() if v in bound}
                yield found, [each.node for part, each in bound.items() if isinstance(part, _Op)]

    def near_miss(self, value: Value) -> Miss | None:
        """Say where the attempt failed that matched the most nodes."""
        bound = _Search()
        for _ in self.pattern.bind(value, None, bound):
            if (inner := _left_behind(bound, value)) is None:
                return None
            shared = f"its {inner.node.op_type} is needed elsewhere too, and is not Shared"
            bound.note(f"all fits, but {shared}", inner)
        return bound.closest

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

    def make(replacement: Callable[..., Proposal]) -> Rule:
        _, *wanted = inspect.signature(replacement).parameters
        if unknown := [name for name in wanted if name not in formula.variables]:
            raise TypeError(
                f"The formula of {replacement.__name__} has no variable '{unknown[0]}'."
            )

        @wraps(replacement)
        def propose(b: Patch, node: Node) -> Proposal:
            for value in node.inputs:
                if not input_ops or (value.producer and value.producer.op in input_ops):
                    break
            else:
                return None  # most nodes end here, before any search
            declined = None
            for found in formula.matches(node.output):
                try:
                    proposal = replacement(b, **{name: found.get(name) for name in wanted})
                except Declined as reason:
                    proposal, declined = None, reason
                if proposal is not None:
                    return proposal
            if declined:
                raise declined
            return None

        return replace(
            rule(*formula.pattern.ops, needs=needs, since=since)(propose), formula=formula
        )

    return make


def _left_behind(bound: _Bound, root: Value) -> Value | None:
    """Find an inner value whose node would not go with the root, and is not marked as shared."""
    made = [value for part, value in bound.items() if isinstance(part, _Op)]
    shared = {value for part, value in bound.items() if isinstance(part, Shared)}
    operands = {v for part, v in bound.items() if isinstance(part, Var) and not part.names_a_part}
    nodes = {value.node for value in made}
    for value in made:
        if value is not root and value not in shared:
            is_elsewhere = value.node.graph is not root.node.graph
            if is_elsewhere or value in operands or not nodes.issuperset(value.users):
                return value
    return None


def _instead(value: Value, reader: Node | None, wanted: str) -> str:
    if value.producer:
        found = f"the result of {value.producer.op_type}"
    elif (number := scalar(value)) is not None and not value.fact.shape:
        found = f"{number:.9g}"
    else:
        found = f"a constant of {value.fact}" if value.tensor else "an input"
    return f"{reader.op_type if reader else 'it'} reads {found} where the pattern has {wanted}"


def _is_number(value: Value, reader: Node | None) -> bool:
    if scalar(value) is None:
        return False
    others = (each for each in (reader.inputs if reader else ()) if each is not value)
    return value.fact.rank <= max((len(each.fact.shape or ()) for each in others), default=0)


def _as_stored(attribute: Any) -> Any:
    if isinstance(attribute, list | tuple):
        return tuple(map(_as_stored, attribute))
    return float(np.float32(attribute)) if isinstance(attribute, float) else attribute


def _as_pattern(operand: Operand) -> Pattern:
    if isinstance(operand, Value):
        raise TypeError("`op` makes patterns. Nodes are added by the builder, as in b.Relu(x).")
    if not isinstance(operand, Pattern | int | float | np.number):
        raise TypeError(
            f"A pattern cannot hold {operand!r}. Write Constant(x), and test x.array in the rule."
        )
    return operand if isinstance(operand, Pattern) else _Literal(operand)
