"""A user's command as the runtime."""

import shlex
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from command_line import assert_refused, command, write
from helpers import parse

from onnxfold._targets.own_runners import Command
from onnxfold._verify.running.target_runtime import Runtime

NEGATION = parse("(float[2] file) => (float[2] y) { y = Neg(file) }")
FEED = {"file": np.float32([1, 2])}


def attempt(script, folder, seconds=60):
    with Runtime(Command([sys.executable, "-S", "-c", script], folder)) as runtime:
        return runtime.attempt(runtime.folder / "m.onnx", [FEED], ["y"], seconds)


def test_a_command_runs_in_the_users_folder_with_no_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my runner.py").write_text("""import sys, numpy as np
assert sys.argv[1:3] == ["$HOME;", "*"]
np.savez(sys.argv[5], y=-np.load(sys.argv[4])["file"])""")
    line = f"{shlex.quote(sys.executable)} 'my runner.py' $HOME; *"
    ran = command(write(tmp_path / "m.onnx", NEGATION), "--target-command", line)
    assert ran.code == 0
    assert "outputs agree" in " ".join(ran.out.split())


def test_a_command_that_writes_nothing_only_builds(tmp_path):
    assert attempt("pass", tmp_path).stage == "built"


def test_a_refusal_is_given_in_its_own_words(tmp_path):
    assert "no licence" in attempt("import sys; sys.exit('no licence')", tmp_path).message


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_a_command_that_hangs_is_killed(tmp_path):
    script = "import time\nwhile True: open('alive', 'w').close(); time.sleep(0.02)"
    assert "more than 1 s" in attempt(script, tmp_path, 1).message
    time.sleep(0.1)
    (tmp_path / "alive").unlink(missing_ok=True)
    time.sleep(0.2)
    assert not (tmp_path / "alive").exists()


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        (["no-such-program-here"], "no program 'no-such-program-here'"),
        (["'open"], "cannot be split"),
        ([" "], "is empty"),
        (["true", "--no-try-target"], "there to be tried"),
    ],
)
def test_a_bad_command_is_refused_before_any_work(flags, part):
    assert_refused(command("none.onnx", "--target-command", *flags), part)
