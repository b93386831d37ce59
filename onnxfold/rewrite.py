"""Writing your own rules, for `--rules` and `rules=[...]`. docs/own-rules.md describes them."""

from ._graph import Node, Value
from ._rewrite.patterns import Constant, Number, Pattern, Shared, op
from ._rewrite.rules import Rule
from ._rewrite.users.builder import Builder
from ._rewrite.users.rules import lowering, region, rewrite

__all__ = [
    "Builder",
    "Constant",
    "Node",
    "Number",
    "Pattern",
    "Rule",
    "Shared",
    "Value",
    "lowering",
    "op",
    "region",
    "rewrite",
]
