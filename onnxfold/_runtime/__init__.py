"""Running models in onnxruntime. No other folder imports it."""

from .session import CRASH_ON_EMPTY, RunError, RunTimeoutError, Session, runtime_version

__all__ = ["CRASH_ON_EMPTY", "RunError", "RunTimeoutError", "Session", "runtime_version"]
