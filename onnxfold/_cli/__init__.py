"""The command line. Nothing here imports onnx until a command runs."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import typer

from .._errors import OnnxfoldError, VerificationError
from .spellings import respell
from .terminal import fail, warn

_COMMANDS = ("simplify", "inspect", "compare", "hook")
_FINDING, _BAD_INPUT = 1, 2


def main() -> NoReturn:
    """The entry point. It tunes the process in ways that a library must not."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy does no heavy algebra here
    gc.set_threshold(1_000_000, 50, 50)  # a graph is many objects that all stay alive
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files go
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        return _dispatch(list(arguments) or ["--help"]) or (0 if arguments else _BAD_INPUT)
    except OnnxfoldError as error:
        fail(error)
        return _FINDING if isinstance(error, VerificationError) else _BAD_INPUT
    except (KeyboardInterrupt, typer.Abort):
        fail("Interrupted. No file was left half written; run the command again to finish.")
    except MemoryError:
        fail("Out of memory. Pin smaller shapes, lower --fold-limit, or pass --no-verify.")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if hasattr(error, "format_message"):  # a usage error, whose class typer keeps private
            fail(f"{error.format_message().rstrip('.')}. Add --help to see the usage.")
        elif {"--verbose", "-v"} & set(arguments):
            sys.excepthook(type(error), error, error.__traceback__)
        else:
            fail(f"onnxfold failed with {error!r}. Please report this; --verbose shows where.")
    return _BAD_INPUT


def _dispatch(arguments: list[str]) -> int:
    """`simplify` is the command unless another is named."""
    named = arguments[0] in _COMMANDS
    name = arguments.pop(0) if named else "simplify"
    arguments, notices = respell(arguments)
    for notice in notices:
        warn(notice)
    module = import_module(f".{name}_command", __name__)
    app = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.command(epilog=module.EXAMPLES)(getattr(module, name))
    command: Any = typer.main.get_command(app)
    try:
        with command.make_context(
            f"onnxfold {name}" if named else "onnxfold", arguments
        ) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0
