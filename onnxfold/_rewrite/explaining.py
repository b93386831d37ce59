"""Finding out why a rule did not apply at a node, for `--explain`."""

import ast
import linecache
import sys
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

from .._graph import Unknown
from .journal import Journal, Miss
from .patch import Patch
from .rules import Proposal, Rule

# Plus a line's number, so that a later guard is closer, and any is closer than a pattern's miss.
_PAST_THE_PATTERN = 1000


def propose_explained(rule: Rule, patch: Patch, journal: Journal) -> Proposal:
    """Call a rule, and note why it gives nothing. Few rules say, so see at which line it ends."""
    function, ends = rule.name.replace("-", "_"), list[tuple[str, int]]()

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame.f_code.co_name == function:
            ends.append((frame.f_code.co_filename, frame.f_lineno))

    def note(reason: str, closeness: float) -> None:
        journal.note_miss(rule.name, patch.node, Miss(closeness, reason))

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        proposal = rule.propose(patch, patch.node)
    except Unknown as unknown:
        file, line = ends[-1] if ends else ("", 0)
        reason = f"a constant, a type or a size is not known in {_code_at(file, line, False)}"
        note(str(unknown) or reason, _PAST_THE_PATTERN + line)
        raise
    finally:
        sys.setprofile(before)
    if proposal is None and ends:
        file, line = ends[-1]
        note(f"it gives up at {_code_at(file, line, True)}", _PAST_THE_PATTERN + line)
    elif proposal is None and rule.formula and (near := rule.formula.near_miss(patch.node.output)):
        note(near.reason, near.closeness)
    return proposal


@lru_cache(maxsize=256)
def _code_at(file: str, line: int, with_its_guard: bool) -> str:
    """Quote the statement at a line, or the `if` that leads to nothing else."""
    found, where = None, f"{Path(file).name}:{line}"
    for each in ast.walk(ast.parse("".join(linecache.getlines(file)))):  # the outer ones first
        if isinstance(each, ast.stmt) and each.lineno <= line <= (each.end_lineno or line):
            is_guarded = isinstance(found, ast.If) and found.body == [each]
            found = found if with_its_guard and is_guarded else each
    if found is None:
        return where if file else "the rule"
    return f"`{ast.unparse(found).splitlines()[0].rstrip(':')}` ({where})"
