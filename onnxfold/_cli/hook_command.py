"""`onnxfold hook FILES`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._shape_text import parse_dims, parse_shapes
from . import flags
from .terminal import fail, say, warn

EXAMPLES = """\b
Examples:
  onnxfold hook models/*.onnx
  onnxfold hook --check models/detector.onnx

Pins and options for each model come from onnxfold.toml or pyproject.toml.

Exit codes: 0 clean, 1 changed or would change, 2 an error."""

_EXIT_CODES = {"clean": 0, "skipped": 0, "changed": 1, "error": 2}


def hook(
    files: Annotated[list[Path] | None, typer.Argument(help="The models.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only report; write nothing.")] = False,
    config: Annotated[
        Path | None, typer.Option(help="Read the settings from here.", metavar="FILE")
    ] = None,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=0, help="Processes to use; 0 is one for each core.")
    ] = 0,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Skip verification.")] = False,
    input_shape: flags.InputShape = None,
    dim: flags.Dim = None,
    quiet: flags.Quiet = False,
    verbose: flags.Verbose = False,
) -> None:
    """Simplify models in place. One with nothing to gain is not touched."""
    from .._hook import run_hook

    given = {"input_shapes": parse_shapes(input_shape or ()), "dims": parse_dims(dim or ())}
    overrides: dict[str, Any] = {name: value for name, value in given.items() if value}
    if no_verify:
        overrides |= {"verify": False, "strict": False}
    code = 0
    for path, status, detail, warnings in run_hook(files or (), check, config, overrides, jobs):
        code = max(code, _EXIT_CODES[status])
        for warning in warnings:
            warn(f"{path}: {warning}")
        if status == "error":
            fail(detail if str(path) in detail else f"{path}: {detail}")
        elif status == "changed" and not quiet:
            say(f"{path}: {'would be simplified' if check else 'simplified'}, from {detail}")
        elif status == "skipped" and not quiet:
            say(f"{path}: skipped. {detail}")
        elif status == "clean" and verbose:
            say(f"{path}: nothing to gain")
    raise typer.Exit(code)
