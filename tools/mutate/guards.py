"""Finding the conditions in source code, and wrapping each so that it can be switched off."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

HOOK = "__guard__"
_EXPLANATION = re.compile(r"# untestable: \S")


@dataclass(frozen=True)
class Guard:
    path: Path
    line: int
    text: str
    passing: bool | None  # the value that lets the rewrite go on; None if there is no telling
    is_explained: bool  # a comment says why no test can tell it from its absence

    def __str__(self) -> str:
        verb = "flipped" if self.passing is None else "dropped"
        return f"{self.path}:{self.line}: {verb}: {self.text}"


class Instrumenter(ast.NodeTransformer):
    """Turns each condition `c` into `__guard__(number, c)`, and lists it under that number."""

    def __init__(self, path: Path, text: str, guards: list[Guard]) -> None:
        self._path, self._lines, self._guards = path, text.split("\n"), guards

    def visit_If(self, node: ast.If) -> ast.If:
        if ast.unparse(node.test) == "TYPE_CHECKING":
            return node
        node.body = [self.visit(each) for each in node.body]
        node.orelse = [self.visit(each) for each in node.orelse]
        node.test = self._wrap(node.test, False if _refuses(node.body[0]) else None)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.IfExp:
        passing = True if _is_nothing(node.orelse) else False if _is_nothing(node.body) else None
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        node.test = self._wrap(node.test, passing)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        """Elsewhere, as in a predicate's result, each part of an `and` is a guard."""
        return self._wrap(node, True) if isinstance(node.op, ast.And) else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        return node

    def _wrap(self, test: ast.expr, passing: bool | None) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            is_and = isinstance(test.op, ast.And)
            if passing is is_and or (passing is None and is_and):
                test.values = [self._wrap(part, is_and) for part in test.values]
                return test
        negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
        if negated and passing is not None and isinstance(test.operand, ast.BoolOp):
            test.operand = self._wrap(test.operand, not passing)
            return test
        explained = self._is_explained(test)
        self._guards.append(Guard(self._path, test.lineno, ast.unparse(test), passing, explained))
        call = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(len(self._guards) - 1), test], [])
        return ast.fix_missing_locations(ast.copy_location(call, test))

    def _is_explained(self, test: ast.expr) -> bool:
        above, own = self._lines[test.lineno - 2], self._lines[test.lineno - 1 : test.end_lineno]
        return bool(_EXPLANATION.match(above.strip())) or any(map(_EXPLANATION.search, own))


def _refuses(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return statement.value is None or _is_nothing(statement.value)
    if isinstance(statement, ast.Expr):
        return ast.unparse(statement).startswith("b.decline(")
    return isinstance(statement, ast.Raise | ast.Continue)


def _is_nothing(value: ast.expr) -> bool:
    return ast.unparse(value) in ("None", "False", "[]")
