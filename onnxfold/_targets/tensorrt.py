"""What TensorRT's ONNX parser rejects.

Read from onnx-tensorrt: its importers and checkers at 10.1, and docs/operators.md at 10.1 and
10.15. Releases relax limits, so only those that are structural or in both tables are sure.
"""

from .._dims import equal
from .._graph import REDUCTIONS, Node, dtypes
from .._shapes import trip_count
from .checks import (
    NO_IF,
    TENSOR_LIST_LOOP,
    attribute_in,
    attribute_not,
    branch_ranks_differ,
    branch_sizes_differ,
    not_foldable,
    not_stored,
    pin_if_enough,
    size_source,
    source,
    words,
)
from .op_table import measured
from .target import CUT, MAKE_CONSTANT, RUN_ONNXFOLD, Limit, Match, ModelLimit, Target

_MAX_RANK, _MAX_TOP_K = 8, 3840
_MISSING_TYPES = words("int16 uint16 uint32 uint64 string complex64 complex128")
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


def _rank_too_high(node: Node) -> bool:
    return any(len(value.fact.shape or ()) > _MAX_RANK for value in node.outputs)


def _brings_in_missing_type(node: Node) -> bool:
    """Only where the type first appears, so that one cause is one finding."""
    made = {value.fact.dtype for value in node.outputs}
    made -= {value.fact.dtype for value in node.inputs}
    given = {value.fact.dtype for value in node.inputs if value.producer is None}
    return any(dtypes.name(dtype) in _MISSING_TYPES for dtype in made | given)


def _computes_on_uint8(node: Node) -> bool:
    harmless = node.op in ("Cast", "Identity", "Shape", *_QUANTIZERS)
    return not harmless and any(value.fact.dtype == dtypes.UINT8 for value in node.inputs)


def _carried_shape_changes(loop: Node) -> Match | None:
    body, match = loop.attribute("body"), None
    for start, after, before in zip(
        loop.inputs[2:], body.outputs[1:], body.inputs[2:], strict=False
    ):
        if start.fact.shape is not None and start.fact.shape != before.fact.shape:
            sizes = zip(before.fact.shape or (), after.fact.shape or (), strict=False)
            if any(equal(a, b) is False for a, b in sizes):
                return Match()
            match = Match(sure=False)
    return match


def _stacks_unknown_trips(loop: Node) -> Match | None:
    stacks = loop.outputs[len(loop.inputs) - 2 :]
    if not any(value.users for value in stacks) or isinstance(trip_count(loop), int):
        return None
    return Match(advice=pin_if_enough(source(loop.inputs[0])))


def _is_dilated(node: Node) -> bool:
    return any(step != 1 for step in node.attribute("dilations", ()))


def _has_more_outputs(node: Node) -> bool:
    return any(value.users for value in node.outputs[1:])


def _keeps_too_many(node: Node) -> bool:
    given = node.input(1)
    counts = (given.fact.contents or ()) if given else (node.attribute("k"),)
    return any(isinstance(count, int) and count > _MAX_TOP_K for count in counts)


def _has_zero_point(node: Node) -> bool:
    point = node.input(2)
    return point is not None and point.tensor is not None and any(point.tensor.read())


def _rois_unseen(node: Node) -> bool:
    shape = node.inputs[1].fact.shape
    return shape is not None and shape[1:] != (4,)


def _input_is_constant(node: Node) -> bool:
    return node.inputs[0].tensor is not None


def _input_is_dynamic(node: Node) -> Match | None:
    cause = size_source(node.inputs[0])
    return Match(advice=pin_if_enough(cause)) if cause else None


def _is_not_rank_4(node: Node) -> bool:
    return len(node.inputs[0].fact.shape or "NCHW") != 4


