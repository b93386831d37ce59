"""The errors that callers can catch. Each message names the cause and the cure."""

from typing import Any


class OnnxfoldError(Exception):
    """The base of every error that onnxfold raises."""


class ModelError(OnnxfoldError):
    """The model cannot be read, is malformed, or exceeds a stated limit."""


class OptionError(OnnxfoldError, ValueError):
    """An option is malformed, or names something that the model lacks."""


class ShapeError(OptionError):
    """A pinned shape does not fit the model."""


class OutputError(OnnxfoldError):
    """A file cannot be written. Whatever was at its path is intact."""


class VerificationError(OnnxfoldError):
    """The result differs from the original, or strict mode could not verify it."""


class TargetError(VerificationError):
    """The target was tried, and refused or miscomputed a result that is otherwise right."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result  # the Result, to be saved or read all the same
