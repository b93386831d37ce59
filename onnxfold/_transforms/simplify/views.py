"""Simplifying views: Reshape, Flatten, Squeeze and Unsqueeze, which keep the elements in order."""

from ..._dims import equal, product
from ..._graph import SMALL_BYTES, Node, Value, integers, static
from ..._graph.op_kinds import REDUCTION_OPS, VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import reshape_target, target_of
from ..._rewrite.rules import rule
from ..._shapes import permutation, unsqueezed_axes


def is_view(node: Node) -> bool:
    """Say whether the node only changes the shape of its first input."""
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
    return node.op == "Expand" or old[node.inputs[0].fact.axis(node.attribute("axis"))] == 1


@rule(*VIEW_OPS)
def toggle_keepdims(b: Patch, node: Node) -> Value | None:
    """A reduction can itself keep or drop the axes that the next node restores or removes."""
    reduction = node.inputs[0].made_only_by(*REDUCTION_OPS, "ArgMax", "ArgMin")
    if reduction is None:
        return None
    keeps = reduction.attribute("keepdims")
    toggled = b.remake(reduction, *reduction.inputs, keepdims=int(not keeps)).output
    return toggled if toggled.fact.dims == node.output.fact.dims else None


@rule(*VIEW_OPS)
def reshape_weight(b: Patch, node: Node) -> Value | None:
    """A reshaped constant is stored in its new shape, without being read."""
    data = node.inputs[0]
    if data.tensor is None or (len(data.users) > 1 and data.tensor.nbytes > SMALL_BYTES):
        return None
    shape = integers(node.output.fact.shape)
    # untestable: the shape rules give a view no other size
    return Value(tensor=data.tensor.reshaped(shape)) if product(shape) == data.tensor.size else None


@rule(*VIEW_OPS, "Transpose", "Expand", "Gather")
def merge_views(b: Patch, outer: Node) -> Value | None:
    """Two changes of shape in a row are one, or none."""
    inner = outer.inputs[0].producer
    if inner and is_view(inner) and is_view(outer) and not _starts_group_norm(outer):
        return b.view(inner.inputs[0], outer.output.fact.dims, target_of(outer))
    return None


def _starts_group_norm(node: Node) -> bool:
    """Say whether it starts a group norm, which runtimes find by the Reshapes at both its ends."""
    return any(user.op == "InstanceNormalization" for user in node.output.users)


@rule("Reshape")
def constant_reshape_target(b: Patch, node: Node) -> Value | None:
    """A computed Reshape target becomes a constant, with 0 and -1 for the unknown sizes."""
    data, target = node.inputs
    if target.tensor is not None or target.stored is not None:
        return None
    numbers = static(reshape_target(data.fact.dims, node.output.fact.dims, b.context))
    if numbers is None:
        return b.view(data, node.output.fact.dims)
    return b.remake(node, data, b.ints(numbers), allowzero=None).output


@rule("Reshape")
def drop_allowzero(b: Patch, node: Node) -> Value | None:
    """`allowzero`, which some runtimes refuse, is removed where the target holds no zero."""
    if not node.attribute("allowzero"):
        return None
    has_no_zero = all(equal(size, 0) is False for size in node.inputs[1].fact.elements)
    return b.remake(node, *node.inputs, allowzero=None).output if has_no_zero else None


@rule("Concat")
def stack_by_reshape(b: Patch, node: Node) -> Value | None:
    """Stacking along a new axis takes one Reshape rather than an Unsqueeze for each part."""
    axis = node.output.fact.axis(node.attribute("axis"))
    raised = [value.made_only_by("Unsqueeze") for value in node.inputs]
    parts = [part.inputs[0] for part in raised if part and unsqueezed_axes(part) == [axis]]
    if len(parts) < max(len(raised), 2) or len(set(raised)) < 2:
        return None
    if axis == parts[0].fact.rank:  # untestable: the shape rule of Concat refuses it too
        return None
    if node.output.fact.known_elements is not None:  # shape chains are rebuilt as a whole
        return None
    return b.view(b.Concat(*parts, axis=axis), node.output.fact.dims)
