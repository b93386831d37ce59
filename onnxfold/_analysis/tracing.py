"""Following every unknown size back to its cause, in one pass over a model that has its facts.

Causes are numbered in the order in which they start, so the greater of two is the later one.
"""

import sys
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._dims import Dim, Symbol, symbols_of
from .._graph import Graph, Model, Node, Value, is_random, schema, static
from .._graph.op_kinds import DATA_SIZED_OPS, REDUCTION_OPS, SHAPE_OPS

STATIC, INPUTS = 0, 1
DATA = sys.maxsize  # of elements only: they are real data, not arithmetic on sizes

Kind: TypeAlias = Literal["input", "data", "control-flow", "unknown-op", "unproven"]

# The first input whose elements set the output's sizes. For other ops, all inputs may.
_FIRST_SIZING_INPUT = dict.fromkeys(
    (
        *("Reshape", "Expand", "Tile", "Slice", "Pad", "Resize", "Upsample", "TopK", "Split"),
        *("Squeeze", "Unsqueeze", "OneHot", "Compress", "CenterCropPad", "Col2Im", "AffineGrid"),
        *("STFT", "DFT", *REDUCTION_OPS),
    ),
    1,
) | dict.fromkeys(
    (
        *("ConstantOfShape", "Range", "NonZero", "NonMaxSuppression", "Unique", "ImageDecoder"),
        *("HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"),
        *("StringSplit", "StringNormalizer"),
    ),
    0,
)


@dataclass
class Cause:
    """The reason why some sizes are not known, and the nodes or inputs at which they start."""

    kind: Kind
    origins: list[Node | Value]
    follows_inputs: bool = False  # it may go once the inputs' sizes are known


def is_unknown(node: Node, model: Model) -> bool:
    """Say whether no opset that the model imports defines the node."""
    if node.is_standard or node.domain in ("", "ai.onnx"):
        return not node.is_standard
    versions = (entry.version for entry in model.header.opset_import if entry.domain == node.domain)
    return schema(node.op_type, max(versions, default=0), node.domain) is None


