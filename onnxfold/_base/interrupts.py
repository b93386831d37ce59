"""Turning Ctrl-C, SIGTERM and SIGHUP into a KeyboardInterrupt, so that temporary files go."""

import signal
import sys
from _thread import interrupt_main
from threading import Timer
from types import FrameType

_SECONDS_TO_RETRY = 0.002


def catch_interrupts() -> None:
    """Install the handler. This is for a process of our own; a library call must not do it."""
    for number in signal.Signals:
        is_ignored = signal.getsignal(number) is signal.SIG_IGN  # as in a shell's background job
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and not is_ignored:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    if isinstance(sys.exception(), KeyboardInterrupt):
        return  # a second one would cut the cleanup short
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    # onnx's native module crashes if it is interrupted as it loads, so wait for imports to end.
    Timer(_SECONDS_TO_RETRY, interrupt_main, [number]).start()
