"""Every name that `--skip` takes, with its summary."""

from .._rewrite.rules import RuleSet
from .fuse import FUSIONS, LAYERS
from .passes import PASSES
from .simplify import SIMPLIFICATIONS

RULES = {rule.name: rule.summary for rule in SIMPLIFICATIONS + FUSIONS + LAYERS}


def lowerings() -> RuleSet:
    """Imported on demand, since a plain run needs none."""
    from .lower import LOWERINGS, ON_REQUEST

    return LOWERINGS + ON_REQUEST


def every_name() -> dict[str, str]:
    return PASSES | RULES | {rule.name: rule.summary for rule in lowerings()}
