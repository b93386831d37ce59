"""Elements for an input, chosen by what the graph does with it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from .._graph import Array, Node, Value, dtypes, static

_PASSES_ON = frozenset(
    {"Cast", "Concat", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze"}
    | {"Gather", "Split", "Tile", "Transpose", "Unsqueeze"}
)
_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_LENGTH = re.compile(r"(^|[^a-z])(seq)?len(gth)?s?($|[^a-z])|_lens$")
_FACTOR = re.compile(r"scale|speed|temperature|factor|penalty")
_PICTURE_SIZE = re.compile(r"(im|image|img|orig|target)\w*(shape|size)")
_WORDS = ("the", "quick", "brown", "fox", "")


def fill(
    value: Value, shape: Sequence[int], length: int, trial: int, random: np.random.Generator
) -> Array:
    """`length` is the model's sequence length. Trials differ in kind, not only in their draws."""
    dtype, name = value.fact.dtype, value.name.lower()
    if dtype == dtypes.STRING:
        return np.array(random.choice(_WORDS, shape), object)
    if "mask" in name and shape:
        numbers: Array = np.ones(shape)
        if trial % 2 and shape[-1] > 1:
            numbers[..., -1] = 0
    elif dtype == dtypes.BOOL:
        numbers = (
            random.integers(2, size=shape) if np.prod(shape) > 1 else np.full(shape, trial % 2)
        )
    elif _PICTURE_SIZE.search(name) and np.prod(shape) <= 8:
        numbers = np.full(shape, 64)
    elif dtype in dtypes.INTEGER_RANGES:
        numbers = _integers(value, shape, length, trial, random)
    elif _FACTOR.search(name) and np.prod(shape) <= 8:
        numbers = random.uniform(0.8, 1.2, shape)
    else:
        numbers = (random.standard_normal if trial % 2 else random.random)(shape)
    return np.asarray(numbers).astype(dtypes.to_numpy(dtype))


def _integers(
    value: Value, shape: Sequence[int], length: int, trial: int, random: np.random.Generator
) -> Array:
    low, high = dtypes.INTEGER_RANGES[value.fact.dtype]
    uses = list(_uses(value))
    is_length = any(node.op in ("RNN", "GRU", "LSTM") and place == 4 for node, place in uses)
    if is_length or _LENGTH.search(value.name.lower()):
        return np.full(shape, min(length, high))
    if tables := [size for node, place in uses if place == 1 and (size := _table_size(node))]:
        return random.integers(min(*tables, high + 1), size=shape)
    compared = [
        numbers[0]
        for node, place in uses
        if node.op in _COMPARISONS and (numbers := static(node.inputs[1 - place].fact.contents))
    ]
    if compared and np.prod(shape) == 1:  # such as a sample rate that picks a branch
        number = compared[trial // 2 % len(compared)]
        return np.full(shape, min(max(number // 2 if trial % 2 else number, low), high))
    if dtypes.bits(value.fact.dtype) == 8:
        return random.integers(low, high + 1, size=shape)
    return random.integers(*((1, 4), (0, 2), (1, 2))[trial % 3], size=shape)


def _uses(value: Value) -> Iterator[tuple[Node, int]]:
    """The nodes that read the value's elements, however rearranged, and at which input."""
    pending, seen = [value], {value}
    while pending:
        current = pending.pop()
        for node in current.users:
            place = node.inputs.index(current)
            if node.op in _PASSES_ON and (place == 0 or node.op == "Concat"):
                pending += [output for output in node.outputs if output not in seen]
                seen.update(node.outputs)
            else:
                yield node, place


def _table_size(node: Node) -> int | None:
    shape = node.inputs[0].fact.shape
    if node.op not in ("Gather", "GatherElements") or not shape:
        return None
    size = shape[node.attribute("axis", 0) % len(shape)]
    return size if isinstance(size, int) else 1
