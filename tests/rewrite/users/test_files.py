"""Files of rules, as the command reads them."""

from pathlib import Path

import onnx
import pytest
from command_line import assert_refused, command, write
from helpers import model_of, ops, unverified

import onnxfold

HEAD = "from onnxfold.rewrite import op, rewrite\n"
RULE = "@rewrite(lambda x: op.Neg(x))\ndef mine(b, x):\n    return b.Mul(x, -1)\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("m.onnx", model_of("float[4] x", "y = Neg(x)"))


def with_rules(text, encoding="utf-8"):
    Path("rules.py").write_bytes(text.encode(encoding))
    return command("--rules", "rules.py", "m.onnx", "o.onnx", "--no-verify")


def test_a_file_as_windows_saves_it_is_run():
    assert with_rules(f"# Größe\n{HEAD}{RULE}".replace("\n", "\r\n"), "utf-8-sig").code == 0
    assert ops(onnx.load("o.onnx")) == ["Mul"]


def test_a_file_may_import_its_neighbour(tmp_path, monkeypatch):
    Path("neighbour_of_rules.py").write_text(HEAD + RULE)
    Path("rules.py").write_text("from neighbour_of_rules import mine")
    monkeypatch.chdir(tmp_path.parent)
    assert ops(unverified(tmp_path / "m.onnx", rules=tmp_path / "rules.py").model) == ["Mul"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "def mine(:\n", "rules.py:2: SyntaxError"),
        (RULE, "rules.py:1: NameError"),
        (HEAD + "raise SystemExit\n", "rules.py:2: SystemExit"),
        (HEAD + RULE.replace("(lambda x: op.Neg(x))", ""), "needs a pattern in brackets"),
        (HEAD + "def mine(b, x): ...\n", "defines no rule"),
        (HEAD + RULE + RULE, "rules.py:6: There is a rule 'mine' at rules.py:3"),
    ],
)
def test_a_bad_file_is_refused(text, cause):
    assert_refused(with_rules(text), cause)
    assert not Path("o.onnx").exists()


def test_two_files_may_not_share_a_name():
    for name in ("a.py", "b.py"):
        Path(name).write_text(HEAD + RULE)
    assert_refused(command("m.onnx", "--rules", "a.py", "b.py"), "b.py:2", "at a.py:2")


def test_a_missing_file_is_named():
    assert_refused(command("m.onnx", "--rules", "gone.py"), "Cannot read the rules gone.py")


@pytest.mark.parametrize("rules", ["rules.txt", len, 3])
def test_what_is_no_rule_is_refused(rules):
    with pytest.raises(onnxfold.OptionError, match=r"Give a \.py file, or a rule"):
        unverified("m.onnx", rules=rules)


def test_the_file_is_not_written_over():
    Path("rules.py").write_text(HEAD + RULE)
    with pytest.raises(onnxfold.OutputError, match="reads that file"):
        unverified("m.onnx", rules="rules.py").save("rules.py")
