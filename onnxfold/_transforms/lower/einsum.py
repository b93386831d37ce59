"""Einsum, as sums, Transposes and MatMuls."""

from collections.abc import Collection

from ..._dims import equal
from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..simplify.einsums import Term, arranged, parsed


@lowering("Einsum")
def expand_einsum(b: Patch, node: Node) -> Value | None:
    """An Einsum that takes no diagonal multiplies its operands in turn, by MatMul or Mul."""
    terms, wanted = parsed(node)
    if any(len(set(term.labels)) < len(term.labels) for term in terms):
        return None
    result, *rest = terms
    while rest:
        other = rest.pop(0)
        needed = {*wanted, *(label for term in rest for label in term.labels)}
        left = _summed(b, result, {*needed, *other.labels})
        right = _summed(b, other, {*needed, *result.labels})
        result = _product(b, left, right, needed)
    return arranged(b, _summed(b, result, wanted), wanted)


def _summed(b: Patch, term: Term, kept: Collection[str]) -> Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    value = b.ReduceSum(term.value, axes=axes, keepdims=0) if axes else term.value
    return Term(value, [label for label in term.labels if label in kept])


def _product(b: Patch, left: Term, right: Term, needed: Collection[str]) -> Term:
    shared = [label for label in left.labels if label in right.labels]
    inner = [label for label in shared if label not in needed]
    batch = [label for label in shared if label in needed]
    rows = [label for label in left.labels if label not in shared]
    columns = [label for label in right.labels if label not in shared]
    if not inner or any(_is_broadcast(left, right, label) for label in inner):
        labels = left.labels + columns
        product = b.Mul(arranged(b, left, labels), arranged(b, right, labels))
        return _summed(b, Term(product, labels), needed)
    left, right = _stretched(b, left, right, inner), _stretched(b, right, left, inner)
    matrices = (
        _matrices(b, left, batch, rows, inner),
        _matrices(b, right, batch, inner, columns),
    )
    product = b.MatMul(*matrices)
    sizes = [
        *(b.size_of(product, axis) for axis in range(len(batch))),
        *(left.size(b, label) for label in rows),
        *(right.size(b, label) for label in columns),
    ]
    return Term(b.reshape(product, b.vector(sizes)), batch + rows + columns)


def _is_broadcast(left: Term, right: Term, label: str) -> bool:
    return [left.dim(label), right.dim(label)].count(1) == 1


def _stretched(b: Patch, term: Term, other: Term, inner: list[str]) -> Term:
    """Einsum broadcasts a summed axis whose size turns out to be 1, and MatMul does not."""
    doubtful = [
        label
        for label in inner
        if term.dim(label) != other.dim(label) and equal(term.dim(label), 1) is not False
    ]
    if not doubtful:
        return term
    sizes = [other.size(b, label) if label in doubtful else 1 for label in term.labels]
    return Term(b.Expand(term.value, b.vector(sizes)), term.labels)


def _matrices(b: Patch, term: Term, batch: list[str], rows: list[str], columns: list[str]) -> Value:
    groups = [*([label] for label in batch), rows, columns]
    sizes = [b.product_of([term.size(b, label) for label in group]) for group in groups]
    return b.reshape(arranged(b, term, batch + rows + columns), b.vector(sizes))
