"""Static sizes of the inputs that the user changes or makes dynamic."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import ShapeError
from ..._graph import Model, Node, Value, without
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._shapes import PINNED_ZERO

Pin = int | str | None  # a size, a name, or "as it is"


class Change(NamedTuple):
    """The axes of the inputs that go from one static size to one new size or name."""

    axes: tuple[tuple[str, int], ...]  # each an input's name and an axis
    was: int
    size: int | str
    is_named: bool  # it was given as a name, which --dim may have pinned

    def axes_in(self, model: Model) -> Iterator[tuple[Value, int]]:
        inputs = {value.name: value for value in model.inputs}
        return ((inputs[name], axis) for name, axis in self.axes if name in inputs)

    def among(self, names: Collection[str]) -> "Change":
        return self._replace(axes=tuple(each for each in self.axes if each[0] in names))

    def renamed(self, former_names: Mapping[str, str]) -> "Change":
        names = {former: name for name, former in former_names.items()}
        return self._replace(axes=tuple((names.get(name, name), axis) for name, axis in self.axes))

    def declare(self, model: Model) -> None:
        for value, axis in self.axes_in(model):
            declare_sizes(value, {axis: self.size})

    def declare_old_size(self, model: Model) -> None:
        self._replace(size=self.was).declare(model)

    def __str__(self) -> str:
        name, axis = self.axes[0]
        return f"axis {axis} of '{name}' from {self.was} to {self.size!r}"


class SizePlan(NamedTuple):
    """Says which of the changes is taken for the batch. The others are lengths."""

    batch: Change | None = None
    lengths: tuple[Change, ...] = ()

    @property
    def changes(self) -> tuple[Change, ...]:
        return (self.batch, *self.lengths) if self.batch else self.lengths


class Followed(NamedTuple):
    """The changes that were made and proved."""

    batch: Change | None = None
    lengths: tuple[Change, ...] = ()
    output_axes: Sequence[int | None] = ()  # where the batch lies in each output
    rewrote_lengths: bool = False  # whether any node had one of them baked in


def plans_for(changes: Sequence[Change]) -> list[SizePlan]:
    """List the ways to take the changes, the likeliest first.

    A size of 1 on a first axis, or under a name, can only be a batch: taken as a length, its rows
    could meet unseen. A larger one may be a length, whose entries the original mixes already.
    """
    possible = [each for each in changes if _may_be_batch(each)]
    ones = [each for each in possible if each.was == 1]
    if len(leading := [each for each in ones if _leads(each)]) > 1:
        raise ShapeError(
            f"Cannot change both {leading[0]} and {leading[1]}, as only one batch is followed. "
            "Give them one size or name, or change the second in another run."
        )
    all_lengths = SizePlan(None, tuple(changes))
    if ones:
        return [_with_batch((leading or ones)[0], changes)]
    if first := next(filter(_leads, possible), None):
        return [_with_batch(first, changes), all_lengths]
    return [all_lengths, *(_with_batch(each, changes) for each in possible[:1])]


def _leads(change: Change) -> bool:
    return any(axis == 0 for _, axis in change.axes)


def _may_be_batch(change: Change) -> bool:
    return change.size != 0 and (change.is_named or _leads(change))


def _with_batch(batch: Change, changes: Sequence[Change]) -> SizePlan:
    """Take the first of its axes in each input for the batch."""
    first = {(name, axis) for name, axis in dict(reversed(batch.axes)).items()}
    rest = batch._replace(axes=tuple(each for each in batch.axes if each not in first))
    lengths = (rest if each is batch else each for each in changes)
    return SizePlan(
        batch._replace(axes=tuple(each for each in batch.axes if each in first)),
        tuple(each for each in lengths if each.axes),
    )


def joined(changes: Iterable[Change]) -> list[Change]:
    """Make one change of those that go from the same size to the same size."""
    axes: dict[Change, list[tuple[str, int]]] = defaultdict(list)
    for change in changes:
        axes[change._replace(axes=())] += change.axes
    return [change._replace(axes=tuple(found)) for change, found in axes.items() if found]


class BlockedError(Exception):
    """A node stands in the way of a change."""

    def __init__(self, obstacle: Node | str, reason: str) -> None:
        super().__init__(f"{obstacle} {reason}")


def commit(gate: Gate, name: str, patch: Patch) -> None:
    """Commit a patch that a change of size needs, or raise BlockedError."""
    if patch.node.kept:
        raise BlockedError(patch.node, "would have to change, but is to be kept")
    if not gate.commit(name, patch, required=True):  # untestable: only a faulty patch is refused
        raise BlockedError(patch.node, "could not be rewritten")


def declare_sizes(value: Value, sizes: Mapping[int, Pin]) -> None:
    """Write sizes into an input's declaration, in a copy, as it may be the caller's."""
    assert value.declared
    value.declared = without(value.declared)
    shape = value.declared.tensor_type.shape
    shape.SetInParent()
    for axis, size in sizes.items():
        dim = shape.dim[axis] if axis < len(shape.dim) else shape.dim.add()
        if size is None:
            dim.ClearField("value")
        elif isinstance(size, str):
            dim.dim_param = size
        else:
            dim.dim_value = size
            if size == 0:
                dim.denotation = PINNED_ZERO
            elif dim.denotation == PINNED_ZERO:
                dim.ClearField("denotation")
