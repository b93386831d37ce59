"""What ncnn takes, through its converter pnnx."""

import math

from ..._graph import Model, Node, behind, dtypes, operand, operand_ints
from ..._graph.op_kinds import BROADCASTING_OPS, ELEMENTWISE_OPS, REDUCTION_OPS
from ..._rewrite.queries import scalar
from .. import limits
from ..fixes import TRY_IT
from ..op_table import table_named
from ..target import Limit, Target
from ..traits import is_data
from .batch import BATCH_LIMITS
from .integers import COPYING_OPS, TYPE_LIMITS, is_lookup
from .lowerings import LOWERINGS
from .recurrent import RECURRENT_LIMITS

_TRIED_INDEX = 7


def _is_odd_lookup(node: Node) -> bool:
    table, indices = node.inputs
    is_plain = table.tensor is not None and table.fact.rank == 2 and indices.fact.rank in (1, 2)
    return is_lookup(node) and (not is_plain or "axis" in node.attributes)


@limits.warns_if_too_far
def _is_tried_on_noise(node: Node) -> bool:
    """pnnx runs the model once, with 7 in the int64 inputs that have axes, and noise in others."""
    table, indices = node.inputs[0].fact, behind(node.inputs[1], COPYING_OPS)
    if not is_lookup(node) or indices.producer:
        return False
    if indices.fact.dtype != dtypes.INT64 or indices.fact.shape == ():
        return True
    rows = table.dims[table.axis(node.attribute("axis"))]
    return isinstance(rows, int) and rows <= _TRIED_INDEX


def _pads_by_itself(node: Node) -> bool:
    mode = node.attribute("auto_pad")
    return mode == "SAME_LOWER" or (mode == "SAME_UPPER" and node.op != "Conv")


def _blends_from_the_corner(node: Node) -> bool:
    is_asymmetric = node.attribute("coordinate_transformation_mode") == "asymmetric"
    return is_asymmetric and node.attribute("mode") in ("linear", "cubic")


def _gathers_several(node: Node) -> bool:
    return is_data(node.inputs[0]) and node.inputs[1].constant.shape != ()


def _leaves_out_axes(node: Node) -> bool:
    if node.op == "Slice":
        return operand_ints(node, "axes") is None
    if node.op == "Split" and "num_outputs" not in node.attributes and not operand(node, "split"):
        return True
    name = {"Pad": "mode", "Transpose": "perm"}.get(node.op, "axis")
    return name not in node.attributes and not is_lookup(node)


def _has_odd_bias(gemm: Node) -> bool:
    return gemm.input(2) is not None and gemm.inputs[2].fact.dims != gemm.output.fact.dims[1:]


def _may_raise_negatives(power: Node) -> bool:
    exponent = scalar(power.inputs[1])
    return exponent is not None and exponent != 2 and float(exponent).is_integer()


def _has_computed_exponent(power: Node) -> bool:
    return is_data(power.inputs[1]) and (scalar(power.inputs[0]) or 0) <= 0


def _has_steps(node: Node) -> bool:
    return set(operand_ints(node, "steps") or ()) - {1} != set()


def _has_axis_as_input(node: Node) -> bool:
    return node.input(1) is not None and node.inputs[1].fact.size == 1


def _has_several_axes(node: Node) -> bool:
    return len(operand_ints(node, "axes") or ()) > 1


def _reads_reshaped_scalar(node: Node) -> bool:
    scalars = (each for each in node.inputs if each.fact.shape == () and is_data(each))
    return any(each.made_by("Reshape") for each in scalars)


def _reads_infinite_number(node: Node) -> bool:
    return any(not math.isfinite(scalar(each) or 0) for each in node.inputs)


def _is_lone_instance_norm(node: Node) -> bool:
    """pnnx takes rank 3 only between the Reshapes of a group normalisation."""
    parting = node.inputs[0].made_by("Reshape")
    restored = [user.output.fact.shape for user in node.output.users if user.op == "Reshape"]
    is_group_norm = parting is not None and restored == [parting.inputs[0].fact.shape]
    return node.output.fact.rank == 3 and not is_group_norm


