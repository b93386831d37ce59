"""Whether a simplified model runs as fast as its original."""

import statistics
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

_SECONDS, _MIN_ROUNDS = 3.0, 9
# Piper's are noise, length and noise again: without noise, each run does the same work.
_FIXED = {"scales": [0, 1, 0], "speed": [1], "input_lengths": [12]}


def sample(model: Path, shapes: dict[str, list[int]]) -> dict[str, np.ndarray]:
    random, feed = np.random.default_rng(0), {}
    for value in onnx.load(model, load_external_data=False).graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if value.name in _FIXED:
            feed[value.name] = np.array(_FIXED[value.name], dtype)
        elif value.name in shapes:
            floats = random.random(shapes[value.name])
            feed[value.name] = (floats if dtype.kind == "f" else np.ceil(floats)).astype(dtype)
    return feed


def run_time_ratio(
    original: Path, result: Path, feed: dict[str, np.ndarray], optimize: bool
) -> float:
    """The median over rounds in which the two take turns, on one thread."""
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    before, after = (onnxruntime.InferenceSession(path, options) for path in (original, result))

    def seconds(session: onnxruntime.InferenceSession) -> float:
        started = time.perf_counter()
        session.run(None, feed)
        return time.perf_counter() - started

    ratios, deadline = [], time.perf_counter() + _SECONDS
    while len(ratios) <= _MIN_ROUNDS or time.perf_counter() < deadline:
        ratios.append(seconds(after) / seconds(before))
    return statistics.median(ratios[1:])  # the first round warms both up
