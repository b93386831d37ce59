"""Nodes that exporters and converters get wrong, each repaired only where one meaning fits."""

from collections.abc import Iterator

from ..._graph import (
    EXIT,
    Loop,
    Node,
    Value,
    behind,
    dtypes,
    formal_at,
    integers,
    reachable,
    schema,
)
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, rule

# A float16 converter may declare a Cast to float32 as float16, and not change it.


def contradicts_its_declaration(node: Node, opset: int) -> bool:
    return node.attribute("to") == dtypes.FLOAT and _declared_type(node.output) == dtypes.FLOAT16


@rule("Cast")
def retarget_stale_cast(b: Patch, node: Node) -> list[Value] | None:
    """A Cast whose result meets only float16 is a Cast to float16."""
    if set(_demanded_types(node.output, b.opset)) - {dtypes.UNKNOWN} != {dtypes.FLOAT16}:
        return None  # it may as well be the declaration that is stale
    b.then(lambda: node.attributes.update(to=dtypes.FLOAT16))
    return []


def _declared_type(value: Value) -> int:
    return int(value.declared.tensor_type.elem_type) if value.declared else dtypes.UNKNOWN


def _demanded_types(start: Value, opset: int) -> Iterator[int]:
    """Yield the types of whatever must have the type of `start`, and is not computed from it."""

    def later(value: Value) -> list[Value]:
        return [each for each in _typed_like(value, opset) if each.producer in value.users]

    followers = set(reachable([start], later, bounded=False))
    for value in followers:
        for graph in (user.graph for user in value.users if user.op == EXIT):
            assert graph
            yield graph.declared_outputs[graph.outputs.index(value)].type.tensor_type.elem_type
        for partner in set(_typed_like(value, opset)) - followers:
            # A partner may come from another stale Cast, so its declaration counts first.
            declared = _declared_type(partner) if partner.producer else dtypes.UNKNOWN
            yield declared or partner.fact.dtype


def _typed_like(value: Value, opset: int) -> Iterator[Value]:
    """Yield the inputs and outputs of its users that their schemas tie to the type of `value`."""
    for user in value.users:
        found = schema(user.op, opset)
        if found is None or user.subgraphs:
            continue
        variable = formal_at(found.inputs, user.inputs.index(value)).type_str
        for values, formals in ((user.inputs, found.inputs), (user.outputs, found.outputs)):
            names = (formal_at(formals, position).type_str for position in range(len(values)))
            yield from (each for each, name in zip(values, names, strict=True) if name == variable)


# MXNet's exporter has two habits that no runtime follows.


def says_not_spatial(node: Node, opset: int) -> bool:
    """From opset 9, which has no such attribute, any value of it makes the node malformed."""
    return node.attributes.get("spatial") in ((0,) if opset < 9 else (0, 1))


@rule("BatchNormalization", "::BatchNormalization")
def read_as_spatial(b: Patch, node: Node) -> list[Value] | None:
    """A BatchNormalization with one parameter for each channel is spatial, whatever it says."""
    if schema("BatchNormalization", b.opset) is None:
        return None
    if [value.fact.rank for value in node.inputs[1:]] != [1] * 4:
        return None
    return b.remake(node, *node.inputs, op="BatchNormalization", spatial=None).outputs


def has_vector_slope(node: Node, opset: int) -> bool:
    shape = node.inputs[1].fact.shape if node.is_standard else None
    return shape is not None and len(shape) == 1 and shape != (1,)


@rule("PRelu")
def align_slope(b: Patch, node: Node) -> Value | None:
    """A slope that fits the channels, and not the last axis, is one for each channel."""
    data, slope = node.inputs
    if data.fact.rank < 3:
        return None
    channels, last, count = integers((data.fact.dims[1], data.fact.dims[-1], *slope.fact.dims))
    if count != channels or count == last:
        return None
    aligned = b.Unsqueeze(slope, axes=range(1, data.fact.rank - 1))
    return b.remake(node, data, aligned).output


# tf2onnx may convert a loop over a tensor list, but not the op that stacks the list.


def stacks_a_list(node: Node, opset: int) -> bool:
    return bool(node.inputs) and len(node.outputs) == 1


@rule(ANY_OP)
def drop_list_stack(b: Patch, node: Node) -> Value | None:
    """A Loop's scan output is stacked already."""
    source = behind(node.inputs[0], ["Identity"])
    loop = source.made_by("Loop")
    if loop is None or all(source is not each.stack for each in Loop(loop).scan_outputs):
        return None
    return node.inputs[0]
