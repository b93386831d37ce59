"""The lowerings that only TensorRT needs, and the order in which it tries all that it asks for."""

from ...._rewrite.rules import RuleSet
from ...._transforms.lower import (
    attributes,
    narrow_types,
    pools,
    recurrent_forms,
    resize_sampling,
    selection,
    spellings,
    unit_axes,
)
from . import control_flow, fixed_sizes, operators, quantization

# These keep the op that TensorRT has a kernel for, so they come before those that decompose it.
LOWERINGS = RuleSet.of(
    attributes,
    operators,
    pools.drop_unused_outputs,
    unit_axes,
    recurrent_forms,
    control_flow,
    resize_sampling.resize_by_half_pixels,
    resize_sampling.resize_last_axes,
    quantization,
    narrow_types,
    selection,
    fixed_sizes,
    spellings.power_as_products,
)
