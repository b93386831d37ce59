"""The lowerings that only TensorRT needs, and the order in which it tries all that it asks for."""

from dataclasses import replace

from ...._rewrite.rules import RuleSet
from ...._transforms.lower import (
    convolutions,
    defaults,
    detection,
    narrow_types,
    pools,
    powers,
    products,
    recurrent,
    reductions,
    resize,
)
from . import control_flow, fixed_sizes, operators, quantization

# These may be refused in 16 bits. Narrow integers are left to `widen_integers`, since they
# cannot be cast back between two nodes.
_WIDENED_OPS = (
    *("ConvTranspose", "GlobalLpPool", "GridSample", "GRU", "HardSwish", "LpNormalization"),
    *("LpPool", "MeanVarianceNormalization", "Mish"),
)
# These keep the op that TensorRT has a kernel for, so they come before those that decompose it.
LOWERINGS = RuleSet.of(
    defaults.respell_default,
    pools.pool_without_ceil_mode,
    convolutions.spell_out_transposed_pads,
    operators,
    pools.drop_unused_outputs,
    reductions.vector_as_row,
    reductions.reduce_scalar_as_vector,
    products.multiply_vector_as_row,
    recurrent.time_axis_first,
    recurrent.spell_out_hidden_size,
    recurrent.split_directions,
    control_flow,
    resize.resize_by_half_pixels,
    resize.resize_last_axes,
    quantization,
    narrow_types.widen_integers,
    replace(narrow_types.compute_in_wider_type, ops=_WIDENED_OPS),
    narrow_types.sparse_as_dense,
    detection.nonzero_by_scatter,
    detection.suppress_in_a_loop,
    fixed_sizes,
    powers.power_as_products,
)
