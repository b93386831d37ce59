"""Comparing the parts in which two models differ, each on the values that the original gave it.

Rounding then has no way to build up from one part to the next. Values are paired by their names.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Literal

from ..._base.options import Feed
from ..._graph import Model, Node, Tensor, Value, extract, upstream
from ..._runtime import RunError
from ..inputs.samples import FED_TYPES
from ..running.copies import by_name, node_outputs
from ..running.runnable import Runnable
from .gaps import gaps_between, measure
from .reference import Example
from .rounding import Rounding, misses_in
from .tolerances import Tolerance

_GIVEN = "given:"  # before the name of a value that a part reads
_MAX_ROUNDS = 3


def compare_parts(
    original: Runnable, other: Model, feeds: Sequence[Feed], tolerance: Tolerance
) -> Literal["agree", "differ", "unclear"]:
    """Compare the parts. A name may mean another value now, so one that differs joins the next."""
    gap_of, is_slight = partial(measure, tolerance=tolerance), Rounding(original).is_slight
    renamed: set[str] = set()
    for _ in range(_MAX_ROUNDS):
        try:
            parts, examples = _parts(original, other, feeds, renamed)
            runs = parts.run(example.feed for example in examples)
        except RunError:
            break
        gaps = {
            Example(example.feed, run): gaps_between(example.outputs, run, original, gap_of)
            for example, run in zip(examples, runs, strict=True)
        }
        misses = misses_in(gaps)
        if not (unexplained := Rounding(parts).unexplained(misses)):
            if all(is_slight(miss.gap) for miss in misses):
                return "agree"
            break
        renamed |= _earliest([parts.model.graph.outputs[miss.output] for miss in unexplained])
        if not renamed.isdisjoint(original.output_names):
            break
    return "differ" if renamed else "unclear"


def _parts(
    original: Runnable, other: Model, feeds: Sequence[Feed], renamed: Collection[str]
) -> tuple[Runnable, list[Example]]:
    """Return the other model's new parts side by side, and the original's values around them."""
    ours, theirs = _named_values(original.model), _named_values(other)
    twins = {
        value: ours[name]
        for name, value in theirs.items()
        if name in ours and name not in renamed and value.fact.dtype == ours[name].fact.dtype
    }
    same_opset = original.model.opset == other.opset
    nodes = [node for node in other.graph if not (same_opset and _is_unchanged(node, twins))]
    made = [value for node in nodes for value in node.outputs]
    made += [value for value in other.graph.outputs if value.tensor]
    ends = by_name(value for value in made if value in twins)
    if not ends or any(value in made and value not in twins for value in other.graph.outputs):
        raise RunError("a new part leads to no value that the original has.")
    read = (value for node in nodes for value in node.reads() if value.tensor is None)
    starts = {_GIVEN + value.name: value for value in read if value in twins}
    parts = extract(nodes, starts, ends, other.header)
    _detach(parts)
    runs = original.inner_values([twins[v] for v in (*starts.values(), *ends.values())], feeds)
    examples = [Example(dict(zip(starts, run, strict=False)), run[len(starts) :]) for run in runs]
    return original.with_model(parts), examples


def _earliest(results: Sequence[Value]) -> set[str]:
    """Name these results of parts, less those whose part reads another of them."""
    given = {_GIVEN + result.name for result in results}

    def reads_another(result: Value) -> bool:
        read = upstream([result], lambda _: True, bounded=False)
        return any(value.name in given for value in read)

    return {result.name for result in results if not reads_another(result)}


def _named_values(model: Model) -> dict[str, Value]:
    values = (*model.inputs, *node_outputs(model.graph).values())
    return by_name([*(v for v in values if v.fact.dtype in FED_TYPES), *model.graph.outputs])


def _is_unchanged(node: Node, twins: dict[Value, Value]) -> bool:
    old = twins[node.output].producer if node.outputs and node.output in twins else None
    if old is None or node.subgraphs or node.op != old.op:
        return False
    if node.attributes.keys() != old.attributes.keys():
        return False
    if (len(node.inputs), len(node.outputs)) != (len(old.inputs), len(old.outputs)):
        return False
    if not all(_is_same(given, old.attributes[name]) for name, given in node.attributes.items()):
        return False

    def stands_for(new: Value, former: Value) -> bool:
        if new.tensor:
            return _is_same(new.tensor, former.tensor)
        return former.absent if new.absent else twins.get(new) is former

    return all(map(stands_for, (*node.inputs, *node.outputs), (*old.inputs, *old.outputs)))


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.same_as(other)
    return bool(one == other)


def _detach(parts: Model) -> None:
    """Where one part reads the result of another, it gets the original's instead."""
    given = by_name(parts.inputs)
    for result in parts.graph.outputs:
        if start := given.get(_GIVEN + result.name):
            for user in list(result.users):
                if user is not parts.graph.exit:
                    user.replace_input(result, start)
