"""What a graph does with the elements of an input."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._dims import Dim
from ..._graph import Node, Value, dtypes

COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
RECURRENT = ("RNN", "GRU", "LSTM")

REARRANGING = frozenset(
    {"Cast", "Compress", "Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND"}
    | {"Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
    | {"ArrayFeatureExtractor", "Imputer", "ReduceMax"}
)
_WITH_A_NUMBER = frozenset({"Add", "Sub", "Mul", "Div", "Neg", "Floor", "Ceil"})
# The attributes in which ai.onnx.ml and TfIdfVectorizer list the numbers that matter to them.
_LISTS = ("cats_int64s", "keys_int64s", "keys_floats", "pool_int64s", "nodes_values", "offset")
_MASKING_FACTOR = 1e3  # from here on, a product is meant to drown a score
_MAX_LANDMARKS = 256
_STEPS = {op: [0, 1] if op == "Equal" else [0, 1, -1] for op in COMPARISONS}


@dataclass
class Uses:
    tables: list[Dim] = field(default_factory=list)  # the sizes of those that it indexes
    landmarks: list[float] = field(default_factory=list)  # numbers that the model looks for
    cases: list[float] = field(default_factory=list)  # on each side of those it is compared with
    is_mask: bool = False
    is_length: bool = False
    is_truncated: bool = False  # a float that becomes an integer, such as a picture's size
    is_factor: bool = False
    range_unit: float | None = None  # some tens of it keep the Ranges that it sets short


def uses_of(value: Value) -> Uses:
    uses = Uses()
    for node, place, is_shifted, scale in _readers(value):
        if node.op == "Range" and 0 < (unit := _range_unit(node, place) / scale) < np.inf:
            uses.range_unit = min(unit, uses.range_unit or unit)
        uses.is_mask |= _masks(node, place)
        uses.is_length |= _counts_steps(node, place)
        uses.is_truncated |= node.op == "Cast" and node.output.fact.dtype not in dtypes.FLOATS
        uses.is_factor |= node.op in ("Mul", "Div")
        if not is_shifted:
            uses.tables += _table_sizes(node, place)
            uses.landmarks += (marks := _landmarks(node, place))
            uses.cases += [mark + step for mark in marks for step in _STEPS.get(node.op, ())]
    uses.cases = list(dict.fromkeys(uses.cases))
    uses.landmarks = list(dict.fromkeys(uses.landmarks))[:_MAX_LANDMARKS]
    return uses


def _readers(value: Value) -> Iterator[tuple[Node, int, bool, float]]:
    """Each node that the elements reach, and at which input.

    With it come whether arithmetic has moved them, and the factor by which floats have grown.
    """
    pending, seen = [(value, False, 1.0)], {value}
    while pending:
        current, is_shifted, scale = pending.pop()
        for node in current.users:
            place = node.inputs.index(current)
            yield node, place, is_shifted, scale
            shifts = node.op in _WITH_A_NUMBER and _numbers_beside(node, place) is not None
            is_data = place == 0 or node.op == "Concat"
            if shifts or (is_data and node.op_type in REARRANGING):
                state = is_shifted or shifts, scale * _factor(node, place) or scale
                pending += [(each, *state) for each in node.outputs if each not in seen]
                seen.update(node.outputs)


def _factor(node: Node, place: int) -> float:
    if node.op not in ("Mul", "Div") or node.output.fact.dtype not in dtypes.FLOATS:
        return 1.0
    number = abs(float((_numbers_beside(node, place) or [1])[0])) or 1.0
    return 1 / number if node.op == "Div" else number


def _range_unit(node: Node, place: int) -> float:
    """For the start, the limit or the step of a Range."""
    tensors = (value.tensor for value in node.inputs)
    start, limit, step = (
        float(t.array().item()) if t and t.size == 1 and t.dtype != dtypes.STRING else guess
        for t, guess in zip(tensors, (0, 20, 1), strict=True)
    )
    return (abs(step) / 16, abs(step), abs(limit - start) / 400)[place]


def _numbers_beside(node: Node, place: int) -> list[float] | None:
    """The node's other operands, if each is one constant number."""
    others = [value.tensor for index, value in enumerate(node.inputs) if index != place]
    numbers = [t.array().item() for t in others if t and t.size == 1 and t.dtype != dtypes.STRING]
    return numbers if len(numbers) == len(others) else None


def _masks(node: Node, place: int) -> bool:
    if node.op == "Cast":
        return node.output.fact.dtype == dtypes.BOOL
    factors = _numbers_beside(node, place) if node.op == "Mul" else None
    return any(
        factor <= -_MASKING_FACTOR or factor >= _MASKING_FACTOR**3 for factor in factors or ()
    )


def _counts_steps(node: Node, place: int) -> bool:
    if node.op in RECURRENT:
        return place == 4
    if node.op in COMPARISONS:
        return _is_range(node.inputs[1 - place])
    if node.op == "Range":
        return bool(node.inputs[place].made_by("ReduceMax"))
    return node.op == "ReverseSequence" and place == 1


def _is_range(value: Value) -> bool:
    while maker := value.made_by(*REARRANGING):
        value = maker.inputs[0]
    if (tensor := value.tensor) and tensor.size > 2 and tensor.dtype in dtypes.NATIVE:
        return np.array_equal(tensor.array().ravel(), np.arange(tensor.size))
    return bool(value.made_by("Range"))


def _table_sizes(node: Node, place: int) -> list[Dim]:
    if node.op == "OneHot" and place == 0:
        return list(node.inputs[1].fact.known_elements or ())
    shape = node.inputs[0].fact.shape
    if place != 1 or not shape:
        return []
    if node.op in ("Gather", "GatherElements", "Scatter", "ScatterElements"):
        return [shape[node.attribute("axis", 0) % len(shape)]]
    return list(shape) if node.op in ("GatherND", "ScatterND") else []


def _landmarks(node: Node, place: int) -> list[float]:
    if node.op in COMPARISONS:
        return [n for n in _numbers_beside(node, place) or () if np.isfinite(float(n))]
    lists = (node.attribute(name) for name in _LISTS)
    return [number for numbers in lists if isinstance(numbers, tuple) for number in numbers]
