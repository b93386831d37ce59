"""Constants that may be fixed sizes or old lengths, and are decided by what they meet later.

These are the sizes of a Resize, an Expand or a Tile, and a kernel that pools the whole input.
"""

from collections import defaultdict
from typing import NamedTuple

from ...._dims import Dim, Source, Symbol
from ...._graph import Node, reachable
from ...._graph.op_kinds import POOLING_OPS
from ...._rewrite.gate import Gate
from ..changes import BlockedError, commit
from .sizes import FOLLOW_LENGTH, Axis, Product, Sizes, patch_for, rewrite_entries, set_size

_TARGETS = {"Resize": 3, "Expand": 1, "Tile": 1}  # the position of the input with the sizes


class _Entry(NamedTuple):
    node: Node
    position: int  # in the node's sizes or kernel
    was: Dim
    readable: frozenset[Dim]  # the varying sizes that were known before the node


class Undecided:
    """Gives the axis that each such constant sets a symbol of its own, until `decide` is called."""

    def __init__(self, gate: Gate, sizes: Sizes) -> None:
        self._gate, self._sizes = gate, sizes
        self._entries: dict[Dim, _Entry] = {}
        self._fixed: set[Dim] = set()
        self._equal: dict[Dim, list[Dim]] = defaultdict(list)

    def add(self, node: Node) -> None:
        """Give symbols to the axes of a node's result that such constants set."""
        if node.op in POOLING_OPS and self._sizes.has_varying_shape(node.inputs[0]):
            found = self._covered_axes(node)
        elif node.op in _TARGETS and node.inputs[0].source > Source.CONSTANTS:
            found = self._set_axes(node)
        else:
            return
        for position, axis in found.items():
            size = Symbol("undecided", low=1).as_dim()
            was = self._sizes.old_shape(node.output)[axis]
            self._entries[size] = _Entry(node, position, was, frozenset(self._sizes.first_axes))
            self._sizes.add_root(size)
            set_size(node.output, axis, size)

    def match(self, node: Node, left: Dim, right: Dim) -> None:
        """Record that a node needs two sizes to be equal, or to broadcast."""
        for one, other in ((left, right), (right, left)):
            roots, was = self._sizes.roots(one), self._was(one)
            meets_more = was == 1 and self._was(other) != 1
            if roots <= self._entries.keys() and (meets_more or isinstance(other, int)):
                self._fixed |= roots
            # A size that was not known at the old sizes either is checked when the model runs.
            elif roots and isinstance(other, int) and (isinstance(was, int) or was == one):
                raise BlockedError(node, f"has weights or constants for the size {other}")
            elif one in self._entries and was == self._was(other):
                self._equal[one].append(other)

    def fix_dropped_ones(self, node: Node) -> None:
        """Decide that a size stays 1 if a view drops it, or could only put it into the batch."""
        data = node.inputs[0]
        if node.op == "Reshape":
            target = node.inputs[1].fact.elements
            if -1 in target[1:] or 0 in target[2:] or self._sizes.roots(*target):
                return
        for axis in self._sizes.varying_axes(data).values():
            roots = self._sizes.roots(axis.size)
            if axis.was == 1 and roots <= self._entries.keys():
                self._fixed |= roots
                set_size(data, axis.axis, 1)

    def decide(self) -> None:
        """Rewrite each node for the one meaning under which the model takes any size."""
        by_node: dict[Node, list[Dim]] = defaultdict(list)
        for size, entry in self._entries.items():
            by_node[entry.node].append(size)
        for node, sizes in by_node.items():
            followed = {self._entries[size].position: self._axis_to_follow(size) for size in sizes}
            entries: dict[int, Product] = {at: (1, [a]) for at, a in followed.items() if a}
            if node.op in POOLING_OPS:
                self._make_global(node, is_fixed=not entries)
            elif entries:
                rewrite_entries(self._gate, node, _TARGETS[node.op], entries)

    def _axis_to_follow(self, size: Dim) -> Axis | None:
        """Return the axis whose size it must have, or None if it must stay as it is."""
        entry = self._entries[size]
        alike = list(reachable([size], self._equal.__getitem__, bounded=False))
        varying = [each for each in alike if self._sizes.roots(each) - self._entries.keys()]
        if not varying and not self._fixed.isdisjoint(alike):
            return None
        readable = [each for each in varying if each in entry.readable]
        if readable and self._fixed.isdisjoint(alike):
            return self._sizes.first_axes[readable[0]]
        raise _ambiguous(entry.node)

    def _was(self, size: Dim) -> Dim:
        axis = self._sizes.first_axes.get(size)
        return axis.was if axis else size

    def _set_axes(self, node: Node) -> dict[int, int]:
        """Map each position in a node's constant sizes to the axis that it sets."""
        target, sizes = node.input(_TARGETS[node.op]), self._sizes
        if target is None or target.fact.size == 0 or node.output.fact.shape is None:
            return {}
        data, rank = node.inputs[0].fact, node.output.fact.rank
        if target.fact.known_elements is None or data.shape is None:
            return {}
        given = (1,) * (rank - data.rank) + data.dims
        listed = node.attribute("axes") or range(rank - len(target.fact.elements), rank)
        return {
            position: axis % rank
            for position, (axis, size) in enumerate(zip(listed, target.fact.elements, strict=True))
            if isinstance(size, int) and size == node.output.fact.dims[axis] != given[axis]
            if sizes.roots(given[axis]) or sizes.was_some_size(size)
            if node.op != "Tile" or size in sizes.distinctive  # pairs are tiled everywhere
        }

    def _covered_axes(self, node: Node) -> dict[int, int]:
        """Map each position in a pool's kernel that covers a varying axis to that axis."""
        kernel, count = node.attribute("kernel_shape"), node.output.fact.rank - 2
        pads = node.attribute("pads") or (0,) * 2 * count
        return {
            axis - 2: axis
            for axis, each in self._sizes.varying_axes(node.inputs[0]).items()
            if axis >= 2 and kernel[axis - 2] == each.was
            if not any(pads[axis - 2 :: count])
        }

    def _make_global(self, node: Node, is_fixed: bool) -> None:
        data = node.inputs[0]
        covers_all = self._sizes.old_shape(data)[2:] == node.attribute("kernel_shape")
        has_pads = any(node.attribute("pads", ()))
        has_indices = any(value.users for value in node.outputs[1:])
        if not is_fixed or not covers_all or has_pads or has_indices:
            raise _ambiguous(node)
        patch = patch_for(self._gate, node)
        order = {"p": node.attributes.get("p")} if node.op == "LpPool" else {}
        patch.replace(node, [patch.add(f"Global{node.op}", data, **order)])
        commit(self._gate, FOLLOW_LENGTH, patch)


def follow_expand(node: Node, sizes: Sizes, gate: Gate) -> None:
    """Take out of an Expand's target the old sizes of the axes that its data has already."""
    data, target = node.inputs[0], node.inputs[1].fact.elements
    offset = len(target) - data.fact.rank
    entries: dict[int, Product] = {
        axis + offset: (1, [])
        for axis, each in sizes.varying_axes(data).items()
        if axis + offset >= 0 and target[axis + offset] == each.was != 1
    }
    if entries:
        rewrite_entries(gate, node, 1, entries)


def _ambiguous(node: Node) -> BlockedError:
    if node.op in POOLING_OPS:
        return BlockedError(node, "has the old size as its kernel, which may be global or a window")
    return BlockedError(node, "has constant sizes, which may be fixed or may follow the input's")
