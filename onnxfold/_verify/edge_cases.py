"""Judging an empty batch or a NaN, on which onnxruntime does not always keep to ONNX."""

from collections import Counter
from dataclasses import replace

from .._base.options import Checks, Feed
from .._graph import Model
from .._runtime import RunError
from .closeness import measure
from .reference import Trial
from .slices import WHOLE_BYTES, weight_bytes
from .subjects import Outcome, Subject

# onnxruntime's kernels for these refuse an empty batch, which ONNX allows.
_REFUSE_EMPTY = ("Attention",)


def refuses_empty_batch(candidate: Model, original: Model) -> bool:
    """Whether the candidate got such an op, which happens only where the user asked for it."""
    new, old = (Counter(node.op for node in m.graph.walk()) for m in (candidate, original))
    return any(new[op] > old[op] for op in _REFUSE_EMPTY)


def is_confirmed(original: Subject, other: Subject, trial: Trial, index: int) -> bool:
    """Whether onnx's reference evaluator gives the original's output too, and sees a difference."""
    if weight_bytes(original.model) > WHOLE_BYTES:
        return False
    old, new = (_evaluated(subject, trial.feed) for subject in (original, other))
    if isinstance(old, RunError) or isinstance(new, RunError):
        return False
    name = original.model.graph.ports[index].name
    place = [port.name for port in other.model.graph.ports].index(name)
    return _agree(old[index], trial.outputs[index]) and not _agree(old[index], new[place])


def _evaluated(subject: Subject, feed: Feed) -> Outcome:
    try:
        return replace(subject.like(subject.model), in_evaluator=True).run([feed])[0]
    except RunError as error:
        return error


def _agree(expected: object, actual: object) -> bool:
    return measure(expected, actual, Checks()).close
