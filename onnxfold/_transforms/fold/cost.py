"""Upper bounds on the time and memory that a constant node takes to run, known beforehand.

A running kernel cannot be stopped, and a limit by the clock would make results differ between runs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._base.limits import MAX_EVALUATED_ITERATIONS
from ..._graph import Loop, Node, Unknown, Value, dtypes, einsum_labels, integers, schema
from ..._graph.op_kinds import POOLING_OPS, RECURRENT_OPS
from ..._shapes import trip_count

_NEWEST_REVIEWED_OPSET = 29  # an op that came later is taken to be quadratic
_STEPS_TO_START = 200  # of any kernel
_PRODUCTS_PER_STEP = 16  # matrix kernels are vectorised
_STEPS_PER_SORTED = 32
_BYTES_PER_UNIQUE = 128  # its entry in a tree, and four outputs
_BYTES_PER_TEXT = 96  # beside its characters, in onnxruntime and in Python


class Cost(NamedTuple):
    """The time and the memory that running some nodes may take."""

    steps: float  # each about one element's worth of simple work
    memory: float  # in bytes, of results and scratch space


UNBOUNDED = Cost(math.inf, math.inf)


def cost_of(node: Node, text_length: int) -> Cost:
    """Bound a node's cost, given that no string that it reads or makes is over `text_length`."""
    try:
        return _cost(node, text_length, iterations=1)
    except (Unknown, OverflowError):
        return UNBOUNDED


def _cost(node: Node, text_length: int, iterations: int) -> Cost:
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
    own_iterations = _iterations(node)
    if iterations * own_iterations > MAX_EVALUATED_ITERATIONS:
        raise Unknown
    for inner in (each for graph in node.subgraphs for each in graph):
        if inner.op == "StringConcat":  # each iteration could double a string
            raise Unknown
        body = _cost(inner, text_length, iterations * own_iterations)
        steps, memory = steps + own_iterations * body.steps, memory + body.memory
    return Cost(_STEPS_TO_START + steps, memory)


def _kernel_cost(node: Node) -> Cost:
    """Bound the cost beyond one pass over the inputs and outputs."""
    if node.op in _KERNELS:
        return _KERNELS[node.op](node)
    return Cost(0, 0) if schema(node.op, _NEWEST_REVIEWED_OPSET) else _quadratic(node)


def _iterations(node: Node) -> int:
    if node.op == "Scan":
        return max(max(_dims(value), default=1) for value in node.inputs if not value.absent)
    if node.op != "Loop":
        return 1
    count = trip_count(node)
    if count is None and (limit := Loop(node).limit):
        count = max(integers(limit.fact.elements), default=None)
    if not isinstance(count, int):
        raise Unknown
    return max(count, 1)


def _width(dtype: int, text_bytes: int = _BYTES_PER_TEXT) -> int:
    if dtype == dtypes.STRING:
        return text_bytes
    return dtypes.byte_size(dtype, 1) if dtype in dtypes.NATIVE else 4  # run as float32


def _size(value: Value) -> int:
    return math.prod(integers(value.fact.shape))


def _dims(value: Value) -> list[int]:
    """Return the shape with 1 for 0, since a kernel may still loop over an empty tensor's axes."""
    return [max(dim, 1) for dim in integers(value.fact.shape)]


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
    """Allow for onnxruntime, which may first lay every window out as a column of a matrix."""
    data, weights = node.inputs[:2]
    places = _dims(data if node.op == "ConvTranspose" else node.output)
    columns = math.prod(places[2:]) * math.prod(_dims(weights)[1:])
    products = columns * math.prod(places[:2])
    return Cost(products, columns * _width(data.fact.dtype) * node.attribute("group"))


def _pool(node: Node) -> Cost:
    window = math.prod(max(size, 1) for size in node.attribute("kernel_shape"))
    return Cost(_count(node.output) * window, 0)


