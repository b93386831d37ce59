"""Gathering users' rules from Python files and modules."""

import ast
import runpy
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ..._base.errors import OptionError, RuleMistakeError
from ..rules import Place, Rule
from .rules import shown_at


def load_rules(sources: Iterable[Any]) -> list[Rule]:
    """Return the rules in order. A source is a rule, a module, or a file, which is run."""
    rules: dict[str, Rule] = {}
    for source in dict.fromkeys(sources):
        for rule in [source] if isinstance(source, Rule) else _rules_in(source):
            if (first := rules.setdefault(rule.name, rule)) is not rule:
                raise _taken(rule.name, rule.place, first.place)
    return list(rules.values())


def _rules_in(source: ModuleType | Path) -> list[Rule]:
    names = vars(source) if isinstance(source, ModuleType) else _run(source)
    rules = [each for each in names.values() if isinstance(each, Rule) and each.place]
    if not rules:
        raise OptionError(
            f"{getattr(source, '__name__', source)} defines no rule. Put @rewrite(...), "
            "@lowering(...) or @region(...) of onnxfold.rewrite above a function at its top level."
        )
    return rules


def _run(path: Path) -> Mapping[str, Any]:
    """Run a file, which may import the modules beside it, as a script may."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise OptionError(f"Cannot read the rules {path}: {error.strerror}.") from None
    place, folder = Place(str(path), 1), str(path.absolute().parent)
    sys.path.append(folder)
    try:
        with shown_at(place):
            statements = ast.parse(source, place.file).body
            names = runpy.run_path(place.file, run_name=f"onnxfold_rules_{path.stem}")
    finally:
        sys.path.remove(folder)
    seen: dict[str, Place] = {}
    for each in statements:  # Python would let the second of two take the place of the first
        if isinstance(each, ast.FunctionDef) and isinstance(names.get(each.name), Rule):
            own = place._replace(line=each.lineno)
            if seen.setdefault(each.name, own) != own:
                raise _taken(each.name, own, seen[each.name])
    return names


def _taken(name: str, place: Place | None, first: Place | None) -> RuleMistakeError:
    return RuleMistakeError(f"{place}: There is a rule '{name}' at {first} already. Rename one.")
