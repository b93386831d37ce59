"""Other simplifiers' names for their optimisations, in ours."""

from collections.abc import Iterable

FOLDING = ("fold-constants", "fold-shapes", "reshape-weight")

_ONNXSIM = {
    "eliminate_common_subexpression": ("duplicate-nodes",),
    "eliminate_deadend": ("dead-code",),
    "eliminate_duplicate_initializer": ("duplicate-weights",),
    "eliminate_identity": ("drop-identity",),
    "eliminate_if_with_const_cond": ("inline-if",),
    "eliminate_nop_cast": ("drop-idle-cast",),
    "eliminate_nop_concat": ("drop-single-part",),
    "eliminate_nop_dropout": ("drop-idle-dropout",),
    "eliminate_nop_expand": ("drop-same-shape",),
    "eliminate_nop_flatten": ("drop-same-shape",),
    "eliminate_nop_pad": ("drop-empty-pad",),
    "eliminate_nop_reshape": ("drop-same-shape",),
    "eliminate_nop_split": ("drop-single-part",),
    "eliminate_nop_transpose": ("drop-idle-transpose",),
    "eliminate_nop_with_unit": ("drop-neutral-operand",),
    "eliminate_shape_gather": ("fold-shapes",),
    "eliminate_shape_op": ("fold-shapes",),
    "eliminate_slice_after_shape": ("fold-shapes",),
    "fuse_add_bias_into_conv": ("fuse-scale-and-shift",),
    "fuse_bn_into_conv": ("fuse-batch-norm",),
    "fuse_concat_into_reshape": ("constant-reshape-target",),
    "fuse_consecutive_concats": ("merge-concats",),
    "fuse_consecutive_slices": ("merge-slices",),
    "fuse_consecutive_squeeze_unsqueeze": ("merge-views",),
    "fuse_consecutive_squeezes": ("merge-views",),
    "fuse_consecutive_transposes": ("merge-transposes",),
    "fuse_consecutive_unsqueezes": ("merge-views",),
    "fuse_matmul_add_bias_into_gemm": ("fuse-gemm",),
    "fuse_pad_into_conv": ("fuse-pad-into-conv",),
    "fuse_pad_into_pool": ("fuse-pad-into-pool",),
    "fuse_transpose_into_gemm": ("fuse-gemm-transpose",),
    "rewrite_where": ("swap-negated-where",),
}
_ONNXSLIM = {
    "constant_folding": FOLDING,
    "dead_node_elimination": ("dead-code",),
    "subexpression_elimination": ("duplicate-nodes",),
    "weight_tying": ("duplicate-weights",),
    "EliminationConcat": ("merge-concats",),
    "EliminationReshape": ("merge-views",),
    "EliminationSlice": ("merge-slices",),
    "EliminationTranspose": ("merge-transposes",),
    "EliminationUnsqueeze": ("merge-views",),
    "FusionConcatReshape": ("constant-reshape-target",),
    "FusionConvAdd": ("fuse-scale-and-shift",),
    "FusionConvBN": ("fuse-batch-norm",),
    "FusionConvMul": ("fuse-scale-and-shift",),
    "FusionConvTransposeAdd": ("fuse-scale-and-shift",),
    "FusionConvTransposeBN": ("fuse-batch-norm",),
    "FusionConvTransposeMul": ("fuse-scale-and-shift",),
    "FusionGemm": ("fuse-gemm",),
    "FusionGemmAdd": ("fuse-scale-and-shift",),
    "FusionGemmMul": ("fuse-scale-and-shift",),
    "FusionPadConv": ("fuse-pad-into-conv",),
}
EQUIVALENTS: dict[str, tuple[str, ...]] = {**_ONNXSIM, **_ONNXSLIM}


def translate(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """Our names for these, and those that have none."""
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
    """What "no optimisation" leaves out: all but folding."""
    from .._transforms.catalogue import RULES

    merging = ["duplicate-nodes", "sibling-slices"]
    return [name for name in RULES if name not in FOLDING] + merging
