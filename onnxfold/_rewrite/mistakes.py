"""Mistakes in rules. A user's run only loses the rewrite; the tests set STRICT, and fail."""

import difflib
from collections.abc import Iterable
from functools import cache

from onnx import defs

from .._base.suggestions import suggest
from .._graph import OPERAND_SLOTS, Fact, Model, inconsistencies

STRICT = False

UNFORESEEN = (ArithmeticError, LookupError, TypeError, ValueError)
"""What code raises on a malformed node, whose rank, size or type it did not foresee."""


class RuleError(AssertionError):
    pass


def report(mistake: str) -> None:
    if STRICT:
        raise RuleError(mistake)


def check_graph(model: Model, change: str) -> None:
    """Report a graph that a change in place has left inconsistent."""
    if STRICT and (fault := next(inconsistencies(model.graph), None)):
        report(f"After {change}, the graph is inconsistent. {fault}")


def check_spelling(op: str, parameters: Iterable[str]) -> None:
    """Refuse an op or an attribute that no opset has. One that this opset lacks is fine."""
    if STRICT and (mistake := misspelling(op, parameters)):
        raise RuleError(mistake)


def misspelling(op: str, parameters: Iterable[str]) -> str | None:
    """Say what no opset has of an op and its parameters."""
    known = _parameters_by_op().get(op)
    if known is None:
        likely = difflib.get_close_matches(op.capitalize(), _parameters_by_op(), n=1)
        return f"No opset has the op '{op}'." + "".join(f" Did you mean {n}?" for n in likely)
    if unknown := sorted(set(parameters) - known):
        names = suggest(unknown[0], sorted(known))
        return f"In no opset does {op} take {unknown}. Its attributes are: {names}."
    return None


@cache
def _parameters_by_op() -> dict[str, set[str]]:
    known: dict[str, set[str]] = {}
    for found in defs.get_all_schemas_with_history():
        known.setdefault(found.name, set(OPERAND_SLOTS.get(found.name, ()))).update(
            found.attributes
        )
    return known


def disagree(old: Fact, new: Fact) -> bool:
    """Say whether two facts cannot be of one value. Symbols may differ and still be equal."""
    if old.dtype != new.dtype:
        is_tensor, is_container = old.dtype or new.dtype, old.container or new.container
        return bool((old.dtype and new.dtype) or (is_tensor and is_container))
    if old.shape is None or new.shape is None or old.shape == new.shape:
        return False
    if len(old.shape) != len(new.shape):
        return True
    sizes = zip(old.shape, new.shape, strict=True)
    return any(type(a) is int and type(b) is int and a != b for a, b in sizes)
