"""The rules of one run, and what is legal in it."""

from dataclasses import dataclass, field

from .._base.options import Options
from .._graph import Model
from .._rewrite.profile import Table
from .._rewrite.rules import RuleSet
from .._transforms.catalogue import DEFAULT_RULES
from .._transforms.fuse import LAYERS


@dataclass(frozen=True)
class Plan:
    opset: int
    rules: RuleSet = DEFAULT_RULES
    layers: RuleSet = LAYERS
    tables: tuple[Table, ...] = ()
    cures: RuleSet = field(default_factory=RuleSet)


def plan_for(model: Model, options: Options) -> Plan:
    return Plan(options.opset or model.opset)
