"""The lowerings that only ncnn needs, and the order in which it tries all that it asks for."""

from ...._rewrite.rules import RuleSet
from ...._transforms.lower import float_masks, lookups, low_rank, padding, slicing, spellings
from . import operators, softmax

LOWERINGS = RuleSet.of(
    float_masks.cast_at_source,
    softmax,
    float_masks.select_by_maximum,
    float_masks.select_by_shrink,
    lookups,
    padding,
    spellings.extremes_in_pairs,
    spellings.power_as_products,
    operators,
    spellings.spell_out_axes,
    low_rank.broadcast_at_low_rank,
    slicing,
    low_rank,
)
