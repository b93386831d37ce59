"""Rules and passes that remove nodes, or replace them by fewer or simpler ones."""

from ..._rewrite.rules import RuleSet
from . import (
    arithmetic,
    broadcasts,
    casts,
    control_flow,
    elementwise_layout,
    exported_layers,
    grids,
    masked_assignment,
    masks,
    no_ops,
    sequences,
    slices,
    transposes,
    views,
)

SIMPLIFICATIONS = RuleSet.of(
    no_ops,
    casts,
    arithmetic,
    views,
    transposes,
    elementwise_layout,
    broadcasts,
    slices,
    grids,
    masks,
    masked_assignment,
    exported_layers,
    sequences,
    control_flow,
)
