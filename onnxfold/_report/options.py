"""The options of a run, in words that are fit to pass on with its report."""

import os
from collections.abc import Mapping
from pathlib import Path

from .._base.options import OPTIONS, Options
from .._base.target_file import TargetFile

_NOT_SHOWN = "..."


def options_in_words(options: Options) -> dict[str, str]:
    """Map the flag of each option that was given to its value, which is empty for a switch.

    Folders, data and the words of a command are left out, since they may be private.
    """
    plain, given = Options(), {}
    for name, option in OPTIONS.items():
        value, flags = getattr(options, name), option.usage.split()[0].split("/")
        if value == getattr(plain, name):
            continue
        if isinstance(value, bool):
            given[flags[0 if value else -1]] = ""
        elif name == "input_values":
            given[flags[0]] = " ".join(f"{each}={_NOT_SHOWN}" for each in value)
        elif name in ("target_command", "test_data"):
            given[flags[0]] = _NOT_SHOWN
        elif isinstance(value, Mapping):
            sign = "=" if "=" in option.usage else ":"
            given[flags[0]] = " ".join(f"{k}{sign}{_spelled(v, ',')}" for k, v in value.items())
        elif not (isinstance(value, TargetFile) and not (value.path or value.base)):
            given[flags[0]] = _spelled(value)
    return given


def _spelled(value: object, separator: str = " ") -> str:
    if isinstance(value, TargetFile):
        return value.path.name if value.path else str(value.base)
    if isinstance(value, os.PathLike):
        return Path(value).name
    if isinstance(value, list | tuple):
        return separator.join(map(_spelled, value))
    return "?" if value is None else str(getattr(value, "name", value))
