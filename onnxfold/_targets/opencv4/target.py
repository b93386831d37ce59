"""What OpenCV 4 takes. It holds every tensor as floats, and a vector as a column."""

from ..._dims import Source, product
from ..._graph import Node, Value, bounded_recursion, dtypes, operand_ints
from ..._graph.op_kinds import BROADCASTING_OPS, REDUCTION_OPS
from ..._rewrite.rules import ANY_OP, RuleSet
from ..._transforms.lower import (
    convolutions,
    defaults,
    float_masks,
    gathers,
    pools,
    products,
    reductions,
    slices,
    spellings,
)
from ..fixes import TRY_IT
from ..limits import (
    NEAREST_ROUNDING,
    SPARSE_INITIALIZER,
    UNPINNED,
    attribute_not,
    denied_by,
    pads_unevenly,
    rank_not,
    warns_if_too_far,
    with_plain_softmax,
)
from ..op_table import table_named
from ..opencv.limits import GELU_FORM, GELU_ORDER, LONG_SCATTER
from ..opencv.lowerings import constant_factor_last, subtract_negated
from ..target import Limit, Target
from ..traits import source
from . import lowerings


def _is_vector(value: Value) -> bool:
    is_computed = source(value) != Source.CONSTANTS
    return is_computed and len(value.fact.shape or ()) == 1 and value.fact.size != 1


def _broadcasts_vector(node: Node) -> bool:
    if node.op == "Expand":
        return _is_vector(node.inputs[0])
    others = (each for each in node.inputs if not _is_vector(each) and each.fact.size != 1)
    return any(map(_is_vector, node.inputs)) and any(others)


def _looks_up_by_vector(node: Node) -> bool:
    table, indices = node.inputs
    return indices.tensor is None and indices.fact.rank == 1 and table.fact.rank > 1


def _reads_constant_bool(node: Node) -> bool:
    masks = (each for each in node.inputs if each.fact.dtype == dtypes.BOOL)
    return any(source(each) == Source.CONSTANTS for each in masks)


@warns_if_too_far
def _cast_changes_values(node: Node) -> bool:
    x, new = node.inputs[0], node.output.fact.dtype
    if x.fact.dtype not in dtypes.FLOATS or new not in dtypes.INTEGER_RANGES:
        return new == dtypes.BOOL
    return new == dtypes.BOOL or not _is_whole(x)


@bounded_recursion
def _is_whole(value: Value) -> bool:
    if node := value.made_by("Mul", "Clip"):
        return all(_is_whole(each) or each.fact.known_elements is not None for each in node.inputs)
    return value.made_by("Ceil", "Floor", "Round", "Sign") is not None


def _joins_input_in_place(node: Node) -> bool:
    """Where the parts lie one after another in memory, OpenCV has them written there directly."""
    before = node.output.fact.dims[: node.output.fact.axis(node.attribute("axis"))]
    inputs = (each for each in node.inputs if not each.producer and source(each) == Source.DATA)
    return set(before) <= {1} and any(inputs) and not any(each.producer for each in node.inputs)


def _pads_other_axes(node: Node) -> bool:
    pads = operand_ints(node, "pads") or ()
    is_spatial = len(pads) == 8 and not any(pads[:2] + pads[4:6])
    return node.attribute("mode") != "constant" and not is_spatial


def _counts_padding(node: Node) -> bool:
    pads = any(node.attribute("pads", ())) or node.attribute("auto_pad") == "SAME_UPPER"
    return pads and bool(node.attribute("count_include_pad"))


def _pads_less_than_it_dilates(node: Node) -> bool:
    pairs = zip(node.attribute("pads", ()), node.attribute("dilations", ()) * 2, strict=False)
    return node.attribute("group") != 1 and any(pad in range(1, step) for pad, step in pairs)


def _repeats_constant_matrices(node: Node) -> bool:
    if node.inputs[1].tensor is None or node.inputs[0].fact.rank < 2:
        return False
    own, needed = (product(each.fact.dims[:-2]) for each in (node.inputs[1], node.output))
    return own not in (1, needed)


def _reduces_scattered_axes(node: Node) -> bool:
    axes = sorted(map(node.inputs[0].fact.axis, operand_ints(node, "axes") or ()))
    return len(axes) > 2 and axes[-1] - axes[0] >= len(axes)


def _splits_unevenly(node: Node) -> bool:
    return "num_outputs" in node.attributes and len({v.fact.shape for v in node.outputs}) > 1


def _leaves_out_coordinates(node: Node) -> bool:
    is_linear = node.attribute("mode") == "linear" and len(node.inputs) > 2
    return is_linear and "coordinate_transformation_mode" not in node.attributes


def _is_plain_gru(node: Node) -> bool:
    return (
        node.attribute("linear_before_reset") == 1
        and node.attribute("direction") == "forward"
        and not node.attribute("layout")
        and all(each.absent or each.tensor is not None for each in node.inputs[1:])
        and not any(each.users for each in node.outputs[1:])
    )


