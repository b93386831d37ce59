"""Shapes as people write them for onnxsim, OnnxSlim, Polygraphy and trtexec."""

import re
from collections.abc import Iterable

from .errors import ShapeError

_Shapes = dict[str, list[int | str | None]]

_SIZE = r"(?:-?\d+|\?)"
_BETWEEN = r"\s*[,xX\u00d7]\s*"
_BARE = re.compile(rf"[\[(]?\s*{_SIZE}(?:{_BETWEEN}{_SIZE})*\s*,?\s*[\])]?")
_AFTER_PIN = re.compile(r"(?<=\d)(?:,|\s+(?=\S+=))(?!\s*$)")
_EXAMPLE = "Write NAME:DIMS with commas, such as image:1,3,224,224. A ? leaves a dimension."


def is_named_shape(text: str) -> bool:
    """Tell NAME:DIMS from NAME:FILE, which OnnxSlim takes under one flag."""
    is_file = re.search(r"[\\/]|\.[a-zA-Z]", text.rpartition(":")[2])
    return ":" in text and not is_file


def parse_shapes(texts: Iterable[str]) -> _Shapes:
    """Parse NAME:DIMS, one or several to a text. A shape with no name gets the empty name."""
    shapes: _Shapes = {}
    for entry in (entry for text in texts for entry in _entries(text)):
        name, colon, dims = entry.strip().rpartition(":")
        if not colon and not _BARE.fullmatch(dims):
            raise ShapeError(f"'{entry}' is no shape. {_EXAMPLE}")
        if len(name) > 1 and name[0] == name[-1] and name[0] in "'\"":
            name = name[1:-1]
        shape = _dims(dims, entry)
        if shapes.setdefault(name, shape) != shape:
            owner = f"'{name}'" if name else "the input"
            raise ShapeError(f"Two shapes are given for {owner}. Keep one of them.")
    return shapes


def _entries(text: str) -> list[str]:
    """Split trtexec's `a:1x3,b:2`, and `a:1,3 b:2` in one pair of quotes."""
    entries = [""]
    for piece in re.split(r"(?=[,\s])", text):
        if ":" in piece and re.search(r":(?:[-\w?\u00d7\s,]*|\s*[\[(].*[\])][\s,]*)$", entries[-1]):
            entries.append(piece[1:])
        else:
            entries[-1] += piece
    return entries


def _dims(text: str, entry: str) -> list[int | str | None]:
    text = text.strip(", ").strip("[]()").strip().removesuffix(",")
    if text in ("", "scalar"):
        return []
    dims: list[int | str | None] = []
    for word in re.split(_BETWEEN if _BARE.fullmatch(text) else r"\s*,\s*", text):
        if word in ("?", "-1", "None"):
            dims.append(None)
        elif word.isascii() and word.isdigit() and len(word) < 20:
            dims.append(int(word))
        elif word.isidentifier():
            dims.append(word)
        else:
            raise ShapeError(f"'{word}' in '{entry}' is no size. {_EXAMPLE}")
    return dims


def parse_dims(texts: Iterable[str]) -> dict[str, int]:
    """Parse NAME=SIZE, one or several to a text."""
    sizes: dict[str, int] = {}
    for entry in (entry for text in texts for entry in _AFTER_PIN.split(text)):
        found = re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,19})[\s,]*", entry)
        if found is None:
            raise ShapeError(f"'{entry}' pins no dimension. Write NAME=SIZE, such as batch=1.")
        if sizes.setdefault(found[1], int(found[2])) != int(found[2]):
            raise ShapeError(f"Two sizes are given for '{found[1]}'. Keep one of them.")
    return sizes
