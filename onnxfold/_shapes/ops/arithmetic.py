"""Elementwise ops whose integer elements are followed as expressions."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._dims import (
    Dim,
    all_terms,
    at_most,
    bounds,
    ceildiv,
    complexity,
    equal,
    floordiv,
    less,
    maximum,
    minimum,
    nonnegative,
    symbols_of,
    total,
    truncdiv,
)
from ..._graph import Fact, Node, Value, dtypes, integers
from ..context import MAX_COMPLEXITY, Context, shape_rule
from ..elements import as_array, is_small

_Function = Any  # from elements to an element, or to None if that is not known


def _truth(answer: bool | None) -> int | None:
    return None if answer is None else int(answer)


def _absolute(number: Dim) -> Dim:
    return maximum(number, -number)


def _choose(condition: Dim, yes: Dim, no: Dim) -> Dim | None:
    if condition == 1 or yes == no:
        return yes
    return no if condition == 0 else None


def _logical(neutral: int, left: Dim, right: Dim) -> Dim | None:
    """Compute And, for which true is neutral, or Or, for which false is."""
    if left in (neutral, right):
        return right
    if right == neutral:
        return left
    return 1 - neutral if 1 - neutral in (left, right) else None


def _modulo(dividend: Dim, divisor: Dim) -> Dim | None:
    if divisor == 0 or not (isinstance(divisor, int) or nonnegative(divisor)):
        return None
    return dividend - divisor * floordiv(dividend, divisor)


def _remainder(dividend: Dim, divisor: Dim) -> Dim | None:
    if any(abs(limit) > 2**53 for part in (dividend, divisor) for limit in bounds(part)):
        return None  # onnxruntime works it out in float64
    quotient = truncdiv(dividend, divisor)
    return None if quotient is None else dividend - divisor * quotient


_COMPARISONS: dict[str, _Function] = {
    "Equal": lambda a, b: _truth(equal(a, b)),
    "Less": lambda a, b: _truth(less(a, b)),
    "LessOrEqual": lambda a, b: _truth(at_most(a, b)),
    "Greater": lambda a, b: _truth(less(b, a)),
    "GreaterOrEqual": lambda a, b: _truth(at_most(b, a)),
}
# These hold for floats too, as long as every number is an integer that the type has.
_EXACT: dict[str, _Function] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Sum": lambda *terms: total(terms) if len(terms) < 3 else None,
    "Min": lambda *numbers: reduce(minimum, numbers),
    "Max": lambda *numbers: reduce(maximum, numbers),
    "Abs": _absolute,
    "Relu": lambda a: maximum(a, 0),
    "Where": _choose,
    "Floor": lambda a: a,
    "Ceil": lambda a: a,
    "Round": lambda a: a,
}
_INTEGER_ONLY: dict[str, _Function] = {
    "Neg": lambda a: -a,
    "Div": truncdiv,
    "Mod": _modulo,
    "Not": lambda a: 1 - a,
    "And": partial(_logical, 1),
    "Or": partial(_logical, 0),
    "Xor": lambda a, b: _truth(equal(a + b, 1)),
}


@shape_rule(*_COMPARISONS, *_EXACT, *_INTEGER_ONLY)
def arithmetic(node: Node, context: Context) -> Fact:
    op, facts = node.op, [value.fact for value in node.inputs]
    dtype = dtypes.BOOL if op in _COMPARISONS else facts[-1].dtype or facts[op == "Where"].dtype
    if any(fact.shape is None for fact in facts):
        return Fact(dtype)
    result = Fact(dtype, context.broadcast(*(fact.dims for fact in facts)))
    if op in ("Floor", "Ceil") and (rounded := _rounded(node.inputs[0], up=op == "Ceil")):
        return with_elements(result, rounded, context)
    if any(fact.known_elements is None for fact in facts) or not is_small(result.shape):
        return result
    if op in _INTEGER_ONLY and dtype in dtypes.FLOATS:
        return result
    if op == "Mul" and dtype in dtypes.FLOATS and _may_give_minus_zero(facts):
        return result
    function = _COMPARISONS.get(op) or _EXACT.get(op) or _INTEGER_ONLY[op]
    if node.attribute("fmod"):
        function = _remainder
    shape = integers(result.shape)
    columns = [
        fact.elements if fact.shape == shape else np.broadcast_to(as_array(fact), shape).flat
        for fact in facts
    ]
    return with_elements(result, list(map(function, *columns)), context)


def _may_give_minus_zero(factors: Sequence[Fact]) -> bool:
    """Say whether a negative float may be multiplied by 0. The algebra has no -0."""
    elements = [fact.elements for fact in factors]
    if all(nonnegative(each) for side in elements for each in side):
        return False
    return not any(all(nonnegative(each - 1) for each in side) for side in elements)


@shape_rule("Clip")
def clip(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    result, elements = Fact(data.dtype, data.shape), data.known_elements
    if not elements or node.attributes:
        return result
    for limit, clamp in ((node.input(1), maximum), (node.input(2), minimum)):
        if limit and not limit.fact.known_elements:
            return result
        if limit:
            elements = tuple(clamp(element, limit.fact.elements[0]) for element in elements)
    return with_elements(result, elements, context)


@shape_rule("Cast", "CastLike")
def cast(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    dtype = node.attribute("to") if node.op == "Cast" else node.inputs[1].fact.dtype
    result = Fact(dtypes.checked(dtype), data.shape)
    if dtype not in dtypes.NATIVE:
        return result
    if dtype == dtypes.BOOL and data.known_elements:
        zero = [equal(element, 0) for element in data.known_elements]
        return with_elements(result, [z if z is None else int(not z) for z in zero], context)
    truncates = dtype in dtypes.INTEGER_RANGES and dtype != dtypes.BOOL
    elements = data.known_elements or (truncates and _rounded(node.inputs[0], up=False))
    return with_elements(result, elements, context) if elements else result


def _rounded(value: Value, up: bool) -> list[Dim] | None:
    """Return the floor or ceiling of a float that is an exact size over, or times, a constant."""
    node = value.made_by("Div", "Mul")
    if node is None or value.fact.dtype not in dtypes.FLOATS:
        return None
    size, scale = node.inputs[0].fact, node.inputs[1].tensor
    if not size.known_elements or scale is None or scale.size != 1:
        return None
    if not all(map(nonnegative, size.known_elements)):  # or else a Cast would round up, or give -0
        return None
    number = float(scale.array().item())
    if not (number > 0 and number < 2**11):  # NaN is neither
        return None
    top, bottom = number.as_integer_ratio()[:: 1 if node.op == "Mul" else -1]
    # Below this, rounding the quotient cannot carry it across an integer.
    limit = dtypes.EXACT_RANGES[size.dtype][1] // 2
    if any(bounds(element)[1] * top + bottom > limit for element in size.known_elements):
        return None
    return [(ceildiv if up else floordiv)(element * top, bottom) for element in size.known_elements]


def with_elements(fact: Fact, elements: Sequence[Dim | None], context: Context) -> Fact:
    """Give a fact those elements that its type holds exactly, and symbols for the others."""
    exact = [e if e is not None and fits(e, fact.dtype) else None for e in elements]
    if all(element is None for element in exact) or (None in exact and fact.dtype in dtypes.FLOATS):
        return fact
    named = (context.fresh_element(fact.dtype) if e is None else e for e in exact)
    return fact._replace(known_elements=tuple(named))


def fits(number: Dim, dtype: int) -> bool:
    """Say whether the type holds the number exactly, whatever its symbols are."""
    if dtype not in dtypes.EXACT_RANGES or complexity(number) > MAX_COMPLEXITY:
        return False
    (low, high), (least, most) = bounds(number), dtypes.EXACT_RANGES[dtype]
    if dtype in dtypes.FLOATS:
        return high <= most and (low >= -most or nonnegative(number))
    if least <= low and high <= most:
        return True
    return dtype == dtypes.INT64 and _counts_elements(number)


def _counts_elements(number: Dim) -> bool:
    """Say whether this is a plain sum of products of sizes, which counts real elements."""
    if isinstance(number, int):
        return False
    if not all(symbol.is_size for symbol in symbols_of([number])):
        return False
    for atoms, factor in all_terms(number):
        repeats = len(atoms) - len(set(atoms))
        if abs(factor) >= 2**24 or repeats > 1:
            return False
    return True
