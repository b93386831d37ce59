"""Local rewrites, a file per family. Importing a family registers its rules, which run in order."""

# isort: off
from . import no_ops, casts, reductions, views, transposes, elementwise_layout, broadcasts, slices
from . import sequences, control_flow, activations, normalization, affine, scales, linear, windows

# isort: on
from .broadcasts import expand_target
from .driver import RULES, rewrite
from .edit import GROWTH_PER_NODE, Edit
from .patterns import ELEMENTWISE_OPS
from .slices import run_of
from .transposes import inverse
from .views import reshape_target

__all__ = [
    "ELEMENTWISE_OPS",
    "GROWTH_PER_NODE",
    "RULES",
    "Edit",
    "activations",
    "affine",
    "broadcasts",
    "casts",
    "control_flow",
    "elementwise_layout",
    "expand_target",
    "inverse",
    "linear",
    "no_ops",
    "normalization",
    "reductions",
    "reshape_target",
    "rewrite",
    "run_of",
    "scales",
    "sequences",
    "slices",
    "transposes",
    "views",
    "windows",
]
