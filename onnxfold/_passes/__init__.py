"""Whole-graph work."""

from .catalogue import PASSES
from .dead_code import remove_dead_code
from .folding import Folder
from .functions import inline_functions
from .interface import (
    cut_outputs,
    freeze_initializers,
    pin_inputs,
    resolve_pins,
)
from .keeping import mark_kept
from .portability import make_portable
from .repair import note_malformed_types, replace_outdated_ops
from .shape_chains import rebuild_shape_chains
from .siblings import split_siblings
from .sweep import Sweep
from .transposed_regions import relayout_regions

__all__ = [
    "PASSES",
    "Folder",
    "Sweep",
    "cut_outputs",
    "freeze_initializers",
    "inline_functions",
    "make_portable",
    "mark_kept",
    "note_malformed_types",
    "pin_inputs",
    "rebuild_shape_chains",
    "relayout_regions",
    "remove_dead_code",
    "replace_outdated_ops",
    "resolve_pins",
    "split_siblings",
]
