"""Users' rules in a run: loading them, when they get their turn, and the verdict on a wrong one."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from .._base.errors import OptionError, WrongRuleError
from .._base.options import Options
from .._graph import EXIT, Model, meanings_in
from .._report.results import Verification
from .._report.wording import quoted
from .._rewrite.journal import Journal, Step
from .._rewrite.rules import Rule, RuleSet
from .._transforms.rounds import Rewriter
from .._transforms.simplify import casts, no_ops


def with_rules_loaded(options: Options) -> Options:
    """Run the files of rules, and return options that hold the rules themselves."""
    if not options.rules:
        return options
    from .._rewrite.users.files import load_rules

    return replace(options, rules=load_rules(options.rules))


def apply_first(rewriter: Rewriter, rules: RuleSet) -> None:
    """Try users' rules in their order on the graph as it was exported, and again once it is tidy.

    That is before a fusion or a merge can hide a pattern. They are among the other rules later too.
    """
    journal = rewriter.journal
    own = RuleSet(rule for rule in rules.without(journal.skip) if rule.place)
    if not own:
        return
    regions = [rule for rule in own if EXIT in rule.ops]
    for rule in dict.fromkeys([*regions, *own]):
        rewriter.gate().apply_everywhere(RuleSet.of(rule))
    journal.skip |= {rule.name for rule in regions}  # its names would match what replaced it
    tidying = {rule.name for rule in RuleSet.of(no_ops, casts)}
    rewriter.simplify(own + RuleSet(rule for rule in rules if rule.name in tidying))


def lower_for_opset(rewriter: Rewriter, lowerings: RuleSet, tidying: RuleSet, opset: int) -> None:
    """Give users' lowerings the first turn at what another opset lacks."""
    from .._transforms.convert.respelling import OtherOpset

    if own := RuleSet(rule for rule in lowerings if rule.place):
        rewriter.without_tables().lower(own, tidying, OtherOpset(rewriter.model.opset, opset))


def convert_replaced_nodes(model: Model) -> None:
    """Bring what custom nodes stand in for to the model's opset, if it has a form there."""
    from .._transforms.convert.conversion import simplify_to_opset

    for meaning in meanings_in(model):
        if meaning.opset != model.opset:
            with suppress(OptionError):
                rewriter = Rewriter(meaning, Options(), Journal(), lambda _: None)
                simplify_to_opset(rewriter, RuleSet(), model.opset)


def with_unrun_kernels(found: Verification, ops: Collection[str]) -> Verification:
    """Add to a verdict that the nodes which these custom ops replaced ran in their place."""
    if not (ops and found.runs):
        return found
    names = sorted(op.rpartition("::")[2] for op in ops)
    remark = f"The kernel of {quoted(names)} was not run: the replaced nodes ran in its place."
    unchecked = (*found.unchecked, *(f"the kernel of '{name}'" for name in names))
    return replace(found, reason=f"{found.reason} {remark}", unchecked=unchecked)


def wrong_rule(rule: Rule, step: Step, found: Verification) -> WrongRuleError:
    return WrongRuleError(
        f"The rule '{rule.name}' ({rule.place}) changes the answers at {step.op} '{step.node}'. "
        f"{found.reason} Nothing was written. Correct the rule, or have it decline there. "
        "If the difference is acceptable, give --rtol and --atol."
    )


def never_applied(options: Options, journal: Journal) -> Iterator[str]:
    """Warn of each rule that did nothing, with the last reason that it gave."""
    applied = {rule.name for rules in journal.users_steps.values() for rule in rules}
    for name in (rule.name for rule in options.rules):
        if name not in applied and name not in options.skip:
            reasons = [why for (rule, _), why in journal.declined.items() if rule == name]
            why = f": {reasons[-1].rstrip('.')}" if reasons else ""
            yield f"The rule '{name}' never applied{why}. --explain {name} tells more."
