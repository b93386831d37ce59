"""onnx's own inference, for the long tail of ops."""

from collections.abc import Collection

from onnx import TypeProto, helper, shape_inference

from .._base.limits import MAX_RANK
from .._dims import Dim
from .._graph import SMALL_BYTES, Fact, Node, Value, dtypes, node_proto, schema, tensor_proto
from .._graph.op_kinds import CONVOLUTION_WEIGHT_AT
from .context import Context

SIZED_BY_ONNX = frozenset(
    {"AffineGrid", "BatchNormalization", "BitCast", "BlackmanWindow", "CenterCropPad", "Col2Im"}
    | {"CumProd", "DFT", "DeformConv", "Det", "Expm1", "HammingWindow", "HannWindow"}
    | {"LayerNormalization", "Log1p", "LogCumSumExp", "MaxUnpool", "MelWeightMatrix", "Multinomial"}
    | {"NegativeLogLikelihoodLoss", "OptionalHasElement", "RandomNormal", "RandomUniform"}
    | {"RegexFullMatch", "SequenceLength", "SoftmaxCrossEntropyLoss", "StringConcat"}
    | {"StringNormalizer", "StringSplit", "TfIdfVectorizer", "Unique", "Constant"}
    | {"CausalConvWithState", "DequantizePacked", "GeGLU", "GroupedMatMul", "LinearAttention"}
    | {"Pack", "SwiGLU", "Unpack", "ai.onnx.ml::CategoryMapper", "ai.onnx.ml::LabelEncoder"}
)
"""The ops whose sizes from onnx are tested against runs. Of others, only types and ranks count."""


def infer_with_onnx(node: Node, context: Context, domain_version: int) -> list[Fact]:
    """Ask onnx for the facts. Symbolic sizes travel as names, and are recognised after."""
    names: dict[Dim, str] = {}
    outputs = [f"o{index}" for index in range(len(node.outputs))]
    inferred = _inferred_types(node, domain_version, names)
    if inferred is None:  # the shapes do not fit, but the types still follow
        inferred = _inferred_types(node, domain_version, names, hidden=node.inputs) or {}
        return [type_only(inferred.get(name)) for name in outputs]
    sizes = {name: dim for dim, name in names.items()}
    return [fact_from_type(inferred.get(name), context, sizes) for name in outputs]


def onnx_refuses(node: Node, opset: int, hidden: Collection[Value] = ()) -> bool:
    """Say whether onnx's inference fails on the inputs' facts, if it sees no shape of `hidden`."""
    return _inferred_types(node, opset, {}, hidden) is None


def _inferred_types(
    node: Node, version: int, names: dict[Dim, str], hidden: Collection[Value] = ()
) -> dict[str, TypeProto] | None:
    """Return onnx's types: none if it cannot be asked, and None if it refuses the node."""
    found = schema(node.op_type, version, node.domain)
    given = {f"i{index}": value for index, value in enumerate(node.inputs) if not value.absent}
    if found is None or node.subgraphs:
        return {}
    if not all(value.fact.dtype or value.fact.container for value in given.values()):
        return {}
    if _crashes_onnx(node, hidden):
        return None
    types = {
        name: _type_of(value.fact._replace(shape=None) if value in hidden else value.fact, names)
        for name, value in given.items()
    }
    data = {
        name: tensor_proto(value.tensor, name)
        for name, value in given.items()
        if value.tensor and value.tensor.nbytes <= SMALL_BYTES and value not in hidden
    }
    inputs = ["" if value.absent else f"i{index}" for index, value in enumerate(node.inputs)]
    outputs = ["" if value.absent else f"o{index}" for index, value in enumerate(node.outputs)]
    opsets = [helper.make_opsetid(node.domain, version)]
    try:
        return shape_inference.infer_node_outputs(
            found, node_proto(node, inputs, outputs), types, data, opset_imports=opsets
        )
    except Exception:  # each C++ exception arrives as a different type
        return None


def _crashes_onnx(node: Node, hidden: Collection[Value]) -> bool:
    """Find the nodes that onnx refuses since 1.23, and on which it ended the process before."""
    seen = {index: value for index, value in enumerate(node.inputs) if value not in hidden}
    if weight := CONVOLUTION_WEIGHT_AT.get(node.op):
        shapes = [seen[index].fact.shape for index in (0, weight) if index in seen]
        return len({len(shape) for shape in shapes if shape is not None}) > 1
    part = seen[1].tensor if node.op == "SplitToSequence" and 1 in seen else None
    return part is not None and part.shape == () and part.is_filled_with(0)


def _type_of(fact: Fact, names: dict[Dim, str]) -> TypeProto:
    if fact.container is not None:
        return fact.container
    sizes = [
        dim if isinstance(dim, int) else names.setdefault(dim, f"d{len(names)}")
        for dim in fact.shape or ()
    ]
    return helper.make_tensor_type_proto(fact.dtype, None if fact.shape is None else sizes)


def fact_from_type(proto: TypeProto | None, context: Context, sizes: dict[str, Dim]) -> Fact:
    """Turn a type into a fact. Names that are not in `sizes` are independent unknowns."""
    if proto is None or not proto.HasField("tensor_type"):
        return type_only(proto)
    tensor = proto.tensor_type
    if not tensor.HasField("shape") or len(tensor.shape.dim) > MAX_RANK:
        return type_only(proto)
    return type_only(proto).with_shape(
        dim.dim_value if dim.dim_value > 0 else sizes.get(dim.dim_param) or context.fresh()
        for dim in tensor.shape.dim
    )


def type_only(proto: TypeProto | None) -> Fact:
    """Turn a type into a fact, without any of the shapes in it."""
    kind = None if proto is None else proto.WhichOneof("value")
    if proto is None or kind is None:
        return Fact()
    if kind == "tensor_type":
        return Fact(dtypes.checked(proto.tensor_type.elem_type))
    inner = container = TypeProto.FromString(proto.SerializeToString())
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    if kind == "tensor_type":
        inner.tensor_type.ClearField("shape")
    return Fact(container=container)
