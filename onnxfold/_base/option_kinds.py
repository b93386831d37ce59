"""The kinds of value that options take, in the library, on the command line and in settings."""

import numbers
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from .errors import OptionError, ShapeError
from .shape_text import parse_dims, parse_shapes
from .value_text import parse_renames, parse_test_data, parse_values

Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]
Reader: TypeAlias = Callable[[Any, str], Any]  # takes a value, and the option's name for messages

_MAX_PIN = 2**53
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


@dataclass(frozen=True)
class Kind:
    """A flag's words and a setting both become what the library takes, which `check` checks."""

    flag_type: Any
    from_setting: Reader
    check: Reader = lambda value, _: value
    from_flag: Callable[[Any], Any] = lambda words: words


# What the library takes


def checked_shapes(shapes: Mapping[str, Iterable[Any]] | None) -> Shapes:
    """Shapes of sizes, names and None, the last for -1 and "?" too."""
    if not isinstance(shapes, Mapping | None):
        raise ShapeError("Shapes must be a mapping, such as {'image': [1, 3, 224, 224]}.")
    checked = {}
    for name, shape in (shapes or {}).items():
        if isinstance(shape, str | bytes) or not isinstance(shape, Iterable):
            raise ShapeError(f"The shape of '{name}' is {shape!r}. Give a list, such as [1, 3].")
        checked[name] = [_checked_dim(name, dim) for dim in shape]
    return checked


def several(given: Any) -> tuple[Any, ...]:
    """One item stands for a list of one, so that a name is never taken letter by letter."""
    if given is None:
        return ()
    is_one = isinstance(given, str | bytes | os.PathLike | Mapping)
    return (given,) if is_one or not isinstance(given, Iterable) else tuple(given)


def _checked_dim(name: str, dim: Any) -> int | str | None:
    if isinstance(dim, str) and dim.isidentifier():
        return dim
    stays = dim is None or (isinstance(dim, str | numbers.Real) and dim in ("?", -1))
    return None if stays else _checked_size(name, dim)


def _checked_dims(dims: Any, _: str) -> dict[str, int]:
    if not isinstance(dims or {}, Mapping):
        raise ShapeError("The pinned dimensions must be a mapping, such as {'batch': 1}.")
    return {name: _checked_size(name, size) for name, size in (dims or {}).items()}


def _checked_size(name: str, size: Any) -> int:
    if not _is_size(size):
        raise ShapeError(f"{size!r} is no size for '{name}'. Give a whole number, 0 or more.")
    return operator.index(size)


def _is_size(size: Any, least: int = 0) -> bool:
    try:
        return not isinstance(size, bool) and least <= operator.index(size) <= _MAX_PIN
    except TypeError:
        return False


def _checked_names(given: Any, _: str) -> tuple[str, ...]:
    names = several(given)
    for name in names:
        if not isinstance(name, str):
            raise OptionError(f"{name!r} is no name. Give names as text.")
    return names


