"""Converting a model to another opset, in place.

Nodes that have no form there are first lowered at the model's own opset. Then each is respelled.
"""

from collections.abc import Iterator

from onnx import defs

from ..._base.errors import OptionError
from ..._graph import EXIT, OLDEST_OPSET, Model, Node, standard_opset, walk_protos
from ..._graph.op_kinds import QUANTIZATION_OPS
from ..._rewrite.rules import RuleSet
from ..lower import LOWERINGS
from ..lower.narrow_types import compute_in_wider_type
from ..rounds import Rewriter
from . import lowerings
from .respelling import OtherOpset, has_changed

CONVERT_OPSET = "convert-opset"
CONVERSION_LOWERINGS = RuleSet.of(lowerings) + LOWERINGS + RuleSet.of(compute_in_wider_type)


def simplify_to_opset(rewriter: Rewriter, rules: RuleSet, opset: int) -> None:
    """Simplify and convert. If that cannot be, refuse a user's opset, and drop a target's."""
    model, journal = rewriter.model, rewriter.journal
    newest = defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        raise OptionError(
            f"There is no opset {opset} to convert to. Choose {OLDEST_OPSET} to {newest}."
        )
    rewriter.simplify(rules, OtherOpset(model.opset, opset))
    # What a target does not support waits for the final opset, and must not stand in the way.
    plain = rewriter.without_tables()
    if (obstacle := _lower_for(plain, opset, rules)) is None:
        if opset >= 20 and any(node.attribute("mode") == "bicubic" for node in model.graph.walk()):
            journal.warnings.append(
                'From opset 20, the mode "bicubic" of GridSample is called "cubic", which '
                "TensorRT up to 11.1 runs as nearest. For TensorRT, choose opset 19 or lower."
            )
        _respell(plain, opset)
        needed = {lowered.step.name for lowered in journal.lowered}.intersection(
            rewriter.options.skip
        )
        journal.warnings += [
            f"'{name}' was not skipped, since the model has no form in opset {opset} without it."
            for name in sorted(needed)
        ]
        if any(lowered.step.op in QUANTIZATION_OPS for lowered in journal.lowered):
            journal.warnings.append(
                f"Opset {opset} lacks this model's kind of quantisation, so it is now float "
                "arithmetic, which runtimes will not speed up. A newer opset would keep it."
            )
    elif rewriter.options.opset and journal.limit is None:  # with a limit, it only serves to bisect
        raise OptionError(
            f"The model cannot be converted from opset {model.opset} to {opset}. {obstacle} "
            + _advice(plain, opset, rules)
        )
    else:
        journal.warnings.append(
            f"The opset stays {model.opset}, though the target would prefer {opset}. {obstacle}"
        )
    rewriter.simplify(rules)


def _lower_for(rewriter: Rewriter, opset: int, simplifications: RuleSet) -> str | None:
    """Lower the nodes that have no form in the opset, and say what is still in the way."""
    model = rewriter.model
    if model.opset > defs.onnx_opset_version():
        return f"The installed onnx does not know opset {model.opset}."
    table = OtherOpset(model.opset, opset)
    unskipped = CONVERSION_LOWERINGS.without(rewriter.options.skip)
    # A skipped one is the last resort.
    if len(unskipped) < len(CONVERSION_LOWERINGS):  # untestable: only a shortcut
        rewriter.lower(unskipped, simplifications, table, required=True)
    rewriter.lower(CONVERSION_LOWERINGS, simplifications, table, required=True)
    return next(_functions_in_the_way(model, opset), None) or _nodes_in_the_way(model, table)


def _nodes_in_the_way(model: Model, table: OtherOpset) -> str | None:
    """Name a node with the commonest reason, since that is the likeliest to be the root cause."""
    by_reason: dict[str, list[Node]] = {}
    for graph in model.graph.graphs():
        for node in (*graph, graph.exit):
            if reason := table.why_no_form(node):
                by_reason.setdefault(reason, []).append(node)
    if not by_reason:
        return None
    reason = max(by_reason, key=lambda each: len(by_reason[each]))
    count = sum(map(len, by_reason.values()))
    others = f" In all, {count} nodes have none." if count > 1 else ""
    return f"{_in_words(by_reason[reason][0])} has no form there: {reason}.{others}"


def _in_words(node: Node) -> str:
    if node.op == EXIT:
        assert node.graph
        return f"An output of the graph '{node.graph.header.name}'"
    return f"{node}, which is to be kept," if node.kept else str(node)


def _functions_in_the_way(model: Model, opset: int) -> Iterator[str]:
    for function in model.header.functions:
        own = standard_opset(function)
        ops = {
            node.op_type for node in walk_protos(function.node) if node.domain in ("", "ai.onnx")
        }
        if changed := sorted(op for op in ops if has_changed(op, own, opset)):
            yield (
                f"The local function '{function.name}' was not inlined, "
                f"and its {changed[0]} differs there."
            )


def _advice(rewriter: Rewriter, refused: int, simplifications: RuleSet) -> str:
    """Name the nearest opset that would do. The search spoils the model, so only refusals ask."""
    own = rewriter.model.opset
    if own > defs.onnx_opset_version():
        return "Upgrade onnx."
    step, end = (1, "lowest") if refused < own else (-1, "highest")
    candidates = range(refused + step, own, step)
    nearest = next((n for n in candidates if _lower_for(rewriter, n, simplifications) is None), own)
    return f"The {end} opset that would do is {nearest}."


def _respell(rewriter: Rewriter, opset: int) -> None:
    """Give every node its form in the opset, and declare that opset."""
    model, gate = rewriter.model, rewriter.last_gate
    table = OtherOpset(model.opset, opset)
    for form in [table.form_of(node) for node in model.graph.walk()]:
        if form and form.differs:
            gate.change(CONVERT_OPSET, form.node, form.apply, required=True)
    if not model.opset:
        model.header.opset_import.add(domain="")
    of_functions = (entry for each in model.header.functions for entry in each.opset_import)
    for entry in (*model.header.opset_import, *of_functions):
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
