"""Finding what a graph does with the elements of an input."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._dims import Dim
from ..._graph import Node, Unknown, Value, behind, dtypes, reachable
from ..._graph.op_kinds import COMPARISON_OPS, MOVING_OPS, RECURRENT_OPS
from ..._rewrite.queries import scalar

# Most elements of their results are those of the first input, or of any input of a Concat.
PASSING_OPS = MOVING_OPS | {
    *("Cast", "Concat", "Pad", "ReduceMax"),
    *("ai.onnx.ml::ArrayFeatureExtractor", "ai.onnx.ml::Imputer"),
}
# The attributes in which ai.onnx.ml and TfIdfVectorizer list the numbers that matter to them.
_LISTS = ("cats_int64s", "keys_int64s", "keys_floats", "pool_int64s", "nodes_values", "offset")
_MASKING_FACTOR = 1e3  # from here on, a product is meant to drown a score
_MAX_SPECIAL_NUMBERS = 256
_STEPS = {op: [0, 1] if op == "Equal" else [0, 1, -1] for op in COMPARISON_OPS}


@dataclass
class Uses:
    """What an input is used for, which tells the elements that suit it."""

    tables: list[Dim] = field(default_factory=list)  # the sizes of those that it indexes
    special_numbers: list[float] = field(default_factory=list)  # that the model looks for
    cases: list[float] = field(default_factory=list)  # on each side of those it is compared with
    is_mask: bool = False
    is_length: bool = False  # of each sequence in a batch
    is_truncated: bool = False  # a float that becomes an integer, such as an image's size
    is_factor: bool = False  # in a Mul or a Div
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
            numbers = _special_numbers(node, place)
            uses.special_numbers += numbers
            uses.cases += [each + step for each in numbers for step in _STEPS.get(node.op, ())]
    uses.cases = list(dict.fromkeys(uses.cases))
    uses.special_numbers = list(dict.fromkeys(uses.special_numbers))[:_MAX_SPECIAL_NUMBERS]
    return uses


def _readers(value: Value) -> Iterator[tuple[Node, int, bool, float]]:
    """Yield each node that the elements reach, and at which input.

    With it come whether arithmetic has moved them, and the factor by which floats have grown.
    """
    states = {value: (False, 1.0)}

    def later(current: Value) -> Iterator[Value]:
        is_shifted, scale = states[current]
        for node in current.users:
            place = node.inputs.index(current)
            shifts = _is_plain_arithmetic(node, place)
            if shifts or (node.op in PASSING_OPS and is_data_of(node, current)):
                state = is_shifted or shifts, scale * _factor(node, place) or scale
                states.update({each: state for each in node.outputs if each not in states})
                yield from node.outputs

    for current in reachable([value], later, bounded=False):
        for node in current.users:
            yield node, node.inputs.index(current), *states[current]


def is_data_of(node: Node, value: Value) -> bool:
    return node.inputs[0] is value or node.op == "Concat"


def _is_plain_arithmetic(node: Node, place: int) -> bool:
    if node.op in ("Add", "Div", "Mul", "Sub"):
        return _number_beside(node, place) is not None
    return node.op in ("Ceil", "Floor", "Neg")


def _factor(node: Node, place: int) -> float:
    if node.op not in ("Mul", "Div") or node.output.fact.dtype not in dtypes.FLOATS:
        return 1.0
    number = abs(_number_beside(node, place) or 1.0)
    return 1 / number if node.op == "Div" else number


def _range_unit(node: Node, place: int) -> float:
    """Give `Uses.range_unit` for the start, the limit or the step of a Range."""
    numbers = zip(map(scalar, node.inputs), (0, 20, 1), strict=True)
    start, limit, step = (guess if number is None else number for number, guess in numbers)
    return (abs(step) / 16, abs(step), abs(limit - start) / 400)[place]


def _number_beside(node: Node, place: int) -> float | None:
    """Give the other of two operands, if that is one constant number."""
    return scalar(node.inputs[1 - place])


def _masks(node: Node, place: int) -> bool:
    if node.op == "Cast":
        return node.output.fact.dtype == dtypes.BOOL
    factor = _number_beside(node, place) if node.op == "Mul" else None
    return factor is not None and (factor <= -_MASKING_FACTOR or factor >= _MASKING_FACTOR**3)


def _counts_steps(node: Node, place: int) -> bool:
    if node.op in RECURRENT_OPS:
        return place == 4
    if node.op in COMPARISON_OPS:
        return _is_range(node.inputs[1 - place])
    if node.op == "Range":
        return bool(node.inputs[place].made_by("ReduceMax"))
    return node.op == "ReverseSequence" and place == 1


def _is_range(value: Value) -> bool:
    try:
        value = behind(value, PASSING_OPS)
    except Unknown:
        return False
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
        return [shape[node.attribute("axis") % len(shape)]]
    return list(shape) if node.op in ("GatherND", "ScatterND") else []


def _special_numbers(node: Node, place: int) -> list[float]:
    if node.op in COMPARISON_OPS:
        number = _number_beside(node, place)
        return [number] if number is not None and np.isfinite(float(number)) else []
    lists = (node.attribute(name) for name in _LISTS)
    return [number for numbers in lists if isinstance(numbers, tuple) for number in numbers]
