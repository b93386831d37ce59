"""The lowerings that only onnxruntime's tools need."""

from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("Reshape")
def reshape_like_source(b: Patch, node: Node) -> Value | None:
    """A Reshape that undoes the one before an InstanceNormalization reads its input's Shape."""
    norm = node.inputs[0].made_by("InstanceNormalization")
    grouping = norm and norm.inputs[0].made_by("Reshape")
    if not grouping or grouping.inputs[0].fact.dims != node.output.fact.dims:
        return None
    with b.without_folding():
        shape = b.Shape(grouping.inputs[0])
    return b.reshape(node.inputs[0], shape)
