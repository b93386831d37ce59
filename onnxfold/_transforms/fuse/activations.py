"""Fusing the activations that exporters write as formulas."""

import math

from ..._graph import Node, Value, dtypes, operand, softmax_axes
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Number, Pattern, Var, op, rewrite
from ..._rewrite.queries import scalar, with_scalar
from ..._rewrite.rules import rule
from ..._shapes import reduced_axes

_CLAMP_TYPES = (dtypes.FLOAT, dtypes.FLOAT16)  # onnxruntime has no others for these ops


def _gelu(x: Var, tanh: Var) -> Pattern:
    exact = op.Erf(x / math.sqrt(2))
    approximate = op.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).named(tanh)
    return 0.5 * x * (1 + (exact | approximate))


@rewrite(_gelu, since=20)
def fuse_gelu(b: Patch, x: Value, tanh: Value | None) -> Value | None:
    """x/2 * (1 + erf(x/√2)), and its tanh approximation, are Gelu from opset 20."""
    return b.Gelu(x, approximate="tanh" if tanh else None)


def _hard_sigmoid(x: Var, y: Var, clip: Var) -> Pattern:
    clipped = op.Clip(x + 3, ...).named(clip)
    return clipped / 6 | y * clipped / 6


@rewrite(_hard_sigmoid)
def fuse_hard_sigmoid(b: Patch, x: Value, y: Value | None, clip: Value) -> Value | None:
    """Clip(x + 3, 0, 6) / 6 is HardSigmoid, also within a product."""
    if _limits(clip.node) != (0, 6):
        return None
    if x.fact.dtype not in _CLAMP_TYPES:
        b.decline("onnxruntime has HardSigmoid only for float32 and float16")
    gate = b.HardSigmoid(x, alpha=1 / 6, beta=0.5)
    return b.Mul(y, gate) if y else gate


@rewrite(lambda x: x * op.HardSigmoid(x, alpha=1 / 6, beta=0.5), since=14)
def fuse_hard_swish(b: Patch, x: Value) -> Value | None:
    """x * HardSigmoid(x) is HardSwish from opset 14."""
    return b.HardSwish(x)


@rewrite(lambda x, slope: x * op.Sigmoid(x | Number(slope) * x), since=24)
def fuse_swish(b: Patch, x: Value, slope: Value | None) -> Value | None:
    """x * Sigmoid(x), also with a slope, is Swish from opset 24."""
    if x.fact.dtype == dtypes.DOUBLE:
        b.decline("its attribute would round a float64 slope")
    if b.opset > 24:
        b.decline("onnxruntime 1.32 loads Swish in no opset after 24")
    return b.Swish(x, alpha=slope.number if slope else None)


def _softmax(x: Var, peak: Var, total: Var) -> Pattern:
    highest = op.ReduceMax(x, ..., keepdims=1).named(peak)
    exponential = op.Exp(x - (highest | op.Max(highest, -math.inf)))
    return exponential / op.ReduceSum(exponential, ..., keepdims=1).named(total)


@rewrite(_softmax)
def fuse_softmax(b: Patch, x: Value, peak: Value, total: Value) -> Value | None:
    """exp(x - max) over its sum, as JAX writes it, is Softmax."""
    axes = reduced_axes(total.node)
    if len(axes) != 1 or reduced_axes(peak.node) != axes:
        return None
    softmax = b.Softmax(x, axis=axes[0])
    if softmax_axes(softmax.node, b.opset) != axes:
        b.decline("before opset 13, Softmax also normalises all the later axes")
    return softmax


def _limits(node: Node) -> tuple[float, float] | None:
    """Return the constant bounds between which a Relu, Clip, Min or Max holds its data."""
    if node.op == "Relu":
        return 0, math.inf
    if node.op == "Clip":
        given = [operand(node, name) for name in ("min", "max")]
        low, high = (
            scalar(value) if value else absent
            for value, absent in zip(given, (-math.inf, math.inf), strict=True)
        )
    elif found := with_scalar(node):
        low, high = (found[1], math.inf) if node.op == "Max" else (-math.inf, found[1])
    else:
        return None
    return (low, high) if low is not None and high is not None and low <= high else None


@rule("Relu", "Clip", "Min", "Max")
def merge_clamps(b: Patch, outer: Node) -> Value | None:
    """Two of Relu, Clip, Min and Max in a row, with constant bounds, are one Clip."""
    inner = _clamped(outer).made_only_by("Relu", "Clip", "Min", "Max")
    if inner is None or outer.output.fact.dtype not in _CLAMP_TYPES:
        return None
    if inner.op == outer.op == "Relu":
        return inner.output
    first, second = _limits(inner), _limits(outer)
    if first is None or second is None:
        return None
    low, high = (float(min(max(bound, second[0]), second[1])) for bound in first)
    # A Clip's missing bound is the largest finite number, so it would not let infinity through.
    if not math.isfinite(low - high):
        return None
    return b.Clip(_clamped(inner), min=low, max=high)


def _clamped(node: Node) -> Value:
    found = with_scalar(node)
    return found[0] if found else node.inputs[0]


@rewrite(lambda condition, x, y: op.Where(op.Not(condition), x, y))
def swap_negated_where(b: Patch, condition: Value, x: Value, y: Value) -> Value | None:
    """A Where swaps its sides rather than negate its condition."""
    return b.remake(b.node, condition, y, x).output
