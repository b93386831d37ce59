"""Shape rules, a file per op family. Importing this registers them."""

from . import (
    arithmetic,
    contrib,
    elementwise,
    generators,
    indexing,
    layout,
    linear,
    reductions,
    spatial,
)

__all__ = [
    "arithmetic",
    "contrib",
    "elementwise",
    "generators",
    "indexing",
    "layout",
    "linear",
    "reductions",
    "spatial",
]
