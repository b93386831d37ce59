"""Fusing GroupNormalization, for the targets that ask for it."""

import numpy as np

from ..._graph import Value, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Pattern, Shared, Var, op, rewrite
from ..._rewrite.reshaping import inverse, target_of
from ..passes import CANCELLING
from .normalization import NORM_TYPES, epsilon_of, standardized, standardized_axes, with_gain


def _norm_of_groups(data: Var, grouped: Var, gain: Var, shift: Var, by_group: Var) -> Pattern:
    groups = Shared(op[VIEW_OPS](data, ...)).named(grouped)
    layer = op.InstanceNormalization(groups, Constant(gain), Constant(shift))
    return op.Reshape(layer.named(by_group), ...)


@rewrite(_norm_of_groups, since=21)
def fuse_group_normalization(
    b: Patch, data: Value, grouped: Value, gain: Value, shift: Value, by_group: Value
) -> Value | None:
    """An InstanceNormalization of channels in groups is GroupNormalization from opset 21."""
    result = b.node.output.fact
    if result.dtype not in NORM_TYPES or result.rank < 2 or grouped.fact.rank < 3:
        return None
    if grouped.fact.dims[0] != result.dims[0]:
        return None
    groups, channels = integers((grouped.fact.dims[1], result.dims[1]))
    if not groups or channels % groups:
        return None
    scale, bias = (np.repeat(p.constant.array(), channels // groups) for p in (gain, shift))
    return b.GroupNormalization(
        b.view(data, result.dims, target_of(b.node)),
        scale,
        bias,
        num_groups=groups,
        epsilon=by_group.node.attributes.get("epsilon"),
    )


@rewrite(standardized, since=21, needs=CANCELLING)
def fuse_trailing_groups(
    b: Patch, x: Value, mean: Value, mean_square: Value, epsilon: Value | None, gain: Value | None
) -> Value | None:
    """Normalising groups of channels that come last, as Flax does, is GroupNormalization too."""
    data, rank = x.fact, x.fact.rank
    if data.dtype not in NORM_TYPES or rank < 4:
        return None
    if standardized_axes(mean, mean_square) != [*range(1, rank - 2), rank - 1]:
        return None
    groups, width = integers(data.dims[-2:])
    order = (0, rank - 2, *range(1, rank - 2))
    channels_last = b.view(x, (*data.dims[:-2], groups * width))
    normed = b.GroupNormalization(
        b.Transpose(channels_last, perm=order),
        np.ones(groups * width),
        np.zeros(groups * width),
        num_groups=groups,
        epsilon=epsilon_of(epsilon),
    )
    restored = b.Transpose(normed, perm=inverse(order))
    return with_gain(b, b.view(restored, data.dims), gain)
