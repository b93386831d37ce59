"""Reading and writing target files. docs/own-runtime.md describes the format."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from .._base.errors import OptionError, OutputError
from .._base.option_kinds import POSITIVE
from .._base.options import TARGETS
from .._base.target_file import OWN_RUNTIME, Form, TargetFile
from .._base.toml_text import as_table, read_toml, unknown
from .._graph import OLDEST_OPSET
from .._report.wording import printable
from .._storage import check_writable, write_file
from .forms import TYPES, checked_form, checked_op

FORMAT = 1  # keys and traits may be added under it, but never removed or given another meaning
_KEYS = ("format", "name", "base", "opset", "ir-version", "ops", "deny", "allow")
_OLDEST_IR_VERSION = 3


def read_target_file(path: Path) -> TargetFile:
    document = read_toml(path)
    try:
        return _target_in(document, path)
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None


def _target_in(document: dict[str, Any], path: Path) -> TargetFile:
    if (_number(document, "format", 1) or FORMAT) > FORMAT:
        raise OptionError(f"Its format is newer than {FORMAT}. Upgrade onnxfold to read it.")
    _check_names("key", document, _KEYS)
    deny, allow = (as_table(document.get(key, {}), key) for key in ("deny", "allow"))
    _check_names("[deny] key", deny, ("ops", "types", "ranks"))
    _check_names("[allow] key", allow, ("ops",))
    _check_names("type", types := _items(deny, "types", str), TYPES)
    base = _text(document, "base")
    _check_names("base", [base] if base else [], TARGETS)
    return TargetFile(
        name=_text(document, "name") or path.stem,
        base=base,
        opset=_number(document, "opset", OLDEST_OPSET),
        ir_version=_number(document, "ir-version", _OLDEST_IR_VERSION),
        ops=frozenset(map(checked_op, _items(document, "ops", str))) if "ops" in document else None,
        denied_types=frozenset(types),
        denied_ranks=frozenset(_items(deny, "ranks", int)),
        denied=frozenset(map(checked_form, _items(deny, "ops", str))),
        allowed=frozenset(map(checked_form, _items(allow, "ops", str))),
        path=path,
    )


def _check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def _number(table: dict[str, Any], key: str, least: int) -> int | None:
    number = POSITIVE.read(table.get(key), f"'{key}'")
    if number is not None and number < least:
        raise OptionError(f"'{key}' is {number}. Give {least} or more.")
    return number


def _text(table: dict[str, Any], key: str) -> str | None:
    if not isinstance(text := table.get(key), str | None):
        raise OptionError(f"'{key}' is {text!r}. Give text in quotes.")
    return text or None


def _items(table: dict[str, Any], key: str, kind: type) -> list[Any]:
    items = table.get(key, [])
    if not isinstance(items, list) or any(type(each) is not kind for each in items):
        wanted = "numbers" if kind is int else "names in quotes"
        raise OptionError(f"'{key}' is {items!r}. Give a list of {wanted}, in brackets.")
    return items


def check_replaceable(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds anything but a target file."""
    check_writable(path)
    try:
        if path.exists():
            read_target_file(path)
    except OptionError:
        raise OutputError(
            f"Cannot write {path}: it holds something other than a target. "
            "Choose another name, or delete it first."
        ) from None


def write_target_file(path: Path, target: TargetFile, comment: str) -> None:
    top = {
        "format": FORMAT,
        "name": None if target.name == OWN_RUNTIME else printable(target.name),
        "base": target.base,
        "opset": target.opset,
        "ir-version": target.ir_version,
        "ops": None if target.ops is None else sorted(target.ops),
    }
    deny = {
        "types": sorted(target.denied_types) or None,
        "ranks": sorted(target.denied_ranks) or None,
        "ops": _spelled(target.denied),
    }
    lines = [f"# {printable(comment)}", *_lines(top)]
    for title, table in (("deny", deny), ("allow", {"ops": _spelled(target.allowed)})):
        if entries := list(_lines(table)):
            lines += ["", f"[{title}]", *entries]
    write_file(path, "".join(f"{line}\n" for line in lines).encode())


def _spelled(forms: Iterable[Form]) -> list[str] | None:
    return sorted(map(str, forms)) or None


def _lines(table: dict[str, Any]) -> Iterator[str]:
    """JSON's numbers, printable strings and lists are TOML's too."""
    for key, value in table.items():
        if value is not None:
            yield f"{key} = {json.dumps(value, ensure_ascii=False, indent=4)}"
