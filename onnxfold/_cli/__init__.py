"""The command line. It imports little up here, so that Ctrl-C is caught from the start."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from .._base.errors import OnnxfoldError, VerificationError, describe_unexpected
from .._base.interrupts import catch_interrupts

_COMMANDS = ("simplify", "inspect", "compare", "hook")
_COMMON_FLAGS = ("-q", "--quiet", "-v", "--verbose", "-h", "--help")
_FINDING, _BAD_INPUT = 1, 2


def main() -> NoReturn:
    """Run the command, and tune the process in ways that a library must not."""
    try:
        catch_interrupts()
        _fill_closed_streams()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy does no heavy algebra here
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # the hook's processes inherit it
        gc.set_threshold(1_000_000, 50, 50)  # a graph is many objects that all stay alive
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        from .terminal import fail

        fail("Interrupted. No file was left half written; run the command again to finish.")
        code = _BAD_INPUT
    gc.freeze()
    sys.exit(code)


def _fill_closed_streams() -> None:
    """Open any closed standard stream, so that no file takes its place and gets printed to."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    from .terminal import discard, fail

    try:
        return _dispatch(list(arguments) or ["--help"]) or (0 if arguments else _BAD_INPUT)
    except OnnxfoldError as error:
        fail(error)
        return _FINDING if isinstance(error, VerificationError) else _BAD_INPUT
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        discard(sys.stdout)
    except Exception as error:
        is_usage = hasattr(error, "format_message")  # typer keeps the class private
        fail(_explain_usage(error) if is_usage else describe_unexpected(error))
    return _BAD_INPUT


def _explain_usage(error: Any) -> str:
    parameter = getattr(getattr(error, "param", None), "name", None)
    if parameter == "check_n":
        return "More than two files are named. Name one model, then at most its output."
    text = " ".join(error.format_message().splitlines())
    text = text if text[-1] in ".?" else f"{text}."
    if parameter in ("model", "first", "second"):
        text += " A file whose name does not end in .onnx goes before the flags."
    return f"{text} Add --help to see the usage."


def _dispatch(arguments: list[str]) -> int:
    """Run the command that is named, or else `simplify`."""
    import typer

    from .spellings import respell
    from .terminal import warn

    first = next((word for word in arguments if word not in _COMMON_FLAGS), "")
    name, title = "simplify", "onnxfold"
    if first in _COMMANDS:
        arguments.remove(first)
        name, title = first, f"onnxfold {first}"
    elif arguments == ["-v"]:  # as other simplifiers have it
        arguments = ["--version"]
    arguments, notices = respell(arguments, pins=name != "compare")
    for notice in notices:
        warn(notice)
    command = _command(name)
    try:
        with command.make_context(title, arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    return 0


def _command(name: str) -> Any:
    import typer

    module = import_module(f".{name}_command", __name__)
    app = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.command(epilog=module.EXAMPLES)(getattr(module, name))
    command: Any = typer.main.get_command(app)
    for parameter in command.params:  # some versions of typer would put these in the help
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""  # rather than <bool>, which no switch takes
        if parameter.hidden:
            parameter.get_usage_pieces = lambda _: []
    return command
