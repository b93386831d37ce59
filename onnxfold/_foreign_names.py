"""Other simplifiers' names for their optimisations, in ours."""

from collections.abc import Iterable

FOLDING = ("fold-constants", "fold-shapes", "reshape-weight")

_EQUIVALENTS: dict[str, tuple[str, ...]] = {
    "constant_folding": FOLDING,
    "dead_node_elimination": ("dead-code",),
    "eliminate_common_subexpression": ("duplicate-nodes",),
    "eliminate_deadend": ("dead-code",),
    "eliminate_duplicate_initializer": ("duplicate-weights",),
    "eliminate_identity": ("drop-identity",),
    "eliminate_nop_cast": ("drop-idle-cast",),
    "eliminate_nop_dropout": ("drop-idle-dropout",),
    "eliminate_nop_pad": ("drop-empty-pad",),
    "eliminate_nop_reshape": ("drop-same-shape",),
    "eliminate_nop_transpose": ("drop-idle-transpose",),
    "fuse_add_bias_into_conv": ("fuse-scale-and-shift",),
    "fuse_bn_into_conv": ("fuse-batch-norm",),
    "fuse_consecutive_concats": ("merge-concats",),
    "fuse_consecutive_slices": ("merge-slices",),
    "fuse_consecutive_transposes": ("merge-transposes",),
    "fuse_matmul_add_bias_into_gemm": ("fuse-gemm",),
    "fuse_pad_into_conv": ("fuse-pad-into-conv",),
    "fuse_pad_into_pool": ("fuse-pad-into-pool",),
    "fuse_transpose_into_gemm": ("fuse-gemm-transpose",),
    "subexpression_elimination": ("duplicate-nodes",),
    "weight_tying": ("duplicate-weights",),
}


def translate(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """Our names for these, and those that have none."""
    ours: list[str] = []
    unmatched = []
    for name in names:
        if name == "graph_fusion":
            ours += every_rule()
        elif name in _EQUIVALENTS:
            ours += _EQUIVALENTS[name]
        else:
            unmatched.append(name)
    return ours, unmatched


def every_rule() -> list[str]:
    """What "no optimisation" leaves out: all but folding."""
    from ._rules import RULES

    merging = ["duplicate-nodes", "sibling-slices"]
    return [name for name in RULES if name not in FOLDING] + merging
