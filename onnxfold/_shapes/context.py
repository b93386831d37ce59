"""The table of shape rules, and what they share in a sweep: new symbols and assumptions."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

from .._dims import (
    MAX_SIZE,
    Atom,
    Dim,
    Source,
    Symbol,
    bounds,
    broadcast,
    complexity,
    equal,
    learn_at_least,
    product,
    source_of,
    symbols_of,
)
from .._graph import Fact, Graph, InputAxis, Node, Shape, Unknown, dtypes, is_random
from .._graph.op_kinds import SHAPE_OPS
from .non_empty import NonEmptyData

MAX_COMPLEXITY = 60  # beyond it an expression costs more than it proves


class Assumption(Enum):
    """Something that a proof takes as given. Reports show a member's name and its text."""

    ORIGINAL_RUNS = "The original model runs on the input."
    NAMED_DIMENSIONS = "A pin holds for the other input dimensions of the same name."
    NON_EMPTY = "Input dimensions are not 0 where they reach a change of shape."
    ATTENTION_SIZES = (
        "Attention's operands are not empty, and their dimensions of one name are equal."
    )
    CONSTANT_INITIALIZERS = "Initializers that are also listed as inputs are constants."
    DECLARED_TYPES = "The element types declared behind unknown ops are true."
    DECLARED_SHAPES = "The shapes declared behind unknown ops are true."
    MAX_DIMENSION = "No dynamic input dimension exceeds the given maximum."
    NEW_TYPES_FIT = "An input or output with a new type holds only numbers that fit both types."


class Contradiction(Exception):  # noqa: N818
    """A node cannot run on the sizes that reach it."""

    node: Node


def require_rank(fact: Fact, rank: int) -> None:
    if fact.rank != rank:
        raise Contradiction(f"it needs {rank} axes, but gets {fact.rank}")


