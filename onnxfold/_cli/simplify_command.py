"""`onnxfold MODEL [OUTPUT]`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from .._base.errors import OptionError, OutputError, TargetError
from .._base.options import OUTPUT, REWRITING, Options
from .._report.wording import some
from . import flags
from .flags import flag
from .terminal import progress_bar, say, table, warn

EXAMPLES = """\b
Examples:
  onnxfold model.onnx
  onnxfold model.onnx out.onnx --input-shape image:1,3,224,224
  onnxfold model.onnx out.onnx --dim batch=1 --target tensorrt

\b
Other commands, each with its own --help:
  onnxfold inspect MODEL    what stays dynamic, and why
  onnxfold compare A B      whether two models agree
  onnxfold hook FILES       simplify in place, for pre-commit

Exit codes: 0 success, 1 a finding, 2 bad usage or input."""


def _print_version(asked: bool) -> None:
    if asked:
        say(f"onnxfold {__version__}")
        raise typer.Exit


def _print_passes(asked: bool) -> None:
    if asked:
        from .._driver.names import every_name

        table(list(every_name().items()), "<<", indent=0)
        raise typer.Exit


def _check_destinations(model: Path, output: Path, reports: list[Path], options: Options) -> None:
    """Refuse a path that must not or cannot be written now, rather than after the work."""
    from .._driver.result import files_named_by, refuse_if_read
    from .._report.results import REPORT_SUFFIXES
    from .._storage import check_writable, data_files_of, holds_no_model

    for path in reports:
        is_taken = os.path.realpath(path) in map(os.path.realpath, (model, output))
        if path.suffix.lower() not in REPORT_SUFFIXES or is_taken:
            raise OptionError(f"The report {path} must be a .json or .html file of its own.")
    if not model.exists():  # reading it will tell
        return
    read = files_named_by(options)
    for path in reports:
        refuse_if_read(path, [model, *data_files_of(model), *data_files_of(model.resolve()), *read])
    refuse_if_read(output, read)
    if options.save_target and os.path.realpath(options.save_target) == os.path.realpath(output):
        raise OptionError(f"The target {options.save_target} must be a file of its own.")
    if holds_no_model(output):
        raise OutputError(
            f"Cannot write {output}: it holds something other than a model. "
            "Choose another name, or delete it first."
        )
    for path in (output, *reports):
        check_writable(path)


def _warn_of_unread_data(files: set[Path], model: Path, output: Path) -> None:
    """Name the data of the replaced output, since only the user knows who else reads it."""
    from .._storage import data_files_of

    needed = {file.resolve() for file in data_files_of(model)} if files else set()
    if unread := sorted(str(f) for f in files if f.exists() and f.resolve() not in needed):
        warn(f"{output} no longer reads {some(unread)}. Delete what no other model reads.")


# fmt: off
@flags.with_options
def simplify(
    options: Options,
    model: Annotated[Path, typer.Argument(help="The model to simplify.", show_default=False)],
    output: Annotated[Path | None, typer.Argument(
        help="Where to write it; by default NAME.folded.onnx.", show_default=False)] = None,
    check_n: Annotated[int | None, typer.Argument(hidden=True)] = None,
    list_passes: Annotated[bool, typer.Option("--list-passes", rich_help_panel=REWRITING,
        callback=_print_passes, is_eager=True, help="Name every pass and rule.")] = False,
    output_flag: Annotated[Path | None, typer.Option("--output", "-o", hidden=True)] = None,
    report: Annotated[list[Path] | None, flag("--report", panel=OUTPUT, metavar="FILE",
        text="Write a .json or .html report. Repeatable.")] = None,
    quiet: flags.Quiet = False,
    verbose: flags.Verbose = False,
    version: Annotated[bool, typer.Option("--version", "-V", callback=_print_version,
        is_eager=True, help="Print the version.")] = False,
) -> None:
    # fmt: on
    """Simplify an ONNX model: pin shapes, do constant folding, and verify the result."""
    from .._driver.api import simplify_model
    from .._driver.result import save_once
    from .display import show_list, show_report, show_verification
    from .explanations import show_leftovers, show_target, show_trial

    if output and output_flag:
        raise OptionError(f"Two outputs are named, {output} and {output_flag}. Keep one.")
    output = output or output_flag or model.parent / f"{model.stem}.folded.onnx"
    _check_destinations(model, output, report or [], options)
    if check_n is not None:
        warn(f"The number of checks, {check_n}, is ignored: verification picks its own inputs.")
    with progress_bar(not quiet) as progress:
        try:
            result, failure = simplify_model(model, options, progress), None
        except TargetError as error:  # the result is right, so it is written all the same
            result, failure = error.result, error
        progress("Writing")
        data_files = save_once(result, output)
        for path in report or ():
            result.report.save(path)
        written = [output, *data_files.new, *(report or ()), *filter(None, [options.save_target])]
        if output.is_file():  # and no device
            written += result.save_reproducers(output.with_suffix(".blockers"))
    for warning in result.report.warnings:
        warn(warning)
    _warn_of_unread_data(data_files.old - data_files.new, model, output)
    verification = result.report.verification
    if not quiet:
        show_report(result.report, verbose)
        show_leftovers(result.report, verbose)
        show_target(result.report, verbose)
    for name, sentences in result.report.explanations.items():
        show_list(f"The rule '{name}'", sentences)
    if not quiet:
        say()
        show_verification(verification)
        show_trial(result.report, raises=failure is not None)
        say(f"Wrote {', '.join(map(str, written))}", bold=True)
    if failure:
        raise failure
    if not quiet:
        return
    if result.report.blocked:
        target = result.report.target
        warn(f"{target} will still reject the result. Run without --quiet to see why.")
    if options.verify and verification.verdict != "verified":
        warn(f"Not verified: {verification.reason}")
