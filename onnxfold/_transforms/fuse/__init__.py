"""Rules that make one op of several."""

from ..._rewrite.rules import RuleSet
from . import activations, affine, linear, normalization, scales, windows

# These run with the simplifications.
FUSIONS = RuleSet.of(activations, normalization, affine, scales, linear, windows)
# These wait for a graph that is simplified and has its final opset.
LAYERS = RuleSet.of()
