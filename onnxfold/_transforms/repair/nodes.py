"""Finding the nodes that need a repair, and recording each repair for the report."""

from collections.abc import Callable
from typing import NamedTuple

from ..._graph import Model, Node
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._rewrite.rules import Rule, RuleSet
from ..._shapes import Propagator
from . import exporter_bugs as bugs
from .removed_ops import REMOVED_OPS, replace_removed_op, was_removed


class Repair(NamedTuple):
    is_suspect: Callable[[Node, int], bool]  # needs no facts, so that sound models pay for none
    rule: Rule
    sentence: str


_REPLACE = Repair(was_removed, replace_removed_op, "Replaced the removed op {}.")
_REPAIRS = dict.fromkeys(REMOVED_OPS, _REPLACE) | {
    "BatchNormalization": Repair(
        bugs.says_not_spatial,
        bugs.read_as_spatial,
        "Read {} as spatial, since it has one parameter for each channel.",
    ),
    "PRelu": Repair(
        bugs.has_vector_slope, bugs.align_slope, "Read the slope of {} as one for each channel."
    ),
    "Cast": Repair(
        bugs.contradicts_its_declaration,
        bugs.retarget_stale_cast,
        "Made {} cast to float16, as it is declared and used.",
    ),
    "TensorListStack": Repair(
        bugs.stacks_a_list,
        bugs.drop_list_stack,
        "Removed {}, since the Loop before it has already stacked the list.",
    ),
}


def repair_nodes(model: Model, journal: Journal) -> None:
    ops, opset = _REPAIRS.keys() - {each.name for each in model.header.functions}, model.opset
    named = (node for node in model.graph.walk() if node.op_type in ops)
    suspects = {node for node in named if _REPAIRS[node.op_type].is_suspect(node, opset)}
    if not suspects:  # untestable: only a shortcut
        return
    gate = Gate(Propagator(model), journal)

    def rewrite(node: Node) -> list[Node] | None:
        if node not in suspects:
            return None
        _, rule, sentence = _REPAIRS[node.op_type]
        added = gate.apply(RuleSet.of(rule), node, required=True)
        if added is None:
            return None
        model.repairs.append(sentence.format(node))
        return [node] if node.graph else added  # one that changed in place is inferred again

    gate.sweep(rewrite)
