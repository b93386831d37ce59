"""`onnxfold compare A B`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._base.shape_text import parse_shapes
from . import flags
from .terminal import progress_bar, say, table

EXAMPLES = """\b
Examples:
  onnxfold compare model.onnx model.folded.onnx
  onnxfold compare old.onnx new.onnx --input-shape image:1,3,640,640

Exit codes: 0 no difference found, 1 they differ, 2 bad usage or input."""


@flags.with_options
def compare(
    first: Annotated[Path, typer.Argument(help="The model taken as the truth.")],
    second: Annotated[Path, typer.Argument(help="The model held to it.")],
    input_shape: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
    **options: Any,
) -> None:
    """Compare two models: their interfaces, their ops, and their outputs on the same inputs."""
    from .._driver import api
    from .display import show_counts, show_json, show_list
    from .verdict import show_verification

    if input_shape:
        shapes = options.get("test_input_shapes", {})
        options["test_input_shapes"] = parse_shapes(input_shape, beside=shapes)
    with progress_bar(not quiet) as progress:
        progress("Running both models")
        found = api.compare(first, second, **options)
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
