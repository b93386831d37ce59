"""Loading and saving. Weights stay on disk until something reads them."""

from .atomic import check_writable, write_file
from .data_files import unread_data
from .encoding import chunks_of, initializers_in, to_bytes, to_proto, to_skeleton
from .files import Spill
from .loading import ModelLike, StoredModel
from .other_formats import is_lfs_pointer
from .readers import data_files_of
from .saving import Layout

__all__ = [
    "Layout",
    "ModelLike",
    "Spill",
    "StoredModel",
    "check_writable",
    "chunks_of",
    "data_files_of",
    "initializers_in",
    "is_lfs_pointer",
    "to_bytes",
    "to_proto",
    "to_skeleton",
    "unread_data",
    "write_file",
]
