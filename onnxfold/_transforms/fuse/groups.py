"""GroupNormalization."""

import numpy as np

from ..._graph import Value, integers
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.patterns import Constant, Match, Op, Shared, fusion, op
from ..simplify.transposes import CANCELLING, inverse
from ..simplify.views import target_of
from .normalization import NORM_TYPES, epsilon_of, standardized, standardized_axes, with_gain, x

gain, constant = Constant(), Constant()
grouped = Shared(Op(VIEW_OPS, x, ...))
by_group = op.InstanceNormalization(grouped, gain, constant)


@fusion(op.Reshape(by_group, ...), since=21)
def fuse_group_normalization(b: Patch, found: Match) -> Value | None:
    """An InstanceNormalization of channels in groups is GroupNormalization from opset 21."""
    data, result = found[x], b.subject.output.fact
    if result.dtype not in NORM_TYPES or result.rank < 2 or found[grouped].fact.rank < 3:
        return None
    if found[grouped].fact.dims[0] != result.dims[0]:
        return None
    groups, channels = integers((found[grouped].fact.dims[1], result.dims[1]))
    if not groups or channels % groups:
        return None
    scale, bias = (
        np.repeat(found[p].constant.array(), channels // groups) for p in (gain, constant)
    )
    return b.GroupNormalization(
        b.view(data, result.dims, target_of(b.subject)),
        scale,
        bias,
        num_groups=groups,
        epsilon=found.node(by_group).attributes.get("epsilon"),
    )


@fusion(standardized, since=21, needs=CANCELLING)
def fuse_trailing_groups(b: Patch, found: Match) -> Value | None:
    """Normalising groups of channels that come last, as Flax does, is GroupNormalization too."""
    data, rank = found[x].fact, found[x].fact.rank
    if data.dtype not in NORM_TYPES or rank < 4:
        return None
    if standardized_axes(found) != [*range(1, rank - 2), rank - 1]:
        return None
    groups, width = integers(data.dims[-2:])
    order = (0, rank - 2, *range(1, rank - 2))
    channels_last = b.view(found[x], (*data.dims[:-2], groups * width))
    normed = b.GroupNormalization(
        b.Transpose(channels_last, perm=order),
        np.ones(groups * width),
        np.zeros(groups * width),
        num_groups=groups,
        epsilon=epsilon_of(found),
    )
    restored = b.Transpose(normed, perm=inverse(order))
    return with_gain(b, b.view(restored, data.dims), found)
