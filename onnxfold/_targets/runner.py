"""The interface of a runner, which loads and runs a model in a real runtime.

A built-in runner is a module. It is used in a child process, in a scratch folder. It imports its
runtime only in `start` and `load`, and nothing of its target, so that importing it is cheap.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from .._base.options import Feed

Run: TypeAlias = Callable[[Feed], list[Any] | None]  # None if the model was only built


class Runner(Protocol):
    def start(self) -> str:
        """Import the runtime, with usage reporting off, and return its version if it has one."""

    def load(self, path: str, feed: Feed, outputs: Sequence[str]) -> Run | None:
        """Load the model for `feed`, its inputs in order. Return None if it can only be built."""


class BuiltInRunner(Runner, Protocol):
    PACKAGE: str  # what `start` imports
    INSTALL: str  # the command that installs the runtime
