"""Other simplifiers' names for their optimisations and types, in ours."""

import re
from collections.abc import Iterable

from .._base.errors import OptionError

FOLDING = ("fold-constants", "fold-shapes", "reshape-weight")

_ONNXSIM = {
    "eliminate_common_subexpression": ("duplicate-nodes",),
    "eliminate_consecutive_idempotent_ops": ("merge-clamps", "merge-views"),
    "eliminate_deadend": ("dead-code",),
    "eliminate_duplicate_initializer": ("duplicate-weights",),
    "eliminate_identity": ("drop-identity",),
    "eliminate_if_with_const_cond": ("inline-if",),
    "eliminate_loop_with_const_trip_count": ("unroll-loop", "drop-idle-loop"),
    "eliminate_nop_cast": ("drop-idle-cast",),
    "eliminate_nop_concat": ("drop-single-part", "drop-empty-parts"),
    "eliminate_nop_dropout": ("drop-idle-dropout",),
    "eliminate_nop_expand": ("drop-same-shape",),
    "eliminate_nop_flatten": ("drop-same-shape",),
    "eliminate_nop_pad": ("drop-empty-pad",),
    "eliminate_nop_reduce": ("drop-unit-reduction",),
    "eliminate_nop_reshape": ("drop-same-shape",),
    "eliminate_nop_split": ("drop-single-part",),
    "eliminate_nop_transpose": ("drop-idle-transpose",),
    "eliminate_nop_with_unit": ("drop-neutral-operand",),
    "eliminate_reshape_around_elementwise": ("cancel-layout-across-elementwise",),
    "eliminate_reshape_family_on_constant": ("reshape-weight",),
    "eliminate_sequence_at_construct": ("read-known-sequence",),
    "eliminate_sequence_length_construct": ("count-known-sequence",),
    "eliminate_shape_gather": ("fold-shapes",),
    "eliminate_shape_op": ("fold-shapes",),
    "eliminate_slice_after_shape": ("fold-shapes",),
    "fuse_add_bias_into_conv": ("fuse-scale-and-shift",),
    "fuse_attention": ("fuse-attention",),
    "fuse_bn_into_conv": ("fuse-batch-norm",),
    "fuse_concat_into_reshape": ("constant-reshape-target",),
    "fuse_consecutive_concats": ("merge-concats",),
    "fuse_consecutive_reduce_unsqueeze": ("toggle-keepdims",),
    "fuse_consecutive_reshapes": ("merge-views",),
    "fuse_consecutive_slices": ("merge-slices",),
    "fuse_consecutive_squeeze_unsqueeze": ("merge-views",),
    "fuse_consecutive_squeezes": ("merge-views",),
    "fuse_consecutive_transposes": ("merge-transposes",),
    "fuse_consecutive_unsqueezes": ("merge-views",),
    "fuse_gelu": ("fuse-gelu",),
    "fuse_gqa": ("fuse-grouped-heads",),
    "fuse_layer_norm": ("fuse-normalization", "fuse-norm-parameters"),
    "fuse_matmul_add_bias_into_gemm": ("fuse-gemm",),
    "fuse_matmul_add_bias_into_gemm_batched": ("flatten-into-gemm",),
    "fuse_mul_into_conv": ("fuse-scale-and-shift",),
    "fuse_pad_into_conv": ("fuse-pad-into-conv",),
    "fuse_pad_into_pool": ("fuse-pad-into-pool",),
    "fuse_preceding_mul_into_conv": ("fuse-input-scale",),
    "fuse_reshape_family": ("merge-views",),
    "fuse_rms_norm": ("fuse-rms-normalization",),
    "fuse_rope": ("fuse-rotary-embedding", "fuse-rotary-halves", "fuse-rotary-pairs"),
    "fuse_split_gather_concat": ("rejoin-parts",),
    "fuse_transpose_into_gemm": ("fuse-gemm-transpose",),
    "replace_einsum_with_matmul": ("einsum-into-matmul",),
    "rewrite_gather_over_concat": ("pick-from-concat", "cut-within-part"),
    "rewrite_where": ("swap-negated-where",),
}
_ONNXSLIM = {
    "constant_folding": FOLDING,
    "dead_node_elimination": ("dead-code",),
    "subexpression_elimination": ("duplicate-nodes",),
    "weight_tying": ("duplicate-weights",),
    "EliminationConcat": ("merge-concats",),
    "EliminationReshape": ("merge-views",),
    "EliminationReshapeAs": ("shape-chains",),
    "EliminationSlice": ("merge-slices",),
    "EliminationTranspose": ("merge-transposes",),
    "EliminationTransposeViewTranspose": ("transposes-around-view",),
    "EliminationUnsqueeze": ("merge-views",),
    "FusionConcatReshape": ("constant-reshape-target",),
    "FusionConvAdd": ("fuse-scale-and-shift",),
    "FusionConvBN": ("fuse-batch-norm",),
    "FusionConvMul": ("fuse-scale-and-shift",),
    "FusionConvTransposeAdd": ("fuse-scale-and-shift",),
    "FusionConvTransposeBN": ("fuse-batch-norm",),
    "FusionConvTransposeMul": ("fuse-scale-and-shift",),
    "FusionGelu": ("fuse-gelu",),
    "FusionGemm": ("fuse-gemm",),
    "FusionGemmAdd": ("fuse-scale-and-shift",),
    "FusionGemmMul": ("fuse-scale-and-shift",),
    "FusionPadConv": ("fuse-pad-into-conv",),
    "FusionReduce": ("toggle-keepdims",),
}
EQUIVALENTS: dict[str, tuple[str, ...]] = {**_ONNXSIM, **_ONNXSLIM}


def translate(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return our names for these, and those that have none."""
    ours: list[str] = []
    unmatched = []
    for name in names:
        if name == "graph_fusion":
            ours += every_rule()
        elif name in EQUIVALENTS:
            ours += EQUIVALENTS[name]
        elif "-" in name:  # only ours are spelt so
            ours.append(name)
        else:
            unmatched.append(name)
    return ours, unmatched


def every_rule() -> list[str]:
    """List what "no optimisation" leaves out: all but constant folding."""
    from .._transforms.catalogue import RULES

    merging = ["duplicate-nodes", "sibling-slices"]
    return [name for name in RULES if name not in FOLDING] + merging


def split_types(names: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    """Return the names in OnnxSlim's NAME:TYPE, and the types of those that have one."""
    parts = [re.split(r":(?=(?:fp16|fp32|int32|bool)$)", name) for name in names]
    return [each[0] for each in parts], {each[0]: each[1] for each in parts if len(each) > 1}


def precision_notices(dtype: str) -> list[str]:
    """Check OnnxSlim's `dtype`, and say how ours differs."""
    if dtype not in ("fp16", "fp32"):
        raise OptionError(f"The precision '{dtype}' is not available. Choose fp16 or fp32.")
    return ["With fp16, the inputs and outputs keep their types."] if dtype == "fp16" else []
