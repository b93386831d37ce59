"""What `--explain` says of a rule: where it applied, where it nearly did, and why not."""

from collections.abc import Iterator

from .._graph import EXIT
from .._report.wording import counted, quoted, some
from .._rewrite.rules import ANY_OP, RuleSet
from .._transforms.catalogue import DEFAULT_RULES, OPT_IN
from .._transforms.fuse import LAYERS
from .simplification import Simplification

_MAX_REASONS = 6


def explanations_of(work: Simplification) -> dict[str, tuple[str, ...]]:
    return {name: tuple(_sentences(name, work)) for name in work.options.explain}


def _sentences(name: str, work: Simplification) -> Iterator[str]:
    journal = work.journal
    steps = [
        step
        for step in (*journal.required, *journal.steps)
        if name in (step.name, *(rule.name for rule in journal.users_steps.get(step, ())))
    ]
    if steps:
        yield f"It applied {counted(len(steps), 'time')}, at {quoted([s.node for s in steps])}."
    else:
        yield "It never applied."
    for step in work.undone:
        if step.name == name:
            yield f"At {step.op} '{step.node}' it changed the outputs, and was undone."

    done, nodes = {(step.op, step.node) for step in steps}, dict[tuple[str, str], list[str]]()
    misses = sorted(journal.misses.get(name, {}).items(), key=lambda item: -item[1].closeness)
    for (op, label), miss in misses:
        if (op, label) not in done:
            nodes.setdefault((op, miss.reason.rstrip(".")), []).append(label)
    for (op, reason), labels in list(nodes.items())[:_MAX_REASONS]:
        where = "Not applied" if op == EXIT else f"Not at {op} {quoted(labels, 2)}"
        yield f"{where}: {reason}."
    if len(nodes) > _MAX_REASONS:
        yield "At other nodes it came less close, for other reasons."
    if not steps and not nodes:
        yield _why_untried(name, work)


def _why_untried(name: str, work: Simplification) -> str:
    from .._targets import every_lowering

    rewrites = DEFAULT_RULES + OPT_IN + LAYERS
    rules = RuleSet(work.options.rules) + rewrites + every_lowering()
    rule = next((each for each in rules if each.name == name), None)
    if skipped := [n for n in (name, *(rule.needs if rule else ())) if n in work.journal.skip]:
        by = "--skip" if skipped[0] in work.options.skip else "The target"
        return f"{by} leaves out '{skipped[0]}'."
    if rule is None:
        return "It is a pass over the whole graph, and found nothing to do."
    if rule.since > work.model.opset:
        return f"It needs opset {rule.since}, and the model has {work.model.opset}. Give --opset."
    ops = {op.rpartition("::")[2] for op in rule.ops}
    present = {op.rpartition("::")[2] for op in work.before.ops}
    present |= {node.op_type for node in work.model.graph.walk()}
    if ANY_OP not in ops and ops.isdisjoint(present):
        return f"The model has no {some(sorted(ops), 6)}."
    if rule.is_users_lowering or not (rule.place or rule in rewrites):
        return (
            "A lowering is tried only on a node that the target or the opset does not support, "
            "or that --lower names."
        )
    if rule in OPT_IN:
        return "It is only for a target that gains by it."
    if rule in LAYERS and not (work.options.opset or work.options.has_target):
        return "Some layers are fused only with --opset or --target."
    return f"Each {some(sorted(ops & present))} was kept, or went before the rule had its turn."