# fmt: off
TARGET = Target(
    name="TensorRT",
    basis="This check is static, since TensorRT's parser needs a GPU. The rules were read from "
    "onnx-tensorrt 10.1 and the operator table of 10.15. A model that passes may still not build.",
    doubtful=dict.fromkeys(
        words("""Attention BlackmanWindow HammingWindow HannWindow RMSNormalization RotaryEmbedding
                 STFT TensorScatter"""),
        "TensorRT 10.15 has this op, but 10.1 does not.",
    ) | dict.fromkeys(
        words("""BatchedNMS_TRT BatchedNMSDynamic_TRT EfficientNMS_TRT InstanceNormalization_TRT
                 MultiscaleDeformableAttnPlugin_TRT ROIAlign_TRT"""),
        "This is a plugin, which must be registered and in your release of TensorRT.",
    ),
    ops=measured("tensorrt").plus("""
        ImageScaler ParametricSoftplus ScaledTanh TRT_FP8DequantizeLinear TRT_FP8QuantizeLinear
        TRT_INT4DequantizeLinear TRT_INT4QuantizeLinear
    """),
    domains=("trt", "trt.plugins"),
    ignores_domains=True,
    opsets=range(7, 25),
    model_limits=(
        ModelLimit("zero-dimension", "TensorRT reads a dimension of 0 as empty, not as any size.",
                  RUN_ONNXFOLD, sure=True),
    ),
    extension="Load a plugin of that name",
    limits=(
        Limit("rank", None, _rank_too_high, f"TensorRT takes at most {_MAX_RANK} dimensions."),
        Limit("element-type", None, _brings_in_missing_type,
             "TensorRT has no int16, no unsigned type above 8 bits, no strings and no complex.",
             "Export with int32, int64 or float32 in its place."),
        Limit("uint8", None, _computes_on_uint8,
             "TensorRT takes uint8 only as an input that is cast at once, or as an output.",
             "Cast the input before anything else reads it.", sure=False),
        Limit("computed-axes", [*REDUCTIONS, "CumSum"], not_stored(1),
             "TensorRT needs the axes as an initializer.", MAKE_CONSTANT),
        Limit("computed-axes", ["Squeeze", "Unsqueeze"], not_foldable(1),
             "TensorRT needs the axes as constants.", MAKE_CONSTANT),
        Limit("axes-not-stored", ["Squeeze", "Unsqueeze"], not_stored(1),
             "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT, sure=False),
        Limit("axes-not-stored", ["Slice", "Pad"], not_stored(3),
             "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT, sure=False),
        Limit("computed-sizes", ["OneHot"], not_foldable(1),
             "TensorRT needs the depth when it builds the engine.", MAKE_CONSTANT),
        Limit("training-mode", ["Dropout"], not_stored(2),
             "TensorRT needs training_mode as a constant false.", "Export for inference."),
        Limit("training-mode", ["BatchNormalization"], attribute_not("training_mode", 0),
             "TensorRT has no training mode.", "Export for inference."),
        Limit("if-ranks", ["If"], branch_ranks_differ,
             "TensorRT needs the same rank from both branches.", NO_IF),
        Limit("if-sizes", ["If"], branch_sizes_differ,
             "Before 10.11, TensorRT needs the same shape from both branches.",
             f"Use TensorRT 10.11 or later, or {CUT}.", sure=False),
        Limit("loop-shapes", ["Loop"], _carried_shape_changes,
             "TensorRT needs a carried value to keep its shape, so it cannot grow by Concat.",
             f"Export it as a scan output, or {CUT}."),
        Limit("loop-length", ["Loop"], _stacks_unknown_trips,
             "TensorRT needs the length of a scan output, which is the number of trips, fixed.",
             f"Export with a fixed number of trips, or {CUT}.", sure=False),
        TENSOR_LIST_LOOP,
        Limit("pool-dilations", ["AveragePool", "LpPool", "MaxPool"], _is_dilated,
             "TensorRT does not dilate pools.", sure=False),
        Limit("more-outputs", ["MaxPool", "LayerNormalization"], _has_more_outputs,
             "TensorRT gives only the first output of this op.", sure=False),
        Limit("resize-antialias", ["Resize"], attribute_not("antialias", 0),
             "TensorRT does not antialias.", "Export with antialiasing off.", sure=False),
        Limit("resize-policy", ["Resize"], attribute_not("keep_aspect_ratio_policy", "stretch"),
             "TensorRT has only the policy 'stretch'.", sure=False),
        Limit("resize-coordinates", ["Resize"],
             attribute_in("coordinate_transformation_mode",
                          "tf_crop_and_resize", "half_pixel_symmetric"),
             "TensorRT lacks this coordinate_transformation_mode.", sure=False),
        Limit("scatter-reduction", ["ScatterND"], attribute_not("reduction", "none"),
             "TensorRT has no reduction in ScatterND.", sure=False),
        Limit("grid-rank", ["GridSample"], _is_not_rank_4,
             "TensorRT samples only inputs of rank 4.", sure=False),
        Limit("lstm-layout", ["LSTM"], attribute_not("layout", 0),
             "TensorRT needs the time axis first.", "Export with layout 0.", sure=False),
        Limit("lstm-input-forget", ["LSTM"], attribute_not("input_forget", 0),
             "TensorRT does not couple the input and forget gates.", sure=False),
        Limit("top-k", ["TopK"], _keeps_too_many,
             f"TensorRT keeps at most {_MAX_TOP_K} elements.", "Export with a smaller K.",
             sure=False),
        Limit("zero-point", _QUANTIZERS, _has_zero_point,
             "TensorRT needs zero points of 0.", "Quantize symmetrically, to int8.", sure=False),
        Limit("roi-shape", ["RoiAlign"], _rois_unseen,
             "TensorRT must see that the rois have 4 columns.", "Reshape them to [-1, 4].",
             sure=False),
        Limit("random-like-constant", ["RandomNormalLike", "RandomUniformLike"], _input_is_constant,
             "TensorRT 10.1 rejects a constant input here.",
             "Export RandomNormal or RandomUniform in its place.", sure=False),
        Limit("dynamic-eye", ["EyeLike"], _input_is_dynamic,
             "TensorRT needs a static input shape here.", sure=False),
    ),
)
# fmt: on
