"""What ncnn takes, through its converter pnnx.

ncnn computes in floats, on four axes and a batch. pnnx guesses which axis is the batch, most
often the first, and an op along that axis is lost without an error.
"""

import math

from .._dims import Source
from .._graph import REDUCTIONS, Node, Value, dtypes, operand_ints
from .._rewrite.queries import BROADCASTING_OPS, ELEMENTWISE_OPS, VIEW_OPS, scalar
from .._rewrite.rules import RuleSet
from .._transforms.lower import float_masks, low_rank, slicing, spellings
from .checks import SPARSE_INITIALIZER, source, words
from .forms import NEAREST_ROUNDING, UNPINNED, known, with_plain_softmax
from .op_table import measured
from .target import TRY_IT, Limit, Target

_LAYERS = words("""
    AveragePool BatchNormalization Conv ConvTranspose GlobalAveragePool GlobalMaxPool GridSample
    InstanceNormalization MaxPool Resize
""")
_RECURRENT = ("GRU", "LSTM", "RNN")
_MAX_TRACED = 8


def _is_data(value: Value) -> bool:
    return source(value) == Source.DATA


def _is_lookup(node: Node) -> bool:
    return node.op == "Gather" and node.inputs[1].tensor is None


def _computes_in_other_type(node: Node) -> bool:
    """Integers may be moved about on their way to a lookup."""
    types = {each.fact.dtype for each in (*node.inputs, *node.outputs) if _is_data(each)}
    if _is_lookup(node):
        types = {node.output.fact.dtype}
    elif node.op in (*VIEW_OPS, "Clip", "Slice"):
        types -= {dtypes.INT32, dtypes.INT64}
    return not types <= {dtypes.UNKNOWN, *dtypes.FLOATS}


def _has_many_axes(node: Node) -> bool:
    values = node.inputs if node.op in VIEW_OPS else (*node.inputs, *node.outputs)
    rank = max((len(each.fact.shape or ()) for each in values), default=0)
    return rank > (5 if _is_among_layers(node) else low_rank.MAX_RANK)


def _is_among_layers(node: Node) -> bool:
    """Next to a convolution or the like, pnnx knows that the first of five axes is the batch."""
    for _ in range(_MAX_TRACED):
        if node.op in _LAYERS:
            return True
        if not node.inputs or (maker := node.inputs[0].producer) is None or maker.op in VIEW_OPS:
            return False
        node = maker
    return False


def _works_along_first_axis(node: Node) -> bool:
    fact = node.inputs[0].fact
    if not _is_data(node.output) or _is_lookup(node) or _is_over_time(node.inputs[0]):
        return False
    if node.op == "Expand":
        return fact.dims[:1] != node.output.fact.dims[:1] or fact.rank != node.output.fact.rank
    if node.op == "Pad":
        return any((operand_ints(node, "pads") or ())[:: fact.rank])
    if node.op == "Slice" or node.op in REDUCTIONS:
        return 0 in map(fact.axis, operand_ints(node, "axes") or ())
    return fact.axis(node.attribute("axis", -1 if "Softmax" in node.op else 0)) == 0


def _is_over_time(value: Value) -> bool:
    """The batch of a recurrent layer's result is its second axis."""
    while node := value.made_by("Squeeze", "Reshape", "Transpose"):
        value = node.inputs[0]
    return value.made_by(*_RECURRENT) is not None


def _is_plain_recurrence(node: Node) -> bool:
    """pnnx knows one by the nodes that PyTorch writes after it."""
    follows = "Transpose" if node.attribute("direction") == "bidirectional" else "Squeeze"
    return (
        [user.op for user in node.output.users] == [follows]
        and node.attribute("direction") != "reverse"
        and node.input(4) is None
        and (node.op != "GRU" or node.attribute("linear_before_reset") == 1)
    )


def _has_constant_for_each_sample(node: Node) -> bool:
    shape = node.output.fact.dims
    if node.op == "MatMul" and len(shape) == 2:
        return False
    constants = (each.fact.dims for each in node.inputs if each.tensor is not None)
    return len(shape) > 1 and any(len(dims) == len(shape) and dims[0] != 1 for dims in constants)


def _is_odd_lookup(node: Node) -> bool:
    table, indices = node.inputs
    is_plain = table.tensor is not None and table.fact.rank == 2 and indices.fact.rank in (1, 2)
    return _is_lookup(node) and (not is_plain or "axis" in node.attributes)


def _is_tried_on_noise(node: Node) -> bool:
    """pnnx runs the model once, and fills only the int64 inputs that have axes."""
    indices = node.inputs[1]
    while view := indices.made_by(*VIEW_OPS):
        indices = view.inputs[0]
    is_filled = indices.fact.dtype == dtypes.INT64 and indices.fact.rank > 0
    return _is_lookup(node) and indices.producer is None and not is_filled


def _pads_by_itself(node: Node) -> bool:
    mode = node.attribute("auto_pad")
    return mode == "SAME_LOWER" or (mode == "SAME_UPPER" and node.op != "Conv")


def _blends_from_the_corner(node: Node) -> bool:
    places: str = node.attribute("coordinate_transformation_mode", "half_pixel")
    return node.attribute("mode") in ("linear", "cubic") and places == "asymmetric"


def _gathers_several(node: Node) -> bool:
    return _is_data(node.inputs[0]) and not _is_lookup(node) and node.inputs[1].fact.rank > 0


