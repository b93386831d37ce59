"""Ops that change the shape, and keep the elements in their order."""

from ..._dims import Dim, divide_exactly, equal, floordiv, nonnegative, product, source_of
from ..._graph import Fact, Node, Shape, Unknown, from_front, operand_ints, static
from ..context import Context, Contradiction, shape_rule
from ..elements import reshaped
from .layout import sizes_in


@shape_rule("Reshape")
def reshape(node: Node, context: Context) -> Fact:
    data, target = node.inputs[0].fact, sizes_in(node.inputs[1].fact, context)
    copies_zeros = not node.attribute("allowzero")
    sizes = [
        _reshaped_axis(data, axis, size, copies_zeros, context) for axis, size in enumerate(target)
    ]
    if copies_zeros and -1 in target:
        for size in filter(None, sizes):
            context.learn(size, at_least=1)  # or the -1 would be a division by zero
    if sizes.count(None) == 1 and data.shape is not None:
        rest = [size for size in sizes if size is not None]
        # An entry that is not known may be a 0, in which case the others need not tell it.
        if -1 in target or all(context.is_nonzero(size, data.shape) for size in rest):
            sizes[sizes.index(None)] = _leftover(data.shape, rest, copies_zeros, context)
    source = max(node.inputs[1].source, source_of(data.shape)) if data.shape else None
    shape = tuple(context.fresh(source) if size is None else size for size in sizes)
    if data.shape is not None:
        context.note_same_elements(data.shape, shape)
    if data.size is not None and static(shape) is not None and data.size != product(shape):
        raise Contradiction(f"it reshapes {list(data.dims)} to {list(target)}")
    return reshaped(data, shape)


def _reshaped_axis(
    data: Fact, axis: int, size: Dim, copies_zeros: bool, context: Context
) -> Dim | None:
    """Return the size that an entry of the target gives, unless the other entries decide it."""
    copied = data.shape[axis] if data.shape is not None and axis < data.rank else None
    if size == copied:
        return size
    if size == 0 and copies_zeros:
        return copied
    if not nonnegative(size):
        return None
    if not copies_zeros or equal(size, 0) is False:
        return context.size(size)
    if data.shape is None:
        return None
    if copied is None:
        context.learn(size, at_least=1)  # a 0 would copy an axis that the data lacks
    # A 0 at run time copies the data's size, which does no harm if that is 0 too.
    harmless = copied is None or divide_exactly(copied, size) is not None
    return context.size(size) if harmless or context.is_nonzero(size, data.shape) else None


def _leftover(shape: Shape, others: list[Dim], copies_zeros: bool, context: Context) -> Dim | None:
    """Work out the size that -1 stands for."""
    top, bottom = list(shape), []
    for size in others:
        if size == 0:
            return None
        if size in top:
            top.remove(size)
        else:
            bottom.append(size)
    if not copies_zeros:
        # With allowzero, onnxruntime takes a 0 beside the -1, and divides as if zeros were ones.
        cancels = all(equal(size, 0) is False for size in (*top, *bottom))
        if not cancels and not all(context.is_nonzero(size, shape) for size in others):
            return None
    count, step = product(top), product(bottom)
    if isinstance(count, int) and isinstance(step, int) and count % step:
        raise Contradiction(f"{product(shape)} elements do not divide by {product(others)}")
    return context.size(floordiv(count, step))


@shape_rule("Flatten")
def flatten(node: Node, context: Context) -> Fact:
    data, axis = node.inputs[0].fact, node.attribute("axis")
    halves = (data.dims[:axis], data.dims[axis:])
    return reshaped(data, (context.size(product(half)) for half in halves))


def squeezed_axes(node: Node) -> list[int]:
    """Return the axes that a Squeeze removes."""
    data, axes = node.inputs[0].fact, operand_ints(node, "axes")
    if axes:
        return sorted({data.axis(axis) for axis in axes})
    ones = [equal(size, 1) for size in data.dims]
    if None in ones or (axes is not None and any(ones)):  # runtimes disagree on an empty list
        raise Unknown
    return [axis for axis, is_one in enumerate(ones) if is_one]


@shape_rule("Squeeze")
def squeeze(node: Node, context: Context) -> Fact:
    data, axes = node.inputs[0].fact, squeezed_axes(node)
    for axis in axes:
        if isinstance(data.dims[axis], int):
            context.same(data.dims[axis], 1, "the squeezed size and one")
    return reshaped(data, (size for axis, size in enumerate(data.dims) if axis not in axes))


def unsqueezed_axes(node: Node) -> list[int]:
    """Return the axes of an Unsqueeze's result that are new."""
    given = operand_ints(node, "axes") or ()
    axes = {from_front(axis, node.inputs[0].fact.rank + len(given)) for axis in given}
    if len(axes) != len(given):
        raise Unknown
    return sorted(axes)


@shape_rule("Unsqueeze")
def unsqueeze(node: Node, context: Context) -> Fact:
    data = node.inputs[0].fact
    shape = list(data.dims)
    for axis in unsqueezed_axes(node):
        shape.insert(axis, 1)
    return reshaped(data, shape)
