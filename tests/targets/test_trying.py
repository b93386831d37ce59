"""--try-target, with no runtime but onnxruntime."""

import sys

import numpy as np
import onnx
import pytest
from command_line import command, finished, python, write
from helpers import parse

import onnxfold
from onnxfold._base.options import TARGETS
from onnxfold._targets import is_installed
from onnxfold._verify.judging.gaps import measure_in_target
from onnxfold._verify.judging.tolerances import Tolerance
from onnxfold._verify.running.target_runtime import Runtime

SINE = "(float[N,3] x) => (float[N,3] y) { y = Sin(x) }"


def test_a_runner_says_how_to_install_its_runtime_and_imports_no_target():
    script = f"""import sys; from onnxfold._targets import runner_named
assert all("pip install" in runner_named(name).INSTALL for name in {TARGETS})
print(*sys.modules)"""
    loaded = finished(python("-c", script)).out.split()
    assert "onnxfold._targets.ncnn.runner" in loaded
    assert not {"onnxfold._targets.target", "onnxfold._transforms", "ncnn"}.intersection(loaded)


def test_a_target_that_is_installed_is_tried_by_default(monkeypatch, tmp_path):
    monkeypatch.setattr("onnxfold._targets.is_installed", is_installed)
    trial = onnxfold.simplify(parse(SINE), target="onnxruntime").report.trial
    assert (trial.verdict, trial.runs) == ("agrees", 1)
    assert trial.inference_seconds > 0
    path = write(tmp_path / "m.onnx", parse(SINE))
    for flag in ("--no-try-target", "--no-verify"):
        assert (
            "This is a forecast for version" in command(path, "--target", "onnxruntime", flag).out
        )


def test_a_failure_by_default_is_a_sure_blocker_and_no_error(monkeypatch, tmp_path):
    monkeypatch.setattr("onnxfold._targets.is_installed", is_installed)
    path = write(tmp_path / "m.onnx", parse(SINE.replace("Sin", "vendor.Odd")))
    ran = command(path, tmp_path / "out.onnx", "--target", "onnxruntime")
    assert ran.code == 0
    assert "has 1 blocker" in ran.out
    assert (tmp_path / "out.blockers" / "1-Odd.onnx").exists()


def test_a_runtime_that_does_not_start_leaves_a_forecast(tmp_path, monkeypatch):
    (tmp_path / "tract.py").write_text("raise ImportError('it needs another processor')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr("onnxfold._targets.is_installed", is_installed)
    assert onnxfold.simplify(parse(SINE), target="tract").report.trial is None


def test_a_trial_is_reported(tmp_path):
    path, page = write(tmp_path / "m.onnx", parse(SINE)), tmp_path / "report.html"
    ran = command(path, "--target", "onnxruntime", "--try-target", "--report", page)
    assert ran.code == 0
    assert "outputs agree with the original" in " ".join(ran.out.split())
    assert "Tried in onnxruntime" in page.read_text("utf-8")


def test_random_outputs_are_not_compared():
    model = parse(SINE.replace("Sin", "RandomNormalLike"))
    trial = onnxfold.simplify(model, target="onnxruntime", try_target=True).report.trial
    assert (trial.verdict, trial.failed) == ("runs", False)


def test_a_model_that_the_original_cannot_judge_is_still_loaded():
    with pytest.raises(onnxfold.TargetError, match=r"not loaded.*Odd"):
        onnxfold.simplify(
            parse(SINE.replace("Sin", "vendor.Odd")), target="onnxruntime", try_target=True
        )


def test_a_runtime_that_is_missing_is_named_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "tract.py").write_text("raise ModuleNotFoundError('No module named tract')")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with pytest.raises(onnxfold.OptionError, match="pip install tract"):
        onnxfold.simplify(tmp_path / "none.onnx", target="tract", try_target=True)


ENDLESS = """(float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop(, go, x) <body = b(int64 i, bool c, float[1] v) => (bool d, float[1] w) {
        d = Identity(c)   w = Sin(v) }> }"""


def test_a_runtime_that_hangs_is_stopped_and_serves_the_next_model():
    with Runtime("onnxruntime") as runtime:
        onnx.save(parse(ENDLESS), path := runtime.folder / "m.onnx")
        outcome = runtime.attempt(path, [{"x": np.ones(1, np.float32)}], ["y"], 0.5)
        assert "more than 0.5 s" in outcome.message
        onnx.save(parse(SINE), path)
        outcome = runtime.attempt(path, [{"x": np.zeros((1, 3), np.float32)}], ["y"], 60)
        assert outcome.outputs[0][0].tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("expected", "actual", "agrees"),
    [
        (np.int64([[1, 2]]), np.float32([1, 2]), True),
        (np.int64([1, 2]), np.float32([1, 2.5]), False),
        (np.float32([[1, 2], [3, 4]]), np.float32([1, 2, 3, 4]), False),
        (np.float32([100, 1]), np.float64([100, 1.05]), True),
        (np.float32([-1e9, 1, 1]), np.float32([-1e9, 1, 3]), False),
        (np.zeros((0, 4), np.int64), np.zeros(0, np.float32), True),
    ],
)
def test_only_what_a_runtime_cannot_say_is_forgiven(expected, actual, agrees):
    assert measure_in_target(expected, actual, Tolerance(default=1e-3)).is_close == agrees
