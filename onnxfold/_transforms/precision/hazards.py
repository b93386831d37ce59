"""What float16 would spoil.

Measured ranges show what the samples reach. The graph shows what other inputs would: a mask that
no sample switched on, a position past 2,048, a variance of 0.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..._dims import Source
from ..._graph import REDUCTIONS, Graph, Node, Tensor, Value, dtypes
from .flow import Flow, carried
from .reasons import Reason
from .units import LAYER_OPS, Unit, is_float32

Peaks = Mapping[Value, float]
"""The largest finite magnitude of each computed value that had elements in some run."""

LARGEST, SMALLEST = 65504.0, 2.0**-14  # below the smallest, digits are lost
HEADROOM = 4  # for inputs that go further than the samples
_LARGE_ANGLE = 16  # from here, rounding moves a sine by nearly 1%

_LIMITING = ("Clip", "Max", "Min")
# Their results are of a modest size, whatever goes in.
_BOUNDING = frozenset(
    {"Cos", "Log", "LogSoftmax", "Sigmoid", "Sin", "Softmax", "Tanh"}
    | {"GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"}
)
_BIASED = ("Conv", "ConvTranspose", "Gemm", "LayerNormalization")
_SUMS = ("ReduceL1", "ReduceProd", "ReduceSum")
# These square their input, and their schemas do not say in which type.
_SQUARING = frozenset(
    {"GlobalLpPool", "InstanceNormalization", "LRN", "LpNormalization", "LpPool", "ReduceL2"}
    | {"MeanVarianceNormalization"}
)
# Inputs where a small error picks another element or size.
_EXACT_INPUTS = {
    **dict.fromkeys(("Ceil", "Equal", "Floor", "Mod", "OneHot", "Round"), slice(2)),
    **dict.fromkeys(("NonMaxSuppression", "Range"), slice(None)),
    **dict.fromkeys(("GridSample", "MaxRoiPool", "Resize", "RoiAlign", "Upsample"), slice(1, None)),
}


class Hazards:
    def __init__(self, graph: Graph, units: Sequence[Unit], peaks: Peaks) -> None:
        self._peaks, flow, nodes = peaks, Flow(graph), list(graph.walk())
        constants = {value for unit in units for value in unit.inputs if value.tensor}
        self._wide = {value: why for value in constants if (why := _unfit_constant(value))}
        self._wide |= {v: why for v, peak in peaks.items() if (why := _out_of_range(peak))}
        huge = [value for value in constants if self._wide.get(value) is Reason.OVERFLOW]
        huge += [node.output for node in nodes if _unfit_fill(node) is Reason.OVERFLOW]
        self._mark(flow.forward(huge, _carries), Reason.OVERFLOW)
        seeds = [(node.output, why) for node in nodes if (why := self._starts(node))]
        for reason in Reason:
            starts = (value for value, why in seeds if why is reason)
            self._mark(flow.forward(starts, _is_of_these_alone), reason)
        quantized = (v for node in nodes if node.op == "DequantizeLinear" for v in node.outputs)
        self._wide |= dict.fromkeys(quantized, Reason.QUANTIZED)
        self._exact = flow.backward((v for n in nodes for v in self._exact_inputs(n)), _is_layer)
        self._totals = {end for node in nodes for end in _running_totals(node)}

    def of(self, unit: Unit) -> Reason | None:
        node = unit.node
        for value in unit.values:
            if value in self._wide:
                return self._wide[value]
        if not all(map(self._is_measured, unit.values)):
            return Reason.NOT_REACHED
        if not self._exact.isdisjoint(unit.outputs):
            return Reason.SIZE_OR_INDEX
        if not set(self._exact_inputs(node)).isdisjoint(unit.inputs):
            return Reason.SIZE_OR_INDEX
        if not self._totals.isdisjoint(unit.outputs):
            return Reason.GROWTH
        return _out_of_range(self._inner_peak(node))

    def _inner_peak(self, node: Node) -> float:
        """Of the products within an op, which no run shows."""
        if node.op == "Attention":
            return self._peak(node.inputs[0]) * self._peak(node.inputs[1])
        return self._peak(node.inputs[0]) ** 2 if node.op in _SQUARING else 0.0

    def _mark(self, values: set[Value], reason: Reason) -> None:
        self._wide = dict.fromkeys(values, reason) | self._wide

    def _is_measured(self, value: Value) -> bool:
        return value in self._peaks or value.tensor is not None or 0 in (value.fact.shape or ())

    def _peak(self, value: Value) -> float:
        return self._peaks.get(value, 0.0)

    def _starts(self, node: Node) -> Reason | None:
        """Why its result, and what is computed from that alone, needs float32."""
        if not node.outputs or not is_float32(node.output):
            return None
        if node.op == "Range" or _casts_large_integers(node):
            return Reason.SIZE_OR_INDEX
        if node.op in ("CumSum", "Exp", "ReduceSumSquare"):
            return Reason.GROWTH
        if _is_summed_square(node) or _is_open_ended_sum(node):
            return Reason.GROWTH
        if node.op in ("Add", *_LIMITING):
            tiny = (value for value in node.inputs if self._wide.get(value) is Reason.UNDERFLOW)
            if any(value.tensor for value in tiny):  # an epsilon, which keeps a divisor from 0
                return Reason.UNDERFLOW
        return _unfit_fill(node)

    def _exact_inputs(self, node: Node) -> list[Value]:
        if node.op == "Cast":
            return node.inputs if node.attribute("to") in dtypes.INTEGER_RANGES else []
        if node.op in ("Cos", "Sin", "Tan"):
            return node.inputs if self._peak(node.inputs[0]) > _LARGE_ANGLE else []
        return node.inputs[_EXACT_INPUTS.get(node.op, slice(0))]


def _out_of_range(peak: float, headroom: int = HEADROOM) -> Reason | None:
    if peak * headroom > LARGEST:
        return Reason.OVERFLOW
    return Reason.UNDERFLOW if peak and peak < SMALLEST else None


def _unfit(constant: Tensor) -> Reason | None:
    peak, is_whole, is_exact = 0.0, True, True
    for chunk in constant.chunks():
        numbers = np.frombuffer(chunk, "<f4")
        sizes = np.abs(numbers[np.isfinite(numbers)])
        peak = max(peak, float(sizes.max(initial=0)))
        is_whole = is_whole and bool((sizes == np.floor(sizes)).all())
        if is_whole and peak <= LARGEST:
            is_exact = is_exact and bool((sizes == sizes.astype(np.float16)).all())
    rounds_integers = is_whole and not is_exact
    return _out_of_range(peak, headroom=1) or (Reason.SIZE_OR_INDEX if rounds_integers else None)


def _unfit_constant(value: Value) -> Reason | None:
    reason = _unfit(value.constant)
    return None if reason is Reason.UNDERFLOW and _is_offset(value) else reason


def _is_offset(constant: Value) -> bool:
    """Whether it is learned and only ever added, so that nothing is lost if it becomes 0."""
    tensor = constant.constant
    if tensor.is_filled_with(np.frombuffer(tensor.read(0, 4), "<f4").item()):
        return False  # an epsilon
    return all(
        user.op in ("Add", "Concat", "Sub") or _is_bias(constant, user) for user in constant.users
    )


def _unfit_fill(node: Node) -> Reason | None:
    fill = node.attribute("value") if node.op == "ConstantOfShape" else None
    return _unfit(fill) if fill and fill.dtype == dtypes.FLOAT else None


def _casts_large_integers(node: Node) -> bool:
    source = node.inputs[0].fact.dtype if node.op == "Cast" else dtypes.UNKNOWN
    return source in dtypes.INTEGER_RANGES and not dtypes.holds_all(dtypes.FLOAT16, source)


def _is_summed_square(node: Node) -> bool:
    is_power = node.op == "Pow" or (node.op == "Mul" and node.inputs[0] is node.inputs[1])
    return is_power and any(user.op in REDUCTIONS for user in node.output.users)


def _is_open_ended_sum(node: Node) -> bool:
    """Whether it adds up more elements for larger inputs."""
    if node.op not in _SUMS:
        return False
    before, after = node.inputs[0].fact.shape, node.output.fact.shape
    if before is None or after is None:
        return True
    return sum(not isinstance(n, int) for n in before) > sum(not isinstance(n, int) for n in after)


def _running_totals(node: Node) -> Iterator[Value]:
    """Rounded on every trip, a total stops growing once its steps are small beside it."""
    for start, end in carried(node):
        if (step := end.made_by("Add", "Sub")) and start in step.inputs:
            yield end


def _is_layer(node: Node) -> bool:
    """An outer product, as of positions and frequencies, is plain arithmetic."""
    if node.op == "MatMul":
        return (node.inputs[0].fact.shape or ())[-1:] != (1,)
    if node.op == "Einsum":
        return all(len(value.fact.shape or ()) > 1 for value in node.inputs)
    return node.op in LAYER_OPS


def _carries(node: Node, value: Value, _: set[Value]) -> bool:
    """Whether a huge number that goes in may come out."""
    if node.op in _LIMITING:
        return value.tensor is None
    if node.op == "Div":
        return value is node.inputs[0]
    if _is_layer(node):
        return _is_bias(value, node)
    return node.op not in _BOUNDING


def _is_bias(value: Value, node: Node) -> bool:
    return node.op in _BIASED and node.input(2) is value


def _is_of_these_alone(node: Node, _: Value, reached: set[Value]) -> bool:
    if node.op in _BOUNDING or _is_layer(node):
        return False
    data = (value for value in node.inputs if is_float32(value) and value.source == Source.DATA)
    return reached.issuperset(data)
