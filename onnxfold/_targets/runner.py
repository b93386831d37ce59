"""The interface of a runner, which loads and runs a model in a real runtime.

A runner is used in a child process, in a scratch folder. It imports its runtime only in `start`
and `load`, and nothing of its target, so that importing it is cheap.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from .._base.options import Feed

Run: TypeAlias = Callable[[Feed], list[Any]]


class Runner(Protocol):
    INSTALL: str  # the command that installs the runtime

    def start(self) -> str:
        """Import the runtime, with usage reporting off, and return its version."""

    def load(self, path: str, feed: Feed, outputs: Sequence[str]) -> Run | None:
        """Load the model for `feed`, its inputs in order. Return None if it can only be built."""
