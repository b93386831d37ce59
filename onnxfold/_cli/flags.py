"""The flags that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from .._base.errors import OptionError

SHAPES, CONTROL, CHECKING, OUTPUT = "Shapes", "What to rewrite", "Verification", "Output"


def flag(*names: str, text: str, panel: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )


InputShape = Annotated[
    list[str] | None,
    flag(
        "--input-shape",
        text="Pin an input's shape; ? leaves a dimension as it is. Repeatable.",
        panel=SHAPES,
        metavar="NAME:DIMS",
    ),
]
Dim = Annotated[
    list[str] | None,
    flag("--dim", text="Pin a dimension by name. Repeatable.", panel=SHAPES, metavar="NAME=SIZE"),
]
Target = Annotated[
    str | None,
    flag(
        "--target",
        text="List what tensorrt, openvino or tract will still reject.",
        panel=OUTPUT,
        metavar="RUNTIME",
    ),
]
TestInputShape = Annotated[
    list[str] | None,
    flag(
        "--test-input-shape",
        text="Run at this shape, without pinning it.",
        panel=CHECKING,
        metavar="NAME:DIMS",
    ),
]
TestData = Annotated[
    list[str] | None,
    flag(
        "--test-data", text="Run on these inputs. Repeatable.", panel=CHECKING, metavar="FILE.npz"
    ),
]
Rtol = Annotated[
    float | None, flag("--rtol", text="Relative tolerance; by default per type.", panel=CHECKING)
]
Atol = Annotated[
    float | None, flag("--atol", text="Absolute tolerance; by default per type.", panel=CHECKING)
]
CustomOps = Annotated[
    list[Path] | None,
    flag("--custom-ops", text="Load kernels for onnxruntime.", panel=CHECKING, metavar="LIBRARY"),
]
Json = Annotated[bool, flag("--json", text="Print JSON instead of text.", panel=OUTPUT)]
Quiet = Annotated[bool, flag("--quiet", "-q", text="Print only warnings and errors.", panel=OUTPUT)]
Verbose = Annotated[bool, flag("--verbose", "-v", text="Print the details too.", panel=OUTPUT)]


def names(texts: list[str] | None) -> list[str]:
    return [name for text in texts or () for name in text.split(",") if name]


def test_data(texts: list[str] | None) -> list[Any]:
    """The .npz files, and one feed made of any NAME:FILE.npy as other simplifiers take them."""
    files, feed = [], {}
    for text in texts or ():
        # Both names and paths may hold colons, so the file that exists decides.
        splits = [(text[:at], text[at + 1 :]) for at, c in enumerate(text) if c == ":"]
        if not splits or text.lower().endswith(".npz") or os.path.lexists(text):
            files.append(text)
        else:
            name, path = next((s for s in splits if os.path.lexists(s[1])), splits[-1])
            feed[name] = _array(path)
    return [*files, feed] if feed else files


def _array(path: str) -> Any:
    import numpy as np

    try:
        with Path(path).open("rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, EOFError):
        raise OptionError(f"{path} holds no plain array. Write it with numpy.save.") from None
