"""Arrays as people name them on a command line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .errors import OptionError


def parse_test_data(texts: Iterable[str]) -> list[Any]:
    """The .npz files, and one feed made of any NAME:FILE.npy as other simplifiers take them."""
    files, feed = [], {}
    for text in texts:
        # Both names and paths may hold colons, so the file that exists decides.
        splits = [(text[:at], text[at + 1 :]) for at, c in enumerate(text) if c == ":"]
        if not splits or text.lower().endswith(".npz") or os.path.lexists(text):
            files.append(text)
        else:
            name, path = next((s for s in splits if os.path.lexists(s[1])), splits[-1])
            feed[name] = read_array(path)
    return [*files, feed] if feed else files


def read_array(path: str | os.PathLike[str]) -> Any:
    import numpy as np

    try:
        with Path(path).open("rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, EOFError):
        raise OptionError(f"{path} holds no plain array. Write it with numpy.save.") from None
