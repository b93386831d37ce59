"""Values, arrays and new names as people write them on a command line."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .errors import OptionError

# The name ends at the last colon that is no part of a drive.
_NAMED_FILE = re.compile(r"(.+?):((?:[a-zA-Z]:)?[^:]+)" if os.name == "nt" else r"(.+):([^:]+)")


def parse_values(texts: Iterable[str]) -> dict[str, Any]:
    """Parse NAME=VALUE. What is no number, truth value or list of those stays text."""
    return _assignments(texts, _value, "NAME=VALUE, such as use_cache=true")


def parse_renames(texts: Iterable[str]) -> dict[str, str]:
    return _assignments(texts, str, "OLD=NEW, such as input.1=image")


def parse_types(texts: Iterable[str]) -> dict[str, str]:
    """Parse NAME:TYPE. The name ends at the last colon, as TensorFlow's hold one."""
    found: dict[str, str] = {}
    for text in (entry for word in texts for entry in word.split(",") if entry):
        name, dtype = (part.strip() for part in re.split(r"[:=](?!.*[:=])|$", text)[:2])
        if not name or not dtype:
            raise OptionError(f"'{text}' lacks a name or a type. Write NAME:TYPE, as in ids:int32.")
        if found.setdefault(name, dtype) != dtype:
            raise OptionError(f"'{name}' is given twice. Keep one.")
    return found


def _assignments(texts: Iterable[str], read: Callable[[str], Any], form: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in (entry for word in texts for entry in re.split(r",(?=[^,=]+=)", word)):
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise OptionError(f"'{text}' lacks one of its two sides. Write {form}.")
        if name in found and found[name] != read(value):
            raise OptionError(f"'{name}' is given twice. Keep one.")
        found[name] = read(value)
    return found


def _value(text: str) -> Any:
    import json

    def as_json(word: re.Match[str]) -> str:
        if word[0] in ("true", "false"):
            return word[0]
        return json.dumps(int(word[0]) if word[0].lstrip("+-").isdigit() else float(word[0]))

    listed = text.lower().replace("(", "[").replace(")", "]")
    try:
        spelt = re.sub(r"[^][,\s]+", as_json, f"[{listed}]")
        items = json.loads(re.sub(r",\s*\]", "]", spelt))
    except (ValueError, RecursionError):
        return text
    return items[0] if len(items) == 1 else items


def parse_test_data(texts: Iterable[str]) -> list[Any]:
    """Return the .npz files, and one feed made of any NAME:FILE.npy, as other tools take them."""
    files, feed = [], {}
    for text in texts:
        named = _NAMED_FILE.fullmatch(text)
        if named and not text.lower().endswith(".npz"):
            feed[named[1]] = read_array(named[2])
        else:
            files.append(text)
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
