"""What the ONNX front end of TVM's Relax takes."""

from ..._dims import Source
from ..._graph import EXIT, Node, Value, dtypes
from ..._rewrite.queries import only_user, scalar
from ..._rewrite.rules import ANY_OP, RuleSet
from .. import limits
from ..fixes import MAKE_CONSTANT, NO_IF
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings

# The front end keeps what Shape gives apart from tensors, and only these ops take it.
_TAKE_SHAPES = {
    *("Cast", "CastLike", "Concat", "ConstantOfShape", "Equal", "Expand", "Gather", "Reshape"),
    *("Resize", "Shape", "Slice", "Squeeze", "Where"),
}


def _is_shape(value: Value) -> bool:
    if maker := value.made_by("Concat", "Slice"):
        return any(each.made_by("Shape") for each in maker.inputs)
    return value.made_by("Shape") is not None


def _reads_shape(node: Node) -> bool:
    return node.op not in _TAKE_SHAPES and any(map(_is_shape, node.inputs))


def _has_scales_and_sizes(resize: Node) -> bool:
    return bool(resize.input(2) and resize.input(3))


def _rounds_its_size(resize: Node) -> bool:
    scales, sizes = resize.input(2), resize.inputs[0].fact.shape or ()
    factors = scales.tensor.array().tolist() if scales and scales.tensor else []
    pairs = zip(sizes, factors, strict=False)
    return any(isinstance(size, int) and size * factor % 1 for size, factor in pairs)


def _limit_exceeds_int32(node: Node) -> bool:
    limits = node.inputs[2].fact.known_elements if node.input(2) else None
    return any(type(n) is int and n > dtypes.INTEGER_RANGES[dtypes.INT32][1] for n in limits or ())


def _has_unread_threshold(node: Node) -> bool:
    overlap, least_score = node.input(3), node.input(4)
    is_computed = any(each and each.tensor is None for each in (overlap, least_score))
    return is_computed or overlap is None or scalar(overlap) == 0


def _admits_low_scores(node: Node) -> bool:
    least_score = node.input(4)
    return least_score is None or least_score.number < lowerings.LEAST_SCORE


def _count_is_read(node: Node) -> bool:
    """Through a Gather and a Concat the true count survives, and a Slice then ends its use."""
    gather = only_user(node.output, "Gather")
    concat = gather and only_user(gather.output, "Concat")
    is_read = any(user.op != EXIT for user in node.output.users)
    return is_read and not (concat and only_user(concat.output, "Slice"))


# fmt: off
TARGET = Target(
    table=table_named("tvm"),
    wanted_opset=limits.at_least_for({"Resize": 13, "Upsample": 13}),
    lowerings=RuleSet.of(lowerings),
    opts_in=("raise-transpose-rank",),
    model_limits=(limits.UNPINNED,),
    limits=(
        Limit("if-outputs", ["If"], lambda node: len(node.outputs) > 1,
              "TVM fails on an If with several outputs.", NO_IF, lowered=True),
        limits.IF_RANKS,
        Limit("if-sizes", ["If"], limits.branch_sizes_differ,
              "TVM loses the shape if the branches differ in it.", NO_IF, sure=False, lowered=True),
        Limit("shape-as-tensor", [ANY_OP], _reads_shape,
              "TVM lets only a few ops, such as Gather and Reshape, read the output of Shape."),
        Limit("shape-from-data", limits.SHAPE_OPERANDS.keys() - {"Tile", "Resize"},
              limits.shape_is_data, "TVM cannot take a shape from the elements of a tensor.",
              MAKE_CONSTANT, lowered=True),
        Limit("expand-by-data", ["Expand"],
              lambda node: limits.size_source(node.inputs[0]) == Source.DATA,
              "TVM cannot expand a tensor whose size depends on data.", lowered=True),
        Limit("scales-and-sizes", ["Resize"], _has_scales_and_sizes,
              "TVM refuses empty scales beside the sizes.", "Simplify with --opset 13 or later.",
              lowered=True),
        Limit("fractional-size", ["Resize"], _rounds_its_size,
              "TVM miscomputes a Resize whose scale gives a fractional size.", "Export with sizes.",
              lowered=True),
        Limit("box-limit", ["NonMaxSuppression"], _limit_exceeds_int32,
              "TVM needs the limit on the boxes to fit 32 bits.", "Export with a lower limit.",
              lowered=True),
        Limit("box-thresholds", ["NonMaxSuppression"], _has_unread_threshold,
              "TVM needs constant thresholds, and an IoU threshold above 0.", MAKE_CONSTANT),
        Limit("low-scores", ["NonMaxSuppression"], _admits_low_scores,
              "TVM drops the boxes that score -1 or less, and without a threshold 0 or less.",
              "Export with a Sigmoid on the scores, or with a score threshold.",
              sure=False, lowered=True),
        Limit("box-count", ["NonMaxSuppression"], _count_is_read,
              "TVM takes the number of selected boxes to be that of all boxes.", lowered=True),
        limits.SPARSE_INITIALIZER,
    ),
)
# fmt: on
