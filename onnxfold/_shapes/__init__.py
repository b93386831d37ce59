"""Facts about values, and their propagation."""

from .context import SHAPE_RULES, Assumption, Context, Contradiction
from .control_flow import trip_count
from .fallback import infer_with_onnx, onnx_refuses
from .inputs import PINNED_ZERO, declared_dims, named_axes
from .ops.arithmetic import fits
from .ops.indexing import TO_THE_END, Cut, cuts
from .ops.layout import padding, permutation
from .ops.reductions import reduced_axes
from .ops.spatial import windows
from .ops.views import squeezed_axes, unsqueezed_axes
from .propagation import Propagator
from .ties import assume_ties, equate, forget_ties, note_ties
from .value_info import declare_facts
