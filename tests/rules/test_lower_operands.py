from rule_checks import lowers
from target_cases import SCALAR_LIMITS


def test_limits_become_vectors():
    lowers(
        "vector-limits", SCALAR_LIMITS, illegal=lambda n: n.input(2) and not n.inputs[2].fact.rank
    )
