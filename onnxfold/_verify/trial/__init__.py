"""Running a model in a real runtime. Imported only when a target is tried."""

from .agreement import disagreement
from .judging import Example, try_in
from .process import Outcome, Runtime

__all__ = ["Example", "Outcome", "Runtime", "disagreement", "try_in"]
