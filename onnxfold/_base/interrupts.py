"""Turning SIGTERM and SIGHUP into a KeyboardInterrupt, so that temporary files are removed."""

import signal
import sys

received: list[int] = []
"""The signals so far. A native module that is interrupted as it loads raises another error."""


def catch_interrupts() -> None:
    """Install the handler. This is for a process of our own; a library call must not do it."""
    for number in signal.Signals:
        is_ignored = signal.getsignal(number) is signal.SIG_IGN  # as in a shell's background job
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and not is_ignored:
            signal.signal(number, _interrupt)


def _interrupt(number: int, _frame: object) -> None:
    received.append(number)
    if not isinstance(sys.exception(), KeyboardInterrupt):  # or it would cut the cleanup short
        raise KeyboardInterrupt
