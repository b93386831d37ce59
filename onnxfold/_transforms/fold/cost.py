"""Upper bounds on what a constant node takes to run, known beforehand.

A running kernel cannot be stopped, and a limit by the clock would make results differ between runs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._base.limits import MAX_EVALUATED_TRIPS
from ..._graph import Node, Unknown, Value, dtypes, einsum_labels, schema
from ..._shapes import trip_count

_NEWEST_REVIEWED_OPSET = 29  # an op that came later is taken to be quadratic
_STEPS_TO_START = 200  # of any kernel
_PRODUCTS_PER_STEP = 16  # matrix kernels are vectorised
_STEPS_PER_SORTED = 32
_BYTES_PER_UNIQUE = 128  # its entry in a tree, and four outputs
_BYTES_PER_TEXT = 96  # beside its characters, in onnxruntime and in Python


class Cost(NamedTuple):
    steps: float  # each about one element's worth of simple work
    memory: float  # in bytes, of results and scratch space


UNBOUNDED = Cost(math.inf, math.inf)


def cost_of(node: Node, text_length: int) -> Cost:
    """No string that the node reads or makes is longer than `text_length`."""
    try:
        return _cost(node, text_length, trips=1)
    except (Unknown, OverflowError):
        return UNBOUNDED


def _cost(node: Node, text_length: int, trips: int) -> Cost:
    values = [value for value in (*node.inputs, *node.outputs) if not value.absent]
    has_text = any(value.fact.dtype == dtypes.STRING for value in values)
    text_bytes = _BYTES_PER_TEXT + text_length
    if node.op in _SIZED_BY_DATA:
        steps, memory = _SIZED_BY_DATA[node.op](node)
    else:
        sizes = [(_size(v), v.fact.dtype) for v in node.outputs if not v.absent]
        memory = sum(count * _width(dtype, text_bytes) for count, dtype in sizes)
        extra = _kernel_cost(node)
        steps, memory = sum(map(_count, values)) + extra.steps, memory + extra.memory
    if has_text:
        steps *= text_bytes
        memory += text_bytes * sum(_size(value) for value in node.inputs if not value.absent)
    own_trips = _trips(node)
    if trips * own_trips > MAX_EVALUATED_TRIPS:
        raise Unknown
    for inner in (each for graph in node.subgraphs for each in graph):
        if inner.op == "StringConcat":  # each trip could double a string
            raise Unknown
        body = _cost(inner, text_length, trips * own_trips)
        steps, memory = steps + own_trips * body.steps, memory + body.memory
    return Cost(_STEPS_TO_START + steps, memory)


def _kernel_cost(node: Node) -> Cost:
    """Beyond one pass over the inputs and outputs."""
    if node.op in _KERNELS:
        return _KERNELS[node.op](node)
    return Cost(0, 0) if schema(node.op, _NEWEST_REVIEWED_OPSET) else _quadratic(node)


def _trips(node: Node) -> int:
    if node.op == "Scan":
        return max(max(_dims(value), default=1) for value in node.inputs if not value.absent)
    if node.op != "Loop":
        return 1
    count = trip_count(node)
    if count is None and (limit := node.input(0)) and limit.fact.known_elements:
        count = limit.fact.known_elements[0]
    if not isinstance(count, int):
        raise Unknown
    return max(count, 1)


def _width(dtype: int, text_bytes: int = _BYTES_PER_TEXT) -> int:
    if dtype == dtypes.STRING:
        return text_bytes
    return dtypes.byte_size(dtype, 1) if dtype in dtypes.NATIVE else 4  # run as float32


def _size(value: Value) -> int:
    if value.fact.size is None:
        raise Unknown
    return value.fact.size


def _dims(value: Value) -> list[int]:
    """With 1 for 0, since a kernel may still loop over the other axes of an empty tensor."""
    shape = value.fact.static_shape
    if shape is None:
        raise Unknown
    return [max(dim, 1) for dim in shape]


def _count(value: Value) -> int:
    return math.prod(_dims(value))


def _largest(node: Node) -> int:
    return max(_count(value) for value in (*node.inputs, *node.outputs) if not value.absent)


def _products(count: int, node: Node) -> float:
    is_vectorised = node.inputs[0].fact.dtype in dtypes.FLOATS
    return count / _PRODUCTS_PER_STEP if is_vectorised else count


def _matrix_product(node: Node) -> Cost:
    left = _dims(node.inputs[0]) or [1]
    depth = left[-2:][0 if node.attribute("transA") else -1]
    return Cost(_products(_count(node.output) * depth, node), 0)


def _convolution(node: Node) -> Cost:
    """onnxruntime may first lay every window out as a column of a matrix."""
    data, weights = node.inputs[:2]
    places = _dims(data if node.op == "ConvTranspose" else node.output)
    columns = math.prod(places[2:]) * math.prod(_dims(weights)[1:])
    products = columns * math.prod(places[:2])
    return Cost(products, columns * _width(data.fact.dtype) * node.attribute("group", 1))


def _pool(node: Node) -> Cost:
    window = math.prod(max(size, 1) for size in node.attribute("kernel_shape", ()))
    return Cost(_count(node.output) * window, 0)


def _einsum(node: Node) -> Cost:
    """A step for each combination of its letters; with three operands, perhaps as many values."""
    terms, _ = einsum_labels(node)
    sizes: dict[str, int] = {}
    for labels, value in zip(terms, node.inputs, strict=True):
        for label, dim in zip(labels, _dims(value), strict=True):
            sizes[label] = max(sizes.get(label, 1), dim)
    combinations = math.prod(sizes.values())
    return Cost(combinations * len(terms), 8 * combinations if len(terms) > 2 else 0)


def _recurrent(node: Node) -> Cost:
    data, weights, recurrence = node.inputs[:3]
    positions = math.prod(_dims(data)[:2])
    gates = positions * math.prod(_dims(weights)[:2])
    products = positions * (_count(weights) + _count(recurrence))
    return Cost(products + positions * _STEPS_TO_START, 8 * gates)


def _fourier(node: Node) -> Cost:
    """Taken to be the plain sum, as it is in some versions unless the length is a power of two."""
    count = _largest(node)
    return Cost(count * max(_dims(node.inputs[0]) + _dims(node.output)), 64 * count)


def _resize(node: Node) -> Cost:
    """Antialiasing weighs whole rows, and resizes one axis at a time."""
    widest = math.prod(map(max, _dims(node.inputs[0]), _dims(node.output)))
    if node.attribute("antialias"):
        return Cost(64 * widest, 16 * widest)
    return Cost(16 * _count(node.output), 32 * sum(_dims(node.output)))


def _quadratic(node: Node) -> Cost:
    return Cost(_largest(node) ** 2, 8 * _largest(node) ** 2)


def _roi_align(node: Node) -> Cost:
    """Without a sampling ratio, the number of samples follows the size of the boxes."""
    boxes = node.inputs[1].tensor
    if boxes is None:
        raise Unknown
    extent = 2 * float(abs(boxes.array()).max(initial=0)) * abs(node.attribute("spatial_scale", 1))
    if not math.isfinite(extent):
        raise Unknown
    samples = _count(node.output) * max(node.attribute("sampling_ratio", 0), extent + 1) ** 2
    return Cost(4 * samples, 48 * samples)


def _grams(node: Node) -> Cost:
    skips = max(node.attribute("max_skip_count", 0), 0) + 1
    return Cost(_largest(node) * skips * max(node.attribute("max_gram_length", 1), 1), 0)


def _non_zero(node: Node) -> Cost:
    indices = _count(node.inputs[0]) * max(len(_dims(node.inputs[0])), 1)
    return Cost(2 * indices, 2 * 8 * indices)  # they are collected, then transposed


def _suppression(node: Node) -> Cost:
    scores = node.inputs[1]
    return Cost(_count(scores) * max(_dims(scores), default=1), 64 * _count(scores))


def _each_input_element(steps: int, memory: int) -> Callable[[Node], Cost]:
    return lambda node: Cost(steps * _count(node.inputs[0]), memory * _count(node.inputs[0]))


_KERNELS: dict[str, Callable[[Node], Cost]] = {
    op: estimate
    for ops, estimate in {
        "MatMul MatMulInteger Gemm": _matrix_product,
        "Conv ConvInteger ConvTranspose DeformConv": _convolution,
        "AveragePool LpPool MaxPool": _pool,
        "Einsum": _einsum,
        "GRU LSTM RNN": _recurrent,
        "DFT STFT": _fourier,
        "Resize Upsample": _resize,
        "RoiAlign": _roi_align,
        "TfIdfVectorizer": _grams,
        "TopK": _each_input_element(_STEPS_PER_SORTED, 8),
        "GridSample": lambda node: Cost(64 * _count(node.output), 0),
        "Det": lambda node: Cost(_largest(node) * max(_dims(node.inputs[0]), default=1), 0),
        "LRN": lambda node: Cost(*[8 * _largest(node) * abs(node.attribute("size", 1))] * 2),
        "Max Mean Min Sum": lambda node: Cost(len(node.inputs) * _count(node.output), 0),
        "Attention CausalConvWithState GroupedMatMul LinearAttention": _quadratic,
        "MaxRoiPool MelWeightMatrix": _quadratic,
        "ImageDecoder": lambda _: UNBOUNDED,
    }.items()
    for op in ops.split()
}
# The size of any other op's result must be known.
_SIZED_BY_DATA: dict[str, Callable[[Node], Cost]] = {
    "NonZero": _non_zero,
    "NonMaxSuppression": _suppression,
    "Unique": _each_input_element(4 * _STEPS_PER_SORTED, _BYTES_PER_UNIQUE),
    "Compress": _each_input_element(2, 8),
    "StringNormalizer": _each_input_element(2, _BYTES_PER_TEXT),
}
