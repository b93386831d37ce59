import numpy as np
import pytest
from helpers import checked, dims, parse

COUNTING = """(float[2] x, int64 n, bool c) => (int64 last, float[?,2] y) <bool yes = {1}> {
    last, y = Loop(%s, 2) <body = b (int64 i, bool go, int64 k)
        => (bool on, int64 next, float[2] item) { item = Neg(x)  %s }> }"""
BY_ONE = "next = Add(k, 1)  "
BELOW_NINE = BY_ONE + "on = Less(next, 9)"


@pytest.mark.parametrize(
    ("control", "body", "length"),
    [
        ("99, yes", BELOW_NINE, 7),
        ('"", yes', BELOW_NINE, 7),
        ("4, yes", BELOW_NINE, 4),
        ("99, yes", BY_ONE + "on = Less(k, 9)", 8),
        ("99, yes", BY_ONE + "on = Less(next, -5)", 1),
        ("99, yes", BY_ONE + "on = Greater(6, i)", 7),
        ("99, yes", "next = Add(3, k)  on = Less(next, 20)", 6),
        ("99, yes", "next = Add(k, 3)  on = Less(next, 21)", 7),
        ("99, yes", BY_ONE + "a = Less(next, 9)  b = Less(i, 4)  on = And(a, b)", 5),
        ("99, c", BELOW_NINE, None),
        ("n, yes", BELOW_NINE, None),
        ("99, yes", BY_ONE + "on = Less(next, n)", None),
        ("99, yes", BY_ONE + "a = Less(next, 9)  on = And(a, c)", None),
        ("99, yes", "next = Add(k, -1)  on = Less(next, 9)", None),
        ("99, yes", "next = Add(k, k)  on = Less(next, 9)", None),
        ("99, yes", "next = Add(i, 1)  on = Less(k, 9)", None),
        ("9, yes", f"next = Add(k, {2**62})  on = Less(next, {2**63 - 1})", None),
    ],
)  # fmt: skip
def test_a_loop_that_counts_to_a_constant_has_a_known_length(control, body, length):
    feeds = [
        {"x": np.float32([1, 2]), "n": np.array(n), "c": np.array(c)}
        for n, c in [(3, True), (50, True), (50, False)]
    ]
    result = checked(parse(COUNTING % (control, body)), feeds).model
    declared = dims(result.graph.output[1])[0]
    assert (declared if isinstance(declared, int) and declared else None) == length


def test_a_loop_that_is_given_no_condition_is_not_counted():
    """Runtimes disagree on whether the body's condition then ends it."""
    result = checked(parse(COUNTING % ('20, ""', BELOW_NINE))).model
    assert dims(result.graph.output[1])[0] not in (7, 20)