def _checked_mapping(given: Any, name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise OptionError(f"{name} is {given!r}. Give a mapping from names.")
    _checked_names(list(given or {}), name)
    return dict(given or {})


def _checked_renames(given: Any, name: str) -> dict[str, str]:
    names = _checked_mapping(given, name)
    for old, new in names.items():
        if not isinstance(new, str) or not new.strip():
            raise OptionError(f"{new!r} is no name for '{old}'. Give some text.")
    return names


def _checked_tolerance(tolerance: float | None, name: str) -> float | None:
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
        raise OptionError(f"{name} is {tolerance!r}. Give a number, 0 or more.")
    return tolerance


def _byte_count(size: Any, _: str) -> int | None:
    """From a number of bytes, or text such as "64KB" or "1.5 MiB". A K is 1024 either way."""
    if size is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([kmg]?)(?:i?b)?\s*", str(size).lower())
    if found is None:
        raise OptionError(f"'{size}' is no size in bytes. Write it like 4096, 64KB or 2MB.")
    return int(float(found[1]) * _UNITS[found[2]])


# What settings take


def of_type(kind: Any, example: str) -> Reader:
    def read(value: Any, key: str) -> Any:
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            raise OptionError(f"'{key}' is {value!r}. Make it {example}.")
        return value

    return read


_switch = of_type(bool, "true or false")
_text = of_type(str, "text in quotes")


def _texts(value: Any, key: str) -> list[str]:
    return [_text(item, key) for item in (value if isinstance(value, list) else [value])]


def _paths(value: Any, key: str) -> list[Path]:
    return [Path(text.replace("\\", "/")) for text in _texts(value, key)]


def _refuse_dotted_keys(table: dict[str, Any], key: str) -> None:
    for name, value in table.items():
        if isinstance(value, dict):
            raise OptionError(f"A name that starts with '{name}.' needs quotes in '{key}'.")


def _values_setting(value: Any, key: str) -> dict[str, Any]:
    """A table of values, or the command line's NAME=VALUE."""
    table = value if isinstance(value, dict) else parse_values(_texts(value, key))
    _refuse_dotted_keys(table, key)
    files = {n: _paths(v, key)[0] for n, v in table.items() if str(v).lower().endswith(".npy")}
    return table | files


def _renames_setting(value: Any, key: str) -> dict[str, str]:
    """A table of names, or the command line's OLD=NEW."""
    table = value if isinstance(value, dict) else parse_renames(_texts(value, key))
    _refuse_dotted_keys(table, key)
    return _checked_renames(table, key)


def _shapes_setting(value: Any, key: str) -> Shapes:
    """A table of lists, or the command line's NAME:DIMS."""
    if not isinstance(value, dict):
        return parse_shapes(_texts(value, key))
    _refuse_dotted_keys(value, key)
    spelt = [f"{name}:{shape}" for name, shape in value.items() if isinstance(shape, str)]
    listed = {name: shape for name, shape in value.items() if not isinstance(shape, str)}
    return {**checked_shapes(listed), **parse_shapes(spelt)}


def _dims_setting(value: Any, key: str) -> dict[str, int]:
    """A table of sizes, or the command line's NAME=SIZE."""
    return _checked_dims(value, key) if isinstance(value, dict) else parse_dims(_texts(value, key))


def _bytes_setting(value: Any, key: str) -> int | None:
    try:
        return _byte_count(value, key)
    except OptionError as error:
        raise OptionError(f"In '{key}', {error}") from None


# The kinds


def whole(complaint: str, word: str | None = None) -> Kind:
    """A number from 1 up, or else the word. The complaint has {!r} where the value goes."""

    def check(value: Any, _: str) -> Any:
        if value is None or (isinstance(value, str) and value == word):
            return value
        if not _is_size(value, least=1):
            raise OptionError(complaint.format(value))
        return operator.index(value)

    number = of_type(int, f'a whole number or "{word}"' if word else "a whole number")
    return Kind(
        str | None if word else int | None,
        lambda value, key: value if value == word else check(number(value, key), key),
        check,
        lambda text: int(text) if re.fullmatch(r"\s*[-+]?[0-9]{1,19}\s*", str(text)) else text,
    )


def choice(names: Sequence[str]) -> Kind:
    def check(value: Any, name: str) -> Any:
        if value not in (None, *names):
            raise OptionError(f"There is no {name} '{value}'. Choose {', '.join(names)}.")
        return value

    return Kind(str | None, check, check)


def _split_names(texts: list[str]) -> list[str]:
    return [name for text in texts for name in text.split(",") if name]


_WORDS = list[str] | None

SWITCH = Kind(bool, _switch)
SWITCH_OR_NONE = Kind(bool | None, _switch)
NAMES = Kind(_WORDS, _texts, _checked_names, _split_names)
PATTERNS = Kind(_WORDS, _texts, _checked_names)
SHAPES = Kind(_WORDS, _shapes_setting, lambda shapes, _: checked_shapes(shapes), parse_shapes)
DIMS = Kind(_WORDS, _dims_setting, _checked_dims, parse_dims)
VALUES = Kind(_WORDS, _values_setting, _checked_mapping, parse_values)
RENAMES = Kind(_WORDS, _renames_setting, _checked_renames, parse_renames)
BYTES = Kind(str | None, _bytes_setting, _byte_count)
TOLERANCE = Kind(float | None, of_type(int | float, "a number"), _checked_tolerance)
FEEDS = Kind(_WORDS, _paths, lambda feeds, _: several(feeds), parse_test_data)
FILES = Kind(list[Path] | None, _paths, lambda paths, _: tuple(map(Path, several(paths))))
