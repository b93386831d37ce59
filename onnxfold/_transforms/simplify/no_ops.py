"""Removing nodes, and inputs of nodes, that do nothing."""

from ..._graph import Node, Value, dtypes, is_random
from ..._graph.op_kinds import RECURRENT_OPS, VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import either_order, is_filled_with, is_unused
from ..._rewrite.ranges.masks import is_all_true
from ..._rewrite.rules import rule
from ..._shapes import padding, permutation, reduced_axes

_NEUTRAL = {"Add": 0, "Sub": 0, "Or": 0, "Xor": 0, "Mul": 1, "Div": 1, "Pow": 1, "And": 1}


@rule("Identity")
def drop_identity(b: Patch, node: Node) -> Value | None:
    """An Identity is removed, unless an output needs it."""
    data, graph = node.inputs[0], node.graph
    assert graph
    if graph.owner is None and node.output.users.keys() == {graph.exit}:
        if data in graph.inputs or (data.producer and graph.exit in data.users):
            return None  # the output needs a value of its own
    return data


@rule("Dropout")
def drop_idle_dropout(b: Patch, node: Node) -> Value | None:
    """A Dropout that is not training is removed."""
    return node.inputs[0] if not is_random(node) and all(map(is_unused, node.outputs[1:])) else None


@rule(*VIEW_OPS, "Expand", "Tile")
def drop_same_shape(b: Patch, node: Node) -> Value | None:
    """A Reshape, Expand or the like that keeps the shape is removed."""
    data = node.inputs[0]
    return data if data.fact.dims == node.output.fact.dims else None


@rule("Concat", "Split", "Sum", "Mean", "Min", "Max")
def drop_single_part(b: Patch, node: Node) -> Value | None:
    """Joining one part, or splitting into one, changes nothing."""
    parts = node.outputs if node.op == "Split" else node.inputs
    return node.inputs[0] if len(parts) == 1 else None


@rule("Concat")
def drop_empty_parts(b: Patch, node: Node) -> Value | None:
    """Empty inputs of a Concat are removed."""
    axis = node.output.fact.axis(node.attribute("axis"))
    parts = [part for part in node.inputs if part.fact.dims[axis] != 0]
    return b.remake(node, *parts).output if 0 < len(parts) < len(node.inputs) else None


@rule("Transpose")
def drop_idle_transpose(b: Patch, node: Node) -> Value | None:
    """A Transpose that moves no axis is removed."""
    order = permutation(node)
    return node.inputs[0] if list(order) == sorted(order) else None


@rule("Pad")
def drop_empty_pad(b: Patch, node: Node) -> Value | None:
    """A Pad that adds nothing is removed."""
    return node.inputs[0] if all(pair == (0, 0) for pair in padding(node, b.context)) else None


@rule("MaxPool", "AveragePool")
def drop_unit_pool(b: Patch, node: Node) -> Value | None:
    """A pool with a kernel and strides of 1 is removed."""
    steps = (*node.attribute("kernel_shape"), *node.attribute("strides", ()))
    is_no_op = set(steps) == {1} and not any(node.attribute("pads", ()))
    if not is_no_op or not all(map(is_unused, node.outputs[1:])):
        return None
    # onnxruntime's MaxPool turns NaN and -inf into the lowest finite number.
    passes_all = node.op == "AveragePool" or b.ranges.of(node.inputs[0]).is_finite
    return node.inputs[0] if passes_all else None


@rule("Resize", "Upsample")
def drop_idle_resize(b: Patch, node: Node) -> Value | None:
    """A Resize by a scale of 1, or to the size that the data has, is removed."""
    data, last = node.inputs[0], node.inputs[-1]
    shifts = node.attribute("coordinate_transformation_mode", "").startswith("tf_")
    if shifts or data.fact.dims != node.output.fact.dims or last is data:
        return None
    return data if last.fact.dtype == dtypes.INT64 or is_filled_with(last, 1) else None


@rule(*_NEUTRAL)
def drop_neutral_operand(b: Patch, node: Node) -> Value | None:
    """x + 0, x * 1 and the like are x, unless the constant broadcasts it."""
    for data, other in either_order(node):
        if is_filled_with(other, _NEUTRAL[node.op]) and (
            other.fact.shape == () or data.fact.dims == node.output.fact.dims
        ):
            return data
    return None


@rule("And", "Or", "Min", "Max")
def drop_repeated_operand(b: Patch, node: Node) -> Value | None:
    """And, Or, Min and Max of a value with itself are that value."""
    return node.inputs[0] if len(set(node.inputs)) == 1 else None


@rule("Not", "Neg")
def drop_double_negation(b: Patch, node: Node) -> Value | None:
    """Two negations cancel."""
    inner = node.inputs[0].made_by(node.op)
    return inner.inputs[0] if inner else None


@rule("Where")
def drop_settled_where(b: Patch, node: Node) -> Value | None:
    """A Where whose condition is the same everywhere is replaced by that side."""
    condition, yes, no = node.inputs
    if no.fact.dims == node.output.fact.dims and is_filled_with(condition, 0):
        return no
    return yes if yes.fact.dims == node.output.fact.dims and is_all_true(condition) else None


@rule(*RECURRENT_OPS)
def drop_zero_state(b: Patch, node: Node) -> list[Value] | None:
    """An initial state of zeros is what a recurrent layer starts with anyway."""
    states = [value for value in node.inputs[5:7] if not value.absent]
    # Some runtimes want both of an LSTM's states or neither.
    if not states or not all(is_filled_with(state, 0) for state in states):
        return None
    omitted = [Value.omitted() for _ in node.inputs[5:7]]
    return b.remake(node, *node.inputs[:5], *omitted, *node.inputs[7:]).outputs


@rule("Gather")
def drop_full_gather(b: Patch, node: Node) -> Value | None:
    """Gathering every index in order changes nothing."""
    data, indices = node.inputs
    length = data.fact.dims[data.fact.axis(node.attribute("axis"))]
    if indices.fact.shape != (length,):
        return None
    if counted := indices.made_by("Range"):
        start, _, step = (value.fact.known_elements for value in counted.inputs)
        return data if (start, step) == ((0,), (1,)) else None
    positions = indices.constant.array().tolist()
    return data if positions == list(range(len(positions))) else None


@rule("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax")
def drop_unit_reduction(b: Patch, node: Node) -> Value | None:
    """A reduction over axes of size 1 is a Squeeze, or nothing."""
    data, axes = node.inputs[0], reduced_axes(node)
    if any(data.fact.dims[axis] != 1 for axis in axes):
        return None
    keeps_shape = not axes or node.attribute("keepdims")
    return data if keeps_shape else b.Squeeze(data, axes=axes)
