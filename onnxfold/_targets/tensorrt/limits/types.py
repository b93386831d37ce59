"""TensorRT's limits on element types and on quantisation."""

from collections.abc import Iterable
from dataclasses import replace

from ...._graph import EXIT, Node, Value, behind, dtypes
from ...._graph.op_kinds import VIEW_OPS
from ...._rewrite.rules import ANY_OP
from ...fixes import RUN_ONNXFOLD
from ...limits import SPARSE_INITIALIZER, warns_if_too_far
from ...target import Limit
from ...traits import is_stored, source

QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")
SEEN_THROUGH = ("Identity", "Cast")  # the parser finds an initializer behind these, and no others
_ALL_QUANTIZERS = (*QUANTIZERS, *(f"com.microsoft::{op}" for op in QUANTIZERS))
_QUANTIZED = {"int8", "int4", "float8e4m3fn", "float4e2m1"}
_PLAIN = {"float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool"}
_TYPES = _PLAIN | _QUANTIZED
_TAKE_QUANTIZED = VIEW_OPS | {"Concat", "Identity", "Shape", "Transpose"}
_WIDER = "Export with int32, int64 or float32 in its place."


def _type(value: Value) -> str:
    return dtypes.name(value.fact.dtype)


def _is_missing(value: Value) -> bool:
    return bool(value.fact.dtype) and _type(value) not in _TYPES


def _uses_missing_type(node: Node) -> bool:
    """Blame only the nodes where work on the type starts or ends, and not all between them."""
    if any(_is_missing(value) for value in node.inputs if value.producer is None):
        return True
    reads, makes = (any(map(_is_missing, values)) for values in (node.inputs, node.outputs))
    return node.op != EXIT and reads != makes


def _declares_missing_type(exit_: Node) -> bool:
    """The parser reads every input and initializer, whether or not it is used."""
    assert exit_.graph
    inputs = exit_.graph.inputs if exit_.graph.owner is None else []
    idle = (value for value in (*inputs, *exit_.graph.constants) if not value.users)
    return any(map(_is_missing, idle)) or any(v.fact.container is not None for v in inputs)


def _is_model_output(value: Value) -> bool:
    return any(user.op == EXIT and user.graph and not user.graph.owner for user in value.users)


def _is_quantized_activation(value: Value) -> bool:
    maker = behind(value, lambda node: node.op in _TAKE_QUANTIZED).producer
    return maker is not None and maker.op == "QuantizeLinear"


def _uint8_among(values: Iterable[Value]) -> list[Value]:
    return [v for v in values if v.fact.dtype == dtypes.UINT8 and not _is_quantized_activation(v)]


@warns_if_too_far
def _misuses_uint8(node: Node) -> bool:
    read = _uint8_among(node.inputs[:1] if node.op in _ALL_QUANTIZERS else node.inputs)
    if node.op == EXIT:
        assert node.graph
        return any(node.graph.owner or is_stored(value) for value in read)
    if node.op in ("Cast", "CastLike", "Identity", "Shape", "Size") or not node.is_standard:
        inner = (value for value in read if value.producer and not _is_model_output(value))
        return node.is_standard and any(inner)
    return bool(read) or (node.op == "ConstantOfShape" and bool(_uint8_among(node.outputs)))


def _misuses_quantized_constant(node: Node) -> bool:
    if node.op == "ConstantOfShape":
        return _type(node.output) in _QUANTIZED
    # Clip and OneHot read their parameters while parsing.
    if node.op in (*_ALL_QUANTIZERS, "CastLike", "Clip", "OneHot") or not node.is_standard:
        return False
    return any(is_stored(value) and _type(value) in _QUANTIZED for value in node.inputs)


def _computes_in_quantized_type(node: Node) -> bool:
    if node.op in (*_ALL_QUANTIZERS, *_TAKE_QUANTIZED) or not node.is_standard:
        return False
    return any(_type(value) in _QUANTIZED - {"int8"} for value in (*node.inputs, *node.outputs))


@warns_if_too_far
def _has_zero_point(node: Node) -> bool:
    point = behind(node.inputs[2], SEEN_THROUGH).tensor if node.input(2) else None
    return point is not None and any(point.read())


def _computes_zero_point(node: Node) -> bool:
    point = node.input(2)
    return point is not None and bool(source(point))


def has_scale_below_zero(node: Node) -> bool:
    scale = node.inputs[1].tensor
    return bool(scale and (scale.array() <= 0).any())


def has_int4_blocks(node: Node) -> bool:
    """TensorRT-RTX takes scales of any sign for blocks of int4."""
    return bool(node.attribute("block_size")) and _type(node.inputs[0]) == "int4"


def _packs_odd_count(node: Node) -> bool:
    packed = (node.output if node.op == "QuantizeLinear" else node.inputs[0]).fact
    return dtypes.name(packed.dtype) in ("int4", "float4e2m1") and (packed.size or 0) % 2 == 1


# fmt: off
PARSER = (
    Limit("element-type", [ANY_OP, EXIT], _uses_missing_type,
          "TensorRT has no int16, no unsigned type but uint8, no float8 but e4m3fn, no strings "
          "and no complex numbers.", _WIDER, lowered=True),
    Limit("declared-type", [EXIT], _declares_missing_type,
          "An input or an initializer, used or not, has a type that TensorRT lacks.",
          "Export the model without it."),
    Limit("uint8", [ANY_OP, EXIT], _misuses_uint8,
          "TensorRT takes uint8 only as an input that is cast at once, or as a computed output.",
          _WIDER, lowered=True),
    Limit("quantized-type", [ANY_OP], _computes_in_quantized_type,
          "TensorRT reaches types of 4 bits and float8 only through QuantizeLinear and "
          "DequantizeLinear.", "Quantize with those ops.", lowered=True),
    Limit("zero-point", _ALL_QUANTIZERS, _has_zero_point,
          "TensorRT needs zero points of 0.", "Quantize symmetrically, to int8.", lowered=True),
    Limit("computed-zero-point", _ALL_QUANTIZERS, _computes_zero_point,
          "TensorRT needs the zero point as a constant.", "Quantize statically, to int8.",
          lowered=True),
    Limit("scale", _ALL_QUANTIZERS,
          lambda node: has_scale_below_zero(node) and not has_int4_blocks(node),
          "TensorRT needs scales above 0.", "Quantize again.", lowered=True),
    Limit("odd-count", _ALL_QUANTIZERS, _packs_odd_count,
          "TensorRT needs an even number of elements in a type of 4 bits.", lowered=True),
    replace(SPARSE_INITIALIZER, lowered=True),
)
SEEN_ON_RTX = (
    Limit("quantized-constant", [ANY_OP, EXIT], _misuses_quantized_constant,
          "In TensorRT, only DequantizeLinear may read a constant of a quantized type.",
          RUN_ONNXFOLD, lowered=True),
)
# fmt: on
