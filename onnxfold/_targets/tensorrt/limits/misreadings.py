"""Forms that TensorRT builds without an error, and computes otherwise than ONNX defines.

No trial build shows them. They were found by comparing each attribute that onnx-tensorrt reads
with its schema, and the layers that TensorRT-RTX's parser makes with and without it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

from ...._graph import Node, Unknown, dtypes, static
from ...._graph.op_kinds import RECURRENT_OPS
from ...._rewrite.profile import Violation
from ...._shapes.ops.spatial import windows
from ...fixes import RUN_ONNXFOLD
from ...limits import attribute_in, attribute_not, lacks_attribute
from ...target import Limit
from .types import QUANTIZERS

# An op, an attribute, and what the parser takes in its absence, which is not the op's default.
_OTHER_DEFAULTS = (
    ("Trilu", "upper", 0),
    ("com.microsoft::Trilu", "upper", 0),
    ("RoiAlign", "sampling_ratio", 1),
    ("com.microsoft::SkipSimplifiedLayerNormalization", "epsilon", 1e-5),
)
# An op, an attribute, and what the parser takes whatever the node says.
_IGNORED = (
    ("Attention", "left_window_size", -1),
    ("Attention", "right_window_size", -1),
    ("HammingWindow", "alpha", None),
    ("HammingWindow", "beta", None),
    ("LpPool", "ceil_mode", 0),
    ("MeanVarianceNormalization", "epsilon", None),
    ("QuantizeLinear", "saturate", 1),
    ("SpaceToDepth", "mode", "DCR"),
)


def _attribute_limits() -> Iterator[Limit]:
    for op, name, taken in _OTHER_DEFAULTS:
        reason = f"Where `{name}` is left out, TensorRT takes {taken}, which is not its default."
        yield Limit(
            "other-default", [op], lacks_attribute(name), reason, RUN_ONNXFOLD, lowered=True
        )
    for op, name, fixed in _IGNORED:
        reason = f"TensorRT ignores `{name}`."
        yield Limit(
            "ignored-attribute",
            [op],
            attribute_not(name, fixed),
            reason,
            lowered=op != "QuantizeLinear",
        )


def _may_start_in_padding(pool: Node) -> Violation | None:
    """TensorRT keeps a last window that holds only padding, and so gives one element more."""
    if not pool.attribute("ceil_mode") or pool.attribute("auto_pad").startswith("SAME"):
        return None
    for axis in windows(pool, pool.attribute("kernel_shape")):
        if isinstance(axis.length, int) and isinstance(axis.room, int):
            last_start = math.ceil(axis.room / axis.stride) * axis.stride
            is_outside = last_start >= axis.length + axis.before
        else:
            is_outside = axis.after + axis.stride > axis.reach
        if is_outside:
            return Violation(sure=bool(pool.attribute("count_include_pad")))
    return None


def _crops_otherwise(node: Node) -> bool:
    """Beside auto_pad, TensorRT reads no other size. Without it, it crops an odd row at the end."""
    wanted, extras = node.attribute("output_shape"), node.attribute("output_padding", ())
    mode = node.attribute("auto_pad")
    if not wanted and mode == "NOTSET":
        return False
    with suppress(Unknown):
        axes = list(windows(node, node.inputs[1].fact.dims[2:]))
        if mode != "NOTSET":
            has_gaps = mode != "VALID" and any(axis.reach < axis.stride for axis in axes)
            return bool(wanted or any(extras) or has_gaps)
        whole = static(tuple((axis.length - 1) * axis.stride + axis.reach for axis in axes))
        if whole is not None:
            sizes = zip(whole, extras or (0,) * len(axes), wanted[-len(axes) :], strict=False)
            excess = (length + extra - size for length, extra, size in sizes)
            return any(rows < -1 or (rows > 0 and rows % 2 == 1) for rows in excess)
    return True


def _takes_uint8_for_int8(node: Node) -> Violation | None:
    """A plain pair is right while its levels stay below 128, and its input is not negative."""
    levels = node.output if node.op == "QuantizeLinear" else node.inputs[0]
    point = node.input(2)
    if levels.fact.dtype != dtypes.UINT8 or not levels.producer:
        return None
    if point and not (point.tensor and point.tensor.is_filled_with(0)):
        return None  # another limit refuses it
    is_read_back = all(user.op == "DequantizeLinear" for user in levels.users)
    return Violation(sure=not (is_read_back and levels.made_by("QuantizeLinear")))


def _has_short_block(node: Node) -> bool:
    """TensorRT works out the size of a block from the number of scales."""
    block, data = node.attribute("block_size"), node.inputs[0].fact
    size = data.dims[data.axis(node.attribute("axis"))] if block else None
    return isinstance(size, int) and size > block and size % block != 0


def _interpolates_as_tensorflow(node: Node) -> bool:
    is_shifted = node.attribute("coordinate_transformation_mode") == "tf_half_pixel_for_nn"
    return bool(is_shifted and node.attribute("mode") != "nearest")


# fmt: off
PARSER = (
    *_attribute_limits(),
    Limit("last-window", ["AveragePool", "MaxPool"], _may_start_in_padding,
          "With `ceil_mode`, TensorRT keeps a last window that starts in the padding.",
          "Export with explicit padding in place of ceil_mode.", lowered=True),
    Limit("transposed-pads", ["ConvTranspose"], _crops_otherwise,
          "From some `auto_pad` and `output_shape`, TensorRT gets other pads than onnxruntime.",
          "Export with explicit pads, or pin the inputs with --input-shape.", lowered=True),
    Limit("unsigned-levels", QUANTIZERS, _takes_uint8_for_int8,
          "TensorRT quantizes to int8 where the model says uint8, which clips at other levels.",
          "Quantize symmetrically, to int8.", lowered=True),
    Limit("short-block", QUANTIZERS, _has_short_block,
          "TensorRT ignores `block_size`, and takes all blocks to be of one size.",
          "Quantize with a block size that divides the axis.", lowered=True),
    Limit("resize-coordinates", ["Resize"], _interpolates_as_tensorflow,
          "TensorRT reads tf_half_pixel_for_nn as half_pixel, unless the mode is nearest.",
          lowered=True),
    Limit("key-lengths", ["Attention"], lambda node: node.input(6) is not None,
          "TensorRT ignores the input nonpad_kv_seqlen.", lowered=True),
    Limit("activation", RECURRENT_OPS, lambda node: "Softplus" in node.attribute("activations", ()),
          "TensorRT multiplies the activation Softplus by 0.", lowered=True),
    Limit("clipped-cell", ["LSTM"], lambda node: "clip" in node.attributes,
          "TensorRT clips the cell state too, and onnxruntime only the gates.", sure=False,
          lowered=True),
)
# Opset 20 renamed these modes.
GRID_MODES = (
    Limit("grid-mode", ["GridSample"], attribute_in("mode", "linear"),
          'Up to TensorRT 11.1 and TensorRT-RTX 1.5, mode "linear" runs as nearest.', RUN_ONNXFOLD,
          lowered=True),
    Limit("grid-mode", ["GridSample"], attribute_in("mode", "cubic"),
          'Up to TensorRT 11.1 and TensorRT-RTX 1.5, mode "cubic" runs as nearest.',
          "Simplify with --opset 19, in which it is called bicubic.", lowered=True),
)
# fmt: on
