"""Turning Ctrl-C, SIGTERM and SIGHUP into one KeyboardInterrupt that cannot get lost."""

import signal
import sys
from types import FrameType
from typing import Any

SIGNALS = tuple(each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP"))


def catch_interrupts() -> None:
    """For a process of our own; a library call must not do this."""
    for number in SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as a shell's background job has it
            signal.signal(number, _interrupt)
    sys.unraisablehook = _retry_if_swallowed


def ignore_interrupts() -> None:
    """For when only the exit is left."""
    sys.setprofile(None)
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _interrupt(_number: int, frame: FrameType | None) -> None:
    if isinstance(sys.exception(), KeyboardInterrupt):
        return  # a second one would cut the tidying short
    outermost_import = None
    while frame:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            outermost_import = frame
        frame = frame.f_back
    if outermost_import is None:
        raise KeyboardInterrupt
    # A native module that is interrupted while it loads aborts, or claims to be broken.
    _raise_at("return", outermost_import)


def _retry_if_swallowed(unraisable: Any) -> None:
    """Python prints and drops what is raised within a finalizer."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        _raise_at("call", None)
    else:
        sys.__unraisablehook__(unraisable)


def _raise_at(event: str, frame: FrameType | None) -> None:
    def watch(current: FrameType, happening: str, _: object) -> None:
        if happening == event and frame in (None, current):
            sys.setprofile(None)
            raise KeyboardInterrupt

    sys.setprofile(watch)
