"""The operands of an Einsum with their labels, and how to arrange them for a MatMul."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from .._dims import Dim
from .._graph import Node, Unknown, Value, einsum_labels
from .patch import Patch


class Term(NamedTuple):
    """An operand of an Einsum, with the label of each axis."""

    value: Value
    labels: list[str]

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
    """Return the operands of an Einsum, and the labels of its output."""
    inputs, output = einsum_labels(node)
    return list(map(Term, node.inputs, inputs)), output


def arranged(b: Patch, term: Term, labels: Sequence[str]) -> Value:
    """Give a term with its axes in this order, and a size of 1 for each label that it lacks."""
    order = [term.labels.index(label) for label in labels if label in term.labels]
    missing = [axis for axis, label in enumerate(labels) if label not in term.labels]
    return b.unsqueeze(b.transpose(term.value, order), missing)


def as_product(b: Patch, left: Term, right: Term, wanted: list[str], like: list[str]) -> Product:
    """Arrange two terms that sum over one shared axis as the operands of a MatMul.

    `wanted` has the labels of the result, and `like` the order for the left term's other axes.
    """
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
