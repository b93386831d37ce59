"""The parts in which two models differ, each run on the values that the original gave it.

Rounding then has no way to build up from one part to the next.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..._graph import Model, Node, Tensor, Value, ancestors, dtypes, extract
from ..running.runnable import Subject, inner_values
from .reference import Trial

_GIVEN = "given:"
_PASSABLE = dtypes.NATIVE | {dtypes.BFLOAT16, dtypes.STRING}


class Changes(NamedTuple):
    subject: Subject  # the other model's parts, side by side
    names: list[str]  # of its outputs, in both models
    trials: list[Trial]  # with the original's values as inputs and outputs

    def earliest(self, positions: Collection[int]) -> set[str]:
        """The names of these outputs, less those whose part reads another of them."""
        graph, given = self.subject.model.graph, {_GIVEN + self.names[i] for i in positions}
        nodes = set(graph)

        def reads_another(index: int) -> bool:
            part = ancestors([graph.outputs[index]], nodes)
            return any(value.name in given for node in part for value in node.reads())

        return {self.names[index] for index in positions if not reads_another(index)}


def changes_between(
    original: Subject, other: Model, trials: Sequence[Trial], ignored: Collection[str]
) -> Changes:
    """Values of one name, unless `ignored`, are taken to be the same. Raises RunError."""
    ours, theirs = _named_values(original.model), _named_values(other)
    shared = {
        value: ours[name]
        for name, value in theirs.items()
        if name in ours and name not in ignored and value.fact.dtype == ours[name].fact.dtype
    }
    same_opset = original.model.opset == other.opset
    nodes = [node for node in other.graph if not (same_opset and _is_unchanged(node, shared))]
    made = [value for node in nodes for value in node.outputs]
    made += [value for value in other.graph.outputs if value.tensor]
    ends = {value.name: value for value in made if value in shared}
    read = (value for node in nodes for value in node.reads() if value.tensor is None)
    starts = {_GIVEN + value.name: value for value in read if value in shared}
    parts = extract(nodes, starts, ends, other.header)
    _detach(parts)
    wanted = [shared[value] for value in (*starts.values(), *ends.values())]
    runs = inner_values(original, wanted, [trial.feed for trial in trials]) if ends else []
    fed = [Trial(dict(zip(starts, run, strict=False)), run[len(starts) :]) for run in runs]
    return Changes(original.like(parts), list(ends), fed)


def _named_values(model: Model) -> dict[str, Value]:
    made = (value for node in model.graph for value in node.outputs)
    values = (*model.inputs, *made, *model.graph.outputs)
    return {value.name: value for value in values if value.fact.dtype in _PASSABLE}


def _is_unchanged(node: Node, shared: dict[Value, Value]) -> bool:
    twin = shared[node.output].producer if node.outputs and node.output in shared else None
    if twin is None or node.subgraphs or node.op != twin.op:
        return False
    if node.attributes.keys() != twin.attributes.keys():
        return False
    if (len(node.inputs), len(node.outputs)) != (len(twin.inputs), len(twin.outputs)):
        return False
    if not all(_is_same(given, twin.attributes[name]) for name, given in node.attributes.items()):
        return False
    pairs = zip((*node.inputs, *node.outputs), (*twin.inputs, *twin.outputs), strict=True)
    return all(
        _is_same(new.tensor, old.tensor) if new.tensor else _stands_for(new, old, shared)
        for new, old in pairs
    )


def _stands_for(new: Value, old: Value, shared: dict[Value, Value]) -> bool:
    return old.absent if new.absent else shared.get(new) is old


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.same_as(other)
    return bool(one == other)


def _detach(parts: Model) -> None:
    """Where one part reads the result of another, it gets the original's instead."""
    given = {value.name: value for value in parts.inputs}
    for result in parts.graph.outputs:
        if start := given.get(_GIVEN + result.name):
            for user in list(result.users):
                if user is not parts.graph.exit:
                    user.replace_input(result, start)
