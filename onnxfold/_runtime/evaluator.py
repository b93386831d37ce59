"""onnx's reference evaluator, for models that onnxruntime has no kernel for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .session import RunError, short_reason


class EvaluatorSession:
    """A slow stand-in for Session. It ignores `seconds`, so run it in an IsolatedSession."""

    def __init__(self, model: bytes, *, libraries: Sequence[Path] = ()) -> None:
        from onnx.reference import ReferenceEvaluator

        try:
            self._evaluator = ReferenceEvaluator(model)
        except Exception as error:
            raise RunError(short_reason(error)) from None

    def run(self, feed: Mapping[str, Any], seconds: float | None = None) -> list[Any]:
        import numpy as np

        try:
            with np.errstate(all="ignore"):
                return list(self._evaluator.run(None, dict(feed)))
        except Exception as error:
            raise RunError(short_reason(error)) from None
