"""The lowerings that only ncnn needs, and the order in which it tries all that it asks for."""

from ...._rewrite.rules import RuleSet
from ...._transforms.lower import (
    arithmetic,
    convolutions,
    defaults,
    float_masks,
    gathers,
    layout,
    low_rank,
    pads,
    pools,
    powers,
    reductions,
    slices,
)
from . import operators, softmax

LOWERINGS = RuleSet.of(
    float_masks.cast_at_source,
    softmax,
    float_masks.select_by_maximum,
    float_masks.select_by_shrink,
    gathers.look_up_rows,
    operators.bound_indices,
    gathers.look_up_by_matmul,
    convolutions.spell_out_padding,
    pools.pad_before_average,
    convolutions.add_unit_height,
    arithmetic.extremes_in_pairs,
    powers.power_as_products,
    reductions.sum_by_mean,
    layout.expand_by_ones,
    operators,
    slices.spell_out_split,
    defaults.spell_out_defaults,
    low_rank.broadcast_at_low_rank,
    gathers.strided_gather_by_reshape,
    gathers.gather_by_matmul,
    gathers.gather_as_slices,
    gathers.fixed_places_as_gather,
    slices.one_axis_at_a_time,
    pads.concat_as_pad,
    layout.repeat_by_concat,
    slices.first_axis_in_a_row,
    low_rank,
)