class Trace:
    """Finds the causes. `nodes` lists the nodes in order, each with the cause of its sizes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.causes = {INPUTS: Cause("input", [])}
        self.nodes: dict[Node, int] = {}
        self._shapes: dict[Value, int] = {}
        self._elements: dict[Value, int] = {}
        self._symbols: dict[Symbol, int] = {}
        self._known_shapes: dict[tuple[Dim, ...], int] = {}
        self._siblings: dict[tuple[str, int], int] = {}
        for value in model.graph.inputs:
            if value.fact.container is not None:
                self._record(value, self._start("unproven", value, STATIC), DATA)
                continue
            if self._shape_cause(value) is None:
                self.causes[INPUTS].origins.append(value)
            self._record(value, INPUTS, DATA)
        self._graph(model.graph, STATIC)

    def shape(self, value: Value) -> int:
        """Return the number of the cause that keeps a value's shape unknown."""
        return self._shapes.get(value, STATIC)

    def elements(self, value: Value) -> int:
        """Return the number of the cause that keeps its elements unknown, or DATA."""
        return self._elements.get(value, STATIC if value.tensor or value.absent else DATA)

    def depends_on_data(self, value: Value) -> bool:
        """Say whether the elements depend on data, not just on input sizes or unproven ones."""
        cause = self.elements(value)
        return cause == DATA or (cause > INPUTS and self.causes[cause].kind == "data")

    def _graph(self, graph: Graph, around: int) -> None:
        shapes = self._shapes
        for node in graph:
            incoming = max([shapes.get(value, STATIC) for value in node.inputs], default=STATIC)
            self.nodes[node] = STATIC  # before its subgraphs' nodes
            if node.subgraphs:
                cause, elements = self._control_flow(node, incoming, around)
            else:
                elements = self._elements_made_by(node)
                fresh = self._has_fresh_sizes(node.outputs)
                cause = self._explain(node, incoming, around) if fresh else incoming
            region = STATIC if node.op in SHAPE_OPS else incoming
            for value in node.outputs:
                if value.users:
                    region = max(region, self._record(value, cause, elements))
            self.nodes[node] = region

    def _elements_made_by(self, node: Node) -> int:
        if node.op in SHAPE_OPS:
            return self.shape(node.inputs[0])
        if not node.is_standard or is_random(node):
            return DATA
        return max(map(self.elements, node.inputs), default=STATIC)

    def _explain(self, node: Node, incoming: int, around: int) -> int:
        """Return the cause of sizes that appear at this node for the first time."""
        parent = max(incoming, around)
        if is_unknown(node, self._model):
            return self._start("unknown-op", node, parent)
        sizing = node.inputs[_FIRST_SIZING_INPUT.get(node.op, len(node.inputs)) :]
        operands = max(map(self.elements, sizing), default=STATIC)
        if operands == DATA:
            derived = parent > INPUTS and node.op not in DATA_SIZED_OPS
            return parent if derived else self._start("data", node, parent)
        cause = max(incoming, operands)
        is_container = any(value.fact.container is not None for value in node.outputs)
        if cause == STATIC or (cause == INPUTS and is_container):
            return self._start("unproven", node, parent, follows_inputs=cause == INPUTS)
        return cause

    def _control_flow(self, node: Node, incoming: int, around: int) -> tuple[int, int]:
        """Return the causes of the outputs' new sizes, and of their elements."""
        parent = max(incoming, around)
        control = self.elements(node.inputs[0]) if node.op in ("If", "Loop") else DATA
        fresh = self._has_fresh_sizes(node.outputs)
        if node.op == "If":
            for branch in node.subgraphs:
                self._graph(branch, around)
            results = [value for branch in node.subgraphs for value in branch.outputs]
            inner = max(map(self.shape, results), default=STATIC)
            cause = max(inner, around if control == DATA else control)
            if fresh and cause <= INPUTS and (control == DATA or cause == STATIC):
                cause = self._start("control-flow", node, parent, follows_inputs=inner == INPUTS)
            return cause, max(control, *map(self.elements, results), STATIC)
        carried = [value for graph in node.subgraphs for value in graph.inputs]
        cause = parent
        if fresh or self._has_fresh_sizes(carried):
            kind: Kind = "control-flow" if node.is_standard else "unknown-op"
            cause = self._start(kind, node, parent, follows_inputs=control == INPUTS)
        for value in carried:
            self._record(value, cause, DATA)
        for graph in node.subgraphs:
            self._graph(graph, cause if cause > INPUTS else around)
        return cause, DATA

    def _start(
        self, kind: Kind, origin: Node | Value, parent: int, follows_inputs: bool = False
    ) -> int:
        """Start a new cause, unless the origin repeats its parent's op or that of a sibling."""
        op = origin.op if isinstance(origin, Node) else ""
        key = (kind if kind == "unknown-op" else f"{kind} {op}", parent)
        if key not in self._siblings:
            number = len(self.causes) + 1
            self._siblings[key] = self._siblings[key[0], number] = number
            self.causes[number] = Cause(kind, [], follows_inputs)
        self.causes[self._siblings[key]].origins.append(origin)
        return self._siblings[key]

    def _has_fresh_sizes(self, values: list[Value]) -> bool:
        return any(value.users and self._shape_cause(value) is None for value in values)

    def _shape_cause(self, value: Value) -> int | None:
        """Return the shape's cause, or None if its rank is unknown or a size has none yet."""
        shape = value.fact.shape
        if shape is None:
            return None
        if (cause := self._known_shapes.get(shape)) is None:
            causes = (self._symbols.get(symbol, DATA) for symbol in symbols_of(shape))
            if (cause := max(causes, default=STATIC)) == DATA:
                return None
            self._known_shapes[shape] = cause
        return cause

    def _record(self, value: Value, new_sizes: int, elements: int) -> int:
        """Record the value's causes, given those of what is new in it, and return its region."""
        symbols, fact = self._symbols, value.fact
        if (shape := self._shape_cause(value)) is None:
            for symbol in symbols_of(fact.shape or ()):
                if symbols.get(symbol, DATA) == DATA:
                    symbols[symbol] = new_sizes
            shape = self._shape_cause(value) or new_sizes
        if static(fact.known_elements) is not None:
            elements = STATIC
        elif fact.known_elements is not None:
            elements = max(symbols.setdefault(s, elements) for s in symbols_of(fact.known_elements))
        self._shapes[value], self._elements[value] = shape, elements
        return shape if elements == DATA else max(shape, elements)