class Context:
    """Makes new symbols, and records what the nodes that were inferred demand and assume."""

    node: Node  # the one being inferred

    def __init__(self, opset: int, allow_empty: bool) -> None:
        self.opset, self.allow_empty = opset, allow_empty
        self.assumptions: set[Assumption] = set()
        self.matches: dict[tuple[Dim, Dim], None] = {}  # sizes that had better be equal
        # The sizes that must be equal for each graph to run.
        self.equations: dict[Graph, dict[tuple[Dim, Dim], None]] = defaultdict(dict)
        self.broadcasts: dict[Graph, dict[tuple[Dim, Dim], None]] = defaultdict(dict)
        self.input_axes: dict[Atom, InputAxis] = {}
        self.has_twin_names = False  # whether two of those have one name
        self.absorbs: set[tuple[Dim, Dim]] = set()  # pairs that broadcast to the first
        self.maybe_zero: set[Dim] = set()  # the sizes for which that doubt has cost a fact
        self.always_runs = True  # False inside a branch or a loop body
        self._named: dict[Hashable, Dim] = {}
        self._emptiness = NonEmptyData()
        self.symbols_made = 0

    def fresh(self, source: Source | None = None, *, low: int = 0, high: Dim = MAX_SIZE) -> Dim:
        """Make a new size, which by default depends on whatever the node's inputs depend on."""
        source = max(self.source_of_inputs() if source is None else source, Source.INPUT_SIZES)
        most = max(low, min(bounds(high)[1], MAX_SIZE))
        return Symbol(self._next_name(), source, low=low, high=most, origin=self.node).as_dim()

    def fresh_shape(self, rank: int) -> Shape:
        return tuple(self.fresh() for _ in range(rank))

    def fresh_element(self, dtype: int, source: Source | None = None) -> Dim:
        """Make a symbol for one unknown element of an integer tensor."""
        low, high = dtypes.INTEGER_RANGES.get(dtype, dtypes.INTEGER_RANGES[dtypes.INT64])
        source = max(self.source_of_inputs() if source is None else source, Source.INPUT_SIZES)
        name = self._next_name()
        return Symbol(name, source, low=low, high=high, origin=self.node, is_size=False).as_dim()

    def function_of(self, name: Hashable, *dims: Dim) -> Dim:
        """Name a size that the algebra cannot express, but which is equal for equal arguments."""
        key = (name, dims)
        if key not in self._named:
            self._named[key] = self.fresh(source_of(dims))
        return self._named[key]

    def chosen(self, choice: Hashable, *options: Dim) -> Dim:
        """Name the size that a choice at run time picks."""
        key = ("chosen", choice, options)
        if key not in self._named:
            self._named[key] = self.fresh()
        return self._named[key]

    def size(self, dim: Dim) -> Dim:
        """Take `dim` as the size of an axis, where a negative one would stop the model."""
        if isinstance(dim, int):
            if dim < 0 or dim >= 2**63:
                raise Contradiction(f"an axis would have the size {dim}")
            return dim
        if complexity(dim) > MAX_COMPLEXITY or not all(s.is_size for s in symbols_of([dim])):
            return self.function_of("size", dim)
        self.learn(dim, at_least=0)
        return dim

    def learn(self, dim: Dim, at_least: int) -> None:
        """Note a bound without which the node could not run."""
        if self.always_runs and bounds(dim)[0] < at_least:
            self.assumptions.add(Assumption.ORIGINAL_RUNS)
            learn_at_least(dim, at_least)

    def same(self, left: Dim, right: Dim, what: str) -> Dim:
        """Note that two sizes must be equal, and return the simpler one."""
        if left == right:
            return left
        if isinstance(left, int) and isinstance(right, int):
            raise Contradiction(f"{what} must be equal, but are {left} and {right}")
        self.assumptions.add(Assumption.ORIGINAL_RUNS)
        self.matches[left, right] = None
        self._note_equation(left, right)
        return min(left, right, key=lambda dim: (source_of([dim]), complexity(dim)))

    def _note_equation(self, left: Dim, right: Dim) -> None:
        if self.node.graph is not None:  # a proposed node has none
            self.equations[self.node.graph][left, right] = None

    def broadcast(self, *shapes: Shape) -> Shape:
        result = shapes[0]
        for shape in shapes[1:]:
            if shape != result and shape:
                longer, shorter = (result, shape) if len(result) >= len(shape) else (shape, result)
                padded = (1,) * (len(longer) - len(shorter)) + shorter
                result = tuple(map(self._broadcast_axis, longer, padded))
        return result

    def _broadcast_axis(self, left: Dim, right: Dim) -> Dim:
        if right in (1, left) or (left, right) in self.absorbs:
            return left
        if left == 1 or (right, left) in self.absorbs:
            return right
        if isinstance(left, int) and isinstance(right, int):
            raise Contradiction(f"the sizes {left} and {right} do not broadcast")
        self.assumptions.add(Assumption.ORIGINAL_RUNS)
        self.matches[left, right] = None
        if self.node.graph is not None:
            self.broadcasts[self.node.graph][left, right] = None
        return self.size(broadcast(left, right))

    def is_nonzero(self, size: Dim, reshaped: Shape) -> bool:
        """Say whether a size is not 0, for a Reshape of data with the shape `reshaped`."""
        if equal(size, 0) is False:
            return True
        if isinstance(size, int):
            return False
        if self.allow_empty:
            self.maybe_zero.add(size)
            return False
        if self._emptiness.rules_out_zero(size, reshaped, remember=self.always_runs):
            self.assumptions.add(Assumption.NON_EMPTY)
            return True
        return False

    def note_same_elements(self, old: Shape, new: Shape) -> None:
        """Note that the node only regroups elements, so that it gives some if it gets some."""
        if self.has_twin_names:
            self._note_equation(product(old), product(new))
        if self.always_runs and not self.allow_empty:
            self._emptiness.carry_over(old, new)

    def source_of_inputs(self) -> Source:
        """Say what the elements of the node's outputs depend on."""
        node = self.node
        if node.op != node.op_type or node.subgraphs or is_random(node):
            return Source.DATA
        if node.op in SHAPE_OPS and (shape := node.inputs[0].fact.shape) is not None:
            return source_of(shape)
        source = Source.CONSTANTS
        for value in node.inputs:
            if value.source > source:
                source = value.source
        return source

    def _next_name(self) -> str:
        self.symbols_made += 1
        return f"?{self.symbols_made}"


ShapeRule: TypeAlias = Callable[[Node, Context], Fact | Sequence[Fact]]
"""Gives the facts of a node's outputs, or raises Unknown or Contradiction."""

_Rule = TypeVar("_Rule", bound=ShapeRule)

SHAPE_RULES: dict[str, ShapeRule] = {}


def shape_rule(*ops: str) -> Callable[[_Rule], _Rule]:
    """Register a function that gives the facts of these standard ops' outputs."""

    def register(rule: _Rule) -> _Rule:
        SHAPE_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def foreign_rule(domain: str, *ops: str) -> Callable[[ShapeRule], ShapeRule]:
    """Register a shape rule for ops of another domain, whose nodes no schema has checked."""

    def register(rule: ShapeRule) -> ShapeRule:
        @shape_rule(*(f"{domain}::{op}" for op in ops))
        def guarded(node: Node, context: Context) -> Fact | Sequence[Fact]:
            try:
                return rule(node, context)
            except (IndexError, TypeError, ValueError):
                raise Unknown from None

        return rule

    return register


class LeftToOnnx(Exception):  # noqa: N818
    """A rule leaves a rare form of its op to onnx's inference, which gets it right."""
