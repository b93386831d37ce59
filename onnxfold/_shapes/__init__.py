"""Facts about values, and their propagation."""

from .context import Assumption, Context, Contradiction
from .control_flow import trip_count
from .fallback import infer_with_onnx, onnx_refuses
from .inputs import PINNED_ZERO, declared_dims, named_axes
from .ops.arithmetic import fits
from .ops.indexing import TO_THE_END, Cut, cuts
from .ops.layout import padding, permutation
from .ops.reductions import reduced_axes
from .ops.views import squeezed_axes, unsqueezed_axes
from .propagation import Propagator
from .registry import SHAPE_RULES
from .ties import assume_ties, equate, forget_ties, note_ties
from .value_info import declare_facts

__all__ = [
    "PINNED_ZERO",
    "SHAPE_RULES",
    "TO_THE_END",
    "Assumption",
    "Context",
    "Contradiction",
    "Cut",
    "Propagator",
    "assume_ties",
    "cuts",
    "declare_facts",
    "declared_dims",
    "equate",
    "fits",
    "forget_ties",
    "infer_with_onnx",
    "named_axes",
    "note_ties",
    "onnx_refuses",
    "padding",
    "permutation",
    "reduced_axes",
    "squeezed_axes",
    "trip_count",
    "unsqueezed_axes",
]
