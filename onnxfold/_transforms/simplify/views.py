"""Reshape, Flatten, Squeeze and Unsqueeze: ops that keep the elements in their order."""

from ..._dims import Dim, equal, product
from ..._graph import SMALL_BYTES, Node, Shape, Unknown, Value, integers, static
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule
from ..._shapes import Context, permutation, unsqueezed_axes


def reshape_target(old: Shape, new: Shape, context: Context) -> tuple[Dim, ...]:
    """A target that reshapes `old` to `new`, with 0 and -1 for as many unknowns as can be."""
    target = [
        0 if size == _at(old, axis) and (size == 0 or not isinstance(size, int)) else size
        for axis, size in enumerate(new)
    ]
    if any(size == 0 and _at(old, axis) != 0 for axis, size in enumerate(new)):
        raise Unknown  # a 0 in a target copies the old size
    for axis in reversed(range(len(new))):
        others = (*new[:axis], *new[axis + 1 :])
        if not isinstance(target[axis], int) and all(context.is_nonzero(s, old) for s in others):
            target[axis] = -1
            break
    if not all(isinstance(size, int) or context.is_nonzero(size, old) for size in target):
        raise Unknown
    return tuple(target)


def _at(shape: Shape, axis: int) -> Dim | None:
    return shape[axis] if axis < len(shape) else None


def view(data: Value, shape: Shape, patch: Patch, target: Value | None = None) -> Value:
    """`data` in another shape, by one node at most. `target` may serve if no constant does."""
    old = data.fact.dims
    if old == shape:
        return data
    if axes := _extra_ones(old, shape):
        return patch.add("Unsqueeze", data, axes=axes)
    if axes := _extra_ones(shape, old):
        return patch.add("Squeeze", data, axes=axes)
    if static(shape) is None and len(shape) == 2:
        for axis in range(len(old) + 1):
            if shape == (product(old[:axis]), product(old[axis:])):
                return patch.add("Flatten", data, axis=axis)
    if (numbers := static(reshape_target(old, shape, patch.context))) is not None:
        return patch.add("Reshape", data, patch.ints(numbers))
    if target is None or not _gives(target.fact.elements, old, shape, patch.context):
        raise Unknown
    return patch.add("Reshape", data, target)


def _gives(target: tuple[Dim, ...], old: Shape, new: Shape, context: Context) -> bool:
    """Whether a target that was meant for other data also reshapes `old` to `new`."""

    def gives_size(axis: int, entry: Dim) -> bool:
        size = new[axis]
        if entry == -1:
            return all(context.is_nonzero(other, old) for other in new[:axis] + new[axis + 1 :])
        if size == _at(old, axis):  # then even a 0 gives it
            return entry in (0, size)
        return entry == size and context.is_nonzero(size, old)

    return all(gives_size(axis, entry) for axis, entry in enumerate(target))


def _extra_ones(short: Shape, long: Shape) -> list[int]:
    """The axes of size 1 that `long` has beyond `short`, if that is all the difference."""
    axes: list[int] = []
    for axis, size in enumerate(long):
        if size != _at(short, axis - len(axes)):
            if size != 1:
                return []
            axes.append(axis)
    return axes if len(long) - len(axes) == len(short) else []


def is_view(node: Node) -> bool:
    """Whether the node only changes the shape of its first input."""
    if node.kept:
        return False
    if node.op in VIEW_OPS:
        return True
    if node.op not in ("Transpose", "Expand", "Gather"):
        return False
    old, new = node.inputs[0].fact.dims, node.output.fact.dims
    if [s for s in old if s != 1] != [s for s in new if s != 1]:
        return False
    if node.op == "Transpose":
        moved = [axis for axis in permutation(node) if old[axis] != 1]
        return moved == sorted(moved)
    return node.op == "Expand" or old[node.inputs[0].fact.axis(node.attribute("axis", 0))] == 1


def target_of(node: Node) -> Value | None:
    return node.inputs[1] if node.op == "Reshape" else None


@rule(*VIEW_OPS)
def reshape_weight(node: Node, patch: Patch) -> Value | None:
    """A constant takes a new shape without being read."""
    data = node.inputs[0]
    if data.tensor is None or (len(data.users) > 1 and data.tensor.nbytes > SMALL_BYTES):
        return None
    shape = integers(node.output.fact.shape)
    return Value(tensor=data.tensor.reshaped(shape)) if product(shape) == data.tensor.size else None


@rule(*VIEW_OPS, "Transpose", "Expand", "Gather")
def merge_views(outer: Node, patch: Patch) -> Value | None:
    """Two changes of shape in a row are one, or none."""
    inner = outer.inputs[0].producer
    if inner and is_view(inner) and is_view(outer) and not _starts_group_norm(outer):
        return view(inner.inputs[0], outer.output.fact.dims, patch, target_of(outer))
    return None


def _starts_group_norm(node: Node) -> bool:
    """Runtimes know one by a Reshape from the shape that its result is given back."""
    return any(user.op == "InstanceNormalization" for user in node.output.users)


@rule("Reshape")
def constant_reshape_target(node: Node, patch: Patch) -> Value | None:
    """A computed Reshape target becomes a constant, with 0 and -1 for the unknown sizes."""
    data, target = node.inputs
    if target.tensor is not None or target.stored is not None:
        return None
    numbers = static(reshape_target(data.fact.dims, node.output.fact.dims, patch.context))
    if numbers is None:
        return view(data, node.output.fact.dims, patch)
    return patch.remake(node, data, patch.ints(numbers), allowzero=None).output


@rule("Reshape")
def drop_allowzero(node: Node, patch: Patch) -> Value | None:
    """`allowzero`, which some runtimes refuse, goes where the target holds no zero."""
    if node.attribute("allowzero") and all(
        equal(s, 0) is False for s in node.inputs[1].fact.elements
    ):
        return patch.remake(node, *node.inputs, allowzero=None).output
    return None


@rule("Concat")
def stack_by_reshape(node: Node, patch: Patch) -> Value | None:
    """Stacking along a new axis takes one Reshape rather than an Unsqueeze for each part."""
    axis = node.output.fact.axis(node.attribute("axis"))
    raised = [value.made_only_by("Unsqueeze") for value in node.inputs]
    parts = [part.inputs[0] for part in raised if part and unsqueezed_axes(part) == [axis]]
    if len(parts) < max(len(raised), 2) or len(set(raised)) < 2 or axis == parts[0].fact.rank:
        return None
    if node.output.fact.contents is not None:  # shape chains are rebuilt as a whole
        return None
    return view(patch.add("Concat", *parts, axis=axis), node.output.fact.dims, patch)
