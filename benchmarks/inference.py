"""Whether a simplified model runs as fast as its original: python -m benchmarks inference."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from onnxfold._targets.openvino import runner as openvino_runner

from .cases import CACHE, Case
from .processes import command, measure

Feed = dict[str, np.ndarray]
Run = Callable[[], object]

_SECONDS, _MIN_ROUNDS = 3.0, 9
# Piper's are noise, length and noise again: without noise, each run does the same work.
_FIXED = {"scales": [0, 1, 0], "speed": [1], "input_lengths": [12]}


def sample(model: Path, shapes: dict[str, list[int]]) -> Feed:
    random, feed = np.random.default_rng(0), {}
    for value in onnx.load(model, load_external_data=False).graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if value.name in _FIXED:
            feed[value.name] = np.array(_FIXED[value.name], dtype)
        elif value.name in shapes:
            floats = random.random(shapes[value.name])
            feed[value.name] = (floats if dtype.kind == "f" else np.ceil(floats)).astype(dtype)
    return feed


def in_onnxruntime(model: Path, feed: Feed, optimize: bool = True) -> Run:
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return partial(onnxruntime.InferenceSession(model, options).run, None, feed)


def in_openvino(model: Path, feed: Feed) -> Run:
    openvino_runner.start()  # which keeps it from reporting usage
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return partial(request.infer, feed)


def times_in_turns(runs: Sequence[Run]) -> tuple[float, list[float]]:
    """Return the seconds of the first run, and the times of the others over its time.

    Each is the median over rounds in which all take turns.
    """

    def seconds(run: Run) -> float:
        started = time.perf_counter()
        run()
        return time.perf_counter() - started

    for run in runs:
        run()
    rounds, deadline = [], time.perf_counter() + _SECONDS
    while len(rounds) < _MIN_ROUNDS or time.perf_counter() < deadline:
        rounds.append([seconds(run) for run in runs])
    first, *others = np.transpose(rounds)
    return statistics.median(first), [statistics.median(each / first) for each in others]


def run_time_ratio(original: Path, result: Path, feed: Feed, optimize: bool) -> float:
    runs = [in_onnxruntime(model, feed, optimize) for model in (original, result)]
    return times_in_turns(runs)[1][0]


def inference_row(case: Case, peers: Sequence[str], time_limit: float) -> dict[str, float]:
    """Time the original and each tool's result. What a runtime cannot run has no figure."""
    runtimes = {"onnxruntime": in_onnxruntime}
    if find_spec("openvino"):
        runtimes["OpenVINO"] = in_openvino
    feed, figures = sample(case.locate(), case.sample), {}
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        models = {"original": _pinned(case, Path(folder, "original.onnx"))}
        for tool in ("onnxfold", *peers):
            target = Path(folder, f"{tool}.onnx")
            if measure(command(tool, case.locate(), target, case.pins), time_limit):
                models[tool] = target
        for name, load in runtimes.items():
            runs = {
                tool: run for tool, path in models.items() if (run := _working(load, path, feed))
            }
            if "original" in runs:
                seconds, ratios = times_in_turns([*runs.values()])
                figures[f"{name}: original, ms"] = 1000 * seconds
                for tool, ratio in zip([*runs][1:], ratios, strict=True):
                    figures[f"{name}: {tool} / original"] = ratio
    return figures


def _pinned(case: Case, path: Path) -> Path:
    """Give the original the same pins and nothing else, since pins change what a runtime fuses."""
    if not case.pins:
        return case.locate()
    model = onnx.load(case.locate())
    for value in (value for value in model.graph.input if value.name in case.pins):
        for dim, size in zip(value.type.tensor_type.shape.dim, case.pins[value.name], strict=True):
            dim.dim_value = size
    onnx.save(model, path)
    return path


def _working(load: Callable[[Path, Feed], Run], model: Path, feed: Feed) -> Run | None:
    try:
        run = load(model, feed)
        run()
    except Exception as error:  # the runtimes' exceptions share no base class
        print(f"{model.name} does not run {load.__name__.replace('_', ' ')}: {error}"[:200])
        return None
    return run
