"""The lowerings that only onnxruntime's tools need."""

from ..._graph import Node, Value
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering


@lowering("Reshape")
def reshape_like_source(b: Patch, node: Node) -> Value | None:
    """A Reshape that undoes the one before an InstanceNormalization reads its input's Shape."""
    source = grouped_input(node)
    if source is None or source.fact.dims != node.output.fact.dims:
        return None
    with b.without_folding():
        shape = b.Shape(source)
    return b.reshape(node.inputs[0], shape)


def grouped_input(reshape: Node) -> Value | None:
    """Return the x of `Reshape(InstanceNormalization(Reshape(x)))`."""
    norm = reshape.inputs[0].made_by("InstanceNormalization")
    grouping = norm and norm.inputs[0].made_by("Reshape")
    return grouping.inputs[0] if grouping else None
