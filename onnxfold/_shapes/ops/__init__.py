"""Shape rules, a file per op family. Importing this registers them."""

from . import (
    arithmetic,
    attention,
    contrib,
    elementwise,
    generators,
    indexing,
    layout,
    linear,
    ml,
    reductions,
    spatial,
    views,
)
