"""The hook's settings, from onnxfold.toml or [tool.onnxfold] in pyproject.toml."""

import codecs
import difflib
import fnmatch
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base.errors import OptionError
from .._base.option_kinds import SWITCH, of_type
from .._base.options import OPTIONS

Table = Mapping[str, Any]

_KEYS = {name.replace("_", "-"): each.kind for name, each in OPTIONS.items()} | {"exclude": SWITCH}
_table = of_type(dict, "a table")


@dataclass(frozen=True)
class Settings:
    """Options for all models, and for those whose paths below `folder` match a glob."""

    folder: Path
    common: Table
    by_glob: Mapping[str, Table]

    def for_model(self, model: Path) -> dict[str, Any]:
        """The keywords for `simplify`, and `exclude`. Later tables override earlier ones."""
        try:
            relative = Path(os.path.relpath(model.absolute(), self.folder)).as_posix()
        except ValueError:  # it is on another drive
            relative = model.absolute().as_posix()
        options = dict(self.common)
        for glob, table in self.by_glob.items():
            if _matches(glob, relative):
                options |= table
        return options


def find_settings(start: Path) -> Settings:
    """From the nearest folder at or above `start` that has any, within its repository."""
    start = Path(os.path.normpath(start.absolute()))
    for folder in (start, *start.parents):
        for path in (folder / "onnxfold.toml", folder / "pyproject.toml"):
            if os.path.lexists(path) and (settings := read_settings(path)):
                return settings
        if os.path.lexists(folder / ".git"):
            break
    return Settings(start, {}, {})


def read_settings(path: Path) -> Settings | None:
    """None for a pyproject.toml that does not speak of onnxfold."""
    is_shared, folder = path.name == "pyproject.toml", path.absolute().parent
    try:
        data = path.read_bytes()
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if is_shared and b"onnxfold" not in data.replace(b"\0", b"").lower():
        return None  # whatever is wrong with it is not ours to find
    try:
        own = _own_table(_parse(data), is_shared)
        if own is None:
            return None
        common = dict(_table(own, "tool.onnxfold"))
        models = _table(common.pop("models", {}), "models")
        by_glob = {glob: _model_options(glob, table, folder) for glob, table in models.items()}
        return Settings(folder, _options(common, folder), by_glob)
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None


def _parse(data: bytes) -> dict[str, Any]:
    try:
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        lines = re.split(r"\r\n?|\n", data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeError:
        raise OptionError("This is not UTF-8 text. Save it as UTF-8.") from None
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        # The quote shows what an editor hides, such as a no-break space.
        at = re.search(r"at line (\d+)", str(error))
        place = repr(lines[int(at[1]) - 1][:80]) if at else "that place"
        raise OptionError(f"This is not valid TOML: {error}. Correct {place}.") from None


def _own_table(document: Table, is_shared: bool) -> Any:
    """Settings in the wrong table are refused, since their pins would be dropped in silence."""
    tool = document.get("tool")
    tools = tool if isinstance(tool, dict) else {}
    misplaced = [f"tool.{name}" for name in tools if name.lower() == "onnxfold" != name]
    misplaced += [name for name in document if name.lower() == "onnxfold"]
    if misplaced:
        raise OptionError(f"The table [{misplaced[0]}] is not read. Name it [tool.onnxfold].")
    if "onnxfold" not in tools:
        return None if is_shared else document
    for key in () if is_shared else document:
        if key == "models" or key.replace("_", "-") in _KEYS:
            raise OptionError(f"'{key}' is outside [tool.onnxfold]. Move it in.")
    return tools["onnxfold"]


def _model_options(glob: str, table: Any, folder: Path) -> dict[str, Any]:
    if "onnx" in _table(table, glob):
        raise OptionError(f'A glob with a dot needs quotes. Write "{glob}.onnx".')
    try:
        return _options(table, folder)
    except OptionError as error:
        raise OptionError(f"For the models '{glob}': {error}") from None


def _options(table: Table, folder: Path) -> dict[str, Any]:
    options = {}
    for key, value in table.items():
        name = key.replace("_", "-")
        if name not in _KEYS:
            likely = difflib.get_close_matches(name.lower(), {*_KEYS, "models"} - {name}, n=1)
            cure = (
                f"Did you mean '{likely[0]}'?" if likely else f"The keys are: {', '.join(_KEYS)}."
            )
            raise OptionError(f"The key '{key}' is unknown. {cure}")
        if name.replace("-", "_") in options:
            raise OptionError(f"'{name}' is given twice. Keep one.")
        options[name.replace("-", "_")] = _anchored(_KEYS[name].from_setting(value, key), folder)
    return options


def _anchored(value: Any, folder: Path) -> Any:
    """Paths start at the settings' own folder."""
    if isinstance(value, dict):
        return {name: _anchored(item, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder) for item in value]
    return folder / value if isinstance(value, Path) else value


def _matches(glob: str, path: str) -> bool:
    """As in .gitignore: * stays within a folder, ** crosses, and a bare name matches anywhere."""
    glob = glob.replace("\\", "/")
    glob = glob.removeprefix("./").removeprefix("/") if "/" in glob.rstrip("/") else f"**/{glob}"
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.findall(r"\*\*/|\*\*|\[!?[\w-]+\]|.", glob.rstrip("/"))
    pattern = "".join(wildcards.get(piece) or _literal(piece) for piece in pieces)
    return re.fullmatch(f"{pattern}(?:/.*)?", path) is not None or glob in (path, f"**/{path}")


def _literal(piece: str) -> str:
    return fnmatch.translate(piece).removesuffix(r"\Z").removesuffix(r"\z")
