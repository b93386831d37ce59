"""Choosing the nodes that compute in float16."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..._graph import Model, Node, Value, dtypes
from ..._graph.op_kinds import QUANTIZATION_OPS
from ..._rewrite.profile import Profile, Table, Violation
from .hazards import Hazards, Ranges, Reason
from .min_cut import smallest_side
from .units import Unit, gains, is_float32, is_weight, units_of

_FLOAT32, _FLOAT16 = object(), object()  # the two sides of the cut
_FOR_RANGE = (Reason.GROWTH, Reason.OVERFLOW)


@dataclass(frozen=True)
class Choice:
    """Which units stay float32, and why. The others are converted."""

    units: list[Unit]  # in the order in which they run
    stays: Mapping[Unit, Reason]
    fixed: Collection[Value]  # those that something besides the units needs in float32
    storable: Collection[Value] = ()  # the weights that may be float16 even for a float32 layer

    @property
    def half(self) -> list[Unit]:
        return [unit for unit in self.units if unit not in self.stays]

    @cached_property
    def stored(self) -> dict[Unit, list[Value]]:
        """The layers that stay for the range of their data, with the weights that need not."""
        layers = [unit for unit in self.units if self.stays.get(unit) in _FOR_RANGE]
        nodes = {unit.node for unit in layers}
        weights = {value for value in self.storable if nodes.issuperset(value.users)}
        return {u: own for u in layers if (own := [v for v in u.inputs if v in weights])}

    @property
    def changed(self) -> list[Unit]:
        return [unit for unit in self.units if unit not in self.stays or unit in self.stored]

    def without(self, units: Collection[Unit], reason: Reason) -> "Choice":
        """Return the choice with these in float32 too, and with the Casts placed anew."""
        stays: dict[Unit, Reason]
        stays = {unit: why for unit, why in self.stays.items() if why is not Reason.FEWER_CASTS}
        stays |= dict.fromkeys(units, reason)
        while sharing := list(self._sharing_weights(stays)):
            stays |= dict.fromkeys(sharing, Reason.SHARED_WEIGHT)
        side = smallest_side(self._groups(stays), _FLOAT32, _FLOAT16)
        stays |= {unit: Reason.FEWER_CASTS for unit in self.units if unit in side}
        return replace(self, stays=stays)

    def _sharing_weights(self, stays: Mapping[Unit, Reason]) -> Iterator[Unit]:
        """Yield the units whose weight is needed in float32, as two copies would be larger."""
        wide = {v for v in (*self.fixed, *(v for u in stays for v in u.inputs)) if is_weight(v)}
        return (u for u in self.units if u not in stays and not wide.isdisjoint(u.inputs))

    def _groups(self, stays: Mapping[Unit, Reason]) -> Iterator[Collection[Hashable]]:
        """Group the maker and the readers of each value. It takes a Cast if their types differ."""
        groups = defaultdict[Value, dict[Hashable, None]](dict)
        made = {value for unit in self.units for value in unit.outputs}
        for unit in self.units:
            item = _FLOAT32 if unit in stays else _FLOAT16 if unit.gains else unit
            for value in unit.values:
                groups[value][item] = None
                if value in self.fixed or value not in made:
                    groups[value][_FLOAT32] = None
        return (group for value, group in groups.items() if value.tensor is None)


def choose(model: Model, ranges: Ranges, profile: Profile, fold_limit: int) -> Choice:
    """Choose for a sealed model that has its facts."""
    units = list(units_of(model.graph, model.opset))
    if _is_mixed_already(model):
        return Choice(units, dict.fromkeys(units, Reason.MIXED_ALREADY), ())
    hazards = Hazards(model, units, ranges)
    for unit in units:
        if hazards.has_huge_mask(unit.node):
            unit.inputs.remove(unit.node.inputs[3])
            unit.has_huge_mask = True
    reasons = ((u, _by_form(u) or hazards.of(u) or _by_target(u, profile)) for u in units)
    stays = {unit: reason for unit, reason in reasons if reason}
    edges = (g for g in model.graph.graphs() if g.owner is None or g.owner.op != "If")
    fixed = {value for graph in edges for value in graph.outputs}
    fixed |= {v for u in units if u.node.op != "If" for v in u.node.inputs if v not in u.inputs}
    # The Cast of a smaller weight would be folded again.
    storable = {v for v in hazards.layer_weights() if v.constant.nbytes > 2 * fold_limit}
    return Choice(units, stays, fixed, storable).without((), Reason.ACCURACY)


def weights_by_type(model: Model) -> Counter[int]:
    """Count the elements of the constants."""
    counts = Counter[int]()
    for value in (value for graph in model.graph.graphs() for value in graph.constants):
        counts[value.constant.dtype] += value.constant.size
    return counts


def _is_mixed_already(model: Model) -> bool:
    """Say whether it has float16 layers. Converting more would use up the tolerance anew."""
    nodes = (node for node in model.graph.walk() if gains(node, node.inputs) and node.op != "Cast")
    return any(value.fact.dtype == dtypes.FLOAT16 for node in nodes for value in node.inputs)


def _by_form(unit: Unit) -> Reason | None:
    if unit.node.kept or any(value.stored is not None for value in unit.inputs):
        return Reason.KEPT
    if unit.node.op in QUANTIZATION_OPS:
        return Reason.QUANTIZED
    return None if unit.has_form else Reason.NO_KERNEL


def _by_target(unit: Unit, profile: Profile) -> Reason | None:
    before = set(profile.violations(unit.node))
    values = [*unit.values, unit.node.inputs[3]] if unit.has_huge_mask else unit.values
    return None if _violations_in_float16(unit.node, values, profile) <= before else Reason.TARGET


class BeforeFloat16(NamedTuple):
    """A target's table for a model that is still to be converted.

    It takes the Attention that the target takes only in float16, so that layers are fused while
    their masks and ranges still allow the proofs. One that stays float32 is lowered afterwards.
    """

    table: Table

    def violations(self, node: Node) -> Iterable[Violation]:
        found = list(self.table.violations(node))
        if node.op != "Attention":
            return found
        floats = filter(is_float32, (*node.inputs, *node.outputs))
        lasting = _violations_in_float16(node, floats, self.table)
        return [violation for violation in found if violation in lasting]


def _violations_in_float16(node: Node, values: Iterable[Value], table: Table) -> set[Violation]:
    facts = {value: value.fact for value in values}
    for value, fact in facts.items():
        value.fact = fact._replace(dtype=dtypes.FLOAT16)
    found = set(table.violations(node))
    for value, fact in facts.items():
        value.fact = fact
    return found
