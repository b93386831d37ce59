"""Finding the values that float16 would spoil.

Measured ranges show what the samples reach. The graph shows what other inputs would: a mask that
no sample switched on, a position past 2,048, a variance of 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..._dims import Source
from ..._graph import Graph, Model, Node, Tensor, Value, dtypes
from ..._graph.op_kinds import REDUCTION_OPS
from ..._rewrite.queries import fill_of, scalar
from .flow import Flow, running_totals
from .masks import ABSORBING, can_shift_mask
from .sums import outgrowing, term_count
from .units import BOUNDING_OPS, LAYER_OPS, Unit, is_float32, is_weight

Peaks = Mapping[Value, float]
"""The largest finite magnitude of each computed value that had elements in some run."""

_LARGEST, _SMALLEST = 65504.0, 2.0**-14  # below the smallest, digits are lost
_HEADROOM = 4  # for inputs that go further than the samples
_LARGE_ANGLE = 16  # from here, rounding moves a sine by nearly 1%

_LIMITING = ("Clip", "Max", "Min")
_BIASED = ("Conv", "ConvTranspose", "Gemm", "LayerNormalization")
# These square their input, and their schemas do not say in which type.
_SQUARING = frozenset(
    {"GlobalLpPool", "InstanceNormalization", "LRN", "LpNormalization", "LpPool", "ReduceL2"}
    | {"MeanVarianceNormalization"}
)
# These are to square it in float32, which some runtimes ignore.
_STASHING = ("GroupNormalization", "LayerNormalization", "RMSNormalization")
_EXPONENTIATING = ("LogSoftmax", "ReduceLogSumExp", "Softmax")
# These add up within themselves, and give a result that does not show the sum.
_SUMMING = frozenset(
    {"GlobalAveragePool", "ReduceLogSum", "ReduceMean", *_EXPONENTIATING, *_SQUARING}
)
# Their result can be positive in float32, and so small that it is 0 in float16.
_VANISHING = frozenset(
    {"AveragePool", "GlobalAveragePool", "Pow", "Sigmoid", "Softmax", "Softplus", "Tanh"}
    | {"ReduceL1", "ReduceL2", "ReduceMean", "ReduceProd", "ReduceSum"}
)
# Inputs where a 0, or a number just below it, gives infinity or NaN.
_SINGULAR_INPUTS = {
    **dict.fromkeys(("Atanh", "Log", "Reciprocal", "ReduceLogSum", "Sqrt"), slice(1)),
    "Div": slice(1, 2),
}
_SCORES = {"Attention": slice(3, 4), "LogSoftmax": slice(1), "Softmax": slice(1)}
# Inputs where a small error picks another element or size.
_EXACT_INPUTS = {
    **dict.fromkeys(("Ceil", "Equal", "Floor", "Mod", "OneHot", "Round"), slice(2)),
    **dict.fromkeys(("NonMaxSuppression", "Range"), slice(None)),
    **dict.fromkeys(("GridSample", "MaxRoiPool", "Resize", "RoiAlign", "Upsample"), slice(1, None)),
}


class Reason(Enum):
    """Why a node stays float32."""

    KEPT = "It is kept, or reads an initializer that is kept or overridable."
    NO_KERNEL = "It has no float16 form in this opset, or none that runtimes share."
    TARGET = "The target does not take it in float16."
    QUANTIZED = "It belongs to a quantised layer, which a Cast would break up."
    OVERFLOW = "Its numbers are too large for float16, or too near its limit."
    UNDERFLOW = "Its numbers are too small for float16, or must not be rounded to 0."
    SIZE_OR_INDEX = "It works on sizes, indices or positions, which float16 rounds from 2,049 on."
    GROWTH = "It works on exponentials, sums of squares or sums over a dynamic size."
    NOT_REACHED = "No input reached it, so its range is unknown. Give test data that does."
    SHARED_WEIGHT = "It shares a weight with a node that stays float32."
    ACCURACY = "In float16 it moves the outputs too far. A looser --rtol or --atol converts more."
    FEWER_CASTS = "Converting it would only add Casts."
    MIXED_ALREADY = "The model has float16 layers already, so what is float32 is taken to be meant."

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


class Ranges(NamedTuple):
    """The peaks on the usual samples, and on extreme ones if there is no test data."""

    usual: Peaks
    loud: Peaks
    faint: Peaks


class Hazards:
    """The values of one model that must stay float32, and why."""

    def __init__(self, model: Model, units: Sequence[Unit], ranges: Ranges) -> None:
        graph, self._opset, self._ranges = model.graph, model.opset, ranges
        flow, nodes = Flow(graph), list(graph.walk())
        constants = self._constants = {v for unit in units for v in unit.inputs if v.tensor}
        self._stays = {value: why for value in constants if (why := _unfit_constant(value))}
        self._stays |= {v: why for v, peak in ranges.usual.items() if (why := _out_of_range(peak))}
        self._stays |= {v: Reason.OVERFLOW for v, peak in ranges.loud.items() if _overflows(peak)}
        huge = [value for value in constants if self._stays.get(value) is Reason.OVERFLOW]
        huge += [node.output for node in nodes if _unfit_fill(node) is Reason.OVERFLOW]
        masked, fed = flow.forward(huge, _carries), _fed_masks(graph, flow)
        self._mark(masked | fed, Reason.OVERFLOW)
        # Beside a number such as -1e9, float32 rounds the scores in a way that nothing can copy.
        middling = [value for value in huge if not _is_absorbing(value)]
        self._shiftable = masked - fed - flow.forward(middling, _carries)
        seeds = [(node.output, why) for node in nodes if (why := self._origin(node))]
        for reason in Reason:
            starts = (value for value, why in seeds if why is reason)
            self._mark(flow.forward(starts, _is_of_these_alone), reason)
        self._mark(outgrowing(graph, self._opset), Reason.GROWTH)
        self._mark(self._vanishing(nodes, flow), Reason.UNDERFLOW)
        quantized = (v for node in nodes if node.op == "DequantizeLinear" for v in node.outputs)
        self._stays |= dict.fromkeys(quantized, Reason.QUANTIZED)
        self._exact = flow.backward((v for n in nodes for v in self._exact_inputs(n)), _is_layer)
        # Rounded in every iteration, a total stops growing once its steps are small beside it.
        self._totals = {state.after for node in nodes for state in running_totals(node)}

    def of(self, unit: Unit) -> Reason | None:
        """Say why a unit must stay float32, if it must."""
        node = unit.node
        for value in unit.values:
            if value in self._stays:
                return self._stays[value]
        if not all(map(self._is_measured, unit.values)):
            return Reason.NOT_REACHED
        if not self._exact.isdisjoint(unit.outputs):
            return Reason.SIZE_OR_INDEX
        if not set(self._exact_inputs(node)).isdisjoint(unit.inputs):
            return Reason.SIZE_OR_INDEX
        if not self._totals.isdisjoint(unit.outputs):
            return Reason.GROWTH
        return self._within(node)

    def has_huge_mask(self, node: Node) -> bool:
        """Say whether it is an Attention that can be converted only by shifting its mask."""
        return can_shift_mask(node) and node.inputs[3] in self._shiftable

    def layer_weights(self) -> Iterator[Value]:
        """Yield the weights that only layers read, and that float16 holds well enough."""
        for value in self._constants:
            if is_weight(value) and value not in self._stays and all(map(_is_layer, value.users)):
                yield value

    def _within(self, node: Node) -> Reason | None:
        """Say why the products and sums within an op, which no run shows, need float32."""
        if node.op == "Attention":
            return _out_of_range(self._peak(node.inputs[0]) * self._peak(node.inputs[1]))
        if node.op in _STASHING:
            return Reason.OVERFLOW if _overflows(self._peak(node.inputs[0]) ** 2) else None
        if node.op not in _SUMMING:
            return None
        data, count = node.inputs[0], term_count(node, self._opset)
        if not isinstance(count, int):
            return Reason.GROWTH
        power = 2 if node.op in _SQUARING else 0 if node.op in _EXPONENTIATING else 1
        if _overflows(count * self._peak(data) ** power):
            return Reason.OVERFLOW
        faint = self._ranges.faint.get(data) or self._peak(data)
        return _out_of_range(min(faint, self._peak(data)) ** 2) if node.op in _SQUARING else None

    def _vanishing(self, nodes: Sequence[Node], flow: Flow) -> set[Value]:
        """Find the values that may be rounded to 0 before a logarithm, a root or a division."""
        singular = [value for node in nodes for value in _singular_inputs(node)]
        fragile = (node.output for node in nodes if _is_fragile(node) and is_float32(node.output))
        by_form = flow.forward(fragile, _is_of_these_alone) & flow.backward(singular, _is_layer)
        tiny = {value for value, peak in self._ranges.faint.items() if 0 < peak < _SMALLEST}
        return by_form | (tiny & flow.backward(singular, lambda n: tiny.isdisjoint(n.outputs)))

    def _mark(self, values: set[Value], reason: Reason) -> None:
        self._stays = dict.fromkeys(values, reason) | self._stays

    def _is_measured(self, value: Value) -> bool:
        return value in self._ranges.usual or bool(value.tensor) or 0 in (value.fact.shape or ())

    def _peak(self, value: Value) -> float:
        return max(self._ranges.usual.get(value, 0.0), self._ranges.loud.get(value, 0.0))

    def _origin(self, node: Node) -> Reason | None:
        """Say why its result, and what is computed from that alone, needs float32."""
        if not node.outputs or not is_float32(node.output):
            return None
        if node.op == "Range" or _casts_large_integers(node):
            return Reason.SIZE_OR_INDEX
        if node.op in ("CumSum", "Exp", "ReduceSumSquare") or _is_summed_square(node):
            return Reason.GROWTH
        if node.op in ("Add", *_LIMITING):
            tiny = (value for value in node.inputs if self._stays.get(value) is Reason.UNDERFLOW)
            if any(value.tensor for value in tiny):  # an epsilon, which keeps a divisor from 0
                return Reason.UNDERFLOW
        return _unfit_fill(node)

    def _exact_inputs(self, node: Node) -> list[Value]:
        if node.op == "Cast":
            return node.inputs if node.attribute("to") in dtypes.INTEGER_RANGES else []
        if node.op in ("Cos", "Sin", "Tan"):
            return node.inputs if self._peak(node.inputs[0]) > _LARGE_ANGLE else []
        return node.inputs[_EXACT_INPUTS.get(node.op, slice(0))]


def _overflows(peak: float, headroom: int = _HEADROOM) -> bool:
    return peak * headroom > _LARGEST


def _out_of_range(peak: float, headroom: int = _HEADROOM) -> Reason | None:
    if _overflows(peak, headroom):
        return Reason.OVERFLOW
    return Reason.UNDERFLOW if peak and peak < _SMALLEST else None


def _unfit(constant: Tensor) -> Reason | None:
    peak, is_whole, is_exact = 0.0, True, True
    for chunk in constant.chunks():
        numbers = np.frombuffer(chunk, "<f4")
        sizes = np.abs(numbers[np.isfinite(numbers)])
        peak = max(peak, float(sizes.max(initial=0)))
        is_whole = is_whole and bool((sizes == np.floor(sizes)).all())
        if is_whole and peak <= _LARGEST:
            is_exact = is_exact and bool((sizes == sizes.astype(np.float16)).all())
    rounds_integers = is_whole and not is_exact
    return _out_of_range(peak, headroom=1) or (Reason.SIZE_OR_INDEX if rounds_integers else None)


def _unfit_constant(value: Value) -> Reason | None:
    reason = _unfit(value.constant)
    return None if reason is Reason.UNDERFLOW and _is_offset(value) else reason


def _is_absorbing(huge: Value) -> bool:
    """Say whether the largest number in a constant or a fill leaves nothing of any score."""
    low, high, _ = (huge.tensor or fill_of(huge.node)).extremes()
    return max(-low, high) > ABSORBING * _LARGEST


def _is_offset(constant: Value) -> bool:
    """Say whether it is learned and only ever added, so that nothing is lost if it becomes 0."""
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
    return is_power and any(user.op in REDUCTION_OPS for user in node.output.users)


def _is_fragile(node: Node) -> bool:
    """Say whether rounding can make 0, or less, of a result that is positive in float32."""
    if node.op == "Mul":
        return all(value.source == Source.DATA for value in node.inputs)
    return node.op in _VANISHING


def _singular_inputs(node: Node) -> list[Value]:
    if node.op == "Pow":
        exponent = scalar(node.inputs[1])
        return node.inputs[:1] if exponent is None or exponent < 0 or exponent % 1 else []
    return node.inputs[_SINGULAR_INPUTS.get(node.op, slice(0))]


def _fed_masks(graph: Graph, flow: Flow) -> set[Value]:
    """Find what leads from an input to a Softmax's scores. The user may feed -3e38 there."""
    scores = {v for node in graph.walk() for v in node.inputs[_SCORES.get(node.op, slice(0))]}
    masks = set[Value]()
    for fed in filter(is_float32, graph.inputs):
        reached = flow.forward([fed], _carries)
        layers = (user for value in reached for user in value.users if _is_layer(user))
        is_data = any(not reached.isdisjoint(layer.inputs[:2]) for layer in layers)
        if not is_data and not reached.isdisjoint(scores):
            masks |= reached
    return masks


def _is_layer(node: Node) -> bool:
    """Say whether it mixes many elements, which an outer product, as of positions, does not."""
    if node.op == "MatMul":
        return (node.inputs[0].fact.shape or ())[-1:] != (1,)
    if node.op == "Einsum":
        return all(len(value.fact.shape or ()) > 1 for value in node.inputs)
    return node.op in LAYER_OPS


def _carries(node: Node, value: Value, _: set[Value]) -> bool:
    """Say whether a huge number that goes in may come out."""
    if node.op in _LIMITING:
        return value.tensor is None
    if node.op == "Div":
        return value is node.inputs[0]
    if _is_layer(node):
        return _is_bias(value, node)
    return node.op not in BOUNDING_OPS


def _is_bias(value: Value, node: Node) -> bool:
    return node.op in _BIASED and node.input(2) is value


def _is_of_these_alone(node: Node, _: Value, reached: set[Value]) -> bool:
    """Say whether a node works on no other float data, and keeps its size."""
    if node.op in BOUNDING_OPS or _is_layer(node):
        return False
    data = (value for value in node.inputs if is_float32(value) and value.source == Source.DATA)
    return reached.issuperset(data)
