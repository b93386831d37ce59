"""Printing. Text from a model never reaches the terminal as control codes or markup."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import typer

from .._base.errors import OutputError
from .._report.wording import printable

_DELAY = 0.7  # seconds of work before a progress bar is worth its import


def say(
    text: object = "", color: str | None = None, *, bold: bool = False, err: bool = False
) -> None:
    """Print a line. Colour is used only on a terminal, and never under NO_COLOR."""
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    styled = (color or bold) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    try:
        typer.echo(typer.style(line, fg=color, bold=bold or None) if styled else line, err=err)
    except OSError as error:
        discard(stream)
        # A reader such as `head` may leave early; the work and its exit code must not change.
        if not err and error.errno not in (errno.EPIPE, errno.EINVAL):  # the last on Windows
            raise OutputError(
                f"Cannot print the results: {error.strerror}. Send them somewhere else."
            ) from None


def discard(stream: TextIO) -> None:
    """Send the rest nowhere, so that Python's last flush does not fail too."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)


def warn(text: object) -> None:
    say(f"warning: {text}", "yellow", err=True)


def fail(text: object) -> None:
    say(f"error: {text}", "red", err=True)


def table(rows: Sequence[Sequence[object]], align: str, indent: int = 2) -> None:
    """Print a table. `align` has a < or a > for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, align, widths, strict=True)
        say(" " * indent + "  ".join(f"{c:{side}{width}}" for c, side, width in columns).rstrip())


@contextmanager
def progress_bar(enabled: bool = True) -> Iterator[Callable[[str], None]]:
    """Yield a function to call with each stage. The bar appears only if the work takes long."""
    if not (enabled and sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield lambda _: None
        return
    import threading

    stage, done, started = [""], threading.Event(), time.monotonic()

    def draw() -> None:
        if done.wait(_DELAY):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = (BarColumn(24), TextColumn("{task.description}", markup=False))
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            while not done.wait(0.1):
                seconds = time.monotonic() - started
                bar.update(task, description=f"{printable(stage[-1])} ({seconds:.0f} s)")

    painter = threading.Thread(target=draw, daemon=True)
    try:
        painter.start()
        yield stage.append
    finally:
        done.set()
        if painter.is_alive():
            painter.join()
