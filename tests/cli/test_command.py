"""The command as a whole: its files, its help and its exit codes."""

import re
from pathlib import Path

import onnx
import pytest
from command_line import (
    ROOT,
    assert_refused,
    command,
    contents,
    finished,
    input_shapes,
    python,
    too_large_to_run,
    write,
)
from helpers import FIXTURES, ops

import onnxfold


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("m.onnx")


def test_the_main_job():
    ran = command(FIXTURES / "gru_spotter.onnx", "out.onnx", "--input-shape", "audio:5,1,20")
    assert (ran.code, ran.err) == (0, "")
    assert "verified" in ran.out.lower()
    assert input_shapes("out.onnx") == {"audio": [5, 1, 20]}
    assert "Shape" not in ops(onnx.load("out.onnx"))


@pytest.mark.parametrize(
    ("given", "written"),
    [("a b/v1.2.onnx", "a b/v1.2.folded.onnx"), ("plain", "plain.folded.onnx")],
)
def test_the_default_output_is_beside_the_model(given, written):
    assert command(write(given)).code == 0
    assert ops(onnx.load(written)) == ["MatMul"]


def test_the_output_may_be_the_input():
    assert command("m.onnx", "m.onnx").code == 0
    assert ops(onnx.load("m.onnx")) == ["MatMul"]


def test_quiet_and_verbose():
    assert command("m.onnx", "--quiet") == (0, "", "")
    assert "drop-identity" in command("m.onnx", "--verbose").out
    assert "drop-identity" not in command("m.onnx").out


@pytest.mark.parametrize("flags", ["--version", "--help", "hook --help", "compare -h"])
def test_help_and_version_load_no_heavy_package(flags):
    ran = finished(python("-X", "importtime", "-m", "onnxfold", *flags.split()))
    loaded = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert ran.code == 0
    assert "onnxfold" in ran.out
    assert "typer" in loaded
    assert not loaded & {"onnx", "onnxruntime", "numpy"}


@pytest.mark.parametrize("flag", ["--version", "-V", "-v"])
def test_version(flag):
    assert command(flag) == (0, f"onnxfold {onnxfold.__version__}\n", "")


def test_no_arguments_show_the_help_but_fail():
    ran = command()
    assert ran.code == 2
    assert all(part in ran.out for part in ("Examples", "Shapes", "Verification"))
    assert "<bool>" not in ran.out.replace("<bool>", "", 1)  # typer's own --help keeps it
    assert "check_n" not in ran.out.lower()


def test_a_refusal_in_strict_mode_is_a_finding():
    write("odd.onnx", too_large_to_run())
    assert command("odd.onnx", "--strict").code == 1
    assert not Path("odd.folded.onnx").exists()
    ran = command("odd.onnx", "--quiet")
    assert ran.code == 0
    assert "not verified" in ran.err.lower()


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("m.onnx out.onnx --input-shape X:1,32", ["'X'", "'x'"]),
        ("m.onnx out.onnx --input-shape x:1,1,32", ["2", "3"]),
        ("m.onnx out.onnx --input-shape x:1,31", ["MatMul", "31", "32"]),
        ("m.onnx out.onnx --dim bacth=1", ["'bacth'", "'batch'"]),
        ("m.onnx out.onnx --skip dead-cod", ["dead-code"]),
        ("m.onnx out.onnx --opset 0", ["opset"]),
        ("m.onnx out.onnx --rtol nan", ["rtol"]),
        ("m.onnx out.onnx --strict --no-verify", ["Strict"]),
        ("m.onnx out.onnx --quit", ["--quit", "--help"]),
        ("m.onnx out.onnx third.onnx", ["More than two files"]),
        ("m.onnx out.onnx -o other.onnx", ["other.onnx"]),
        ("m.onnx nowhere/out.onnx", ["folder"]),
        ("lost.onnx out.onnx", ["lost.onnx"]),
        ("out.onnx", ["not an ONNX model"]),
        (".", ["file"]),
        ("--quiet", ["Missing"]),
        ("--keep Conv model.pb", ["Missing", "before the flags"]),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(line, parts):
    Path("out.onnx").write_text("old")
    before = contents(".")
    assert_refused(command(*line.split()), *parts)
    assert contents(".") == before


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_a_bug_is_one_line_that_says_where(flags, monkeypatch):
    monkeypatch.setattr("onnxfold._driver.api.simplify_model", lambda *_, **__: 1 / 0)
    ran = command("m.onnx", *flags)
    assert ran.code == 2
    assert re.fullmatch(r"error: .* at _cli/\w+\.py:\d+ with ZeroDivisionError.*\n", ran.err)


@pytest.mark.parametrize(("words", "page"), [([], "command.md"), (["hook"], "hook.md")])
def test_the_manual_names_every_flag_in_the_help(words, page):
    helped = finished(python("-m", "onnxfold", *words, "--help", env={"COLUMNS": "200"})).out
    flags = set(re.findall(r"--[a-z][a-z-]+", helped)) - {"--help"}
    manual = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert "--quiet" in flags
    assert flags <= set(re.findall(r"--[a-z][a-z-]+", manual))
