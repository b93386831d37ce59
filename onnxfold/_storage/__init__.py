"""Loading and saving. Weights stay on disk until something reads them."""

from .encoding import chunks_of, initializers_in, to_bytes, to_proto, to_skeleton
from .files import Spill
from .impostors import is_lfs_pointer
from .loading import ModelLike, StoredModel
from .saving import Layout, check_writable, write_file

__all__ = [
    "Layout",
    "ModelLike",
    "Spill",
    "StoredModel",
    "check_writable",
    "chunks_of",
    "initializers_in",
    "is_lfs_pointer",
    "to_bytes",
    "to_proto",
    "to_skeleton",
    "write_file",
]
