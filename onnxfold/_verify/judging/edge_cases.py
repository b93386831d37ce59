"""Judging an empty batch or a NaN, on which onnxruntime does not always keep to ONNX."""

from dataclasses import replace

from ..._base.options import Checks, Feed
from ..._graph import Model
from ..._runtime import RunError
from ..running.heavy_models import is_heavy
from ..running.runnable import Outcome, Subject
from .gaps import measure
from .reference import Trial


def has_fused_attention(candidate: Model, original: Model) -> bool:
    """onnxruntime's kernel refuses an empty batch, and sizes that the spelled form broadcasts."""
    new, old = (sum(n.op == "Attention" for n in m.graph.walk()) for m in (candidate, original))
    return new > old


def is_confirmed(original: Subject, other: Subject, trial: Trial, index: int) -> bool:
    """Whether onnx's reference evaluator gives the original's output too, and sees a difference."""
    if is_heavy(original.model):
        return False
    old, new = (_evaluated(subject, trial.feed) for subject in (original, other))
    if isinstance(old, RunError) or isinstance(new, RunError):
        return False
    name = original.model.graph.declared_outputs[index].name
    place = [port.name for port in other.model.graph.declared_outputs].index(name)
    return _agree(old[index], trial.outputs[index]) and not _agree(old[index], new[place])


def _evaluated(subject: Subject, feed: Feed) -> Outcome:
    try:
        return replace(subject.like(subject.model), in_evaluator=True).run([feed])[0]
    except RunError as error:
        return error


def _agree(expected: object, actual: object) -> bool:
    return measure(expected, actual, Checks()).close
