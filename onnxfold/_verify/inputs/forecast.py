"""What the facts predict of a run at given sizes: whether it fits, and what it costs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import prod
from typing import NamedTuple

from ..._base.limits import MAX_VERIFIED_BYTES
from ..._dims import (
    MAX_SIZE,
    Dim,
    Expr,
    Source,
    Symbol,
    evaluate,
    floordiv,
    minimum,
    product,
    source_of,
    symbols_of,
    total,
)
from ..._graph import Graph, Model, Node, Shape, dtypes
from ..._rewrite.queries import scalar
from ..running.coverage import ITERATIONS

Sizes = dict[Symbol, int]
Pair = tuple[Dim, Dim]  # two sizes that had better be equal

_REGROUPING = ("Reshape", "Squeeze", "DepthToSpace", "SpaceToDepth")
_PER_ELEMENT = 100  # writing an element takes about as long as this many multiplications
_DATA_SIZE = 16  # the guess for a size that depends on data


class Outlook(NamedTuple):
    """What speaks against running at some sizes, the worst first."""

    mismatches: int  # pairs of sizes that had better be equal, and are not
    empty_axes: int
    unit_axes: int  # along which a wrong order or stride would not show


class Forecast:
    def __init__(self, model: Model, matches: Iterable[Pair], symbols: Collection[Symbol]) -> None:
        """`symbols` are the dimensions of the inputs."""
        self._work: Counter[Shape] = Counter()  # multiplications for each element of a shape
        self._widths: dict[Shape, int] = {}  # in bytes
        facts = {value.fact[:2] for value in model.inputs}
        wishes = []
        for node in model.graph.walk():
            if node.op == "Loop" and (limit := node.inputs[0].fact.known_elements):
                wishes.append((minimum(limit[0], ITERATIONS), ITERATIONS))
            if node.op == "Range" and (length := _constant_length(node)):
                facts.add((node.output.fact.dtype, (length,)))
            for dtype, shape in (value.fact[:2] for value in node.outputs):
                if shape:
                    self._work[shape] += _PER_ELEMENT + _products_per_element(node)
                    facts.add((dtype, shape))
        for dtype, shape in facts:
            if dtype and shape:
                self._widths[shape] = max(self._widths.get(shape, 1), dtypes.bits(dtype) // 8)
        known = frozenset(symbols)
        dims = {dim for _, shape in facts for dim in shape or () if isinstance(dim, Expr)}
        self._dims = [dim for dim in dims if symbols_of([dim]) <= known]
        self.depends_on_data = len(self._dims) < len(dims)
        pairs = dict.fromkeys((*matches, *(_divisions(model.graph) if known else ())))
        self.matches = [pair for pair in pairs if symbols_of(pair) <= known]
        self.iterations: list[Pair] = [pair for pair in wishes if symbols_of(pair) <= known]

    def outlook(self, sizes: Sizes) -> Outlook:
        axes = [size_of(dim, sizes) for dim in self._dims if source_of([dim]) < Source.CACHE_SIZES]
        mismatches = sum(not holds(pair, sizes) for pair in self.matches)
        return Outlook(mismatches, sum(size < 1 for size in axes), axes.count(1))

    def is_as_fit(self, sizes: Sizes, usual: Sizes) -> bool:
        """Say whether the model is as likely to run at these sizes as at the usual ones."""
        found, bar = self.outlook(sizes), self.outlook(usual)
        return found.mismatches <= bar.mismatches and found.empty_axes <= bar.empty_axes

    def cost(self, sizes: Sizes) -> int:
        """Estimate the multiplications of one run."""
        known = self._known(sizes)
        return sum(work * _volume(shape, known, _DATA_SIZE) for shape, work in self._work.items())

    def fits_memory(self, sizes: Sizes) -> bool:
        known = self._known(sizes)
        volumes = (width * _volume(shape, known, 1) for shape, width in self._widths.items())
        return max(volumes, default=0) <= MAX_VERIFIED_BYTES

    def _known(self, sizes: Sizes) -> dict[Dim, int]:
        return {dim: max(size_of(dim, sizes), 0) for dim in self._dims}


def size_of(dim: Dim, sizes: Mapping[Symbol, int]) -> int:
    """Evaluate a dimension. One that cannot be worked out counts as 0."""
    try:
        return evaluate(dim, sizes)
    except (ZeroDivisionError, KeyError):
        return 0


def holds(pair: Pair, sizes: Sizes) -> bool:
    return size_of(pair[0], sizes) == size_of(pair[1], sizes)


def _divisions(graph: Graph) -> Iterator[Pair]:
    """Yield pairs of a whole and its parts, which are equal only if nothing is left over."""
    regrouped: dict[tuple[Shape, Shape], None] = {}
    for node in _outside_branches(graph):
        if node.op not in (*_REGROUPING, "Split") or (whole := node.inputs[0].fact.shape) is None:
            continue
        parts = [value.fact.shape for value in node.outputs if value.fact.shape is not None]
        if node.op != "Split":
            regrouped |= {(whole, _as_asked(node, whole, part)): None for part in parts}
        elif len(parts) == len(node.outputs):
            for size, *shares in zip(whole, *parts, strict=False):
                if shares[0] != size and total(shares) != size:
                    yield size, total(shares)
    for old, new in (map(Counter, shapes) for shapes in regrouped):
        before, after = product((old - new).elements()), product((new - old).elements())
        if before != after:
            yield before, after


def _as_asked(node: Node, whole: Shape, shape: Shape) -> Shape:
    """Read a Reshape's result off its target. The facts leave open an entry that may be 0."""
    target = node.inputs[1].fact.known_elements if node.op == "Reshape" else None
    if target is None or len(target) != len(shape) or symbols_of(shape) <= symbols_of(whole):
        return shape
    sizes = [size if asked == 0 else asked for asked, size in zip(target, shape, strict=True)]
    rest = product(size for size in sizes if size != -1)
    return tuple(
        floordiv(product(whole), rest) if size == -1 and rest != 0 else size for size in sizes
    )


def _outside_branches(graph: Graph) -> Iterator[Node]:
    """Walk all but the branches of an If, which may be taken just when their sizes divide."""
    for node in graph:
        yield node
        for body in () if node.op == "If" else node.subgraphs:
            yield from _outside_branches(body)


def _constant_length(node: Node) -> int:
    """Estimate it for a Range of constant floats, which the facts do not follow, or give 0."""
    start, limit, step = map(scalar, node.inputs)
    if start is None or limit is None or not step or node.output.fact.dtype not in dtypes.FLOATS:
        return 0
    length = (limit - start) / step
    return int(min(length, MAX_SIZE)) if length > 0 else 0


def _volume(shape: Shape, known: Mapping[Dim, int], guess: int) -> int:
    return prod(dim if isinstance(dim, int) else known.get(dim, guess) for dim in shape)


def _products_per_element(node: Node) -> int:
    if node.op in ("Conv", "ConvTranspose"):
        return prod((node.inputs[1].fact.static_shape or ())[1:])
    if node.op in ("MatMul", "Gemm") and (shape := node.inputs[0].fact.shape):
        return shape[-1] if isinstance(shape[-1], int) else _DATA_SIZE
    return 0
