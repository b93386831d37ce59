"""Rewriting the nodes that hold the batch size as a constant, so that they take any.

Each patch gives the same values at the old size. Values without the batch never change.
"""

import math

import numpy as np

from ...._dims import Dim, divide_exactly, equal, product
from ...._graph import Node, Shape, Unknown, Value, integers
from ...._graph.op_kinds import VIEW_OPS
from ...._rewrite.gate import Gate
from ...._rewrite.patch import Patch
from ...._shapes import TO_THE_END, Assumption, cuts
from ...passes import FOLLOW_BATCH
from ..changes import BlockedError, commit
from ..ops import resize_sizes_are_given
from .placement import BatchAxis, ahead_of, order_for
from .proof import BatchProof, is_shared


def rewrite(gate: Gate, proof: BatchProof, source: Value) -> None:
    """Read the batch size from the input `source`. Going backwards keeps the proof's values."""
    for node in reversed(list(proof.graph)):
        if not any(value in proof.rows for value in node.inputs):
            continue
        patch = gate.patch(node)
        try:
            with patch.without_folding():  # which would put the old batch size back
                outputs = _AnyBatch(patch, proof, source).outputs_for(node)
        except Unknown:
            raise BlockedError(node, "holds the batch size in a way that is not followed") from None
        if outputs:
            patch.replace(node, outputs)
            commit(gate, FOLLOW_BATCH, patch)


