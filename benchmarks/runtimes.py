"""How many of the zoo's models each real runtime loads and runs, with the original's outputs."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from onnxfold import OptionError
from onnxfold._targets.own_runners import Command
from onnxfold._verify.judging.gaps import measure_in_target
from onnxfold._verify.judging.tolerances import Tolerance
from onnxfold._verify.running.target_runtime import Runtime

from .cases import CACHE, ZOO
from .processes import command, measure

RUNTIMES = (
    *("openvino", "opencv", "mnn", "tensorrt-rtx", "tract", "tvm", "opencv4", "ncnn"),
    "old-opencv",
)
OLD_OPENCV = "4.6.0.66"  # Debian 12's, for which there is no table
_TOLERANCE = Tolerance(default=2e-4)
_SECONDS = 900


def print_counts(names: Sequence[str]) -> None:
    """Print a row for each runtime, and then the pairs that fail with a target."""
    print("| Runtime | onnxsim | onnxfold | `--target`, table alone | `--target` |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder, failed = Path(scratch), []
        plain = [_written(folder / tool, tool) for tool in ("onnxsim", "onnxfold")]
        for name, runtime, table, trial in _runtimes(names):
            forecast = _written(folder / name / "table", "onnxfold", *table)
            tried = _written(folder / name / "tried", "onnxfold, verifying", *trial)
            with runtime:
                works = [
                    {model for model, path in results.items() if _runs(runtime, model, path)}
                    for results in (*plain, forecast, tried)
                ]
            counts = " | ".join(str(len(each)) for each in works)
            print(f"| {name} {runtime.version} | {counts} |", flush=True)
            failed += [f"{model.stem} on {name}" for model in ZOO if model not in works[-1]]
    print(f"\nOf {len(ZOO)} models. These fail with a target: {', '.join(failed)}.")


def _runtimes(names: Sequence[str]) -> Iterator[tuple[str, Runtime, list[str], list[str]]]:
    """Yield each runtime that is installed, with the flags for its table and for a trial."""
    for name in names:
        if name == "old-opencv":
            words = [sys.executable, str(Path(__file__).with_name("old_opencv.py")), _old_opencv()]
            table = ["--target", "opencv4"]
            trial = [*table, "--target-command", shlex.join(words)]
            yield f"opencv-{OLD_OPENCV}", Runtime(Command(words, CACHE)), table, trial
            continue
        try:
            yield name, Runtime(name), ["--target", name], ["--target", name]
        except OptionError as error:
            print(error, file=sys.stderr)


def _old_opencv() -> str:
    folder = CACHE / "old-opencv"
    if not folder.exists():
        packages = ("numpy<2", f"opencv-python-headless=={OLD_OPENCV}")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        subprocess.run([*pip, *packages], check=True)
    return str(folder)


def _written(folder: Path, tool: str, *flags: str) -> dict[Path, Path]:
    """Simplify each model at its pins. The exit code does not count, only the file."""
    folder.mkdir(parents=True)
    for model, pins in ZOO.items():
        measure([*command(tool, model, folder / model.name, pins), *flags], _SECONDS)
    return {model: path for model in ZOO if (path := folder / model.name).exists()}


def _runs(runtime: Runtime, original: Path, result: Path) -> bool:
    """A runtime that cannot run without a GPU counts if it builds."""
    feed = dict(np.load(original.with_suffix(".npz")))
    names = [each.name for each in onnx.load(original).graph.output]
    outcome = runtime.attempt(result, [feed], names, _SECONDS)
    runtime.stop()  # a failure may have corrupted its heap
    if outcome.stage != "ran":
        return outcome.stage == "built"
    expected = onnxruntime.InferenceSession(original).run(names, feed)
    pairs = zip(expected, outcome.outputs[0], strict=True)
    return all(measure_in_target(*pair, _TOLERANCE).is_close for pair in pairs)
