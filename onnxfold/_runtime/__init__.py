"""Running models in onnxruntime, and any code in a child process. Heavy imports wait for use."""

from .background import Background
from .evaluator import EvaluatorSession
from .isolation import IsolatedSession
from .opsets import newest_opset
from .session import CRASH_ON_EMPTY, RunError, RunTimeoutError, Session, runtime_version
from .worker import Worker, WorkerError

__all__ = [
    "CRASH_ON_EMPTY",
    "Background",
    "EvaluatorSession",
    "IsolatedSession",
    "RunError",
    "RunTimeoutError",
    "Session",
    "Worker",
    "WorkerError",
    "newest_opset",
    "runtime_version",
]
