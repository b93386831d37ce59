"""`onnxfold hook FILES`."""

import glob
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._base.options import Options
from . import flags
from .terminal import fail, say, warn

if TYPE_CHECKING:
    from .._hook.in_place import Outcome

EXAMPLES = """\b
Examples:
  onnxfold hook models/*.onnx
  onnxfold hook --check models/detector.onnx

Pins and options for each model come from onnxfold.toml or pyproject.toml.

Exit codes: 0 clean, 1 changed or would change, 2 an error."""

_EXIT_CODES = {"clean": 0, "skipped": 0, "excluded": 0, "changed": 1, "error": 2, "bad settings": 2}


@flags.with_options
def hook(
    options: Options,
    files: Annotated[list[Path] | None, typer.Argument(help="The models.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only report; write nothing.")] = False,
    config: Annotated[
        Path | None, typer.Option(help="Read the settings from here.", metavar="FILE")
    ] = None,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", min=0, metavar="N", help="Processes; 0 is one a core.")
    ] = 0,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Skip verification.")] = False,
    allow_rules: Annotated[
        bool, typer.Option("--allow-rules", help="Run the Python files that the settings name.")
    ] = False,
    quiet: flags.Quiet = False,
    verbose: flags.Verbose = False,
) -> None:
    """Simplify models in place. One with nothing to gain is not touched."""
    from .._hook.in_place import run_hook

    given = {"input_shapes": options.input_shapes, "dims": options.dims, "rules": options.rules}
    overrides: dict[str, Any] = {name: value for name, value in given.items() if value}
    if no_verify:
        overrides |= {"verify": False, "strict": False}
    if not files:
        warn("No models were named, so there is nothing to do.")
    paths = [path for pattern in files or () for path in _expanded(pattern)]
    code, told = 0, set()
    with closing(run_hook(paths, check, config, overrides, jobs, allow_rules)) as outcomes:
        for outcome in outcomes:
            code = max(code, _EXIT_CODES[outcome.status])
            if outcome.status != "bad settings":
                _show(outcome, check, quiet, verbose)
            elif outcome.detail not in told:  # once, however many models they are for
                told.add(outcome.detail)
                fail(outcome.detail)
    raise typer.Exit(code)


def _expanded(pattern: Path) -> list[Path]:
    """Expand wildcards, which the shells of Windows leave to the program."""
    if os.path.lexists(pattern):
        return [pattern]
    found = glob.glob(str(pattern), recursive=True)  # noqa: PTH207, as it may be absolute
    return sorted(map(Path, found)) or [pattern]


def _show(outcome: "Outcome", check: bool, quiet: bool, verbose: bool) -> None:
    path, status, detail, warnings = outcome
    if status == "error":
        fail(detail if f" {path} " in f" {detail.replace(': ', ' ')}" else f"{path}: {detail}")
    elif status == "changed" and not quiet:
        say(f"{path}: {'would be simplified' if check else 'simplified'}, from {detail}")
    elif status == "skipped" and not quiet:
        say(f"{path}: skipped. {detail}")
    elif status in ("clean", "excluded") and verbose:
        say(f"{path}: {'nothing to gain' if status == 'clean' else 'excluded by the settings'}")
    for warning in warnings:
        warn(f"{path}: {warning}")
