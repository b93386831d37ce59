"""Einsum, as sums, Transposes and MatMuls."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..._graph import Node, Unknown, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .building import product_of, reshape, transpose, unsqueeze, vector


class _Term(NamedTuple):
    value: Value
    labels: list[str]  # one for each axis

    def size(self, patch: Patch, label: str) -> Value:
        return patch.size_of(self.value, self.labels.index(label))


@lowering("Einsum")
def expand_einsum(node: Node, patch: Patch) -> Value | None:
    """An Einsum that takes no diagonal multiplies its operands in turn, by MatMul or Mul."""
    terms, wanted = _parsed(node)
    if any(len(set(term.labels)) < len(term.labels) for term in terms):
        return None
    result, *rest = terms
    while rest:
        other = rest.pop(0)
        needed = {*wanted, *(label for term in rest for label in term.labels)}
        left = _summed(patch, result, {*needed, *other.labels})
        right = _summed(patch, other, {*needed, *result.labels})
        result = _product(patch, left, right, needed)
    return _arranged(patch, _summed(patch, result, wanted), wanted)


def _parsed(node: Node) -> tuple[list[_Term], list[str]]:
    """The operands, and the labels of the output. Axes under `...` are numbered from the last."""
    given, arrow, output = node.attributes["equation"].replace(" ", "").partition("->")
    texts = given.split(",")
    if len(texts) != len(node.inputs):
        raise Unknown
    terms = [
        _Term(x, _labels(text, x.fact.rank)) for x, text in zip(node.inputs, texts, strict=True)
    ]
    unnamed = {label for term in terms for label in term.labels if label.isdigit()}
    if not arrow:
        output = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    named = len(output.replace("...", ""))
    return terms, _labels(output, named + len(unnamed) * ("..." in output))


def _labels(text: str, rank: int) -> list[str]:
    before, dots, after = text.partition("...")
    spare = rank - len(before) - len(after)
    if spare < 0 or (spare and not dots):
        raise Unknown
    return [*before, *map(str, reversed(range(spare))), *after]


def _summed(patch: Patch, term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    value = patch.op.ReduceSum(term.value, axes=axes, keepdims=0) if axes else term.value
    return _Term(value, [label for label in term.labels if label in kept])


def _arranged(patch: Patch, term: _Term, labels: Sequence[str]) -> Value:
    """With its axes in this order, and a size of 1 for each label that it lacks."""
    order = [term.labels.index(label) for label in labels if label in term.labels]
    missing = [axis for axis, label in enumerate(labels) if label not in term.labels]
    return unsqueeze(patch, transpose(patch, term.value, order), missing)


def _product(patch: Patch, left: _Term, right: _Term, needed: Collection[str]) -> _Term:
    shared = [label for label in left.labels if label in right.labels]
    inner = [label for label in shared if label not in needed]
    batch = [label for label in shared if label in needed]
    rows = [label for label in left.labels if label not in shared]
    columns = [label for label in right.labels if label not in shared]
    if not inner or any(_is_broadcast(left, right, label) for label in inner):
        labels = left.labels + columns
        product = patch.op.Mul(_arranged(patch, left, labels), _arranged(patch, right, labels))
        return _summed(patch, _Term(product, labels), needed)
    matrices = (
        _matrices(patch, left, batch, rows, inner),
        _matrices(patch, right, batch, inner, columns),
    )
    product = patch.op.MatMul(*matrices)
    sizes = [
        *(patch.size_of(product, axis) for axis in range(len(batch))),
        *(left.size(patch, label) for label in rows),
        *(right.size(patch, label) for label in columns),
    ]
    return _Term(reshape(patch, product, vector(patch, sizes)), batch + rows + columns)


def _is_broadcast(left: _Term, right: _Term, label: str) -> bool:
    sizes = [term.value.fact.dims[term.labels.index(label)] for term in (left, right)]
    return sizes.count(1) == 1


def _matrices(
    patch: Patch, term: _Term, batch: list[str], rows: list[str], columns: list[str]
) -> Value:
    groups = [*([label] for label in batch), rows, columns]
    sizes = [product_of(patch, [term.size(patch, label) for label in group]) for group in groups]
    return reshape(patch, _arranged(patch, term, batch + rows + columns), vector(patch, sizes))