def _wanted_opset(model: Model) -> int:
    """Clip and Pow take integers from opset 12. From 18, a reduction's axes are an input."""
    ends = (*model.inputs, *model.graph.outputs)
    has_integers = any(each.fact.dtype in (dtypes.INT32, dtypes.INT64) for each in ends)
    return min(max(limits.with_plain_softmax(model), 12 if has_integers else 0), 17)


_TABLE = table_named("ncnn")
# fmt: off
TARGET = Target(
    table=_TABLE,
    model_limits=(limits.UNPINNED,),
    wanted_opset=_wanted_opset,
    lowerings=LOWERINGS,
    limits=(
        *limits.denied_by(_TABLE),
        *TYPE_LIMITS,
        *BATCH_LIMITS,
        *RECURRENT_LIMITS,
        Limit("lookup-form", ["Gather"], _is_odd_lookup,
              "ncnn looks up only rows of a constant matrix, and only if `axis` is left out.",
              lowered=True),
        Limit("untried-indices", ["Gather"], _is_tried_on_noise,
              "pnnx may try this lookup on indices beyond its table, and fail.", TRY_IT, sure=False,
              lowered=True),
        Limit("auto-pad", ["AveragePool", "Conv", "MaxPool"], _pads_by_itself,
              "pnnx has no `auto_pad` of SAME_LOWER, and SAME_UPPER only for a Conv.",
              lowered=True),
        Limit("uneven-pads", ["AveragePool"], limits.pads_unevenly,
              "pnnx takes an average only with the same padding at both ends.", lowered=True),
        Limit("resize-places", ["Resize"], _blends_from_the_corner,
              "ncnn does not interpolate with the coordinate mode asymmetric.", lowered=True),
        limits.NEAREST_ROUNDING,
        Limit("several-indices", ["Gather"], _gathers_several,
              "ncnn gathers only one index of computed data.", lowered=True),
        Limit("default-attribute", ["Gather", "Pad", "Slice", "Split", "Transpose"],
              _leaves_out_axes,
              "pnnx needs the axes, the sizes and the mode written out.", lowered=True),
        Limit("slice-steps", ["Slice"], _has_steps,
              "ncnn slices only with a step of 1.", lowered=True),
        Limit("axis-as-input", REDUCTION_OPS, _has_axis_as_input,
              "ncnn skips a reduction whose one axis is given as an input.", lowered=True),
        Limit("several-axes", ["ReduceMax", "ReduceMin"], _has_several_axes,
              "pnnx takes a maximum or a minimum along only one axis.", lowered=True),
        Limit("scalar", ELEMENTWISE_OPS, _reads_reshaped_scalar,
              "pnnx fails on an operand that a Reshape has made a scalar.", lowered=True),
        Limit("infinite-number", BROADCASTING_OPS, _reads_infinite_number,
              "pnnx crashes on an operand that is one infinite number."),
        Limit("instance-norm-rank", ["InstanceNormalization"], _is_lone_instance_norm,
              "ncnn has no InstanceNormalization of rank 3.", lowered=True),
        Limit("bias-shape", ["Gemm"], _has_odd_bias,
              "pnnx needs the bias of a Gemm as a vector, with a number for each column.",
              lowered=True),
        Limit("passed-input", ["Identity"], lambda node: node.inputs[0].producer is None,
              "pnnx may fail on an output that is an input or a constant.", TRY_IT, sure=False),
        Limit("negative-base", ["Pow"], _may_raise_negatives,
              "ncnn miscomputes a power of a negative number, except its square.", TRY_IT,
              sure=False, lowered=True),
        Limit("computed-exponent", ["Pow"], _has_computed_exponent,
              "ncnn takes a computed exponent only for a positive number.", lowered=True),
        limits.SLOPE_AXIS,
        limits.SPARSE_INITIALIZER,
    ),
)
# fmt: on
