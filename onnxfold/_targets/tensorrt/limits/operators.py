"""TensorRT's limits on the ranks, attributes and operands of single ops."""

import math

from ...._graph import Node, Value, behind, dtypes, operand, static
from ...._graph.op_kinds import POOLING_OPS, RECURRENT_OPS, REDUCTION_OPS, SOFTMAX_OPS
from ...._rewrite.profile import Violation
from ...._rewrite.rules import ANY_OP
from ...fixes import MAKE_CONSTANT, RUN_ONNXFOLD
from ...limits import (
    attribute_not,
    not_foldable,
    pin_if_enough,
    rank_in,
    size_source,
    warns_if_too_far,
)
from ...target import Limit
from ...traits import is_stored, source
from .types import SEEN_THROUGH

_MAX_RANK, _MAX_TOP_K, _MAX_WINDOW, _MAX_LRN_SIZE = 8, 3840, 100_000, 15
_HEAD_SIZES = range(16, 257)
_RESIZED_AXES = {"linear": 3, "bilinear": 3, "cubic": 2}


def _rank_too_high(node: Node) -> bool:
    return any(len(value.fact.shape or ()) > _MAX_RANK for value in (*node.inputs, *node.outputs))


def _reads_input_of_no_rank(node: Node) -> Violation | None:
    """TensorRT takes such an input for a scalar, which only ops that need axes refuse."""
    assert node.graph
    inputs = node.graph.ancestry()[0].inputs
    for value in node.inputs:
        if value.fact.shape is None and value.fact.container is None and value in inputs:
            return Violation(sure=node.op in ("Conv", "Gemm", "MatMul", "Softmax", *POOLING_OPS))
    return None


@warns_if_too_far
def _axes_are_computed(node: Node) -> Violation | None:
    axes = node.input(1) and behind(node.inputs[1], SEEN_THROUGH)
    return Violation(fix=pin_if_enough(source(axes))) if axes and not is_stored(axes) else None


def _may_train(node: Node) -> bool:
    training = node.input(2)
    return training is not None and training.fact.known_elements != (0,)


def _needs_static(value: Value | None, axes: slice = slice(None)) -> Violation | None:
    if value is None or value.fact.shape is None or static(value.fact.shape[axes]) is not None:
        return None
    return Violation(fix=pin_if_enough(size_source(value)))


def _has_dynamic_weights(node: Node) -> Violation | None:
    return _needs_static(node.inputs[1]) or _needs_static(node.input(2))


def _is_strided_and_dilated(node: Node) -> bool:
    return all(max(node.attribute(name) or (1,)) > 1 for name in ("strides", "dilations"))


def _window_too_large(node: Node) -> bool:
    kernel = node.attribute("kernel_shape")
    return len(kernel) < 3 and math.prod(kernel) >= _MAX_WINDOW


def _has_odd_window(node: Node) -> bool:
    size = node.attribute("size")
    return bool(size % 2 == 0 or size > _MAX_LRN_SIZE)


def _has_more_outputs(node: Node) -> bool:
    return not all(value.absent for value in node.outputs[1:])


def _keeps_too_many(node: Node) -> bool:
    count = operand(node, "k")
    return any(
        isinstance(k, int) and k > _MAX_TOP_K for k in (count and count.fact.known_elements) or ()
    )


def _resizes_early_axes(node: Node) -> bool:
    """Sizes that cannot be compared are taken to stay, as the parser takes them."""
    count = _RESIZED_AXES.get(node.attribute("mode"))
    before, after = node.inputs[0].fact.shape, node.output.fact.shape
    if count is None or before is None or after is None:
        return False
    pairs = zip(before[:-count], after[:-count], strict=False)
    if node.input(3):  # given sizes, the parser holds cubic to the limit of linear
        pairs = zip(before[:-3], after[:-3], strict=False)
        return any(static(pair) is not None and pair[0] != pair[1] for pair in pairs)
    return any(old != new for old, new in pairs) and node.inputs[-1].tensor is not None


def _rounds_unlike_tensorflow(node: Node) -> bool:
    is_shifted = node.attribute("coordinate_transformation_mode") == "tf_half_pixel_for_nn"
    return is_shifted and bool(attribute_not("nearest_mode", "round_prefer_floor")(node))


