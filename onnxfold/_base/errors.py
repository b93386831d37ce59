"""The errors that callers can catch. Each message names the cause and the fix."""

from typing import Any

PLEASE_REPORT = (
    "Please report this. Attach the command, what it prints with --verbose, and the model if you "
    "can, or else what `onnxfold inspect` prints for it."
)


class OnnxfoldError(Exception):
    """The base of every error that onnxfold raises."""


class ModelError(OnnxfoldError):
    """The model cannot be read, is malformed, or exceeds a stated limit."""


class OptionError(OnnxfoldError, ValueError):
    """An option is malformed, or names something that the model lacks."""


class ShapeError(OptionError):
    """A pinned shape does not fit the model."""


class RuleMistakeError(OptionError):
    """A user's rule, or its file, raises an error or builds what cannot be right."""


class OutputError(OnnxfoldError):
    """A file cannot be written. Whatever was at its path is intact."""


class VerificationError(OnnxfoldError):
    """The result differs from the original, or strict mode could not verify it."""


class WrongRuleError(VerificationError):
    """A user's rule changes the answers."""


class TargetError(VerificationError):
    """The target was tried, and refused or miscomputed a result that is otherwise right."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result  # the Result, to be saved or read all the same


def describe_unexpected(error: Exception) -> str:
    """Say in one line, in place of a traceback, what went wrong that was not raised on purpose."""
    import traceback
    from pathlib import Path

    from .. import __version__

    if isinstance(error, MemoryError):
        return "Out of memory. Pin smaller shapes, lower --fold-limit, or pass --no-verify."
    if isinstance(error, ImportError):
        return f"A package that onnxfold needs does not load: {error}. Install it again."
    package, place = Path(__file__).parents[1], ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if (file := Path(frame.f_code.co_filename)).is_relative_to(package):
            place = f" at {file.relative_to(package).as_posix()}:{line}"
    return f"onnxfold {__version__} failed{place} with {error!r}. {PLEASE_REPORT}"
