"""`onnxfold inspect MODEL`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._base.options import OUTPUT, Options
from .._report.wording import command_line, counted, file_size, some
from . import flags
from .flags import flag
from .terminal import progress_bar, say, table, warn

if TYPE_CHECKING:
    from .._report.results import Inspection

EXAMPLES = """\b
Examples:
  onnxfold inspect model.onnx
  onnxfold inspect model.onnx --input-shape image:1,3,640,640 --target tensorrt
  onnxfold inspect model.onnx --nodes

Exit codes: 0 success, 1 the target is sure to reject the file, 2 bad usage or input."""

_MAX_OPS = 12


# fmt: off
@flags.with_options
def inspect(
    options: Options,
    model: Annotated[Path, typer.Argument(help="The model to describe.", show_default=False)],
    nodes: Annotated[bool, flag("--nodes", panel=OUTPUT,
        text="List every value with its symbolic shape.")] = False,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
    verbose: flags.Verbose = False,
) -> None:
    # fmt: on
    """Describe a model: what stays dynamic and why, and which ops a runtime does not support."""
    from .._driver.inspection import inspect_model
    from .display import show_json
    from .explanations import show_target

    with progress_bar(not quiet) as progress:
        found = inspect_model(model, options, progress)
    for warning in found.warnings:
        warn(warning)
    if as_json:
        show_json(found)
        raise typer.Exit(int(found.blocked))
    if not quiet:
        _show_model(found, model, verbose)
    if nodes:
        _show_values(found)
    if found.blockers or not quiet:
        show_target(found, verbose, "the file as it is")
    raise typer.Exit(int(found.blocked))


def _show_model(found: "Inspection", path: Path, verbose: bool) -> None:
    from .display import show_cost, show_interface, show_list
    from .explanations import show_regions, show_value_flags

    given, after = found.given, found.simplified
    size = f"{counted(given.nodes, 'node')}, {file_size(given.bytes)}"
    say(f"{path}: opset {given.opset}, {size}", bold=True)
    show_interface(given, verbose)
    show_cost(given, verbose)
    say()
    ops = list({**given.ops, **after.ops})
    shown = ops if verbose or len(ops) <= _MAX_OPS + 1 else ops[:_MAX_OPS]
    groups = {op: [op] for op in shown}
    if rest := ops[len(shown) :]:
        groups[f"{len(rest)} more ops"] = rest
    rows = [
        (label, *(sum(side.ops.get(op, 0) for op in group) for side in (given, after)))
        for label, group in (groups | {"all nodes": ops}).items()
    ]
    table([("", "as it is", "simplified"), *rows], "<>>")
    show_list("Repairs needed, which simplifying makes", found.repairs, verbose)
    if found.unknown_ops:
        show_list("Unknown ops, which stay", [some(found.unknown_ops, None if verbose else 20)])
    show_regions(found.regions, "Still dynamic after simplifying", verbose)
    if not found.regions:
        say()
        say("After simplifying, every shape is static.")
    show_value_flags(found)
    if found.pin_flags:
        say()
        say("To pin the inputs, put your own sizes in place of these examples", bold=True)
        spelled = f"./{path}" if str(path).startswith("-") else str(path)
        say(f"  {command_line(['onnxfold', spelled, *found.pin_flags])}")


def _show_values(found: "Inspection") -> None:
    say()
    say("Values of the file as it is", bold=True)
    rows = [
        (value.op, value.name, value.type, f"inside '{value.inside}'" if value.inside else "")
        for value in found.values
    ]
    table(rows, "<<<<")
    if found.sizes:
        say()
        say("Where their unknown sizes start", bold=True)
        table(list(found.sizes.items()), "<<")
