"""What the report says of lowerings: which were made, which cost much, and which were in vain."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._base.limits import MIB
from .._graph import Model
from .._report.findings import Cure
from .._report.wording import counted, file_size, quoted
from .._rewrite.cost import Cost, cost_of
from .._rewrite.journal import Journal

_MUCH = 0.2  # of the rest of the model
_MANY_NODES, _MANY_BYTES, _MUCH_TRAFFIC = 200, MIB, 10**6  # below these, any share is little


def lowerings_in(journal: Journal) -> tuple[Cure, ...]:
    nodes: dict[tuple[str, str, str], list[str]] = {}
    for step, reason, _ in journal.lowered:
        nodes.setdefault((step.name, step.op, reason), []).append(step.node)
    return tuple(Cure(rule, op, tuple(names), why) for (rule, op, why), names in nodes.items())


def costly_lowerings(journal: Journal, model: Model) -> Iterator[str]:
    """Warn of each lowering that makes the result much larger or slower."""
    costs: dict[str, Cost] = defaultdict(Cost)
    for step, _, cost in journal.lowered:
        costs[step.name] += cost
    whole = cost_of(list(model.graph.walk()) if costs else [])
    for name, cost in costs.items():
        rest, prices = whole - cost, []
        if cost.nodes > max(_MANY_NODES, _MUCH * rest.nodes):
            prices.append(f"about {counted(cost.nodes, 'node')}")
        if cost.bytes > max(_MANY_BYTES, _MUCH * rest.bytes):
            prices.append(f"about {file_size(cost.bytes)} of constants")
        if cost.traffic > max(_MUCH_TRAFFIC, _MUCH * rest.traffic):
            share = min(cost.traffic / max(whole.traffic, 1), 1)
            prices.append(f"about {share:.0%} of all that a run reads and writes")
        if prices:
            yield (
                f"The lowering '{name}' is costly: it adds {' and '.join(prices)}. "
                f"To do without it, give --skip {name}."
            )


def not_lowered(named: Iterable[str], model: Model) -> Iterator[str]:
    """Warn of what `--lower` names in vain."""
    for text in named:
        from .._targets.forms import checked_form, matching

        form = checked_form(text)
        if left := [node.label for node in model.graph.walk() if matching([form], node)]:
            yield f"No lowering of {form} applies to {quoted(left)}, so that stays."
