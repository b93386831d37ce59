"""Comparing what a user's rule wrote with what it replaced, on the values that those get.

Nobody has proved such a rule, and the model's outputs may hide its fault: an ArgMax may drop it, or
a small weight. Errors below `GROSS` are left to the comparison of the outputs.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..._graph import Model, as_model
from ..._report.results import Verification
from ..._rewrite.journal import Step
from ..._rewrite.mistakes import disagree
from ..._rewrite.patch import Replacement
from ..._runtime import RunError
from ..running.copies import by_name, node_outputs
from .gaps import measure
from .reference import Reference
from .tolerances import GROSS, Tolerance

_MAX_FOR_A_RULE, _MAX_FEEDS = 8, 3


def first_wrong(
    reference: Reference, replacements: Mapping[Step, Replacement]
) -> tuple[Step, Verification] | None:
    """Find a step whose new nodes give other values. Only the main graph's can be fed."""
    original = reference.original
    known = by_name(original.model.inputs) | node_outputs(original.model.graph)
    chosen, counts = dict[Step, Replacement](), Counter[str]()
    for step, each in replacements.items():
        is_due = each.old.opset == original.model.opset and counts[step.name] < _MAX_FOR_A_RULE
        if is_due and all(n in known and not disagree(f, known[n].fact) for n, f in each.inputs):
            chosen[step] = each
            counts[step.name] += 1
    if not chosen:
        return None
    names = [name for each in chosen.values() for name, _ in each.inputs]
    steps = [step for step, each in chosen.items() for _ in each.old.graph.outputs]
    try:
        runs = original.inner_values([known[n] for n in names], reference.feeds[:_MAX_FEEDS])
        feeds = [{f"input:{index}": array for index, array in enumerate(run)} for run in runs]
        old, new = (
            original.with_model(_side_by_side(models)).run(feeds)
            for models in zip(*((each.old, each.new) for each in chosen.values()), strict=True)
        )
    except RunError:
        return None
    for expected, actual in zip(old, new, strict=True):
        for step, one, other in zip(steps, expected, actual, strict=True):
            if not (gap := measure(one, other, Tolerance(default=GROSS))).is_close:
                return step, Verification("differs", f"What it gives there {gap}.")
    return None


def _side_by_side(models: Sequence[Model]) -> Model:
    inputs = (value for model in models for value in model.graph.inputs)
    outputs = (value for model in models for value in model.graph.outputs)
    nodes = (node for model in models for node in model.graph)
    return as_model(nodes, inputs, outputs, models[0].header)
