"""Lowerings: other forms of a node, for an opset or a target that does not take it as it is.

Each file holds those of one family of ops, in the order in which they are tried.
"""

from ..._rewrite.rules import RuleSet
from ..simplify.casts import cast_like_to_cast
from . import (
    activations,
    arithmetic,
    attention,
    branches,
    comparisons,
    convolutions,
    defaults,
    detection,
    float_masks,
    function_bodies,
    gathers,
    layout,
    loops,
    low_rank,
    narrow_types,
    normalization,
    pads,
    pools,
    products,
    quantization,
    recurrent,
    reductions,
    resize,
    sequences,
    slices,
)
from .contrib import CONTRIB_LOWERINGS

# Only a target that names one of these gets it, since what they write suits few runtimes.
ON_REQUEST = RuleSet.of(
    defaults,
    float_masks,
    low_rank,
    narrow_types,
    arithmetic.extremes_in_pairs,
    arithmetic.power_as_products,
    convolutions.spell_out_padding,
    convolutions.spell_out_transposed_pads,
    convolutions.add_unit_height,
    detection.nonzero_by_scatter,
    detection.suppress_in_a_loop,
    gathers.look_up_by_matmul,
    gathers.look_up_rows,
    gathers.strided_gather_by_reshape,
    gathers.gather_by_matmul,
    gathers.gather_as_slices,
    gathers.fixed_places_as_gather,
    layout.repeat_by_concat,
    pads.concat_as_pad,
    pools.pool_without_ceil_mode,
    pools.pad_before_average,
    products.multiply_vector_as_row,
    recurrent.time_axis_first,
    recurrent.spell_out_hidden_size,
    recurrent.split_directions,
    reductions.reduce_scalar_as_vector,
    reductions.vector_as_row,
    slices.one_axis_at_a_time,
    slices.first_axis_in_a_row,
)
# Every target and every conversion gets these.
LOWERINGS = RuleSet.of(
    activations,
    normalization,
    attention,
    comparisons,
    arithmetic,
    recurrent,
    reductions,
    layout,
    slices,
    pads,
    gathers,
    resize,
    products,
    convolutions,
    pools,
    loops,
    detection,
    branches,
    sequences,
    cast_like_to_cast,
    *CONTRIB_LOWERINGS,
    quantization,
    function_bodies,  # last, for what the others leave
).without({rule.name for rule in ON_REQUEST})
