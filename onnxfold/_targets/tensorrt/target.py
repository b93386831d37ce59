"""What classic TensorRT takes. Its builder needs a GPU, so none of this was run on it.

It shares its parser with TensorRT-RTX. The differences were read from onnx-tensorrt: the source at
10.1, and docs/operators.md at 10.1 and 10.15. What holds for only some releases is a warning.
"""

from dataclasses import replace

from ..._graph import Model, Node, dtypes
from ..._rewrite.profile import Violation
from ..fixes import CUT, MAKE_CONSTANT, RUN_ONNXFOLD
from ..limits import attribute_in, branch_sizes_differ, pads_unevenly, pin_if_enough, rank_in
from ..op_table import table_named
from ..target import Limit, Test
from ..tensorrt_rtx import target as tensorrt_rtx
from ..traits import is_stored, source
from .limits import PARSER, SEEN_ON_RTX
from .limits.misreadings import GRID_MODES
from .limits.types import QUANTIZERS, has_int4_blocks, has_scale_below_zero


def _is_not_stored(position: int) -> Test:
    def test(node: Node) -> Violation | None:
        axes = node.input(position)
        return Violation(fix=pin_if_enough(source(axes))) if axes and not is_stored(axes) else None

    return test


def _rois_unseen(node: Node) -> bool:
    return node.inputs[1].fact.dims[1:] != (4,)


def _squeezes_dynamic_shape(node: Node) -> bool:
    has_axes = node.input(1) or "axes" in node.attributes
    return not has_axes and node.inputs[0].fact.static_shape is None


def _reduces_at_narrow_indices(node: Node) -> bool:
    return node.attribute("reduction") != "none" and node.inputs[1].fact.dtype == dtypes.INT32


def _lacks_axis_of_scales(node: Node) -> bool:
    return "axis" not in node.attributes and node.inputs[1].fact.size != 1


def _raises_integers(node: Node) -> bool:
    """A Cast to float64 is no way out, since TensorRT computes that in float32."""
    base = node.inputs[0]
    if base.fact.dtype == dtypes.DOUBLE and (widening := base.made_by("Cast")):
        base = widening.inputs[0]
    return base.fact.dtype in dtypes.INTEGER_RANGES


def _skips_activations(node: Node) -> bool:
    """In ONNX, these lists have entries only for the activations that take one."""
    lists = filter(None, map(node.attribute, ("activation_alpha", "activation_beta")))
    return any(len(each) < len(node.attribute("activations", ())) for each in lists)


def _scales_each_channel(node: Node) -> bool:
    """Before opset 21, GroupNormalization has a scale for each group."""
    return bool(node.inputs[1].fact.size != node.attribute("num_groups"))


def _wanted_opset(model: Model) -> int:
    """Opset 19 is the last in which a cubic GridSample has the name that TensorRT knows."""
    samplers = (node for node in model.graph.walk() if node.op == "GridSample")
    return 19 if any(node.attribute("mode") == "cubic" for node in samplers) else model.opset


# fmt: off
_CLASSIC = (
    *(replace(each, lowered=True) for each in GRID_MODES),  # cubic too, by _wanted_opset
    Limit("scale", QUANTIZERS, lambda node: has_int4_blocks(node) and has_scale_below_zero(node),
          "Classic TensorRT needs scales above 0 for blocks of int4 too.",
          "Quantize again, with positive scales.", lowered=True),
    Limit("deform-pads", ["DeformConv"], pads_unevenly,
          "TensorRT needs the same pads at both ends of an axis.", lowered=True),
    Limit("deform-rank", ["DeformConv"], lambda node: node.inputs[0].fact.rank > 4,
          "TensorRT deforms a window along at most two axes."),
    Limit("scatter-indices", ["ScatterElements"], _reduces_at_narrow_indices,
          "With a reduction, TensorRT needs the indices in int64.", lowered=True),
)
_OLDER_RELEASES = (
    Limit("if-sizes", ["If"], branch_sizes_differ,
          "Before 10.11, TensorRT needs the same shape from both branches.",
          f"Use TensorRT 10.11 or later, or {CUT}.", lowered=True),
    Limit("axes-not-stored", ["CumSum"], _is_not_stored(1),
          "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT),
    Limit("axes-not-stored", ["Slice", "Pad"], _is_not_stored(3),
          "TensorRT 10.1 needs the axes as an initializer.", MAKE_CONSTANT),
    Limit("squeeze-axes", ["Squeeze"], _squeezes_dynamic_shape,
          "TensorRT 10.1 needs the axes of a Squeeze if a size is dynamic."),
    Limit("grid-rank", ["GridSample"], rank_in({5}),
          "TensorRT 10.15 samples only inputs of rank 4.", lowered=True),
    Limit("roi-shape", ["RoiAlign"], _rois_unseen,
          "TensorRT must see that the rois have 4 columns.", "Reshape them to [-1, 4].",
          lowered=True),
    Limit("random-like-constant", ["RandomNormalLike", "RandomUniformLike"],
          lambda node: node.inputs[0].tensor is not None, "TensorRT 10.1 refuses a constant input.",
          "Export RandomNormal or RandomUniform in its place."),
    Limit("scatter-reduction", ["ScatterND"], attribute_in("reduction", "none"),
          'Before 10.9, TensorRT refuses any `reduction`, even "none".', RUN_ONNXFOLD,
          lowered=True),
    Limit("other-default", QUANTIZERS, _lacks_axis_of_scales,
          "Where `axis` is left out, TensorRT 10.1 takes 0, which is not its default.",
          RUN_ONNXFOLD, lowered=True),
    Limit("group-scales", ["GroupNormalization"], _scales_each_channel,
          "Before 10.9, TensorRT has only the GroupNormalization of opset 18.", lowered=True),
    Limit("integer-power", ["Pow"], _raises_integers,
          "Before 10.12, TensorRT has no Pow of integers.",
          f"Use TensorRT 10.12 or later, or {CUT}.", lowered=True),
    Limit("activation-parameters", ["GRU", "RNN"], _skips_activations,
          "TensorRT 10.1 gives the first alpha and beta to the first activation, whether or not "
          "it takes one.", lowered=True),
)

TARGET = replace(
    tensorrt_rtx.TARGET,
    table=table_named("tensorrt"),
    limits=(*PARSER, *_CLASSIC,
            *(replace(each, sure=False) for each in (*SEEN_ON_RTX, *_OLDER_RELEASES))),
    wanted_opset=_wanted_opset,
)
# fmt: on
