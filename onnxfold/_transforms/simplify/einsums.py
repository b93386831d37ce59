"""Einsums that are products of matrices."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from ..._dims import Dim
from ..._graph import Node, Unknown, Value, dtypes, einsum_labels
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule


class Term(NamedTuple):
    value: Value
    labels: list[str]  # one for each axis

    def dim(self, label: str) -> Dim:
        return self.value.fact.dims[self.labels.index(label)]

    def size(self, b: Patch, label: str) -> Value:
        return b.size_of(self.value, self.labels.index(label))


class Product(NamedTuple):
    """The operands of a MatMul, and the labels of its result."""

    left: Value
    right: Value
    labels: list[str]


def parsed(node: Node) -> tuple[list[Term], list[str]]:
    """The operands of an Einsum with their labels, and the labels of its output."""
    inputs, output = einsum_labels(node)
    return list(map(Term, node.inputs, inputs)), output


def arranged(b: Patch, term: Term, labels: Sequence[str]) -> Value:
    """With its axes in this order, and a size of 1 for each label that it lacks."""
    order = [term.labels.index(label) for label in labels if label in term.labels]
    missing = [axis for axis, label in enumerate(labels) if label not in term.labels]
    value = term.value if order == sorted(order) else b.Transpose(term.value, perm=order)
    return b.Unsqueeze(value, axes=missing) if missing else value


def as_product(b: Patch, left: Term, right: Term, wanted: list[str], like: list[str]) -> Product:
    """For terms that sum over one shared axis. `like` gives the order of the left one's others."""
    if any(len(set(term.labels)) < len(term.labels) for term in (left, right)):
        raise Unknown
    summed = {*left.labels, *right.labels} - set(wanted)
    rows = [label for label in like if label in left.labels and label in wanted]
    columns = [label for label in right.labels if label not in left.labels]
    if len(summed) != 1 or len(columns) != 1 or not rows or rows[-1] in right.labels:
        raise Unknown
    (inner,) = summed
    sizes = [term.dim(inner) for term in (left, right) if inner in term.labels]
    if len(sizes) < 2 or sizes[0] != sizes[1]:  # Einsum would broadcast a 1
        raise Unknown
    batch = list(dropwhile(lambda label: label not in right.labels, rows[:-1]))
    return Product(
        arranged(b, left, [*rows, inner]),
        arranged(b, right, [*batch, inner, *columns]),
        rows + columns,
    )


@rule("Einsum")
def einsum_into_matmul(b: Patch, node: Node) -> Value | None:
    """An Einsum is a MatMul, if only constants have to be transposed for it."""
    terms, wanted = parsed(node)
    if len(terms) != 2 or node.output.fact.dtype not in dtypes.FLOATS:
        return None
    left, right = terms[::-1] if set(wanted[-1:]) <= set(terms[0].labels) else terms
    product = as_product(b, left, right, wanted, like=wanted)
    moved = [t.value for t, new in zip((left, right), product, strict=False) if new is not t.value]
    if not all(value.tensor and b.may_rewrite(value) for value in moved):
        return None
    return b.MatMul(product.left, product.right)