def _einsum(node: Node) -> Cost:
    """Count a step for each combination of labels, and with three operands a value for each too."""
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
    """Assume the quadratic sum, which onnxruntime may use unless the length is a power of two."""
    count = _largest(node)
    return Cost(count * max(_dims(node.inputs[0]) + _dims(node.output)), 64 * count)


def _resize(node: Node) -> Cost:
    """Allow for antialiasing, which weighs whole rows and resizes one axis at a time."""
    widest = math.prod(map(max, _dims(node.inputs[0]), _dims(node.output)))
    if node.attribute("antialias"):
        return Cost(64 * widest, 16 * widest)
    return Cost(16 * _count(node.output), 32 * sum(_dims(node.output)))


def _quadratic(node: Node) -> Cost:
    return Cost(_largest(node) ** 2, 8 * _largest(node) ** 2)


def _roi_align(node: Node) -> Cost:
    """Count the samples, which without a sampling ratio follow the size of the boxes."""
    boxes = node.inputs[1].constant.array()
    extent = 2 * float(abs(boxes).max(initial=0)) * abs(node.attribute("spatial_scale"))
    if not math.isfinite(extent):
        raise Unknown
    samples = _count(node.output) * max(node.attribute("sampling_ratio"), extent + 1) ** 2
    return Cost(4 * samples, 48 * samples)


def _n_grams(node: Node) -> Cost:
    skips = max(node.attribute("max_skip_count"), 0) + 1
    return Cost(_largest(node) * skips * max(node.attribute("max_gram_length"), 1), 0)


def _non_zero(node: Node) -> Cost:
    indices = _count(node.inputs[0]) * max(len(_dims(node.inputs[0])), 1)
    return Cost(2 * indices, 2 * 8 * indices)  # they are collected, then transposed


def _suppression(node: Node) -> Cost:
    scores = node.inputs[1]
    return Cost(_count(scores) * max(_dims(scores), default=1), 64 * _count(scores))


def _each_input_element(steps: int, memory: int) -> Callable[[Node], Cost]:
    return lambda node: Cost(steps * _count(node.inputs[0]), memory * _count(node.inputs[0]))


def _variadic(node: Node) -> Cost:
    return Cost(len(node.inputs) * _count(node.output), 0)


def _local_response(node: Node) -> Cost:
    window_elements = _largest(node) * abs(node.attribute("size"))
    return Cost(8 * window_elements, 8 * window_elements)


_QUADRATIC_OPS = ("Attention", "CausalConvWithState", "GroupedMatMul", "LinearAttention")
_KERNELS: dict[str, Callable[[Node], Cost]] = {
    **dict.fromkeys(("MatMul", "MatMulInteger", "Gemm"), _matrix_product),
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "DeformConv"), _convolution),
    **dict.fromkeys(POOLING_OPS, _pool),
    **dict.fromkeys(RECURRENT_OPS, _recurrent),
    **dict.fromkeys(("DFT", "STFT"), _fourier),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("Max", "Mean", "Min", "Sum"), _variadic),
    **dict.fromkeys((*_QUADRATIC_OPS, "MaxRoiPool", "MelWeightMatrix"), _quadratic),
    "Det": lambda node: Cost(_largest(node) * max(_dims(node.inputs[0]), default=1), 0),
    "Einsum": _einsum,
    "GridSample": lambda node: Cost(64 * _count(node.output), 0),
    "ImageDecoder": lambda _: UNBOUNDED,
    "LRN": _local_response,
    "RoiAlign": _roi_align,
    "TfIdfVectorizer": _n_grams,
    "TopK": _each_input_element(_STEPS_PER_SORTED, 8),
}
# The size of any other op's result must be known.
_SIZED_BY_DATA: dict[str, Callable[[Node], Cost]] = {
    "NonZero": _non_zero,
    "NonMaxSuppression": _suppression,
    "Unique": _each_input_element(4 * _STEPS_PER_SORTED, _BYTES_PER_UNIQUE),
    "Compress": _each_input_element(2, 8),
    "StringNormalizer": _each_input_element(2, _BYTES_PER_TEXT),
}
