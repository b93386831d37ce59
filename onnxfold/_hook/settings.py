"""The hook's settings, from onnxfold.toml or [tool.onnxfold] in pyproject.toml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base import option_kinds as kinds
from .._base.errors import OptionError
from .._base.options import OPTIONS
from .._base.toml_text import as_table, read_toml, unknown
from .._base.wildcards import matches_path

Table = Mapping[str, Any]

_NOT_SETTINGS = ("target-command", "save-target")
_KINDS = {name.replace("_", "-"): option.kind for name, option in OPTIONS.items()}
_KINDS = {key: kind for key, kind in _KINDS.items() if key not in _NOT_SETTINGS}
_KINDS |= {"exclude": kinds.SWITCH, "test-data": kinds.FILES}


@dataclass(frozen=True)
class Settings:
    """Options for all models, and for those whose paths below `folder` match a glob."""

    folder: Path
    common: Table
    by_glob: Mapping[str, Table]

    def for_model(self, model: Path) -> dict[str, Any]:
        """Return the options that are set, and `exclude`. Later tables override earlier ones."""
        try:
            relative = Path(os.path.relpath(model.absolute(), self.folder)).as_posix()
        except ValueError:  # it is on another drive
            relative = model.absolute().as_posix()
        options = dict(self.common)
        for glob, table in self.by_glob.items():
            if matches_path(glob, relative):
                options |= table
        return options


def find_settings(start: Path) -> Settings:
    """Read the settings of the nearest folder at or above `start`, within its repository."""
    start = Path(os.path.normpath(start.absolute()))
    for folder in (start, *start.parents):
        for path in (folder / "onnxfold.toml", folder / "pyproject.toml"):
            if os.path.lexists(path) and (settings := read_settings(path)):
                return settings
        if os.path.lexists(folder / ".git"):
            break
    return Settings(start, {}, {})


def read_settings(path: Path) -> Settings | None:
    """Read a settings file. A pyproject.toml with no [tool.onnxfold] gives None."""
    document = read_toml(path)
    try:
        own = _own_table(document, is_shared=path.name == "pyproject.toml")
        if own is None:
            return None
        common, folder = dict(own), path.absolute().parent
        models = as_table(common.pop("models", {}), "models")
        by_glob = {glob: _model_options(glob, table, folder) for glob, table in models.items()}
        return Settings(folder, _options(common, folder), by_glob)
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None


def _own_table(document: Table, is_shared: bool) -> Table | None:
    """Find our table. Settings outside it are refused, since they would be dropped in silence."""
    tools = as_table(document.get("tool", {}), "tool")
    for name in (*document, *(f"tool.{name}" for name in tools if name != "onnxfold")):
        if name.lower() in ("onnxfold", "tool.onnxfold"):
            raise OptionError(f"The table [{name}] is not read. Name it [tool.onnxfold].")
    if "onnxfold" not in tools:
        return None if is_shared else document
    outside = [key for key in document if key.replace("_", "-") in (*_KINDS, "models")]
    if outside and not is_shared:
        raise OptionError(f"'{outside[0]}' is outside [tool.onnxfold]. Move it in.")
    return as_table(tools["onnxfold"], "tool.onnxfold")


def _model_options(glob: str, table: Any, folder: Path) -> Table:
    if "onnx" in as_table(table, glob):
        raise OptionError(f'A glob with a dot needs quotes. Write "{glob}.onnx".')
    try:
        return _options(table, folder)
    except OptionError as error:
        raise OptionError(f"For the models '{glob}': {error}") from None


def _options(table: Table, folder: Path) -> Table:
    options = {}
    for written, value in table.items():
        key, name = written.replace("_", "-"), written.replace("-", "_")
        if key in _NOT_SETTINGS:
            raise OptionError(
                f"'{key}' cannot be a setting, since a repository's files must not run programs or "
                "write elsewhere. Run onnxfold with --target-command and --save-target yourself, "
                "and name that file as the 'target'."
            )
        if key not in _KINDS:
            keys = f"The keys are: {', '.join(_KINDS)}."
            raise unknown("key", written, {*_KINDS, "models"} - {key}, keys)
        if name in options:
            raise OptionError(f"'{key}' is given twice. Keep one.")
        if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
            raise OptionError(f"A name with a dot needs quotes in '{key}'.")
        options[name] = _read(key, value, folder)
    return options


def _read(key: str, given: Any, folder: Path) -> Any:
    """Read one value. Its paths start at `folder`, and may have either kind of slash."""

    def anchored(path: object) -> Path:
        return folder / str(path).replace("\\", "/")

    kind = _KINDS[key]
    value = kind.read(given, f"'{key}'")
    if kind in (kinds.FILES, kinds.RULES):
        return [*map(anchored, value)]
    if key == "target" and isinstance(value, Path):
        return anchored(value)
    if kind is kinds.VALUES:
        return {n: anchored(v) if str(v).lower().endswith(".npy") else v for n, v in value.items()}
    return value
