"""The mutation tool finds a file's guards, their explanations and the tests that mirror it."""

import ast
from pathlib import Path

from tools.mirror import mirror_of
from tools.mutate.guards import Instrumenter

SOURCE = """
def rule(node):
    if node.plain or node.odd:  # a comment
        return None
    if node.empty:  # untestable: only a shortcut
        return None
    if node.after:
        return None
    # untestable: only a malformed model gets here
    if node.broken:
        return None
    if node.unsaid:  # untestable:
        return None
    return node
"""


def test_a_guard_is_explained_only_by_its_own_comment_with_a_reason():
    guards = []
    Instrumenter(Path("rule.py"), SOURCE, guards).visit(ast.parse(SOURCE))
    assert {guard.text for guard in guards if guard.is_explained} == {"node.empty", "node.broken"}
    assert [guard.passing for guard in guards] == [False] * 6


def test_the_mirror_of_a_file_and_of_a_folder():
    assert mirror_of("onnxfold/_shapes/ops/ml.py") == Path("tests/shapes/ops/test_ml.py")
    assert mirror_of("onnxfold/_transforms/fuse") == Path("tests/transforms/fuse")
