"""`onnxfold compare A B`."""

from pathlib import Path
from typing import Annotated

import typer

from .._base.options import Options
from . import flags
from .terminal import progress_bar, say, table

EXAMPLES = """\b
Examples:
  onnxfold compare model.onnx model.folded.onnx
  onnxfold compare old.onnx new.onnx --input-shape image:1,3,640,640

Exit codes: 0 no difference found, 1 they differ, 2 bad usage or input."""


@flags.with_options
def compare(
    options: Options,
    first: Annotated[Path, typer.Argument(help="The model taken as the truth.")],
    second: Annotated[Path, typer.Argument(help="The model to compare with it.")],
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Compare two models: their interfaces, their ops, and their outputs on the same inputs."""
    from .._driver.comparison import compare_models
    from .display import show_counts, show_json, show_list, show_verification

    with progress_bar(not quiet) as progress:
        progress("Running both models")
        found = compare_models(first, second, options)
    if as_json:
        show_json(found)
        raise typer.Exit(int(found.differs))
    if not quiet:
        show_counts(found.ops, found.first, found.second, ("first", "second"))
        show_list("Interface", found.interface)
        if gaps := found.verification.outputs:
            say()
            rows = [(g.name, f"{g.error:.3g}", "agrees" if g.agrees else "differs") for g in gaps]
            table([("output", "largest error", ""), *rows], "<><")
        say()
    if not quiet or found.verification.verdict != "verified":
        show_verification(found.verification)
    if found.first_difference:
        say(f"The first value on which they disagree is '{found.first_difference}'.")
    raise typer.Exit(int(found.differs))
