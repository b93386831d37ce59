"""`onnxfold MODEL [OUTPUT]`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from .._base.errors import OptionError
from .._base.shape_text import parse_dims, parse_shapes
from . import flags
from .flags import CHECKING, CONTROL, OUTPUT, SHAPES, flag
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
        from .._transforms.catalogue import every_name

        table(list(every_name().items()), "<<", indent=0)
        raise typer.Exit


def _is_among(path: Path, *others: Path) -> bool:
    return os.path.realpath(path) in map(os.path.realpath, others)


# fmt: off
def simplify(
    model: Annotated[Path, typer.Argument(help="The model to simplify.", show_default=False)],
    output: Annotated[Path | None, typer.Argument(
        help="Where to write it; by default NAME.folded.onnx.", show_default=False)] = None,
    check_n: Annotated[int | None, typer.Argument(hidden=True)] = None,
    input_shape: flags.InputShape = None,
    dim: flags.Dim = None,
    allow_empty: Annotated[bool, flag("--allow-empty", panel=SHAPES,
        text="Stay right for inputs with a dimension of 0, and fold a little less.")] = False,
    max_dim: Annotated[int | None, flag("--max-dim", panel=SHAPES, metavar="SIZE",
        text="Promise that no dynamic input dimension is larger, so that Casts of sizes to "
        "int32 and float can be followed.")] = None,
    trust_shapes: Annotated[bool, flag("--trust-shapes", panel=SHAPES,
        text="Believe the shapes declared behind unknown ops.")] = False,
    outputs: Annotated[list[str] | None, flag("--outputs", panel=CONTROL, metavar="NAME...",
        text="Cut the model at these values.")] = None,
    unused_output: Annotated[list[str] | None, flag("--unused-output", panel=CONTROL,
        metavar="NAME...", text="Drop these outputs.")] = None,
    keep: Annotated[list[str] | None, flag("--keep", panel=CONTROL, metavar="PATTERN",
        text="Leave untouched the nodes, op types and values that match. Repeatable.")] = None,
    skip: Annotated[list[str] | None, flag("--skip", panel=CONTROL, metavar="NAME",
        text="Leave out a pass or rule. Repeatable.")] = None,
    list_passes: Annotated[bool, typer.Option("--list-passes", rich_help_panel=CONTROL,
        callback=_print_passes, is_eager=True, help="Name every pass and rule.")] = False,
    fold_limit: Annotated[str | None, flag("--fold-limit", panel=CONTROL, metavar="SIZE",
        text="How far one fold may grow the file, such as 64KB.")] = None,
    keep_initializer_inputs: Annotated[bool, flag("--keep-initializer-inputs", panel=CONTROL,
        text="Keep initializers that are listed as inputs overridable.")] = False,
    opset: Annotated[int | None, flag("--opset", panel=CONTROL, metavar="N",
        text="Convert to this opset.")] = None,
    verify: Annotated[bool, flag("--verify/--no-verify", panel=CHECKING,
        text="Run both models and compare them; on by default.")] = True,
    strict: Annotated[bool, flag("--strict", panel=CHECKING,
        text="Write nothing unless the result is verified.")] = False,
    test_input_shape: flags.TestInputShape = None,
    test_data: flags.TestData = None,
    rtol: flags.Rtol = None,
    atol: flags.Atol = None,
    custom_ops: flags.CustomOps = None,
    output_flag: Annotated[Path | None, typer.Option("--output", "-o", hidden=True)] = None,
    target: flags.Target = None,
    external_data: Annotated[bool | None, flag("--external-data/--no-external-data", panel=OUTPUT,
        text="Put the weights in OUTPUT.data; by default if they were external, or pass 2 GB.",
    )] = None,
    report: Annotated[list[Path] | None, flag("--report", panel=OUTPUT, metavar="FILE",
        text="Write a .json or .html report. Repeatable.")] = None,
    quiet: flags.Quiet = False,
    verbose: flags.Verbose = False,
    version: Annotated[bool, typer.Option("--version", "-V", callback=_print_version,
        is_eager=True, help="Print the version.")] = False,
) -> None:
    # fmt: on
    """Simplify an ONNX model: pin shapes, fold what is constant, and verify the result."""
    from .._driver import api
    from .._driver.simplification import outputs_except
    from .._report.results import REPORT_SUFFIXES
    from .._storage import check_writable
    from .display import show_report
    from .explanations import show_leftovers, show_target
    from .verdict import show_verification

    if output and output_flag:
        raise OptionError(f"Two outputs are named, {output} and {output_flag}. Keep one.")
    output = output or output_flag or model.parent / f"{model.stem}.folded.onnx"
    for path in report or ():
        if path.suffix.lower() not in REPORT_SUFFIXES or _is_among(path, model, output):
            raise OptionError(f"The report {path} must be a .json or .html file of its own.")
    for path in (output, *(report or ())) if model.exists() else ():
        check_writable(path)
    if check_n is not None:
        warn(f"The number of checks, {check_n}, is ignored: verification picks its own inputs.")
    with progress_bar(not quiet) as progress:
        result = api.simplify(
            model,
            parse_shapes(input_shape or ()),
            dims=parse_dims(dim or ()),
            outputs=flags.names(outputs) or outputs_except(model, flags.names(unused_output)),
            keep=keep or (),
            skip=flags.names(skip),
            fold_limit=fold_limit,
            allow_empty=allow_empty,
            max_dim=max_dim,
            trust_shapes=trust_shapes,
            keep_initializer_inputs=keep_initializer_inputs,
            opset=opset,
            target=target,
            external_data=external_data,
            verify=verify,
            strict=strict,
            test_input_shapes=parse_shapes(test_input_shape or ()),
            test_data=flags.test_data(test_data),
            rtol=rtol,
            atol=atol,
            custom_ops=custom_ops or (),
            progress=progress,
        )
        progress("Writing")
        result.save(output)
        for path in report or ():
            result.report.save(path)
    for warning in result.report.warnings:
        warn(warning)
    verification = result.report.verification
    if not quiet:
        show_report(result.report, verbose)
        show_leftovers(result.report, verbose)
        show_target(result.report, verbose)
        say()
        show_verification(verification)
        say(f"Wrote {', '.join(map(str, [output, *(report or ())]))}", bold=True)
        return
    if result.report.blocked:
        warn(f"{target} will still reject the result. Run without --quiet to see why.")
    if verify and verification.verdict != "verified":
        warn(f"Not verified: {verification.reason}")