class _AnyBatch:
    """Writes one node anew, so that it takes any batch size."""

    def __init__(self, b: Patch, proof: BatchProof, source: Value) -> None:
        self._b, self._proof, self._source = b, proof, source

    def outputs_for(self, node: Node) -> list[Value] | None:
        """Return the node's new outputs, or None if it is right as it is."""
        if node.op == "Shape":
            return [self._shape_as_before(node)]
        if node.op in VIEW_OPS:
            is_right = node.op != "Reshape" and self._proof.rows[node.output].as_written
            return None if is_right else [self._view(node)]
        along = self._proof.axes[node]
        rows = next(self._proof.rows[value] for value in node.inputs if value in self._proof.rows)
        if node.op == "Slice":
            return self._slice(node, rows.axis)
        inputs = list(node.inputs)
        for at, axis in along.inputs.items():
            if node.input(at) and inputs[at] not in self._proof.rows:
                broadcasts = at in along.broadcasts
                inputs[at] = self._repeated(inputs[at], BatchAxis(axis, rows.outer), broadcasts)
        if node.op == "GatherND" and len(along.inputs) == 2 and not node.attribute("batch_dims"):
            rest = self._b.Slice(inputs[1], starts=[1], ends=[TO_THE_END], axes=[-1])
            return [self._b.GatherND(inputs[0], rest, batch_dims=1)]
        if node.op == "Expand":
            back = inputs[0].fact.rank - rows.axis
            inputs[1] = self._with_entry(inputs[1], -back, 1)
        elif node.op == "Resize" and resize_sizes_are_given(node) and "axes" not in node.attributes:
            size = self._b.size_of(inputs[0], rows.axis)
            inputs[3] = self._with_entry(inputs[3], rows.axis, size)
        return None if inputs == node.inputs else self._b.remake(node, *inputs).outputs

    # Sizes, each a vector of one

    def _batch(self) -> Value:
        return self._b.size_of(self._source, self._proof.rows[self._source].axis)

    def _with_entry(self, vector: Value, index: int, entry: int | Value) -> Value:
        (length,) = integers(vector.fact.dims)
        if -index > length:
            return vector
        b, at = self._b, index % length
        return b.vector([entry if i == at else b.Gather(vector, [i]) for i in range(length)])

    def _shape_as_before(self, node: Node) -> Value:
        """Give the shape with the old batch size, as the original sees it for each row."""
        data, entries = node.inputs[0], list[int | Value]()
        for axis in range(data.fact.rank)[node.attribute("start") : node.attribute("end")]:
            size = data.fact.dims[axis]
            if isinstance(size, int):
                entries.append(size)
            elif axis == self._proof.rows[data].axis:
                of_one_row = self._b.Div(self._b.size_of(data, axis), self._batch())
                entries.append(self._b.Mul(of_one_row, [self._proof.batch]))
            else:
                entries.append(self._b.size_of(data, axis))
        return self._b.vector(entries)

    # Nodes

    def _view(self, node: Node) -> Value:
        data, dims = node.inputs[0], node.output.fact.dims
        before, after = self._proof.rows[data], self._proof.rows[node.output]
        start, end = ahead_of(before, data.fact.dims), ahead_of(after, dims)
        if start != end:
            data = self._moved(data, start, end)
        target = [
            None if axis == after.axis else self._find_size(d, node) for axis, d in enumerate(dims)
        ]
        others = [size for axis, size in enumerate(dims) if axis != after.axis]
        may_be_empty = any(equal(size, 0) is not False for size in others)
        if may_be_empty and not self._b.context.allow_empty:
            self._b.assume(Assumption.NON_EMPTY)
            may_be_empty = False
        if target.count(None) > 1 or may_be_empty:  # the -1 is needed elsewhere, or tells nothing
            of_one_row = divide_exactly(dims[after.axis], self._proof.batch)
            assert of_one_row is not None
            if (size := self._find_size(of_one_row, node)) is not None:
                target[after.axis] = self._b.Mul(self._b.vector([size]), self._batch())
        if target.count(None) > 1:
            raise Unknown
        if may_be_empty:
            return self._reshaped_even_if_empty(data, dims, target)
        return self._b.Reshape(data, self._b.vector([-1 if t is None else t for t in target]))

    def _reshaped_even_if_empty(
        self, data: Value, dims: Shape, target: list[int | Value | None]
    ) -> Value:
        """A 0 in a target copies the data's size, and leaves a -1 beside it without a meaning."""
        given = data.fact.dims
        risky = [axis for axis, size in enumerate(dims) if equal(size, 0) is not False]
        if None not in target and all(
            axis < len(given) and divide_exactly(given[axis], dims[axis]) is not None
            for axis in risky
        ):
            return self._b.Reshape(data, self._b.vector([t or 0 for t in target]))
        if len(risky) == 1 and None not in target[: risky[0]] + target[risky[0] + 1 :]:
            target[risky[0]] = -1
            return self._b.Reshape(data, self._b.vector([t or 0 for t in target]))
        if None in target or self._b.opset < 14:
            reason = "cannot be written for sizes of 0, which --no-allow-empty rules out"
            raise BlockedError(self._b.node, reason)
        return self._b.Reshape(data, self._b.vector([t or 0 for t in target]), allowzero=1)

    def _find_size(self, size: Dim, view: Node) -> int | Value | None:
        """Find one of a view's sizes in its data or its old target."""
        if isinstance(size, int):
            return size
        data = view.inputs[0]
        for axis, each in enumerate(data.fact.dims):
            if each == size and axis != self._proof.rows[data].axis:
                return self._b.size_of(data, axis)
        target = view.inputs[1].fact.known_elements if view.op == "Reshape" else None
        if not target or size not in target:
            return None
        return self._b.Gather(view.inputs[1], [target.index(size)])

    def _moved(self, data: Value, *ahead: Dim) -> Value:
        """Move a batch of 1, from having one number of elements ahead of it to another."""
        if order := order_for(data.fact.dims, self._proof.rows[data], ahead[1]):
            return self._b.Transpose(data, perm=order)
        if ahead == (product(data.fact.dims), 1):  # from the very end to the very start
            columns = self._b.Reshape(data, self._b.vector([-1, self._batch()]))
            return self._b.Transpose(columns, perm=(1, 0))
        start, end, count = integers((*ahead, product(data.fact.dims)))
        near, far = sorted((start, end))
        middle = [-1, far // near] if start < end else [far // near, -1]
        parted = self._b.Reshape(data, [near, *middle, count // far])
        return self._b.Transpose(parted, perm=(0, 2, 1, 3))

    def _slice(self, node: Node, axis: int) -> list[Value] | None:
        by_axis = cuts(node, self._b.context)
        if axis not in by_axis:
            return None
        by_axis[axis] = by_axis[axis]._replace(start=0, end=TO_THE_END, step=1)
        starts, ends, steps = map(integers, zip(*by_axis.values(), strict=True))
        cut = {"starts": starts, "ends": ends, "steps": steps if set(steps) != {1} else None}
        return [self._b.Slice(node.inputs[0], axes=list(by_axis), **cut)]

    def _repeated(self, value: Value, rows: BatchAxis, broadcasts: bool) -> Value:
        """Repeat a value without the batch for each row."""
        if self._proof.batch > 1 and not is_shared(value, rows.axis, broadcasts):
            value = self._one_row(value, rows)
        dims = value.fact.dims
        if is_shared(value, rows.axis, broadcasts):
            return value
        if dims[rows.axis] == 1:
            ones = [1] * (len(dims) - rows.axis - 1)
            return self._b.Expand(value, self._b.vector([self._batch(), *ones]))
        ahead, *sizes = integers((ahead_of(rows, dims), *dims))
        parted = self._b.Reshape(value, [ahead, 1, math.prod(sizes) // ahead])
        sizes[rows.axis] = -1
        repeated = self._b.Expand(parted, self._b.vector([self._batch(), 1]))
        return self._b.Reshape(repeated, sizes)

    def _one_row(self, value: Value, rows: BatchAxis) -> Value:
        """Take one row of a constant, which must be the same for each row of the old batch."""
        tensor, batch = value.constant, self._proof.batch
        ahead, *sizes = integers((ahead_of(rows, tensor.shape), *tensor.shape))
        array = tensor.array().reshape(ahead, batch, -1)
        if any(array[:, row].tobytes() != array[:, 0].tobytes() for row in range(1, batch)):
            raise BlockedError(self._b.node, f"reads '{value.name}', whose rows differ")
        sizes[rows.axis] //= batch
        return self._b.constant(np.reshape(array[:, 0], sizes), tensor.dtype, value.name)
