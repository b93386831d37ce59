"""Lowerings of the ops on matrices: Gemm, MatMul, Det and Einsum."""

from collections.abc import Collection
from functools import reduce

from ..._dims import equal
from ..._graph import Node, Value, dtypes
from ..._rewrite.einsums import Term, arranged, parsed
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from .axes import counting, lengths, number, plus, regrouped
from .low_rank import known_sizes, sizes_of

_MAX_DETERMINANT = 3  # the terms grow as the factorial, and so does the rounding error


@lowering("Gemm")
def gemm_as_matmul(b: Patch, node: Node) -> Value:
    """Gemm is `alpha * MatMul(a, b) + beta * c`."""
    left, right = node.inputs[:2]
    has_fraction = node.attribute("alpha") % 1 or node.attribute("beta") % 1
    if has_fraction and left.fact.dtype in dtypes.INTEGER_RANGES:
        b.decline("it scales integers by a fraction")
    left = _transposed(b, left) if node.attribute("transA") else left
    right = _transposed(b, right) if node.attribute("transB") else right
    y = b.Mul(b.MatMul(left, right), node.attribute("alpha"))
    if (bias := node.input(2)) and (beta := node.attribute("beta")):
        return b.Add(y, b.Mul(bias, beta))
    return y


def _transposed(b: Patch, matrices: Value) -> Value:
    *batch, rows, columns = range(matrices.fact.rank)
    return b.Transpose(matrices, perm=[*batch, columns, rows])


@lowering("MatMul")
def multiply_vector_as_row(b: Patch, node: Node) -> Value | None:
    """A vector times matrices is a row times matrices."""
    vector, matrices = node.inputs
    if vector.fact.rank != 1 or matrices.fact.rank < 2:
        return None
    rows = b.MatMul(b.Unsqueeze(vector, axes=[0]), matrices)
    return b.Squeeze(rows, axes=[matrices.fact.rank - 2])


@lowering("MatMul")
def integer_product_as_sum(b: Patch, node: Node) -> Value | None:
    """A MatMul of integers is a Mul and a ReduceSum."""
    left, right = node.inputs
    if left.fact.dtype not in dtypes.INTEGER_RANGES or min(left.fact.rank, right.fact.rank) < 2:
        return None
    rows = b.Unsqueeze(left, axes=[left.fact.rank])
    terms = b.Mul(rows, b.Unsqueeze(right, axes=[right.fact.rank - 2]))
    return b.ReduceSum(terms, axes=[terms.fact.rank - 2], keepdims=0)


@lowering("MatMul")
def matmul_as_gemm(b: Patch, node: Node) -> Value | None:
    """A MatMul by one matrix is a Gemm, with all the rows of its first operand in one matrix."""
    x, matrix = node.inputs
    if matrix.fact.rank != 2:
        return None
    *front, inner = lengths(b, x)
    product = b.Gemm(regrouped(b, x, front, inner), matrix, 0 if b.opset < 11 else None)
    return regrouped(b, product, *front, lengths(b, matrix)[1])


@lowering("MatMul")
def matmul_as_conv(b: Patch, node: Node) -> Value | None:
    """A MatMul by a constant matrix is a Conv with a kernel of 1, and an image for each row."""
    x, matrix = node.inputs
    if matrix.tensor is None or matrix.fact.rank != 2 or x.fact.dtype == dtypes.DOUBLE:
        return None  # few runtimes have a Conv of doubles
    front, (inner, columns) = lengths(b, x)[:-1], sizes_of(matrix)
    weights = b.reshape(b.Transpose(matrix, perm=[1, 0]), [columns, inner, 1, 1])
    y = b.Conv(regrouped(b, x, front, inner, 1, 1), weights, kernel_shape=[1, 1])
    return regrouped(b, y, *front, columns)


