"""Other forms of a node, for an opset or a target that does not take it as it is."""

from ..._rewrite.rules import RuleSet
from . import branches, loop_states, operands, sequences, unrolling

# Those that are exact, in the order in which they are tried.
LOWERINGS = RuleSet.of(loop_states, unrolling, branches, sequences)
# Those that only a target that names them gets: they need an assumption, or suit no other.
ON_REQUEST = RuleSet.of(operands)
