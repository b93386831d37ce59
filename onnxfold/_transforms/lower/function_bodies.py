"""Lowering an op to the function body by which ONNX defines it, if no other lowering applies."""

from onnx import FunctionProto, TypeProto, defs, helper

from ..._graph import Node, Reader, Unknown, Value, node_proto, schema
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering
from ..repair.functions import read_body

# Not AffineGrid: with aligned corners, its body gives NaN for an axis of size 1.
_OPS = (
    *("Attention", "BlackmanWindow", "CausalConvWithState", "CenterCropPad"),
    *("GeGLU", "GroupedMatMul", "HammingWindow", "HannWindow", "LinearAttention", "LogCumSumExp"),
    *("MeanVarianceNormalization", "NegativeLogLikelihoodLoss", "Pack", "RotaryEmbedding"),
    *("SoftmaxCrossEntropyLoss", "SwiGLU", "Unpack"),
)


@lowering(*_OPS)
def expand_function_body(b: Patch, node: Node) -> list[Value]:
    """An op that ONNX defines by other ops is replaced by that definition."""
    if (found := schema(node.op, b.opset)) is None:
        raise Unknown  # another lowering wrote an op that this opset lacks
    function = _body(node, found, b.opset)
    defaults = {name: each.default_value for name, each in found.attributes.items()}
    defaults = {name: default for name, default in defaults.items() if default.type}
    body, scope = read_body(node, function, defaults, Reader(b.opset, _nowhere, ()))
    for value in scope.maps[0].values():
        value.name = ""
    for inner in list(body):
        b.insert(inner)
    if not all(inner.is_standard for outer in b.added for inner in outer.walk()):
        raise Unknown  # the body is written for an older opset
    return [scope.get(name) or Value.omitted() for name in function.output]


def _body(node: Node, found: defs.OpSchema, opset: int) -> FunctionProto:
    """Return the newest body that this opset has for the node."""
    depends = found.has_context_dependent_function  # type: ignore[attr-defined]
    kind = "context_dependent_function" if depends else "function"
    version = max((v for v in getattr(found, f"{kind}_opset_versions") if v <= opset), default=0)
    if not version:  # untestable: the installed onnx has a body for every version of these ops
        raise Unknown
    get = getattr(found, f"get_{kind}_with_opset_version")
    if not depends:
        return FunctionProto.FromString(get(version))
    inputs, outputs = (
        ["" if value.absent else f"{side}{index}" for index, value in enumerate(values)]
        for side, values in (("i", node.inputs), ("o", node.outputs))
    )
    types = [_type_of(value).SerializeToString() for value in node.inputs]
    try:
        body = get(version, node_proto(node, inputs, outputs).SerializeToString(), types)
    except Exception:  # the node is malformed; each C++ exception arrives as a different type
        raise Unknown from None
    function = FunctionProto.FromString(body)
    if not function.node:
        raise Unknown
    return function


def _type_of(value: Value) -> TypeProto:
    if value.absent:
        return TypeProto()
    if not value.fact.dtype:
        raise Unknown
    sizes = [size if isinstance(size, int) else None for size in value.fact.dims]
    return helper.make_tensor_type_proto(value.fact.dtype, sizes)


def _nowhere(*_: object) -> bytes:
    """Refuse to read external data, which a body never has."""
    raise Unknown
