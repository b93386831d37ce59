"""Loading and saving. Weights stay on disk until something reads them."""

from .atomic import check_writable, write_file
from .encoding import chunks_of, graph_protos_in, to_bytes, to_proto, to_skeleton
from .files import Spill
from .fingerprint import Fingerprint
from .loading import ModelLike, StoredModel
from .other_formats import holds_no_model, is_lfs_pointer
from .readers import data_files_of, is_same_file
from .saving import Layout

__all__ = [
    "Fingerprint",
    "Layout",
    "ModelLike",
    "Spill",
    "StoredModel",
    "check_writable",
    "chunks_of",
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
