"""Loading and saving. Weights stay on disk until something reads them."""

from .atomic import check_writable, is_same_file, write_file
from .data_files import data_files_of
from .encoding import graph_protos_in, to_bytes, to_proto, to_skeleton
from .files import Spill
from .fingerprint import Fingerprint
from .loading import ModelLike, StoredModel
from .other_formats import holds_no_model, is_lfs_pointer
from .saving import DataFiles, Layout

__all__ = [
    "DataFiles",
    "Fingerprint",
    "Layout",
    "ModelLike",
    "Spill",
    "StoredModel",
    "check_writable",
    "data_files_of",
    "graph_protos_in",
    "holds_no_model",
    "is_lfs_pointer",
    "is_same_file",
    "to_bytes",
    "to_proto",
    "to_skeleton",
    "write_file",
]
