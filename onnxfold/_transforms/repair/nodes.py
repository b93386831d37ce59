"""Nodes that exporters and converters get wrong, each repaired only where one reading fits."""

from collections.abc import Callable
from typing import NamedTuple

from ..._graph import Model, Node
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._rewrite.rules import Rule, RuleSet
from ..._shapes import Propagator
from . import mxnet, removed_ops, stale_casts, tensor_lists


class Repair(NamedTuple):
    suspects: Callable[[Node, int], bool]  # needs no facts, so that sound models pay for none
    rule: Rule
    note: str


_REPAIRS = (
    Repair(removed_ops.was_removed, removed_ops.replace_removed_op, "Replaced the removed op {}."),
    Repair(
        mxnet.says_not_spatial,
        mxnet.read_as_spatial,
        "Read {} as spatial, since it has one parameter for each channel.",
    ),
    Repair(
        mxnet.has_vector_slope,
        mxnet.align_slope,
        "Read the slope of {} as one for each channel.",
    ),
    Repair(
        stale_casts.contradicts_its_declaration,
        stale_casts.retarget_stale_cast,
        "Made {} cast to float16, as it is declared and used.",
    ),
    Repair(
        tensor_lists.stacks_a_list,
        tensor_lists.drop_list_stack,
        "Removed {}, since the Loop before it has already stacked the list.",
    ),
)
_SUSPECT_OPS = {"BatchNormalization", "PRelu", "Cast", "TensorListStack", *removed_ops.REMOVED_OPS}


def repair_nodes(model: Model, journal: Journal) -> None:
    ops = _SUSPECT_OPS - {function.name for function in model.header.functions}
    opset = model.opset
    suspects = {
        node: repair
        for node in model.graph.walk()
        if node.op_type in ops
        for repair in _REPAIRS
        if repair.suspects(node, opset)
    }
    if not suspects:
        return
    gate = Gate(Propagator(model), journal)

    def rewrite(node: Node) -> list[Node] | None:
        if node not in suspects:
            return None
        _, rule, note = suspects[node]
        added = gate.apply(RuleSet.of(rule), node, required=True)
        if added is None:
            return None
        model.repairs.append(note.format(node))
        return [node] if node.graph else added  # one that changed in place is inferred again

    gate.sweep(rewrite)
