"""Casts to float32 that a float16 converter declared float16, but did not change."""

from collections.abc import Iterator, Sequence

from onnx import defs

from ..._graph import EXIT, Node, Value, dtypes, formal_at, schema
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule


def contradicts_its_declaration(node: Node, opset: int) -> bool:
    if node.op != "Cast" or node.attribute("to") != dtypes.FLOAT:
        return False
    return _declared_type(node.output) == dtypes.FLOAT16


@rule("Cast")
def retarget_stale_cast(b: Patch, node: Node) -> list[Value] | None:
    """A Cast whose result meets only float16 is a Cast to float16."""
    if set(_demanded_types(node.output, b.opset)) != {dtypes.FLOAT16}:
        return None  # it may as well be the declaration that is stale
    b.then(lambda: node.attributes.update(to=dtypes.FLOAT16))
    return []


def _declared_type(value: Value) -> int:
    return int(value.declared.tensor_type.elem_type) if value.declared else dtypes.UNKNOWN


def _demanded_types(start: Value, opset: int) -> Iterator[int]:
    """The types of whatever must have the same type as `start`, and is not computed from it."""
    followers, partners, pending = {start}, set[Value](), [start]
    while pending:
        value = pending.pop()
        for user in value.users:
            if user.op == EXIT:
                assert user.graph
                port = user.graph.declared_outputs[user.inputs.index(value)]
                if dtype := port.type.tensor_type.elem_type:
                    yield dtype
                continue
            inputs, outputs = _typed_like(value, user, opset)
            partners.update(inputs)
            pending += [output for output in outputs if output not in followers]
            followers.update(outputs)
    for partner in partners - followers:
        # A partner may come from another stale Cast, so its declaration counts first.
        declared = _declared_type(partner) if partner.producer else dtypes.UNKNOWN
        if dtype := declared or partner.fact.dtype:
            yield dtype


def _typed_like(value: Value, user: Node, opset: int) -> tuple[list[Value], list[Value]]:
    """The node's inputs and outputs that its schema ties to the type of `value`."""
    found = schema(user.op, opset)
    if found is None or user.subgraphs:
        return [], []
    variable = _type_variables(user.inputs, found.inputs)[value]
    inputs, outputs = (
        [each for each, name in _type_variables(*side).items() if name == variable]
        for side in ((user.inputs, found.inputs), (user.outputs, found.outputs))
    )
    return inputs, outputs


def _type_variables(
    values: list[Value], formals: Sequence[defs.OpSchema.FormalParameter]
) -> dict[Value, str]:
    return {value: formal_at(formals, index).type_str for index, value in enumerate(values)}
