"""Other forms of a node, for an opset or a target that does not take it as it is."""

from ..._rewrite.rules import RuleSet
from ..simplify.casts import cast_like_to_cast
from . import (
    activations,
    attention,
    branches,
    computed_bounds,
    dequantized,
    einsum,
    elementwise,
    equivalents,
    float_masks,
    function_bodies,
    generators,
    indexing,
    layout,
    loop_states,
    low_rank,
    normalization,
    operands,
    powers,
    recurrent,
    reductions,
    resize_forms,
    rotary,
    sequences,
    slicing,
    spellings,
    unrolling,
)
from .contrib import CONTRIB_LOWERINGS

# Those that are exact, in the order in which they are tried.
LOWERINGS = RuleSet.of(
    activations,
    normalization,
    attention,
    rotary,
    cast_like_to_cast,
    elementwise,
    recurrent,
    powers,
    reductions,
    layout,
    indexing,
    generators,
    resize_forms,
    einsum,
    loop_states,
    unrolling,
    branches,
    sequences,
    equivalents,
    computed_bounds,
    *CONTRIB_LOWERINGS,
    dequantized,
    function_bodies,  # last, for what the others leave
)
# Those that only a target that names them gets: they need an assumption, or suit no other.
ON_REQUEST = RuleSet.of(operands, float_masks, low_rank, slicing, spellings)