@lowering("Det")
def expand_determinant(b: Patch, node: Node) -> Value:
    """The determinant of a small matrix is the sum of its first row times their cofactors."""
    x, rank = node.inputs[0], node.inputs[0].fact.rank
    (size,) = known_sizes(x.fact.dims[-1:])
    if size > _MAX_DETERMINANT:
        b.decline(f"its matrices have over {_MAX_DETERMINANT} rows")
    wide = b.cast(x, dtypes.FLOAT) if x.fact.dtype == dtypes.FLOAT16 else x

    def minor(columns: list[int]) -> Value:
        row = b.Gather(wide, size - len(columns), axis=rank - 2)
        terms = [b.Gather(row, column, axis=rank - 2) for column in columns]
        if len(columns) == 1:
            return terms[0]
        terms = [b.Mul(t, minor(columns[:at] + columns[at + 1 :])) for at, t in enumerate(terms)]
        return b.Sub(reduce(b.Add, terms[::2]), reduce(b.Add, terms[1::2]))

    return b.cast(minor(list(range(size))), x.fact.dtype)


@lowering("Einsum")
def expand_einsum(b: Patch, node: Node) -> Value:
    """An Einsum multiplies its operands in turn, by MatMul or Mul."""
    terms, wanted = parsed(node)
    result, *rest = (_diagonal(b, term) for term in terms)
    while rest:
        other = rest.pop(0)
        needed = {*wanted, *(label for term in rest for label in term.labels)}
        left = _summed(b, result, {*needed, *other.labels})
        right = _summed(b, other, {*needed, *result.labels})
        result = _product(b, left, right, needed)
    return arranged(b, _summed(b, result, wanted), wanted)


def _diagonal(b: Patch, term: Term) -> Term:
    """Keep only the diagonal of any two axes that have one label."""
    value, labels = term
    while label := next((each for each in labels if labels.count(each) > 1), None):
        pair = [axis for axis, each in enumerate(labels) if each == label][:2]
        others, sizes = [a for a in range(len(labels)) if a not in pair], lengths(b, value)
        size = sizes[pair[0]]
        flat = regrouped(
            b, b.transpose(value, others + pair), *(sizes[a] for a in others), [size] * 2
        )
        places = b.Mul(counting(b, size), number(b, plus(b, size, 1)))
        value, labels = (
            b.Gather(flat, places, axis=len(others)),
            [*(labels[a] for a in others), label],
        )
    return Term(value, labels)


def _summed(b: Patch, term: Term, kept: Collection[str]) -> Term:
    """Sum over the axes whose labels are not kept."""
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    value = b.ReduceSum(term.value, axes=axes, keepdims=0) if axes else term.value
    return Term(value, [label for label in term.labels if label in kept])


def _product(b: Patch, left: Term, right: Term, needed: Collection[str]) -> Term:
    """Multiply two terms, and sum over the shared axes that are not needed later."""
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
    first = _matrices(b, left, batch, rows, inner)
    product = b.MatMul(first, _matrices(b, right, batch, inner, columns))
    sizes = [
        *(b.size_of(product, axis) for axis in range(len(batch))),
        *(left.size(b, label) for label in rows),
        *(right.size(b, label) for label in columns),
    ]
    return Term(b.reshape(product, b.vector(sizes)), batch + rows + columns)


def _is_broadcast(left: Term, right: Term, label: str) -> bool:
    return [left.dim(label), right.dim(label)].count(1) == 1


def _stretched(b: Patch, term: Term, other: Term, inner: list[str]) -> Term:
    """Expand each summed axis that may be 1, which Einsum broadcasts and MatMul does not."""
    doubtful = [
        label
        for label in inner
        # untestable: the first test only spares an Expand that would be removed again
        if term.dim(label) != other.dim(label) and equal(term.dim(label), 1) is not False
    ]
    if not doubtful:
        return term
    sizes = [other.size(b, label) if label in doubtful else 1 for label in term.labels]
    return Term(b.Expand(term.value, b.vector(sizes)), term.labels)


def _matrices(b: Patch, term: Term, batch: list[str], rows: list[str], columns: list[str]) -> Value:
    """View a term as a batch of matrices, with the axes of the rows and of the columns joined."""
    groups = [*([label] for label in batch), rows, columns]
    sizes = [b.product_of([term.size(b, label) for label in group]) for group in groups]
    return b.reshape(arranged(b, term, batch + rows + columns), b.vector(sizes))