def _slices_backwards(node: Node) -> bool:
    return min(operand_ints(node, "steps") or (1,)) < 0


def _shares_indices(node: Node) -> bool:
    return node.inputs[1].tensor is not None and len(node.inputs[1].users) > 1


_TABLE = table_named("opencv4")
# fmt: off
TARGET = Target(
    table=_TABLE,
    model_limits=(UNPINNED,),
    wanted_opset=with_plain_softmax,
    lowerings=RuleSet.of(
        float_masks.logic_in_floats, float_masks.select_by_maximum, float_masks.select_by_shrink,
        gathers.look_up_rows, convolutions.spell_out_padding, pools.pad_before_average,
        convolutions.add_unit_height, lowerings, spellings.align_ranks,
        constant_factor_last, subtract_negated,
        slices.spell_out_split, defaults.spell_out_defaults, defaults.respell_default,
        spellings.keep_reduced_axes, spellings.separate_by_maximum,
        reductions.vector_as_row, products.multiply_vector_as_row,
        slices.one_axis_at_a_time, slices.first_axis_in_a_row,
        gathers.fixed_places_as_gather,
    ),
    limits=(
        *denied_by(_TABLE),
        Limit("constant-bool", [ANY_OP], _reads_constant_bool,
              "OpenCV 4 does not load boolean constants.", lowered=True),
        Limit("idle-cast", ["Cast"], _cast_changes_values,
              "OpenCV 4 skips a Cast, even one to an integer or to bool.", TRY_IT, sure=False,
              lowered=True),
        Limit("vector", [*BROADCASTING_OPS, "Expand"], _broadcasts_vector,
              "OpenCV 4 broadcasts a computed vector as a column.", lowered=True),
        Limit("vector", ["Concat", "LogSoftmax", "MatMul", "ScatterElements", "Softmax"],
              lambda node: any(map(_is_vector, node.inputs)),
              "OpenCV 4 takes a computed vector for a column.", lowered=True),
        Limit("vector", ["Gather"], _looks_up_by_vector,
              "OpenCV 4 gives one axis too many for a computed vector of indices.", lowered=True),
        Limit("image-rank", ["ConvTranspose", "Resize"], rank_not(4),
              "OpenCV 4 has this op only for images of rank 4.", lowered=True),
        Limit("several-axes", ["Unsqueeze"], lambda node: len(operand_ints(node, "axes") or ()) > 1,
              "OpenCV 4 adds only one axis at a time.", lowered=True),
        Limit("joined-input", ["Concat"], _joins_input_in_place,
              "OpenCV 4 loses an input that is joined directly to a constant.", lowered=True),
        Limit("backward-slice", ["Slice"], _slices_backwards,
              "OpenCV 4 fails on negative steps.", lowered=True),
        Limit("pad-axes", ["Pad"], _pads_other_axes,
              "OpenCV 4 reflects or repeats only the last two of four axes.", lowered=True),
        Limit("counted-padding", ["AveragePool"], _counts_padding,
              "OpenCV 4 leaves the padding out of an average.", lowered=True),
        Limit("uneven-pads", ["Conv"],
              lambda node: node.inputs[0].fact.rank == 3 and pads_unevenly(node),
              "OpenCV 4 miscomputes a 1-D Conv that pads its ends unequally.", lowered=True),
        Limit("dilated-padding", ["Conv"], _pads_less_than_it_dilates,
              "OpenCV 4 may miscompute a grouped Conv that pads by less than it dilates.", TRY_IT,
              sure=False, lowered=True),
        Limit("constant-matrices", ["MatMul"], _repeats_constant_matrices,
              "OpenCV 4 miscomputes when it must broadcast several constant matrices.",
              lowered=True),
        Limit("scattered-axes", REDUCTION_OPS, _reduces_scattered_axes,
              "OpenCV 4 miscomputes a reduction along three axes that are not neighbours.",
              lowered=True),
        Limit("uneven-split", ["Split"], _splits_unevenly,
              "OpenCV 4 needs the sizes of parts that differ.", lowered=True),
        Limit("swish-factor", ["Swish"], attribute_not("alpha", 1.0),
              "OpenCV 4 ignores `alpha`.", lowered=True),
        Limit("default-attribute", ["Resize"], _leaves_out_coordinates,
              "OpenCV 4 needs the coordinate mode of a linear Resize.", lowered=True),
        NEAREST_ROUNDING,
        Limit("gru-inputs", ["GRU"], lambda node: not (node.input(3) and node.input(5)),
              "OpenCV 4 needs the bias and the initial state of a GRU.", lowered=True),
        Limit("gru-form", ["GRU"], lambda node: not _is_plain_gru(node),
              "OpenCV 4 has only PyTorch's GRU: forwards, with constant weights and state.",
              lowered=True),
        Limit("shared-indices", ["GatherElements"], _shares_indices,
              "OpenCV 4 fails on constant indices that several nodes read.", lowered=True),
        GELU_FORM,
        GELU_ORDER,
        LONG_SCATTER,
        SPARSE_INITIALIZER,
    ),
)
# fmt: on
