"""Adding nodes to a graph, so that the code reads as its formula: `b.Mul(x, b.Sigmoid(x))`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from .._dims import Dim, divide_exactly, product
from .._graph import (
    Graph,
    Node,
    Shape,
    Tensor,
    Unknown,
    Value,
    behind,
    dtypes,
    formal_at,
    integers,
    make_node,
    schema,
    static,
)
from .._graph.op_kinds import VIEW_OPS
from .._shapes import Context, Propagator
from .._storage import Spill
from .mistakes import check_spelling
from .reshaping import extra_ones, is_target_for, reshape_target


class Builder:
    """Adds nodes in front of `anchor`, and gives their outputs facts if it has a `Propagator`.

    A method with a capital, such as `b.Cast(x, to=...)`, adds that op of ONNX. One in lower case,
    such as `b.cast(x, ...)`, adds as few nodes as will do, and often none. Any of them raises
    Unknown if it lacks a fact, or if the opset cannot say what is asked.
    """

    def __init__(
        self, anchor: Node, opset: int, facts: Propagator | None = None, spill: Spill | None = None
    ) -> None:
        self.anchor, self.opset = anchor, opset
        self.context = facts.context if facts else Context(opset, allow_empty=True)
        self.added: list[Node] = []
        self._facts, self._spill, self._folds = facts, spill, True

    # Nodes

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if not op[0].isupper():
            raise AttributeError(op)
        return partial(self.add, op)

    def add(self, op: str, *inputs: Any, **parameters: Any) -> Value:
        """Add a node and return its output. `b.Relu(x)` is short for `b.add("Relu", x)`.

        An input is a Value, None to leave it out, or numbers, which take the type that the op
        needs. A parameter becomes an attribute or an input, as the opset has it, and None leaves it
        out. A result whose elements are all known comes back as a constant.
        """
        return self.add_many(op, 1, *inputs, **parameters)[0]

    def add_many(self, op: str, outputs: int, *inputs: Any, **parameters: Any) -> list[Value]:
        """Do as `add`, for a node with several outputs."""
        check_spelling(op, parameters)
        return self.add_node(self.make(op, outputs, inputs, parameters))

    def make(
        self, op: str, outputs: int, inputs: Sequence[Any], parameters: dict[str, Any]
    ) -> Node:
        """Make the node that `add_many` would add."""
        values = [self._input(op, inputs, position) for position in range(len(inputs))]
        return make_node(op, values, parameters, self.opset, outputs)

    def add_node(self, node: Node) -> list[Value]:
        """Add a node, and return its outputs. One whose elements are all known is a constant."""
        return list(map(self._folded, self.insert(node).outputs))

    def remake(self, node: Node, *inputs: Value, op: str = "", **changes: Any) -> Node:
        """Add a node with the name of this one, and other inputs. None removes an attribute."""
        if op or node.is_standard:
            check_spelling(op or node.op, (k for k, v in changes.items() if v is not None))
        attributes = {k: v for k, v in (node.attributes | changes).items() if v is not None}
        found = schema(op, self.opset) if op else None
        if found and not attributes.keys() <= found.attributes.keys():
            raise Unknown(f"an attribute of {op} came with a later opset")
        given = list(inputs)
        while given and given[-1].absent:
            given.pop()
        outputs = [Value.omitted() if value.absent else Value() for value in node.outputs]
        twin = Node(op or node.op, given, outputs, attributes, node.name)
        twin.metadata = node.metadata
        return self.insert(twin)

    def insert(self, node: Node) -> Node:
        """Add a node as it is. One with subgraphs keeps the facts that it has."""
        assert self.anchor.graph
        self.added.append(self.anchor.graph.insert(node, before=self.anchor))
        if self._facts and not node.subgraphs:
            self._facts.infer_proposal(node)
        return node

    def within(self, graph: Graph) -> Self:
        """Return a builder for the end of a subgraph whose node this one is going to add."""
        inner = copy(self)
        inner.anchor, inner.added = graph.exit, []
        return inner

    @contextmanager
    def without_folding(self) -> Iterator[None]:
        """Keep known results as nodes, for when the node is the point or the facts will change."""
        folds, self._folds = self._folds, False
        try:
            yield
        finally:
            self._folds = folds

    def _folded(self, value: Value) -> Value:
        known = value.fact.as_tensor() if self._folds and value.fact.known_elements else None
        return value if known is None else Value(tensor=known)

    def _input(self, op: str, inputs: Sequence[Any], position: int) -> Value:
        """Make an input. Numbers take the type of one that must match, or int64 or float32."""
        given = inputs[position]
        if given is None:
            return Value.omitted()
        if isinstance(given, Value):
            return given
        if found := schema(op, self.opset):
            wanted = formal_at(found.inputs, position).type_str
            for place, other in enumerate(inputs):
                if isinstance(other, Value) and not other.absent:
                    if formal_at(found.inputs, place).type_str == wanted:
                        return self.constant_like(given, other)
        return self.constant(given, _plain_type(given))

    # Constants

    def constant(self, numbers: Any, dtype: int | None = None, name: str = "") -> Value:
        """Make a constant, by default of the type that numpy gives the numbers."""
        tensor = Tensor.of(numbers, dtype)
        return Value(name, self._spill.keep(tensor) if self._spill else tensor)

    def constant_like(self, numbers: Any, value: Value) -> Value:
        """Make a constant of the same type as a value."""
        if not value.fact.dtype:
            raise Unknown("a type is not known")
        return self.constant(numbers, value.fact.dtype)

    def ints(self, numbers: int | Sequence[int]) -> Value:
        """Make a constant of int64."""
        return self.constant(numbers, dtypes.INT64)

    # Sizes. Each is a vector of one int64, and a constant if it is known.

    def size_of(self, value: Value, axis: int) -> Value:
        """Give the size of one axis."""
        return self.Gather(self.Shape(value), [value.fact.axis(axis)])

    def product_of(self, sizes: Sequence[Value]) -> Value:
        """Multiply sizes. The product of none is 1."""
        return reduce(self.Mul, sizes) if sizes else self.ints([1])

    def vector(self, sizes: Sequence[int | Value]) -> Value:
        """Join numbers and vectors into one vector, such as a shape."""
        parts = [self.ints([size]) if isinstance(size, int) else size for size in sizes]
        return self.Concat(*parts, axis=0) if parts else self.ints([])

    def positions(self, value: Value, axis: int) -> Value:
        """Give the vector 0, 1, 2... that is as long as one axis."""
        size = value.fact.dims[axis]
        if isinstance(size, int):
            return self.constant(np.arange(size), dtypes.INT64)
        return self.Range(0, self.Gather(self.Shape(value), value.fact.axis(axis)), 1)

    # Types and layouts

    def cast(self, value: Value, dtype: int) -> Value:
        """Give the value in this type."""
        if not dtype:
            raise Unknown("a type is not known")
        return value if value.fact.dtype == dtype else self.Cast(value, to=dtype)

    def unsqueeze(self, value: Value, axes: Sequence[int]) -> Value:
        """Give the value with new axes of size 1, of which there may be none."""
        return self.Unsqueeze(value, axes=axes) if axes else value

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        """Give the value with its axes in this order, which they may already have."""
        return value if list(order) == sorted(order) else self.Transpose(value, perm=order)

    def stack(self, items: Sequence[Value], axis: int = 0) -> Value:
        """Join values of one shape along a new axis."""
        return self.Concat(*[self.Unsqueeze(item, axes=[axis]) for item in items], axis=axis)

    def view(self, data: Value, shape: Shape, target: Value | None = None) -> Value:
        """Give the data in a shape of facts by one node at most, of whichever op can say it.

        `target` is the shape operand of some Reshape, which is used if no constant will do.
        """
        old = data.fact.dims
        if old == shape:
            return data
        if axes := extra_ones(old, shape):
            return self.Unsqueeze(data, axes=axes)
        if axes := extra_ones(shape, old):
            return self.Squeeze(data, axes=axes)
        if static(shape) is None and len(shape) == 2:
            for axis in range(len(old) + 1):
                if shape == (product(old[:axis]), product(old[axis:])):
                    return self.Flatten(data, axis=axis)
        if (numbers := static(reshape_target(old, shape, self.context))) is not None:
            return self.Reshape(data, self.ints(numbers))
        if target is None or not is_target_for(target.fact.elements, old, shape, self.context):
            raise Unknown("no single node gives that shape")
        return self.Reshape(data, target)

    def reshape(self, data: Value, sizes: Value | Sequence[int]) -> Value:
        """Give the data in these sizes by Reshape. A 0 is a size here, and copies none.

        With numbers for sizes, the data is taken from before any views that led to it.
        """
        if isinstance(sizes, Value):
            return self._reshape_to_vector(data, sizes)
        if any(size <= 0 for size in sizes):
            return self._reshape_to_vector(data, self.ints(sizes))
        data = behind(data, VIEW_OPS)
        if data.fact.shape == tuple(sizes):
            return data
        if data.tensor is not None:
            return Value(tensor=data.tensor.reshaped(tuple(sizes)))
        return self.Reshape(data, list(sizes))

    def _reshape_to_vector(self, data: Value, target: Value) -> Value:
        (rank,) = integers(target.fact.shape)
        if sizes := target.fact.known_elements:
            doubtful = [
                axis for axis in range(rank) if self._may_be_misread(data, axis, sizes[axis])
            ]
            if not doubtful:
                return self.Reshape(data, target)
            others = [size for axis, size in enumerate(sizes) if axis != doubtful[0]]
            if all(size != -1 and self.context.is_nonzero(size, data.fact.dims) for size in others):
                entries = [-1 if a in doubtful else self.Gather(target, [a]) for a in range(rank)]
                return self.Reshape(data, self.vector(entries))
        if rank == 0:
            return self.Reshape(data, target)
        # Empty data is first given a 0 on every axis, so that copying a size does no harm.
        has_elements = self.Cast(self.Cast(self.Size(data), to=dtypes.BOOL), to=dtypes.INT64)
        column = self.Reshape(data, [-1] + [1] * (rank - 1))
        return self.Reshape(self.Expand(column, self.Mul(has_elements, [1] * rank)), target)

    def _may_be_misread(self, data: Value, axis: int, size: Dim) -> bool:
        """Say whether a size may be 0 while the data's, which Reshape would copy, is not."""
        shape = data.fact.shape or ()
        if axis < len(shape):
            if shape[axis] == size or (size != 0 and divide_exactly(shape[axis], size) is not None):
                return False
        return not self.context.is_nonzero(size, shape)


def _plain_type(numbers: Any) -> int | None:
    """Return the type for Python's numbers, or None for an array, which has its own."""
    if isinstance(numbers, list | tuple | range):
        return _plain_type(numbers[0]) if numbers else dtypes.INT64
    return {bool: dtypes.BOOL, int: dtypes.INT64, float: dtypes.FLOAT}.get(type(numbers))
