"""How many planted faults verification catches, of those that truly change the outputs."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

import onnxfold

from .cases import ROOT
from .planting import FLAGS, PLANTERS, Planted

_CHANGE = 1e-3  # of an output's largest magnitude
_TRIES = 12  # for each fault that is wanted, since most do not load or change nothing


class Victim(NamedTuple):
    feed: Callable[[np.random.Generator, int], dict[str, np.ndarray]]  # written for this model
    axis: int  # of the first input, which the feed's size is for
    sizes: tuple[int, ...]
    share: float = 1  # of the faults; less for a slow model


def _floats(random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.random(shape, np.float32)


def _tokens(random: np.random.Generator, length: int) -> dict[str, np.ndarray]:
    past, parts = length % 7, itertools.product(range(8), ("key", "value"))
    mask = np.ones((2, past + length), np.int64)
    mask[1, -1] = 0
    caches = {f"past.{n}.{part}": _floats(random, 2, 2, past, 8) for n, part in parts}
    return {"input_ids": random.integers(128, size=(2, length)), "attention_mask": mask, **caches}


def _pixels(random: np.random.Generator, height: int) -> dict[str, np.ndarray]:
    return {"input_tensor": random.integers(256, size=(2, height, 80, 3), dtype=np.uint8)}


VICTIMS = {
    "resnet50": Victim(lambda r, n: {"image": _floats(r, 2, 3, n, 96)}, 2, (64, 75, 128)),
    "gru_spotter": Victim(lambda r, n: {"audio": _floats(r, n, 3, 20)}, 0, (1, 30, 100)),
    "tf_detector": Victim(_pixels, 1, (48, 61, 128)),
    "qwen_kv_cache": Victim(_tokens, 1, (2, 7, 40), 0.25),
    "mask_rcnn": Victim(lambda r, n: {"image": _floats(r, 3, n, 160)}, 1, (75, 120, 200), 0.25),
}


def _feeds(victim: Victim, planted: Planted) -> Iterator[dict[str, np.ndarray]]:
    """They know where the fault hides, which verification does not."""
    random, near = np.random.default_rng(0), planted.threshold
    has_flags = any(value.name in FLAGS for value in planted.original.graph.input)
    for size in (near, near + 1, near - 1) if near else victim.sizes:
        for first in (True, False) if has_flags else (None,):
            flags = zip(FLAGS, map(np.array, (first, True)), strict=True) if has_flags else ()
            yield victim.feed(random, size) | dict(flags)


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _differ(expected: np.ndarray, actual: np.ndarray) -> bool:
    if expected.shape != actual.shape or expected.dtype.kind != "f":
        return not np.array_equal(expected, actual)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return not np.allclose(actual, expected, rtol=0, atol=_CHANGE * scale, equal_nan=True)


def changes_outputs(victim: Victim, planted: Planted, plain: object) -> bool:
    """A fault that stops the model counts as no change, since it is too easy to catch."""
    try:
        after = _session(planted.faulty)
        before = plain or _session(planted.original)
        runs = ((before.run(None, f), after.run(None, f)) for f in _feeds(victim, planted))
        return any(any(map(_differ, *pair)) for pair in runs)
    except Exception:  # onnxruntime's have no base class of their own
        return False


def true_faults(name: str, kind: str, count: int) -> Iterator[Planted]:
    model, victim = onnx.load(ROOT / "fixtures" / f"{name}.onnx"), VICTIMS[name]
    model.ir_version = max(model.ir_version, 4)
    random, plain, seen = Random(f"{name} {kind}"), _session(model), set()
    for _ in range(count * _TRIES):
        planted = PLANTERS[kind](model, random, victim.axis)
        if planted is None or planted.where in seen:
            continue
        seen.add(planted.where)
        if changes_outputs(victim, planted, plain if planted.original is model else None):
            yield planted


def print_catches(count: int) -> None:
    planted, caught, misses = Counter(), Counter(), []
    for name, kind in itertools.product(VICTIMS, PLANTERS):
        wanted = math.ceil(count * VICTIMS[name].share)
        for fault in itertools.islice(true_faults(name, kind, wanted), wanted):
            found = onnxfold.compare(fault.original, fault.faulty).verification
            planted[kind] += 1
            caught[kind] += found.verdict == "differs"
            if found.verdict != "differs":
                misses.append(f"- Missed in {name}, {fault.where}. {found.reason}")
    print("| kind | faults | caught | share |\n|---|--:|--:|--:|")
    planted["all"], caught["all"] = planted.total(), caught.total()
    for kind, total in planted.items():
        print(f"| {kind} | {total} | {caught[kind]} | {caught[kind] / total:.1%} |")
    print("", *misses, sep="\n", flush=True)
