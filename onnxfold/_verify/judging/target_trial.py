"""`--try-target`: holding what a result gives in its real runtime to the original's outputs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.options import Feed, Options
from ..._graph import Model, Node, Value, dtypes, extract, is_random
from ..._graph.op_kinds import SHAPE_OPS
from ..._report.results import TargetTrial
from ..._runtime import RunError
from ..._shapes import Propagator, declare_facts
from ..._storage import Layout
from ..running.copies import by_name
from ..running.runnable import Outputs, Runnable
from ..running.target_runtime import Runtime
from .gaps import measure_in_target
from .reference import Example
from .tolerances import Tolerance, in_target

_SECONDS = 1800  # to load, and again to run; TensorRT takes many minutes over a large model
_MAX_RUNS = 48  # to find the node at fault


def try_in(
    runtime: Runtime, model: Model, layout: Layout, examples: Sequence[Example], options: Options
) -> TargetTrial:
    """Run the examples that have the shapes of the first. They may lack outputs to expect."""
    trial = partial(TargetTrial, version=runtime.version)
    examples = [each for each in examples if _shapes(each.feed) == _shapes(examples[0].feed)]
    feeds = [{v.name: each.feed[v.name] for v in model.inputs} for each in examples]
    names = [output.name for output in model.graph.declared_outputs]
    layout.save(path := runtime.folder / "model.onnx")
    stage, message, runs = runtime.attempt(path, feeds, names, _SECONDS)
    if stage == "built":
        return trial("builds", "It parses and builds. It was not run.")
    if stage != "ran":
        return trial("fails", f"It is {stage}: {message}")
    if not examples[0].outputs or any(map(is_random, model.graph.walk())):
        return trial("runs", "It runs, but the original gives nothing to compare it with.")
    tolerance = Tolerance(options.rtol, options.atol).with_rtol_for_both(otherwise=in_target(model))
    for feed, example, actual in zip(feeds, examples, runs, strict=True):
        if difference := _disagreement(names, example.outputs, actual, tolerance):
            node = _first_wrong_node(runtime, model, feed, options.custom_ops, tolerance)
            where = f" The first node whose values differ is {node}." if node else ""
            return trial("differs", difference + where, node=node.label if node else None)
    return trial("agrees", "It runs, and its outputs agree with the original's.")


def _disagreement(
    names: Sequence[str], expected: Outputs, actual: Outputs, tolerance: Tolerance
) -> str | None:
    """Say how the outputs of one run in another runtime are wrong, if they are."""
    if len(actual) != len(expected):
        return f"It gives {len(actual)} outputs instead of {len(expected)}."
    for name, wanted, got in zip(names, expected, actual, strict=True):
        if not (gap := measure_in_target(wanted, got, tolerance)).is_close:
            return f"The output '{name}' {gap}."
    return None


def _shapes(feed: Feed) -> dict[str, Any]:
    return {name: np.shape(each) if hasattr(each, "shape") else None for name, each in feed.items()}


def _first_wrong_node(
    runtime: Runtime, model: Model, feed: Feed, libraries: Sequence[Path], tolerance: Tolerance
) -> Node | None:
    """Bisect over starts of the model. Giving out all values would change what a runtime fuses."""
    nodes = list(model.graph)

    def is_wrong_by(position: int) -> bool | None:
        """Return None if the model does not run when it is cut there."""
        start = _start_of(model, nodes[: position + 1])
        Layout(start).save(path := runtime.folder / "start.onnx")
        given = {value.name: feed[value.name] for value in start.inputs}
        try:
            (expected,) = Runnable(start, libraries, path).run([given])
        except RunError:
            return None
        names = [output.name for output in start.graph.declared_outputs]
        runs = runtime.attempt(path, [given], names, _SECONDS).outputs
        return bool(_disagreement(names, expected, runs[0], tolerance)) if runs else None

    suspects, culprit = list(range(len(nodes))), None
    for _ in range(_MAX_RUNS):
        if not suspects:
            break
        middle = len(suspects) // 2
        is_wrong = is_wrong_by(suspects[middle])
        if is_wrong is None:
            del suspects[middle]
        elif is_wrong:
            suspects, culprit = suspects[:middle], nodes[suspects[middle]]
        else:
            suspects = suspects[middle + 1 :]
    return None if suspects else culprit


def _start_of(model: Model, nodes: Sequence[Node]) -> Model:
    """Return these nodes as a model, which gives the tensors that they make for the rest."""
    inside = {inner for node in nodes for inner in node.walk()}
    inside |= {graph.exit for node in list(inside) for graph in node.subgraphs}
    read = {value for node in nodes for value in node.reads()}

    def leaves(value: Value) -> bool:
        is_data = value.fact.dtype in dtypes.NATIVE and not value.made_by(*SHAPE_OPS)
        return is_data and not inside.issuperset(value.users)

    inputs = by_name(value for value in model.inputs if value in read)
    outputs = by_name(value for node in nodes for value in node.outputs if leaves(value))
    start = extract(nodes, inputs, outputs, model.header)
    Propagator(start).infer_graph(start.graph)
    declare_facts(start, name_sizes=False)
    return start
