"""What happens to attention's scores between their product and the Softmax."""

import math
from typing import NamedTuple

import numpy as np

from ..._dims import product
from ..._graph import Node, Shape, Unknown, Value, dtypes, integers
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Number, Var, op
from ..._rewrite.queries import VIEW_OPS, either_order, scalar, with_scalar
from ..simplify.score_ranges import LARGEST, MASKED, has_open_key, value_range
from ..simplify.views import view

_MAX_STEPS = 8
_ABSORBING = -1e30  # in float32, adding a score to this changes nothing


class Bias(NamedTuple):
    """What is added to the scores or, given a condition, takes their place."""

    value: Value
    batch: Shape  # the scores' axes before queries and keys, at that point
    condition: Value | None = None
    fills_where: bool = True


class Scores(NamedTuple):
    product: Node
    scale: float = 1.0
    softcap: float | None = None
    biases: tuple[Bias, ...] = ()


def read_scores(value: Value, steps: int = _MAX_STEPS) -> Scores | None:
    node = value.made_only_by("MatMul", "Einsum", "Mul", "Div", "Add", "Where", *VIEW_OPS)
    if node is None or not steps:
        return None
    if node.op in ("MatMul", "Einsum"):
        return Scores(node)
    if node.op in ("Mul", "Div"):
        return _scaled(node, steps - 1)
    dims = value.fact.dims
    if node.op in VIEW_OPS:
        keeps_rows = node.inputs[0].fact.dims[-2:] == dims[-2:]
        return read_scores(node.inputs[0], steps - 1) if keeps_rows else None
    if node.op == "Add":
        readings = [(inner, Bias(bias, dims[:-2])) for inner, bias in either_order(node)]
    else:
        condition, yes, no = node.inputs
        readings = [
            (no, Bias(yes, dims[:-2], condition)),
            (yes, Bias(no, dims[:-2], condition, fills_where=False)),
        ]
    for inner, bias in readings:
        if inner.fact.dims[:-1] == dims[:-1] and (scores := read_scores(inner, steps - 1)):
            return scores._replace(biases=(*scores.biases, bias))
    return None


def _scaled(node: Node, steps: int) -> Scores | None:
    data, factor = without_factor(node.output)
    tanh = data.made_only_by("Tanh")
    scores = read_scores(tanh.inputs[0] if tanh else data, steps) if factor != 1 else None
    if scores is None or scores.biases or scores.softcap:
        return None
    return scores._replace(scale=scores.scale * factor, softcap=factor if tanh else None)


def without_factor(value: Value) -> tuple[Value, float]:
    """What a positive number multiplies, and that number."""
    node = value.made_by("Mul", "Div")
    found = with_scalar(node)
    if not node or not found or not 0 < found[1] < math.inf:
        return value, 1.0
    return found[0], found[1] if node.op == "Mul" else 1 / found[1]


def summed(biases: tuple[Bias, ...], batch: Shape, patch: Patch) -> Value:
    """One bias for them all, which broadcasts to `batch` and the queries and keys."""
    total = None
    for bias in biases:
        for value in filter(None, (bias.value, bias.condition)):
            _check_alignment(value, bias.batch, batch)
        if bias.condition is None:
            total = patch.add("Add", total, bias.value) if total else bias.value
        else:
            fill = _absorbing_fill(bias.value, len(biases) == 1, patch)
            kept = total or patch.constant(0, fill.fact.dtype)
            sides = (fill, kept) if bias.fills_where else (kept, fill)
            total = patch.add("Where", bias.condition, *sides)
    assert total
    has_finite_fill = any(bias.condition and scalar(bias.value) != -math.inf for bias in biases)
    # No finite float16 absorbs a score, which shows where a row is wholly masked.
    if has_finite_fill and total.fact.dtype == dtypes.FLOAT16 and not has_open_key(total):
        raise Unknown
    return total


def _check_alignment(value: Value, old: Shape, new: Shape) -> None:
    """The scores may have been reshaped, but not along the axes that a bias varies on."""
    sizes = value.fact.dims[:-2]
    varying = next((len(sizes) - axis for axis, size in enumerate(sizes) if size != 1), 0)
    if old[len(old) - varying :] != new[len(new) - varying :]:
        raise Unknown


def _absorbing_fill(fill: Value, is_alone: bool, patch: Patch) -> Value:
    """A number that gives the same weights if it is added to scores, rather than put for them."""
    number = scalar(fill)
    if number is None or not number <= MASKED:
        raise Unknown
    if number <= _ABSORBING or fill.fact.dtype == dtypes.FLOAT16:
        return fill
    if not is_alone:  # it would come to outweigh the other masks
        raise Unknown
    return patch.constant(_ABSORBING, fill.fact.dtype)


_condition, _fill = Var(), Number(-math.inf)
_shown_where, _hidden_where = op.Where(_condition, 0, _fill), op.Where(_condition, _fill, 0)


def as_mask(bias: Value, is_guarded: bool, patch: Patch) -> Value:
    """A mask with which Attention gives wholly masked rows what Softmax gave them.

    Attention gives zeros for a row of -inf, as a guard against NaN does. onnxruntime also gives
    zeros for a row of the lowest finite number, where Softmax weighs all keys alike.
    """
    low, dtype = value_range(bias)[0], bias.fact.dtype
    is_half = dtype == dtypes.FLOAT16
    is_safe = (low > -LARGEST[dtype] and not is_half) or has_open_key(bias)
    binary = (_shown_where | _hidden_where).match(bias, patch.opset)
    if binary and _shown_where in binary and (is_guarded or is_safe):
        return binary[_condition]
    if is_safe or (binary and is_guarded):
        return bias
    peak = patch.op.ReduceMax(bias, axes=[-1])
    if is_half:  # Softmax ignores a shift, without which float16 would round the scores away
        return patch.op.Sub(bias, patch.op.Max(peak, -LARGEST[dtype]) if is_guarded else peak)
    if not binary:
        bias = patch.op.Mul(bias, 1 - float(np.finfo(np.float32).epsneg))
    if low == -math.inf and not is_guarded:
        bias = patch.op.Add(bias, patch.op.Sub(peak, peak))  # NaN for such a row, and else 0
    return bias


def laid_out(mask: Value, batch: Shape, queries: Value, keys: Value, patch: Patch) -> Value:
    """With one axis for the heads. onnxruntime broadcasts neither over queries nor over keys."""
    dims = (1,) * (len(batch) + 2 - mask.fact.rank) + mask.fact.dims
    heads = dims[1:-2]
    if product(heads) != 1 and heads != batch[1:]:
        mask = patch.op.Expand(mask, [*integers(batch[1:]), 1, 1])
        heads = batch[1:]
    if len(batch) != 2 or mask.fact.rank < 2:
        mask = view(mask, (dims[0], product(heads), *dims[-2:]), patch)
    sizes = [
        patch.ints([1]) if size == value.fact.dims[2] else patch.size_of(value, 2)
        for size, value in zip(dims[-2:], (queries, keys), strict=True)
    ]
    if all(size.fact.contents == (1,) for size in sizes):
        return mask
    return patch.op.Expand(mask, patch.op.Concat(*sizes, axis=0))
