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
    "old-onnxruntime",
)
_OLD_PACKAGES = ("numpy<2", "onnxruntime==1.16.3")  # for which there is no table
_TOLERANCE = Tolerance(default=2e-4)
_SECONDS = 900


def print_counts(names: Sequence[str]) -> None:
    """Print a row for each runtime, with the models that fail there with a target."""
    print(f"| Runtime, of {len(ZOO)} models | onnxsim | onnxfold | with a target | which fail |")
    print("|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder = Path(scratch)
        plain = [_written(folder / tool, tool) for tool in ("onnxsim", "onnxfold")]
        for name, runtime, flags in _runtimes(names):
            fitted = _written(folder / name, "onnxfold, verifying", *flags)
            with runtime:
                works = [
                    {model for model, path in results.items() if _runs(runtime, model, path)}
                    for results in (*plain, fitted)
                ]
            counts = " | ".join(str(len(each)) for each in works)
            failed = ", ".join(model.stem for model in ZOO if model not in works[-1])
            print(f"| {name} {runtime.version or ''} | {counts} | {failed} |", flush=True)


def _runtimes(names: Sequence[str]) -> Iterator[tuple[str, Runtime, list[str]]]:
    """Yield each runtime that is installed, with the flags that make it the target."""
    for name in names:
        if name == "old-onnxruntime":
            script = Path(__file__).with_name("old_onnxruntime.py")
            words = [sys.executable, str(script), _old_packages()]
            yield name, Runtime(Command(words, CACHE)), ["--target-command", shlex.join(words)]
            continue
        try:
            yield name, Runtime(name), ["--target", name]
        except OptionError as error:
            print(error, file=sys.stderr)


def _old_packages() -> str:
    folder = CACHE / "old-onnxruntime"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        subprocess.run([*pip, *_OLD_PACKAGES], check=True)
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
