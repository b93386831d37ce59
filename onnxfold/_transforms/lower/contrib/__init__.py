"""onnxruntime's own ops, which its optimiser and its quantisers write, as standard ones."""

from ...._rewrite.rules import RuleSet
from . import attention, cached_attention, fused, normalization, quantized

CONTRIB_LOWERINGS = RuleSet.of(fused, normalization, attention, cached_attention, quantized)
