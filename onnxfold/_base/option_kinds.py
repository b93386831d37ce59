"""The kinds of value that options take.

Each kind has one reader, for the library, the command line and the settings alike. It checks a
value and returns it in one form, which it also takes unchanged.
"""

import numbers
import operator
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast

from .errors import OptionError, ShapeError
from .shape_text import parse_dims, parse_shapes
from .target_file import TargetFile
from .value_text import parse_renames, parse_test_data, parse_types, parse_values

Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]
TargetFunction: TypeAlias = Callable[[Path, dict[str, Any]], Mapping[str, Any] | None]
T_co = TypeVar("T_co", covariant=True)

_MAX_SIZE = 2**53
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_TYPES = (
    *("float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8"),
    *("uint8", "uint16", "uint32", "uint64", "bool"),
)
_OTHER_SPELLINGS = {
    "float": "float32",
    "fp32": "float32",
    "half": "float16",
    "fp16": "float16",
    "double": "float64",
    "fp64": "float64",
    "bf16": "bfloat16",
    "bool_": "bool",
}
# Stored settings and reports name these lowerings, each of which is now part of another.
_MERGED_RULES = {
    "compute-in-float32": "compute-in-wider-type",
    "integer-extreme-as-where": "extreme-as-where",
    "linear-resize-as-gathers": "resize-as-gathers",
    "resize-by-measured-weights": "resize-as-gathers",
    "spell-out-axes": "spell-out-defaults",
    "wrap-as-gather": "pad-as-gather",
}


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    read: Callable[[Any, str], T_co]  # takes the value, and the option's name for messages
    flag_type: Any = list[str] | None  # for typer
    from_flag: Callable[[Any], Any] = lambda words: words  # for what only a command line spells


def several(given: Any) -> tuple[Any, ...]:
    """Return a list's items, or else one item, so that a name is never taken letter by letter."""
    if given is None:
        return ()
    is_one = isinstance(given, str | bytes | os.PathLike | Mapping)
    return (given,) if is_one or not isinstance(given, Iterable) else tuple(given)


def _mapping(
    given: Any,
    option: str,
    parse: Callable[[Iterable[str]], Mapping[str, Any]],
    error: type[OptionError] = OptionError,
) -> Mapping[str, Any]:
    """Take a mapping as it is, and parse the words of a flag into one."""
    if isinstance(given, Mapping):
        return given
    words = several(given)
    if not all(isinstance(word, str) for word in words):
        raise error(f"{option} is {given!r}. Give a mapping from names to their values.")
    return parse(words)


def _shapes(given: Any, option: str) -> Shapes:
    """Read shapes of sizes, names and None, the last for -1 and "?" too."""
    shapes = {}
    for name, shape in _mapping(given, option, parse_shapes, ShapeError).items():
        if isinstance(shape, str):
            shapes[name] = parse_shapes([f"{name}:{shape}"]).popitem()[1]
        elif isinstance(shape, Iterable) and not isinstance(shape, bytes):
            shapes[name] = [_dim(dim, name) for dim in shape]
        else:
            raise ShapeError(f"The shape of '{name}' is {shape!r}. Give a list, such as [1, 3].")
    return shapes


def _dim(dim: Any, name: str) -> int | str | None:
    if isinstance(dim, str) and dim.isidentifier():
        return dim
    stays = dim is None or (isinstance(dim, str | numbers.Real) and dim in ("?", -1))
    return None if stays else _size(dim, name)


def _dims(given: Any, option: str) -> dict[str, int]:
    sizes = _mapping(given, option, parse_dims, ShapeError)
    return {name: _size(size, name) for name, size in sizes.items()}


def _size(size: Any, name: str) -> int:
    if not _is_size(size):
        raise ShapeError(f"{size!r} is no size for '{name}'. Give a whole number, 0 or more.")
    return operator.index(size)


def _is_size(size: Any, least: int = 0) -> bool:
    try:
        return not isinstance(size, bool) and least <= operator.index(size) <= _MAX_SIZE
    except TypeError:
        return False


def _names(given: Any, option: str) -> tuple[str, ...]:
    names = several(given)
    for name in names:
        if not isinstance(name, str):
            raise OptionError(f"{name!r} is no name. Give {option} as text in quotes.")
    return names


def _rule_names(given: Any, option: str) -> tuple[str, ...]:
    return tuple(_MERGED_RULES.get(name, name) for name in _names(given, option))


def _paths(given: Any, option: str) -> tuple[Path, ...]:
    try:
        return tuple(map(Path, several(given)))
    except TypeError:
        raise OptionError(f"{option} is {given!r}. Give a path, or a list of paths.") from None


def _explained(given: Any, option: str) -> tuple[str, ...]:
    return _rule_names([name.replace("_", "-") for name in _names(given, option)], option)


def _rules(given: Any, option: str) -> tuple[Any, ...]:
    """Read rules, modules that hold some, and the paths of Python files. None is run here."""
    sources = []
    for each in several(given):
        if isinstance(each, str | os.PathLike) and Path(each).suffix.lower() == ".py":
            each = Path(each)
        elif not (isinstance(each, ModuleType) or getattr(each, "place", None)):
            raise OptionError(
                f"{option} holds {each!r}. Give a .py file, or a rule made by onnxfold.rewrite."
            )
        sources.append(each)
    return tuple(sources)


