"""One line, in place of a traceback, for an error that onnxfold did not raise on purpose."""

import traceback
from pathlib import Path

from .. import __version__


def explain_fault(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Pin smaller shapes, lower --fold-limit, or pass --no-verify."
    if isinstance(error, ImportError):
        return f"A package that onnxfold needs does not load: {error}. Install it again."
    package, place = Path(__file__).parents[1], ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if (file := Path(frame.f_code.co_filename)).is_relative_to(package):
            place = f" at {file.relative_to(package).as_posix()}:{line}"
    return f"onnxfold {__version__} failed{place} with {error!r}. Please report this."
