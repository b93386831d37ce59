from cases import hit
from targets.checks import SCALAR_LIMITS

# fmt: off
CASES = [
    hit("vector-limits", "scalar limits",
        SCALAR_LIMITS, illegal=lambda n: n.input(2) and (not n.inputs[2].fact.rank)),
]
# fmt: on
