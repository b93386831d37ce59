"""Lowerings of the contrib ops that onnxruntime's optimiser and quantisers write."""

from ...._rewrite.rules import RuleSet
from . import attention, cached_attention, fused, normalization, quantized

CONTRIB_LOWERINGS = RuleSet.of(fused, normalization, attention, cached_attention, quantized)