def _values(given: Any, option: str) -> dict[str, Any]:
    values = _mapping(given, option, parse_values)
    _names(list(values), option)
    return dict(values)


def _renames(given: Any, option: str) -> dict[str, str]:
    names = _values(_mapping(given, option, parse_renames), option)
    for old, new in names.items():
        if not isinstance(new, str) or not new.strip():
            raise OptionError(f"{new!r} is no name for '{old}'. Give some text.")
    return names


def _types(given: Any, option: str) -> dict[str, str]:
    types = {}
    for name, dtype in _values(_mapping(given, option, parse_types), option).items():
        spelled = str(getattr(dtype, "__name__", dtype)).lower()  # numpy's types have a name
        types[name] = _OTHER_SPELLINGS.get(spelled, spelled)
        if types[name] not in _TYPES:
            raise OptionError(f"'{spelled}' is no type for '{name}'. Choose {', '.join(_TYPES)}.")
    return types


def _switch(given: Any, option: str) -> bool | None:
    if given not in (True, False, None):
        raise OptionError(f"{option} is {given!r}. Make it true or false.")
    return None if given is None else bool(given)


def _tolerance(given: Any, option: str) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or not float(given) >= 0:
        raise OptionError(f"{option} is {given!r}. Give a number, 0 or more.")
    return float(given)


def _byte_count(given: Any, option: str) -> int | None:
    """Read a number of bytes, or text such as "64KB" or "1.5 MiB". A K is 1024 either way."""
    if given is None:
        return None
    found = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([kmg]?)(?:i?b)?\s*", str(given).lower())
    if found is None:
        raise OptionError(f"{option} is '{given}'. Write it like 4096, 64KB or 2MB.")
    return int(float(found[1]) * _UNITS[found[2]])


def _positive(given: Any, option: str) -> int | None:
    if given is not None and not _is_size(given, least=1):
        raise OptionError(f"{option} is {given!r}. Give a whole number, 1 or more.")
    return None if given is None else operator.index(given)


def _opset(given: Any, _: str) -> int | Literal["latest"] | None:
    if given is None:
        return None
    if given == "latest":
        return "latest"
    if isinstance(given, str) and re.fullmatch(r"\s*[0-9]{1,9}\s*", given):
        given = int(given)
    if not _is_size(given, least=1):
        raise OptionError(f"There is no opset {given!r}. Give its number, such as 17, or latest.")
    return operator.index(given)


def target(names: Sequence[str]) -> Kind[str | Path | TargetFile | None]:
    """Make the kind of a built-in target's name, or the path of a target file."""

    def read(given: Any, _: str) -> str | Path | TargetFile | None:
        if isinstance(given, TargetFile | None) or (isinstance(given, str) and given in names):
            return given
        if _is_toml(given):
            return Path(given)
        raise OptionError(
            f"There is no target '{given}'. Choose {', '.join(names)}, or a .toml file."
        )

    return Kind(read, str | None)


def _is_toml(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == ".toml"


def _toml_path(given: Any, option: str) -> Path | None:
    if given is not None and not _is_toml(given):
        raise OptionError(f"{option} is '{given}'. Give a path that ends in .toml.")
    return None if given is None else Path(given)


def _command(given: Any, option: str) -> tuple[str, ...] | TargetFunction | None:
    """Read a command line, which is split as a shell would but not run by one, or its words."""
    if given is None or callable(given):
        return cast("TargetFunction | None", given)
    try:
        if isinstance(given, str):  # on Windows a backslash is part of a path
            given = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        words = tuple(map(os.fsdecode, several(given)))
    except (ValueError, TypeError) as error:
        raise OptionError(f"{option} cannot be split into words: {error}. Correct it.") from None
    if not words:
        raise OptionError(f"{option} is empty. Give a program, with its first arguments.")
    return words


def _split_at_commas(words: list[str]) -> list[str]:
    return [name for word in words for name in word.split(",") if name]


SWITCH = Kind(lambda given, option: bool(_switch(given, option)), bool)
SWITCH_OR_NONE = Kind(_switch, bool | None)
NAMES = Kind(_names, from_flag=_split_at_commas)
RULE_NAMES = Kind(_rule_names, from_flag=_split_at_commas)
EXPLAINED = Kind(_explained, from_flag=_split_at_commas)
RULES = Kind(_rules)
PATTERNS = Kind(_names)
SHAPES = Kind(_shapes)
DIMS = Kind(_dims)
VALUES = Kind(_values)
RENAMES = Kind(_renames)
TYPES = Kind(_types)
FILES = Kind(_paths)
FEEDS = Kind(lambda given, _: several(given), from_flag=parse_test_data)
BYTES = Kind(_byte_count, str | None)
TOLERANCE = Kind(_tolerance, float | None)
POSITIVE = Kind(_positive, int | None)
TOML_PATH = Kind(_toml_path, str | None)
COMMAND = Kind(_command, str | None)
OPSET = Kind(_opset, str | None)
