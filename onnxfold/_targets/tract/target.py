"""What tract takes."""

from ..._dims import Source, at_most, source_of
from ..._graph import EXIT, Node, behind, dtypes, operand_ints
from ..._graph.op_kinds import REDUCTION_OPS, UNARY_OPS
from ..._rewrite.profile import Violation
from ..._rewrite.rules import RuleSet
from .. import limits
from ..fixes import CUT, MAKE_CONSTANT, NO_IF, RUN_ONNXFOLD
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings


def _has_scalar_limits(node: Node) -> bool:
    return any(value.fact.shape == () for value in node.inputs[2:])


def _is_causal_with_cache(node: Node) -> bool:
    return bool(node.attribute("is_causal") and node.input(4))


def _may_end_beyond_data(node: Node) -> bool:
    """Say whether a Slice relies on being cut short where a size depends on data."""
    ends, sizes = operand_ints(node, "ends") or (), node.inputs[0].fact.dims
    for axis, end in zip(operand_ints(node, "axes") or range(len(ends)), ends, strict=False):
        is_open = end >= dtypes.INTEGER_RANGES[dtypes.INT32][1]
        if source_of([sizes[axis]]) == Source.DATA and not (is_open or at_most(end, sizes[axis])):
            return True
    return False


def _steps_along_split_axis(node: Node) -> bool:
    """tract moves a Slice in front of a Reshape, and fails if that made the axis."""
    data, steps = node.inputs[0], operand_ints(node, "steps") or ()
    reshape = behind(data, UNARY_OPS).made_by("Reshape")
    axes = operand_ints(node, "axes") or range(len(steps))
    sizes = (data.fact.dims[axis] for axis, step in zip(axes, steps, strict=False) if step != 1)
    return reshape is not None and any(size not in reshape.inputs[0].fact.dims for size in sizes)


def _counts_by_data(top_k: Node) -> bool:
    is_computed = top_k.input(1) is not None and top_k.inputs[1].tensor is None
    return is_computed and limits.size_source(top_k.inputs[0]) == Source.DATA


def _gives_sizes(exit_: Node) -> bool:
    is_main = exit_.graph is not None and exit_.graph.owner is None
    integers = (value for value in exit_.inputs if value.fact.dtype == dtypes.INT64)
    return is_main and any(value.made_by("Cast", "Shape", "Size") for value in integers)


# fmt: off
TARGET = Target(
    table=table_named("tract"),
    lowerings=RuleSet.of(lowerings),
    opts_in=("drop-zero-state", "raise-transpose-rank", "fuse-group-normalization",
             "fuse-trailing-groups"),
    wanted_opset=limits.at_least_for({"Upsample": 11}),
    names_sizes=False,
    model_limits=(
        Violation("dynamic-input", "tract fails on much arithmetic with unknown sizes.",
                  "Pin it with --input-shape, or give tract an input fact.", sure=False),
        Violation("named-sizes", "tract refuses input facts once value_info has named those sizes.",
                  RUN_ONNXFOLD, sure=False),
        limits.LOCAL_FUNCTION,
    ),
    limits=(
        limits.IF_RANKS,
        Limit("if-sizes", ["If"], limits.branch_sizes_differ,
              "tract needs the same shape from both branches.", NO_IF, lowered=True),
        Limit("computed-pads", ["Pad"], limits.not_foldable(1),
              "tract needs the pads as constants.", MAKE_CONSTANT),
        Limit("computed-axes", ["Squeeze", "Unsqueeze", "CumSum", *REDUCTION_OPS],
              limits.not_foldable(1), "tract needs the axes as constants.", MAKE_CONSTANT),
        Limit("computed-axes", ["Slice"], limits.not_foldable(3, 4),
              "tract needs the axes and steps as constants.", MAKE_CONSTANT),
        Limit("computed-sizes", ["Split", "OneHot"], limits.not_foldable(1),
              "tract needs the sizes as constants.", MAKE_CONSTANT, lowered=True),
        Limit("shape-from-data", limits.SHAPE_OPERANDS, limits.shape_is_data,
              "tract cannot take a shape from the elements of a tensor.", MAKE_CONSTANT),
        Limit("scalar-limits", ["NonMaxSuppression"], _has_scalar_limits,
              "tract needs the limit and the thresholds with rank 1.",
              f"Give them the shape [1] in the export, or {CUT}.", lowered=True),
        Limit("causal-cache", ["Attention"], _is_causal_with_cache,
              "tract does not move the causal mask past the cache.", lowered=True),
        Limit("gemm-rank", ["Gemm"], limits.rank_not(2),
              "tract multiplies only matrices in Gemm.", lowered=True),
        Limit("slice-beyond-end", ["Slice"], _may_end_beyond_data,
              "tract fails if a Slice ends beyond a size that depends on data.", lowered=True),
        Limit("strided-after-reshape", ["Slice"], _steps_along_split_axis,
              "tract fails on a strided Slice along an axis that a Reshape has made.",
              lowered=True),
        Limit("computed-k", ["TopK"], _counts_by_data,
              "tract fails on a computed k where the size of the data is computed too.",
              lowered=True),
        Limit("size-as-output", [EXIT], _gives_sizes,
              "tract holds what is cast to int64 as sizes, which its Python API cannot return.",
              "Give that output another type with --output-type, such as int32.", sure=False),
        limits.WRAPPING_PAD,
        limits.SPARSE_INITIALIZER,
        limits.TENSOR_LIST_LOOP,
        limits.TRAINING_DROPOUT,
    ),
)
# fmt: on
