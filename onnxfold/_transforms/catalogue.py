"""Which rules there are, and which of them run by default."""

from collections.abc import Collection

from .._rewrite.rules import RuleSet
from .fuse import FUSIONS, LAYERS, groups
from .fuse.linear import flatten_into_gemm
from .simplify import SIMPLIFICATIONS
from .simplify.no_ops import drop_zero_state
from .simplify.transposes import raise_transpose_rank

# These save nodes, but write forms that some runtimes refuse, or compute worse: onnxruntime's
# GroupNormalization gives NaN for a blank image. A target that gains asks for them.
OPT_IN = RuleSet.of(drop_zero_state, flatten_into_gemm, raise_transpose_rank, groups)


def rules_with(opted_in: Collection[str]) -> RuleSet:
    """Return the default rules, and these of the opt-in ones."""
    return (SIMPLIFICATIONS + FUSIONS).without({rule.name for rule in OPT_IN} - set(opted_in))


DEFAULT_RULES = rules_with(())
# The summary of each rule, by its name.
RULES = {rule.name: rule.summary for rule in SIMPLIFICATIONS + FUSIONS + LAYERS}


def general_lowerings() -> RuleSet:
    """Import the lowerings that belong to no one runtime. A plain run needs none."""
    from .convert.conversion import CONVERSION_LOWERINGS
    from .lower import LOWERINGS, ON_REQUEST

    return LOWERINGS + ON_REQUEST + CONVERSION_LOWERINGS
