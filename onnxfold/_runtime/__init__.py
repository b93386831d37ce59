"""Running models in onnxruntime. No other folder imports it."""

from .evaluator import EvaluatorSession
from .isolation import IsolatedSession
from .opsets import newest_opset
from .processes import die_with_parent
from .session import CRASH_ON_EMPTY, RunError, RunTimeoutError, Session, runtime_version

__all__ = [
    "CRASH_ON_EMPTY",
    "EvaluatorSession",
    "IsolatedSession",
    "RunError",
    "RunTimeoutError",
    "Session",
    "die_with_parent",
    "newest_opset",
    "runtime_version",
]