def _directions_differ(node: Node) -> bool:
    lists = (node.attribute(f"activation{end}", ()) for end in ("s", "_alpha", "_beta"))
    is_both_ways = node.attribute("direction") == "bidirectional"
    return is_both_ways and any(each[: len(each) // 2] != each[len(each) // 2 :] for each in lists)


def _is_batch_first(node: Node) -> Violation | None:
    """TensorRT ignores the attribute, and fails only where an initial state does not fit."""
    return Violation(sure=node.input(5) is not None) if node.attribute("layout") else None


def _has_capitals(node: Node) -> bool:
    return any(map(str.isupper, node.attribute("equation")))


def _is_float_modulo(node: Node) -> bool:
    return not node.attribute("fmod") and node.inputs[0].fact.dtype not in dtypes.INTEGER_RANGES


def _is_vector_by_batch(node: Node) -> bool:
    left, right = (value.fact.shape or () for value in node.inputs)
    return len(left) == 1 and any(size != 1 for size in right[:-2])


def _is_complex(node: Node) -> bool:
    return (node.inputs[0].fact.shape or ())[2:] not in ((), (1,))


def _ends_early(mask: Value, key: Value) -> bool:
    """From opset 24, a short mask hides the remaining keys. TensorRT would broadcast it."""
    lengths = static((*(mask.fact.shape or ())[-1:], *(key.fact.shape or ())[-2:-1]))
    return len(set(lengths or ())) > 1


def _has_multi_head_extras(node: Node) -> bool:
    """TensorRT takes only queries, keys and values of rank 3, and a bias for the scores."""
    given = {position for position, value in enumerate(node.inputs) if not value.absent}
    if given - {5} != {0, 1, 2} or _has_more_outputs(node):
        return True
    query, key, value = (each.fact for each in node.inputs[:3])
    return key.shape != value.shape or {len(each.shape or ()) for each in (query, key)} != {3}


def _has_attention_extras(node: Node) -> bool:
    query, key, value = node.inputs[:3]
    # The op itself demands that their other sizes are equal. The parser crashes on the second.
    if (key.fact.shape or ())[-1:] != (value.fact.shape or ())[-1:] or query is key:
        return True
    if node.input(4) or _has_more_outputs(node):
        return True
    if (mask := node.input(3)) and (node.attribute("is_causal") or _ends_early(mask, key)):
        return True
    return bool(node.attribute("softcap")) or "softmax_precision" in node.attributes


def _has_no_attention_kernel(node: Node) -> bool:
    """At rank 3, the parser spells the op out by itself."""
    query = node.inputs[0].fact
    if len(query.shape or ()) != 4:
        return False
    is_half = dtypes.name(query.dtype) in ("float16", "bfloat16")
    return not is_half or (isinstance(query.dims[3], int) and query.dims[3] not in _HEAD_SIZES)


# fmt: off
PARSER = (
    Limit("rank", [ANY_OP], _rank_too_high, f"TensorRT takes at most {_MAX_RANK} dimensions."),
    Limit("unknown-rank", [ANY_OP], _reads_input_of_no_rank,
          "TensorRT takes an input without a shape for a scalar.",
          "Give its shape with --input-shape, with ? for the sizes that vary."),
    Limit("spatial-rank", ["Conv", "ConvTranspose", *POOLING_OPS], rank_in(range(6, _MAX_RANK + 1)),
          "TensorRT slides a window along at most three axes."),
    Limit("old-broadcast", ["Add", "Div", "Mul", "Pow", "Sub"], attribute_not("broadcast", 0),
          "TensorRT does not broadcast as opsets below 7 did.", RUN_ONNXFOLD, lowered=True),
    Limit("matrix-rank", ["Gemm"], rank_in({1, *range(3, _MAX_RANK + 1)}),
          "TensorRT's Gemm takes only matrices.", lowered=True),
    Limit("computed-axes", REDUCTION_OPS, _axes_are_computed,
          "TensorRT needs the axes as an initializer.", MAKE_CONSTANT),
    Limit("computed-axes", ["Squeeze", "Unsqueeze"], not_foldable(1),
          "TensorRT needs the axes as constants.", MAKE_CONSTANT),
    Limit("training-mode", ["Dropout"], _may_train,
          "TensorRT needs training_mode as a constant false.", "Export for inference."),
    Limit("statistics-rank", ["BatchNormalization"], attribute_not("spatial", 1),
          "TensorRT needs one mean and variance for each channel.", lowered=True),
    Limit("dynamic-weights", ["Conv", "ConvTranspose"], _has_dynamic_weights,
          "TensorRT needs the shapes of the weights and the bias when it parses."),
    Limit("dynamic-channels", ["ConvTranspose"],
          lambda node: _needs_static(node.inputs[0], slice(1, 2)),
          "TensorRT needs a static number of input channels.", lowered=True),
    Limit("dynamic-rank", ["Expand", "Reshape"], lambda node: _needs_static(node.inputs[1]),
          "TensorRT needs the rank of every value, and so a static length of the shape."),
    Limit("dynamic-eye", ["EyeLike"], lambda node: _needs_static(node.inputs[0]),
          "TensorRT needs a static input shape.", lowered=True),
    Limit("pool-norm", ["LpPool"], lambda node: node.attribute("p") not in (1, 2),
          "TensorRT's LpPool has only p = 1 and p = 2.", lowered=True),
    Limit("pool-window", POOLING_OPS, _window_too_large,
          f"TensorRT pools fewer than {_MAX_WINDOW:,} elements at once."),
    Limit("lrn-window", ["LRN"], _has_odd_window,
          f"TensorRT's LRN needs an odd `size` of at most {_MAX_LRN_SIZE}.", lowered=True),
    Limit("more-outputs", ["LayerNormalization"], _has_more_outputs,
          "TensorRT gives only the first output of this op, and refuses unused ones too.",
          lowered=True),
    Limit("resize-axes", ["Resize", "Upsample"], _resizes_early_axes,
          "TensorRT resizes only the last three axes linearly, and the last two cubically.",
          "Export with the channels first.", lowered=True),
    # The parser also takes a Resize of opset 11 that lacks its roi, which is no standard node.
    Limit("resize-rounding", ["Resize", "::Resize"], _rounds_unlike_tensorflow,
          "With tf_half_pixel_for_nn, TensorRT has only the rounding round_prefer_floor.",
          lowered=True),
    Limit("two-activations", RECURRENT_OPS, _directions_differ,
          "TensorRT needs the same activations in both directions.", lowered=True),
    Limit("activation", RECURRENT_OPS, lambda node: "Affine" in node.attribute("activations", ()),
          "TensorRT has no activation Affine."),
    Limit("recurrent-layout", RECURRENT_OPS, _is_batch_first,
          "TensorRT ignores `layout`, and takes the first axis for time.", "Export with layout 0.",
          lowered=True),
    Limit("hidden-size", RECURRENT_OPS, lambda node: "hidden_size" not in node.attributes,
          "TensorRT needs the attribute `hidden_size`.", lowered=True),
    Limit("lstm-input-forget", ["LSTM"], attribute_not("input_forget", 0),
          "TensorRT has no `input_forget`.", lowered=True),
    Limit("top-k", ["TopK"], _keeps_too_many,
          f"TensorRT's TopK keeps at most {_MAX_TOP_K} elements.", "Export with a smaller K.",
          lowered=True),
    Limit("einsum-capitals", ["Einsum"], _has_capitals,
          "TensorRT takes only lower-case letters in an equation.", lowered=True),
    Limit("float-modulo", ["Mod"], _is_float_modulo, "For floats, TensorRT needs fmod = 1."),
    Limit("complex-signal", ["STFT"], _is_complex, "TensorRT transforms only real signals.",
          lowered=True),
    Limit("same-name", ["com.microsoft::Attention", "com.microsoft::RotaryEmbedding"],
          lambda node: Violation(sure=node.op_type == "Attention"),
          "TensorRT ignores domains, and takes it for the standard op of the same name.",
          lowered=True),
)
SEEN_ON_RTX = (
    Limit("low-rank", ["ArgMax", "ArgMin", *SOFTMAX_OPS], rank_in({1}),
          "TensorRT needs an input of rank 2 or more.", lowered=True),
    Limit("low-rank", [*REDUCTION_OPS, "Tile"], rank_in({0}),
          "TensorRT needs an input of rank 1 or more.", lowered=True),
    Limit("low-rank", ["GroupNormalization"], rank_in({2}),
          "TensorRT needs an input of rank 3 or more.", lowered=True),
    Limit("low-rank", ["GridSample", "LRN", "LpPool"], rank_in({3}),
          "TensorRT needs an input of rank 4 or more.", lowered=True),
    Limit("grid-type", ["GridSample"], lambda node: len({v.fact.dtype for v in node.inputs}) > 1,
          "TensorRT needs the grid in the type of the data.", lowered=True),
    Limit("vector-by-batch", ["MatMul"], _is_vector_by_batch,
          "TensorRT does not multiply a vector by a batch of matrices.", lowered=True),
    Limit("stride-and-dilation", ["ConvTranspose"], _is_strided_and_dilated,
          "TensorRT builds no ConvTranspose that has both strides and dilations.", lowered=True),
    Limit("dynamic-size", ["RotaryEmbedding"],
          lambda node: _needs_static(node.inputs[0], slice(-1, None)),
          "TensorRT needs a static head size."),
    Limit("dynamic-size", ["GatherND"], lambda node: _needs_static(node.inputs[1], slice(-1, None)),
          "TensorRT needs a static last dimension of the indices."),
    Limit("cache-rank", ["TensorScatter"], rank_in({2, 3, *range(5, _MAX_RANK + 1)}),
          "TensorRT needs a cache of rank 4.", lowered=True),
    Limit("attention-form", ["Attention"], _has_attention_extras,
          "TensorRT's Attention has no cache, cap or mask beside is_causal, and needs keys that "
          "are not the queries, in the shape of the values.", lowered=True),
    Limit("attention-kernel", ["Attention"], _has_no_attention_kernel,
          "TensorRT builds Attention only in 16 bits, with heads of 16 to 256.", lowered=True),
    Limit("attention-form", ["com.microsoft::MultiHeadAttention"], _has_multi_head_extras,
          "TensorRT's MultiHeadAttention has no cache, projection bias or padding mask.",
          lowered=True),
)
# fmt: on
