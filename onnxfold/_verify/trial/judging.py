"""Running a result in its target, and holding it to what the original gave in onnxruntime."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Checks, Feed
from ..._graph import Model, dtypes, is_random
from ..._graph.op_kinds import QUANTIZATION_OPS
from ..._report.results import TargetTrial
from ..._storage import Layout
from .agreement import disagreement
from .process import Runtime
from .search import first_wrong_node

_SECONDS = 1800  # to load, and again to run; TensorRT takes many minutes over a large model
# Another runtime sums in another order, and rounds quantised values the other way.
_TOLERANCE, _HALF_TOLERANCE, _QUANTIZED_TOLERANCE = 1e-3, 1e-2, 0.15


class Example(NamedTuple):
    feed: Feed
    expected: Sequence[Any] | None  # None if the original does not run


def try_in(
    runtime: Runtime, model: Model, layout: Layout, examples: Sequence[Example], checks: Checks
) -> TargetTrial:
    """The examples that have the shapes of the first are run."""
    trial = partial(TargetTrial, version=runtime.version)
    examples = [each for each in examples if _shapes(each.feed) == _shapes(examples[0].feed)]
    feeds = [{v.name: each.feed[v.name] for v in model.inputs} for each in examples]
    names = [port.name for port in model.graph.declared_outputs]
    layout.save(path := runtime.folder / "model.onnx")
    stage, message, runs = runtime.attempt(path, feeds, names, _SECONDS)
    if stage == "built":
        return trial("builds", "It parses and builds. It was not run.")
    if stage != "ran":
        return trial("fails", f"It is {stage}: {message}")
    if examples[0].expected is None or any(map(is_random, model.graph.walk())):
        return trial("runs", "It runs, but the original gives nothing to compare it with.")
    checks = checks if checks.rtol is not None else replace(checks, rtol=_tolerance(model))
    for feed, (_, expected), actual in zip(feeds, examples, runs, strict=True):
        if fault := _first_fault(names, expected or (), actual, checks):
            node = first_wrong_node(runtime, model, feed, checks, _SECONDS)
            where = f" The first node whose values differ is {node}." if node else ""
            return trial("differs", fault + where, node=node.label if node else None)
    return trial("agrees", "It runs, and its outputs agree with the original's.")


def _first_fault(
    names: Sequence[str], expected: Sequence[Any], actual: Sequence[Any], checks: Checks
) -> str | None:
    if len(actual) != len(expected):
        return f"It gives {len(actual)} outputs instead of {len(expected)}."
    for name, *pair in zip(names, expected, actual, strict=True):
        if fault := disagreement(pair[0], pair[1], checks):
            return f"The output '{name}' {fault}."
    return None


def _tolerance(model: Model) -> float:
    nodes = list(model.graph.walk())
    if any(
        node.op in QUANTIZATION_OPS and node.output.fact.dtype not in dtypes.FLOATS
        for node in nodes
    ):
        return _QUANTIZED_TOLERANCE
    is_half = any(v.fact.dtype == dtypes.FLOAT16 for node in nodes for v in node.outputs)
    return _HALF_TOLERANCE if is_half else _TOLERANCE


def _shapes(feed: Feed) -> dict[str, Any]:
    return {name: np.shape(each) if hasattr(each, "shape") else None for name, each in feed.items()}
