"""Counting the elements that an op adds up, to find the values that grow with a dynamic size.

The degree of a value is the power of the size that it grows with: 1 for a sum over a dynamic axis,
0 for that sum divided by the axis's length, and -1 for the weights of a Softmax over it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from ..._dims import Dim, Source, all_terms, product
from ..._graph import Graph, Node, Unknown, Value, einsum_labels, softmax_axes
from ..._graph.op_kinds import PRODUCT_OPS, RECURRENT_OPS, REDUCTION_OPS
from ..._rewrite.queries import scalar
from ..._shapes import reduced_axes
from .flow import crossings, running_totals
from .units import BOUNDING_OPS

_LOSSES = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
_SCATTERS = ("ScatterElements", "ScatterND")
# The power of the number of terms that the result grows with. Means and norms have none.
_GAINS = {
    **dict.fromkeys(("CumSum", "DFT", "ReduceL1", "ReduceProd", "ReduceSum", "ReduceSumSquare"), 1),
    **dict.fromkeys((*_SCATTERS, *_LOSSES, *PRODUCT_OPS), 1),
    **dict.fromkeys(("GlobalLpPool", "ReduceL2"), 0.5),
    "Softmax": -1,
}
_SUMMING_REDUCTIONS = REDUCTION_OPS - {"ReduceMax", "ReduceMin"}
# Their results do not grow with their inputs, or are dealt with as hazards of their own.
_FORGETTING = BOUNDING_OPS | RECURRENT_OPS | {"ArgMax", "ArgMin", "Exp", "Range", "ReduceLogSum"}


def term_count(node: Node, opset: int) -> Dim | None:
    """Count the terms in each of the op's sums: 1 if it has none, and None if unknown."""
    try:
        return product(_summed_sizes(node, opset))
    except (Unknown, LookupError):
        return None


def _summed_sizes(node: Node, opset: int) -> Iterator[Dim]:
    op, facts = node.op, [value.fact for value in node.inputs]
    if op in _SUMMING_REDUCTIONS:
        yield from (facts[0].dims[axis] for axis in reduced_axes(node))
    elif op in ("MatMul", "Gemm"):
        left = 0 if node.attribute("transA") else -1
        right = -1 if node.attribute("transB") or len(facts[1].shape or ()) == 1 else -2
        pairs = zip(facts, (left, right), strict=False)
        yield _slowest([fact.dims[axis] for fact, axis in pairs if fact.shape])
    elif op == "Einsum":
        yield from _contracted_sizes(node)
    elif op in ("Conv", "ConvTranspose"):
        yield from (facts[1].dims[1 if op == "Conv" else 0], *facts[1].dims[2:])
    elif op in ("GlobalAveragePool", "GlobalLpPool", "InstanceNormalization"):
        yield from facts[0].dims[2:]
    elif op == "MeanVarianceNormalization":
        yield from (facts[0].dims[axis] for axis in node.attribute("axes", (0, 2, 3)))
    elif op in ("Softmax", "LogSoftmax"):
        yield from (facts[0].dims[axis] for axis in softmax_axes(node, opset))
    elif op == "LpNormalization":
        yield facts[0].dims[node.attribute("axis")]
    elif op in ("CumSum", "DFT"):
        given = node.input(1 if op == "CumSum" else 2)
        default = node.attribute("axis", 1 if opset < 20 else -2)
        yield facts[0].dims[given.constant.array().item() if given else default]
    elif _adds_at_indices(node):
        yield from facts[1].dims


def _adds_at_indices(node: Node) -> bool:
    """Say whether it is a scatter or a loss with one term for each of its indices."""
    return node.op in (*_SCATTERS, *_LOSSES) and node.attribute("reduction") in ("add", "sum")


def _contracted_sizes(einsum: Node) -> Iterator[Dim]:
    terms, kept = einsum_labels(einsum)
    sizes = defaultdict[str, list[Dim]](list)
    for labels, value in zip(terms, einsum.inputs, strict=True):
        for label, size in zip(labels, value.fact.dims, strict=True):
            if label not in kept and size != 1:
                sizes[label].append(size)
    return map(_slowest, sizes.values())


def _slowest(equal_sizes: list[Dim]) -> Dim:
    if not equal_sizes:
        raise Unknown
    return min(equal_sizes, key=_degree_of_size)


def _degree_of_size(size: Dim | None) -> int:
    if size is None:
        return 1
    return max((len(monomial) for monomial, _ in all_terms(size)), default=0)


def outgrowing(graph: Graph, opset: int) -> set[Value]:
    """Find the values that leave float16's range once some dynamic size is large enough."""
    degrees = defaultdict[Value, float](float)
    _follow(graph, opset, degrees)
    found = {value for value, degree in degrees.items() if degree > 0}
    for node in graph.walk():  # what is divided by a size before it is summed would underflow
        if node.op in ("Div", "Mul") and degrees[node.output] < 0:
            if any(degrees[value] and value.source < Source.DATA for value in node.inputs):
                found.add(node.output)
    return found


def _follow(graph: Graph, opset: int, degrees: defaultdict[Value, float]) -> None:
    def cross(owner: Node) -> None:
        for before, after in crossings(owner):
            degrees[after] = max(degrees[after], degrees[before])

    for node in graph:
        if node.subgraphs:
            cross(node)
            for state in running_totals(node):
                degrees[state.before] += 1 if _has_dynamic_length(node) else 0
            for inner in node.subgraphs:
                _follow(inner, opset, degrees)
            cross(node)
            continue
        degree = _passed_on(node, degrees)
        if (gain := _GAINS.get(node.op)) and not _sums_zeros(node):
            degree += gain * _degree_of_size(term_count(node, opset))
        for value in node.outputs:
            sizes = value.fact.known_elements
            degrees[value] = max(map(_degree_of_size, sizes)) if sizes else degree


def _sums_zeros(node: Node) -> bool:
    """Say whether it sums `x * 0`, as the guard against NaN after an Attention does."""
    terms = node.inputs[0].made_by("Mul") if node.op == "ReduceSum" else None
    return terms is not None and 0 in map(scalar, terms.inputs)


def _has_dynamic_length(loop: Node) -> bool:
    if loop.op == "Loop":
        return loop.inputs[0].tensor is None
    return loop.inputs[-1].fact.static_shape is None


def _passed_on(node: Node, degrees: Mapping[Value, float]) -> float:
    """Give the degree of one term of the result."""
    if node.op in _FORGETTING or not node.outputs:
        return 0
    dtype = node.outputs[0].fact.dtype
    data = [v for v in node.inputs if not v.absent and (v.fact.dtype == dtype or node.op == "Cast")]
    given = [degrees[value] for value in data]
    if not any(given):
        return 0
    if formula := _FORMULAS.get(node.op):
        return formula(given)
    if node.op == "Pow":
        return given[0] * (scalar(node.inputs[1]) or 1)
    if node.op in PRODUCT_OPS:
        return max([sum(given[:2]), *given[2:]])
    # A constant that only fills in, as in a Pad or a Where, does not count.
    return max(degrees[v] for v in data if degrees[v] or v.source == Source.DATA)


_FORMULAS: dict[str, Callable[[list[float]], float]] = {
    **dict.fromkeys(("Add", "Sub", "Sum"), max),
    **dict.fromkeys(("Einsum", "Mul"), sum),
    "Div": lambda given: given[0] - given[-1],
    "Reciprocal": lambda given: -given[0],
    "ReduceSumSquare": lambda given: given[0] * 2,
    "Sqrt": lambda given: given[0] / 2,
}
