"""What classic TensorRT takes. Its builder needs a GPU, so none of this was run on it.

It shares its parser with TensorRT-RTX. The differences were read from onnx-tensorrt: the source at
10.1, and docs/operators.md at 10.1 and 10.15. What holds for only some releases is a warning.
"""

from dataclasses import replace

from .._graph import Node
from . import tensorrt_rtx
from .checks import branch_sizes_differ, not_stored, words
from .target import CUT, MAKE_CONSTANT, Limit
from .tensorrt_limits import PARSER, SEEN_ON_RTX


def _rois_unseen(node: Node) -> bool:
    shape = node.inputs[1].fact.shape
    return shape is not None and shape[1:] != (4,)


def _squeezes_dynamic_shape(node: Node) -> bool:
    has_axes = node.input(1) or "axes" in node.attributes
    return not has_axes and node.inputs[0].fact.static_shape is None


# fmt: off
_OLDER_RELEASES = (
    Limit("if-sizes", ["If"], branch_sizes_differ,
          "Before 10.11, TensorRT needs the same shape from both branches.",
          f"Use TensorRT 10.11 or later, or {CUT}."),
    Limit("axes-not-stored", ["CumSum"], not_stored(1),
          "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT),
    Limit("axes-not-stored", ["Slice", "Pad"], not_stored(3),
          "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT),
    Limit("squeeze-axes", ["Squeeze"], _squeezes_dynamic_shape,
          "TensorRT 10.1 needs the axes of a Squeeze if a size is dynamic."),
    Limit("grid-rank", ["GridSample"], lambda node: len(node.inputs[0].fact.shape or ()) == 5,
          "TensorRT 10.15 samples only inputs of rank 4."),
    Limit("roi-shape", ["RoiAlign"], _rois_unseen,
          "TensorRT must see that the rois have 4 columns.", "Reshape them to [-1, 4]."),
    Limit("random-like-constant", ["RandomNormalLike", "RandomUniformLike"],
          lambda node: node.inputs[0].tensor is not None,
          "TensorRT 10.1 rejects a constant input here.",
          "Export RandomNormal or RandomUniform in its place."),
)

TARGET = replace(
    tensorrt_rtx.TARGET,
    name="TensorRT",
    basis="This check is static, since TensorRT's builder needs a GPU. The rules were measured on "
    "TensorRT-RTX {version}, which shares its parser, and the differences read from onnx-tensorrt.",
    ops=tensorrt_rtx.SHARED_OPS.plus("DeformConv NonMaxSuppression NonZero RoiAlign").amended(
        "ScatterElements reduction=mean"
    ),
    limits=(*PARSER, *(replace(each, sure=False) for each in (*SEEN_ON_RTX, *_OLDER_RELEASES))),
    wanted_opset=lambda model: model.opset,
    doubtful=dict.fromkeys(
        words("""Attention BlackmanWindow HammingWindow HannWindow RMSNormalization RotaryEmbedding
                 STFT Swish TensorScatter"""),
        "TensorRT 10.1 lacks this op, which later releases have.",
    ) | dict.fromkeys(
        words("""BatchedNMS_TRT BatchedNMSDynamic_TRT EfficientNMS_TRT InstanceNormalization_TRT
                 MultiscaleDeformableAttnPlugin_TRT ROIAlign_TRT"""),
        "This is a plugin, which must be registered and in your release of TensorRT.",
    ),
)
# fmt: on
