"""The rules of one run, and what is legal in it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .._base.options import Options
from .._graph import Model, Node
from .._rewrite.profile import Table
from .._rewrite.rules import RuleSet
from .._runtime import newest_opset
from .._transforms.catalogue import DEFAULT_RULES, rules_with
from .._transforms.fuse import LAYERS, unasked_layers


@dataclass(frozen=True)
class Plan:
    opset: int
    rules: RuleSet = DEFAULT_RULES
    layers: RuleSet = LAYERS
    tables: tuple[Table, ...] = ()
    lowerings: RuleSet = field(default_factory=RuleSet)
    skip: frozenset[str] = frozenset()
    names_sizes: bool = True
    names_inner_sizes: bool = False
    newest_ir_version: int | None = None
    is_asked: bool = True  # whether the user chose the opset or the target

    @property
    def asks_for_attention(self) -> bool:
        return self.is_asked and "fuse-attention" in [r.name for r in self.layers.at(self.opset)]


def plan_for(model: Model, options: Options) -> Plan:
    """Make the plan. The options hold users' rules as such, and no longer their files."""
    plan = _plan_for_runtime(model, options)
    if options.rules:
        plan = _with_users_rules(plan, RuleSet(options.rules))
    if options.input_types or options.output_types:
        from .._transforms.surgery.carrying import carry_input_type, carry_output_type

        carrying = RuleSet.of(carry_input_type(model), carry_output_type)
        plan = replace(plan, rules=plan.rules + carrying)
    return plan


def _with_users_rules(plan: Plan, own: RuleSet) -> Plan:
    """Put them first. One with the name of a built-in rule takes its place."""
    names = {rule.name for rule in own}

    def others(rules: RuleSet) -> RuleSet:
        return RuleSet(rule for rule in rules if rule.name not in names)

    return replace(
        plan,
        rules=RuleSet(rule for rule in own if not rule.is_users_lowering) + others(plan.rules),
        layers=others(plan.layers),
        lowerings=RuleSet(rule for rule in own if rule.is_users_lowering) + others(plan.lowerings),
    )


def _plan_for_runtime(model: Model, options: Options) -> Plan:
    asked = newest_opset() if options.opset == "latest" else options.opset
    plain = (
        Plan(asked) if asked else Plan(model.opset, layers=unasked_layers(model), is_asked=False)
    )
    if not (options.has_target or options.lower):
        return plain
    from .._targets.described import target_for

    target = target_for(options)
    if not options.has_target:
        return replace(plain, tables=(target,), lowerings=target.lowerings)
    return Plan(
        asked or target.wanted_opset(model),
        rules=rules_with(target.opts_in),
        tables=(_before_float16(target) if options.float16 else target,),
        lowerings=target.lowerings,
        skip=frozenset(target.opts_out),
        names_sizes=target.names_sizes,
        names_inner_sizes=target.names_sizes,
        newest_ir_version=target.file.ir_version,
    )


def _before_float16(target: Table) -> Table:
    from .._transforms.precision.choice import BeforeFloat16

    return BeforeFloat16(target)


def calls_to_keep(options: Options) -> Callable[[Node], bool]:
    """Return a test for the calls of local functions that are not to be inlined."""
    if options.target is None:
        return lambda call: False
    from .._targets.described import target_for

    return target_for(options).keeps_call
