"""Telling what a file is when it is no ONNX model."""

from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

_IR_VERSION_TAG = b"\x08"  # with which every writer starts
_LFS_POINTER = b"version https://git-lfs"
_CONVERT = "Export it to ONNX first"


def is_lfs_pointer(path: Path) -> bool:
    with suppress(OSError):  # loading it will tell what is wrong
        small = path.is_file() and path.stat().st_size < 1024
        return small and path.read_bytes().removeprefix(BOM_UTF8).startswith(_LFS_POINTER)
    return False


def holds_no_model(path: Path) -> bool:
    """Tell whether there is a file that is no ONNX model, by both its name and its content."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.suffix.lower() != ".onnx":
            with path.open("rb") as stream:
                return stream.read(1) not in (b"", _IR_VERSION_TAG)
    return False


def diagnose(head: bytes) -> str:
    """Say what a file is from its first bytes, in a sentence that lacks only its name."""
    text = head.removeprefix(BOM_UTF8).lstrip().lower()
    if not head:
        return "is empty. Export or download the model again."
    if text.startswith(_LFS_POINTER):
        return "is a Git LFS pointer, not the model itself. Fetch it with `git lfs pull`."
    if text.startswith(b"<") and (b"<html" in text or b"<!doctype" in text or b"<?xml" in text):
        return "is an HTML page, not a model. Download it again from the raw file's address."
    if (head.startswith(b"PK\x03\x04") and b".pkl" in head) or head[:2] in _PICKLES:
        return f"is a PyTorch checkpoint or another pickle. {_CONVERT}, with torch.onnx.export."
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        return "is an archive (zip or gzip) or a PyTorch checkpoint. Pass the .onnx file itself."
    for offset, magic, kind in _OTHER_FORMATS:
        if head.startswith(magic, offset):
            return f"is {kind}, not an ONNX model. {_CONVERT}."
    if head.startswith(_IR_VERSION_TAG):
        return "is a truncated or damaged ONNX model. Copy, download or export it again."
    return "is not an ONNX model. Pass the binary .onnx file that an exporter wrote."


_PICKLES = {bytes((0x80, protocol)) for protocol in range(2, 6)}
_OTHER_FORMATS = (
    (0, b"GGUF", "a GGUF file"),
    (0, b"\x89HDF", "an HDF5 (Keras) file"),
    (4, b"TFL3", "a TensorFlow Lite model"),
    (4, b"ORTM", "in onnxruntime's own format"),
    (8, b'{"', "a safetensors file"),
)
