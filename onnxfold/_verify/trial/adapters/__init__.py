"""A module for each runtime. Its functions run in a child process, in a scratch folder."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, TypeAlias, cast

from ...._base.options import Feed

Run: TypeAlias = Callable[[Feed], list[Any]]


class Adapter(Protocol):
    INSTALL: str  # the command that gets the runtime

    def start(self) -> str:
        """Import the runtime, with usage reporting off, and return its version."""

    def load(self, path: str, feed: Feed, outputs: Sequence[str]) -> Run | None:
        """`feed` has the model's inputs, in order. None: it builds, but cannot run here."""


def adapter_named(target: str) -> Adapter:
    return cast("Adapter", import_module(f".{target.replace('-', '_')}", __name__))
