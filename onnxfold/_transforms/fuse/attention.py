"""softmax(QKᵀ + mask) V as Attention, in the forms that onnxruntime's kernel takes."""

import math

from ..._dims import at_most, product
from ..._graph import QUANTIZATION_OPS, Node, Shape, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Match, Op, Pattern, Shared, Var, fusion, op
from ..._shapes import Assumption, reduced_axes
from ..simplify.einsums import Term, arranged, as_product, parsed
from ..simplify.views import view
from .scores import Bias, as_mask, laid_out, read_scores, summed, without_factor

scores, values = Var(), Var()
softmax = op.Softmax(op.Cast(scores, to=dtypes.FLOAT) | scores)


def _guarded(weights: Pattern) -> Pattern:
    return op.Where(op.IsNaN(weights), 0, weights)


narrowed = op.Cast(softmax)
guarded = _guarded(softmax | narrowed) | op.Cast(_guarded(softmax))
# jax2onnx masks after the Softmax, and makes each row that has a key left sum to 1 again.
shown = Var()
kept = softmax * Shared(op.Cast(shown))
total = op.ReduceSum(kept, ..., keepdims=1)
has_key = op.Greater(total, 0)
renormalized = op.Where(has_key, kept / op.Where(has_key, total, 1), 0)
weights = guarded | softmax | narrowed | renormalized


@fusion(
    Op(("MatMul", "Einsum"), weights, values) | op.Einsum(values, weights),
    since=23,
    needs=["merge-transposes"],
)
def fuse_attention(found: Match, patch: Patch) -> Value | None:
    """softmax(QKᵀ + mask) V is Attention from opset 23."""
    layer, fact, read = found.node(softmax), found[scores].fact, read_scores(found[scores])
    if read is None or fact.rank < 3 or fact.axis(layer.attribute("axis", -1)) != fact.rank - 1:
        return None
    if fact.dtype not in (dtypes.FLOAT, dtypes.FLOAT16) or found[values].fact.dtype != fact.dtype:
        return None
    if found[values].fact.rank < 2:
        return None
    # Runtimes find their low-precision kernels by the ops around these.
    if any(value.made_by(*QUANTIZATION_OPS) for value in (*read.product.inputs, found[values])):
        return None
    if renormalized in found:
        read = read._replace(biases=(*read.biases, _late_mask(found, patch)))
    is_guarded = guarded in found or renormalized in found
    q, k, factor = _queries_and_keys(read.product, patch)
    v, labels = _values(patch.subject, found[weights], found[values], patch)
    # Unless the lengths are known to agree, a mask may have broadcast a single key.
    if fact.dims[:-1] != q.fact.dims[:-1] or k.fact.dims[-2] not in (
        fact.dims[-1],
        v.fact.dims[-2],
    ):
        return None
    result = (*q.fact.dims[:-1], v.fact.dims[-1])
    batch = max((q.fact.dims[:-2], *(bias.batch for bias in read.biases)), key=len)
    q, k, v = _by_head(q, k, v, batch, patch)
    inputs = [q, k, v]
    if read.biases:
        mask = as_mask(summed(read.biases, batch, patch), is_guarded, patch)
        inputs.append(laid_out(mask, batch, q, k, patch))
    if read.biases or is_guarded:
        patch.context.assumptions.add(Assumption.ORDINARY_SCORES)
    is_widened = layer.output.fact.dtype != fact.dtype
    attended = patch.add(
        "Attention",
        *inputs,
        scale=read.scale * factor,
        softcap=read.softcap,
        softmax_precision=dtypes.FLOAT if is_widened else None,
    )
    attended = view(attended, result, patch)
    return arranged(patch, Term(attended, labels), parsed(patch.subject)[1]) if labels else attended


def _late_mask(found: Match, patch: Patch) -> Bias:
    fact = found[scores].fact
    if found[shown].fact.dtype != dtypes.BOOL or found[kept].fact.dims != fact.dims:
        raise Unknown
    if reduced_axes(found.node(total)) != [fact.rank - 1]:
        raise Unknown
    hidden = patch.constant(-math.inf, fact.dtype)
    return Bias(hidden, fact.dims[:-2], found[shown], fills_where=False)


def _queries_and_keys(node: Node, patch: Patch) -> tuple[Value, Value, float]:
    """Each with a row for each position, and the product of their constant factors."""
    if len(node.inputs) != 2:
        raise Unknown
    (q, first), (k, second) = map(without_factor, node.inputs)
    if node.op == "Einsum":
        (left, right), wanted = parsed(node)
        left, right = left._replace(value=q), right._replace(value=k)
        left, right = (right, left) if wanted[-1] in left.labels else (left, right)
        q, k, _ = as_product(patch, left, right, wanted, like=wanted)
    rank = k.fact.rank
    if rank != q.fact.rank:
        raise Unknown
    return q, patch.op.Transpose(k, perm=[*range(rank - 2), rank - 1, rank - 2]), first * second


def _values(node: Node, weights: Value, values: Value, patch: Patch) -> tuple[Value, list[str]]:
    """With a row for each position. For an Einsum, also the labels of the product."""
    if node.op == "MatMul":
        return values, []
    terms, wanted = parsed(node)
    left, right = terms if node.inputs[0] is weights else terms[::-1]
    rows, values, labels = as_product(patch, left, right, wanted, like=left.labels)
    if rows is not weights:
        raise Unknown
    return values, labels


def _by_head(q: Value, k: Value, v: Value, batch: Shape, patch: Patch) -> list[Value]:
    """With four axes: the first of `batch`, all its others as heads, positions and features."""
    own, shared = q.fact.dims[:-2], k.fact.dims[:-2]
    if v.fact.dims[:-2] != shared:
        raise Unknown
    heads = kv_heads = integers((product(batch[1:]),))[0]
    if shared != own:  # neighbouring heads may share their keys and values
        split = next(axis for axis in range(len(own)) if own[axis] != shared[axis])
        if batch != own or not split or product(shared[split:]) != 1:
            raise Unknown
        kv_heads = integers((product(shared[1:]),))[0]
    shapes = [
        (batch[0], n, *x.fact.dims[-2:]) for x, n in ((q, heads), (k, kv_heads), (v, kv_heads))
    ]
    # The kernel refuses empty operands. Keys that include the queries' own positions have some.
    cached = at_most(shapes[0][2], shapes[1][2])
    if not _has_elements(shapes[0], patch) or not (cached or _has_elements(shapes[1], patch)):
        raise Unknown
    return [view(value, shape, patch) for value, shape in zip((q, k, v), shapes, strict=True)]


def _has_elements(shape: Shape, patch: Patch) -> bool:
    return all(patch.context.is_nonzero(size, shape) for size in shape)