def _leaves_out_axes(node: Node) -> bool:
    if node.op == "Slice":
        return operand_ints(node, "axes") is None
    name = {"Pad": "mode", "Transpose": "perm"}.get(node.op, "axis")
    return name not in node.attributes and not _is_lookup(node)


def _has_steps(node: Node) -> bool:
    return set(operand_ints(node, "steps") or ()) - {1} != set()


def _has_axis_as_input(node: Node) -> bool:
    return node.input(1) is not None and node.inputs[1].fact.size == 1


def _has_several_axes(node: Node) -> bool:
    return len(operand_ints(node, "axes") or ()) > 1


def _reads_reshaped_scalar(node: Node) -> bool:
    scalars = (each for each in node.inputs if each.fact.shape == () and _is_data(each))
    return any(each.made_by("Reshape") for each in scalars)


def _reads_infinite_number(node: Node) -> bool:
    return any(not math.isfinite(scalar(each) or 0) for each in node.inputs)


def _is_lone_instance_norm(node: Node) -> bool:
    """pnnx has one of three axes only between the Reshapes of a group normalisation."""
    parting = node.inputs[0].made_by("Reshape")
    restored = [user.output.fact.shape for user in node.output.users if user.op == "Reshape"]
    is_group_norm = parting is not None and restored == [parting.inputs[0].fact.shape]
    return node.output.fact.rank == 3 and not is_group_norm


# fmt: off
TARGET = Target(
    name="ncnn",
    basis="Measured on the CPU in float32, with pnnx and ncnn {version}.",
    extension="Register a custom layer",
    ops=measured("ncnn").minus("""
        And Or Xor Not Where IsNaN Equal Less Greater LessOrEqual GreaterOrEqual Cast Tile GatherND
        GatherElements ScatterND ScatterElements NonZero NonMaxSuppression If Loop Attention
        RotaryEmbedding QuantizeLinear DequantizeLinear ArgMax TopK RoiAlign
    """),
    model_limits=(UNPINNED,),
    # From opset 18 on, the axes of a reduction are an input.
    wanted_opset=lambda model: min(with_plain_softmax(model), 17),
    cures=RuleSet.of(
        float_masks.cast_at_source, float_masks.cast_by_table,
        float_masks.guard_rows_before_softmax, float_masks.select_by_maximum,
        spellings.look_up_rows, spellings.spell_out_axes, spellings.spell_out_zero_shift,
        spellings.sum_by_mean,
        spellings.spell_out_padding, spellings.bound_indices, spellings.expand_by_ones,
        low_rank.broadcast_at_low_rank, slicing, low_rank,
    ),
    limits=(
        Limit("floats-only", None, _computes_in_other_type, "ncnn computes in floats alone."),
        Limit("many-axes", None, _has_many_axes, "ncnn has four axes, and at best a batch.",
              TRY_IT, sure=False),
        Limit("batch-axis",
              ["Concat", "Expand", "Gather", "LogSoftmax", "Pad", "Slice", "Softmax", "Split",
               *REDUCTIONS], known(_works_along_first_axis),
              "ncnn miscomputes an op along the first axis, if pnnx takes that for the batch.",
              TRY_IT, sure=False),
        Limit("batch-constant", [*BROADCASTING_OPS, "Concat", "MatMul"],
              known(_has_constant_for_each_sample),
              "ncnn miscomputes with a constant that has a batch, if pnnx takes it for one.",
              TRY_IT, sure=False),
        Limit("recurrent-form", _RECURRENT, lambda node: not _is_plain_recurrence(node),
              "pnnx takes a recurrent layer only as PyTorch exports it."),
        Limit("lookup-form", ["Gather"], known(_is_odd_lookup),
              "ncnn looks up only rows of a constant matrix, and only if `axis` is left out."),
        Limit("untried-indices", ["Gather"], known(_is_tried_on_noise),
              "pnnx may try this lookup on random indices, and fail.", TRY_IT, sure=False),
        Limit("auto-pad", ["AveragePool", "Conv", "MaxPool"], _pads_by_itself,
              "pnnx ignores or refuses this `auto_pad`."),
        Limit("resize-places", ["Resize"], _blends_from_the_corner,
              "ncnn interpolates between the centres of pixels, or with aligned corners."),
        NEAREST_ROUNDING,
        Limit("several-indices", ["Gather"], known(_gathers_several),
              "ncnn gathers only one index of computed data."),
        Limit("default-attribute", ["Gather", "Pad", "Slice", "Split", "Transpose"],
              known(_leaves_out_axes), "pnnx does not know this op's default axes or mode."),
        Limit("slice-steps", ["Slice"], known(_has_steps), "ncnn slices only with a step of 1."),
        Limit("axis-as-input", REDUCTIONS, _has_axis_as_input,
              "ncnn skips a reduction whose one axis is given as an input."),
        Limit("several-axes", ["ReduceMax", "ReduceMin"], known(_has_several_axes),
              "pnnx takes an extreme along only one axis."),
        Limit("scalar", ELEMENTWISE_OPS, _reads_reshaped_scalar,
              "pnnx has no Reshape that gives a scalar."),
        Limit("infinite-number", BROADCASTING_OPS, _reads_infinite_number,
              "pnnx crashes on an operand that is one infinite number."),
        Limit("instance-norm-rank", ["InstanceNormalization"], known(_is_lone_instance_norm),
              "ncnn has no InstanceNormalization of three axes."),
        Limit("no-bias", ["LayerNormalization"], lambda node: node.input(2) is None,
              "pnnx needs the bias of a LayerNormalization."),
        SPARSE_INITIALIZER,
    ),
)
# fmt: on
