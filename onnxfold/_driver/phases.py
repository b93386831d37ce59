"""The phases of a run, in order."""

from collections.abc import Collection, Iterator

from .._base.options import Options
from .._graph import Model, is_random, seal
from .._rewrite.gate import Gate
from .._rewrite.journal import Journal
from .._rewrite.mistakes import check_graph
from .._shapes import Propagator, declare_facts
from .._storage import StoredModel
from .._transforms.convert.ir_version import set_ir_version
from .._transforms.fuse.attention_sizes import NamedAxis, fuse_with_attention
from .._transforms.portability import make_portable
from .._transforms.repair.declarations import import_missing_domains, report_malformed_types
from .._transforms.repair.functions import inline_functions
from .._transforms.repair.nodes import repair_nodes
from .._transforms.repair.old_opsets import upgrade_old_opset
from .._transforms.rounds import Progress, Rewriter, propagator
from .._transforms.surgery.changes import SizePlan
from .._transforms.surgery.editor import Editor, Edits
from .._transforms.surgery.keeping import mark_kept
from . import users_rules
from .plan import Plan, calls_to_keep, plan_for

__all__ = ["Progress", "prepare", "propagator", "simplify"]


def prepare(
    model: Model,
    stored: StoredModel,
    options: Options,
    journal: Journal,
    only: SizePlan | None = None,
    new_interface: bool = True,
) -> Edits:
    """Make it the model that the user means: repaired and edited, but not yet simplified.

    With `only`, no other static sizes change than these. Without `new_interface`, the inputs and
    outputs keep their types and layouts.
    """
    editor = Editor(model, options, journal)
    editor.freeze_weights()
    report_malformed_types(model)
    editor.pin_inputs()
    matched = mark_kept(model, options.keep)
    check_graph(model, "pinning and keeping")
    editor.cut_outputs()
    _repair(model, stored, options, journal, matched)
    editor.cut_inputs()
    editor.change_sizes(only)
    editor.relabel()
    editor.convert_floats()
    if new_interface:
        editor.convert_interface()
    check_graph(model, "the repairs and edits")
    unpredictable = (node for node in model.graph.walk() if is_random(node) or not node.is_standard)
    for serial, node in enumerate(unpredictable, 1):  # so that verification finds them again
        node.serial = serial
    return editor.edits


def _repair(
    model: Model, stored: StoredModel, options: Options, journal: Journal, matched: set[str]
) -> None:
    gate = Gate(Propagator(model), journal)
    keeps = calls_to_keep(options)
    inline_functions(gate, stored.locate, keeps, required=options.opset is not None)
    matched |= mark_kept(model, options.keep)  # again, for the functions' bodies
    journal.warnings += [
        f"Nothing matches the keep pattern '{p}'." for p in options.keep if p not in matched
    ]
    upgrade_old_opset(model, journal)
    import_missing_domains(gate)
    repair_nodes(model, journal)


def simplify(
    model: Model,
    options: Options,
    journal: Journal,
    progress: Progress,
    left_alone: Collection[NamedAxis] = (),
    plan: Plan | None = None,
) -> Model:
    """Simplify a prepared model. The result is sealed, and each of its values has its fact.

    No size of the input axes that are `left_alone` is ruled out for the sake of Attention.
    """
    plan = plan or plan_for(model, options)
    journal.skip |= plan.skip
    rewriter = Rewriter(model, options, journal, progress, plan.tables)
    journal.misses = {name: {} for name in options.explain}
    own_opset = model.opset
    users_rules.apply_first(rewriter, plan.rules)
    if plan.opset == own_opset:
        rewriter.simplify(plan.rules)
    else:
        from .._transforms.convert.conversion import simplify_to_opset

        users_rules.lower_for_opset(rewriter, plan.lowerings, plan.rules, plan.opset)
        simplify_to_opset(rewriter, plan.rules, plan.opset)
        users_rules.convert_replaced_nodes(model)
    if plan.asks_for_attention and "fuse-attention" not in journal.skip:
        fuse_with_attention(rewriter, plan.layers, plan.rules, left_alone)
    else:
        rewriter.fuse(plan.layers, tidying=plan.rules)
    rewriter.lower(plan.lowerings, tidying=plan.rules)
    rewriter.infer_afresh()
    make_portable(rewriter.last_gate)
    seal(model)
    check_graph(model, "simplifying")
    declare_facts(model, plan.names_sizes, plan.names_inner_sizes)
    is_too_new = plan.newest_ir_version and model.header.ir_version > plan.newest_ir_version
    if options.opset or options.ir_version or model.opset != own_opset or is_too_new:
        set_ir_version(model, options.ir_version)
    journal.warnings += _unknown_ranks(model)
    return model


def _unknown_ranks(model: Model) -> Iterator[str]:
    for port, value in zip(model.graph.declared_outputs, model.graph.outputs, strict=True):
        if value.fact.container is None and not port.type.tensor_type.HasField("shape"):
            yield f"The rank of the output '{port.name}' is unknown, which onnx's checker refuses."
