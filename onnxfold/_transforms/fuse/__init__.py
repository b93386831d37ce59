"""Rules that make one op of several."""

from ..._rewrite.rules import RuleSet
from . import (
    activations,
    affine,
    attention,
    attention_operands,
    groups,
    linear,
    normalization,
    packed_scales,
    rotary,
    rotary_pairs,
    scales,
    windows,
)

# These wait for a graph that is simplified and has its final opset.
LAYERS = RuleSet.of(
    activations.fuse_swish,
    normalization.fuse_rms_normalization,
    groups,
    rotary,
    rotary_pairs,
    attention,
    attention_operands,
)
# These run with the simplifications.
FUSIONS = RuleSet.of(
    activations, normalization, affine, scales, packed_scales, linear, windows
).without({rule.name for rule in LAYERS})
