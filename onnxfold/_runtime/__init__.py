"""Running models in onnxruntime. No other folder imports it."""

from .evaluator import EvaluatorSession
from .isolation import IsolatedSession
from .opsets import newest_opset
from .session import CRASH_ON_EMPTY, RunError, RunTimeoutError, Session, runtime_version

__all__ = [
    "CRASH_ON_EMPTY",
    "EvaluatorSession",
    "IsolatedSession",
    "RunError",
    "RunTimeoutError",
    "Session",
    "newest_opset",
    "runtime_version",
]
