"""Running a model in a real runtime. Imported only when a target is tried."""

from .agreement import disagreement
from .process import Outcome, Runtime

__all__ = ["Outcome", "Runtime", "disagreement"]
