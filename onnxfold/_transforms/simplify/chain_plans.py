"""Planning the cheapest way to compute a tensor of sizes from the values that exist already."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._dims import Call, Dim, Expr, all_terms, complexity, nonnegative, polynomial
from ..._graph import Fact, Graph, Node, Shape, Tensor, Value, dtypes, integers, static
from ..._shapes import fits

_MAX_HOLDERS = 12  # of each size, to choose from
_MAX_COMPLEXITY = 6  # longer expressions are left to the nodes that compute them now


class Sizes(NamedTuple):
    """The elements, the shape and the type of a small tensor of sizes."""

    elements: tuple[Dim, ...]
    shape: Shape
    dtype: int = dtypes.INT64

    @classmethod
    def of(cls, fact: Fact) -> Sizes:
        return cls(fact.elements, fact.dims, fact.dtype)

    @classmethod
    def vector(cls, elements: Sequence[Dim]) -> Sizes:
        return cls(tuple(elements), (len(elements),))


@dataclass(eq=False)
class Term:
    """A value that exists, or a node that could be added."""

    sizes: Sizes | None
    op: str = ""
    inputs: Sequence[Term] = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    like: Node | None = None  # the node that this one would copy
    value: Value | None = None
    graph: Graph | None = None  # where it is, or has been decided to go
    extra_cost: int = 0  # nodes that would stay only to be measured by this one

    def missing(self) -> list[Term]:
        """List the terms that would have to be added, in order."""
        found: dict[Term, None] = {}

        def collect(term: Term) -> None:
            # untestable: the last condition is only a shortcut
            if term.op and term.graph is None and term not in found:
                for part in term.inputs:
                    collect(part)
                found[term] = None

        collect(self)
        return list(found)

    def cost(self) -> int:
        """Count the nodes that this term would add or keep alive."""
        terms = self.missing()
        return len({term.sizes for term in terms}) + sum(term.extra_cost for term in terms)


def constant(sizes: Sizes) -> Term:
    tensor = Tensor.of(sizes.elements, sizes.dtype).reshaped(integers(sizes.shape))
    return Term(sizes, value=Value(tensor=tensor))


class Planner:
    """Knows the tensors whose shapes can be read, and the sizes that are computed already."""

    def __init__(self, opset: int) -> None:
        self._opset = opset
        self.scope: list[Graph] = []
        self._computed: dict[Sizes, Term] = {}
        self._holders: dict[Dim, list[tuple[Sizes, Term]]] = {}  # the terms with this element
        self._tensors: dict[Shape, tuple[Value, Graph]] = {}
        self._shapes: dict[Dim, list[Shape]] = {}
        self._plans: dict[Sizes, Term | None] = {}

    def offer_tensor(self, value: Value) -> None:
        """Note a tensor whose dynamic sizes a Shape node could read."""
        shape = value.fact.shape
        if shape is None or static(shape) is not None:  # untestable: the second is a shortcut
            return
        if shape not in self._tensors:
            for size in {size for size in shape if isinstance(size, Expr)}:
                self._shapes.setdefault(size, []).append(shape)
        elif self._tensors[shape][1] in self.scope:
            return
        self._tensors[shape] = value, self.scope[-1]
        self._plans.clear()

    def offer(self, term: Term) -> None:
        """Note that a term is computed, so that from here on it costs nothing."""
        term.graph = self.scope[-1]
        self._plans.clear()
        assert term.sizes
        if not self.available(term.sizes):
            self._computed[term.sizes] = term
            for element in {e for e in term.sizes.elements if isinstance(e, Expr)}:
                self._holders.setdefault(element, []).append((term.sizes, term))

    def leave_graph(self) -> None:
        self.scope.pop()
        self._plans.clear()

    def available(self, sizes: Sizes) -> Term | None:
        """Return a term in scope that already computes these sizes."""
        term = self._computed.get(sizes)
        return term if term and term.graph in self.scope else None

    def plan(self, sizes: Sizes) -> Term | None:
        """Return the cheapest term that computes these sizes, if there is any."""
        if static(sizes.elements) is not None:
            return constant(sizes)
        if term := self.available(sizes):
            return term
        if sizes not in self._plans:
            self._plans[sizes] = None  # no plan may rest on itself
            self._plans[sizes] = cheapest(*self._options(sizes))
        return self._plans[sizes]

    def _apply(self, sizes: Sizes, op: str, *parts: Sizes, **parameters: Any) -> Term | None:
        inputs = [term for part in parts if (term := self.plan(part))]
        return Term(sizes, op, inputs, parameters) if len(inputs) == len(parts) else None

    def _options(self, sizes: Sizes) -> Iterator[Term | None]:
        yield from self._from_holders(sizes)
        if sizes.dtype == dtypes.BOOL:
            return
        if sizes.dtype != dtypes.INT64:
            yield self._apply(sizes, "Cast", sizes._replace(dtype=dtypes.INT64), to=sizes.dtype)
        elif len(sizes.shape) > 1:
            yield self._apply(
                sizes, "Reshape", Sizes.vector(sizes.elements), Sizes.vector(sizes.shape)
            )
        else:
            yield from self._from_shapes(sizes)
            yield self._joined(sizes) if len(sizes.elements) > 1 else self._calculated(sizes)

    def _from_holders(self, sizes: Sizes) -> Iterator[Term]:
        for held, holder in self._holders.get(_first_unknown(sizes), ())[-_MAX_HOLDERS:]:
            if holder.graph not in self.scope:
                continue
            if held[:2] == sizes[:2]:
                yield Term(sizes, "Cast", [holder], {"to": sizes.dtype})
            elif held.dtype != sizes.dtype:
                continue
            elif len(held.shape) == 1 and set(sizes.elements) <= set(held.elements):
                yield _picked(sizes, holder, held.elements)
            elif held.elements == sizes.elements:
                yield Term(sizes, "Reshape", [holder, constant(Sizes.vector(sizes.shape))])

    def _from_shapes(self, sizes: Sizes) -> Iterator[Term]:
        elements, count = sizes.elements, len(sizes.elements)
        for shape in (elements, *self._shapes.get(_first_unknown(sizes), ())[:_MAX_HOLDERS]):
            value, graph = self._tensors.get(shape, (None, None))
            if graph not in self.scope or not set(elements) <= set(shape):
                continue
            tensor = Term(None, value=value)
            whole = self.available(Sizes.vector(shape)) or Term(
                Sizes.vector(shape), "Shape", [tensor]
            )
            if whole.sizes == sizes:
                yield whole
            elif self._opset >= 15 and sizes.shape:
                for start in range(len(shape)):
                    if shape[start : start + count] == elements:
                        yield Term(sizes, "Shape", [tensor], {"start": start, "end": start + count})
            yield _picked(sizes, whole, shape)

    def _joined(self, sizes: Sizes) -> Term | None:
        """Plan a Concat of the longest pieces that one or two nodes can each give."""
        pieces, rest = [], sizes.elements
        while rest:
            if isinstance(rest[0], int):
                length = len(list(itertools.takewhile(lambda e: isinstance(e, int), rest)))
            else:
                lengths = range(min(len(rest), len(sizes.elements) - 1), 1, -1)
                length = next((n for n in lengths if self._is_readable(rest[:n])), 1)
            pieces.append(Sizes.vector(rest[:length]))
            rest = rest[length:]
        return self._apply(sizes, "Concat", *pieces, axis=0)

    def _is_readable(self, elements: tuple[Dim, ...]) -> bool:
        sizes = Sizes.vector(elements)
        if self.available(sizes):
            return True
        options = itertools.chain(self._from_holders(sizes), self._from_shapes(sizes))
        return not isinstance(elements[-1], int) and any(options)

    def _calculated(self, sizes: Sizes) -> Term | None:
        """Plan one size as the last arithmetic op of its expression."""
        (size,) = sizes.elements
        if complexity(size) > _MAX_COMPLEXITY:
            return None
        op, operands = _outermost_operation(size, self._opset)
        if not all(fits(operand, dtypes.INT64) for operand in operands):
            return None
        parts = (sizes._replace(elements=(operand,)) for operand in operands)
        return self._apply(sizes, op, *parts) if op else None


def cheapest(*options: Term | None) -> Term | None:
    """Return the cheapest option, and of equals the first."""
    return min(filter(None, options), key=Term.cost, default=None)


def _first_unknown(sizes: Sizes) -> Dim:
    return next(element for element in sizes.elements if isinstance(element, Expr))


def _picked(sizes: Sizes, holder: Term, held: tuple[Dim, ...]) -> Term:
    indices = Sizes(tuple(map(held.index, sizes.elements)), sizes.shape)
    return Term(sizes, "Gather", [holder, constant(indices)], {"axis": 0})


def _outermost_operation(size: Dim, opset: int) -> tuple[str, Sequence[Dim]]:
    terms = all_terms(size)
    if len(terms) > 1:
        added = [term for term in terms if term[1] > 0]
        if 0 < len(added) < len(terms):
            return "Sub", (polynomial(added), polynomial(added) - size)
        return "Add", (polynomial(terms[:-1]), polynomial(terms[-1:]))
    ((atoms, factor),) = terms
    if factor != 1:
        return "Mul", (polynomial([(atoms, 1)]), factor)
    if len(atoms) > 1:
        return "Mul", (polynomial([(atoms[:-1], 1)]), atoms[-1].as_dim())
    if isinstance(call := atoms[0], Call):
        if call.function == "floordiv" and nonnegative(call.arguments[0]):
            return "Div", call.arguments
        if call.function in ("min", "max") and opset >= 12:  # before it, they take only floats
            return call.function.capitalize(), call.arguments
    return "", ()
