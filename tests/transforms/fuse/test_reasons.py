"""A fusion that a user would expect says why it does not apply."""

import pytest
from cases import cases_by_rule

REASONS = [
    ("fuse-attention", "float64", "not both float32 or both float16"),
    ("fuse-attention", "keys for one item would be copied for a static batch", "copied on every"),
    ("fuse-attention", "the queries are quantised", "quantised"),
    ("fuse-attention", "there may be no queries", "may be empty"),
    ("fuse-batch-norm", "a large mean would round the float16 bias", "float16 would round"),
    ("fuse-causal-mask", "a fill of -1 hides nothing", "overcome the mask"),
    ("fuse-normalization", "over an inner axis", "not over the last axes"),
    ("fuse-rotary-embedding", "the angles are not doubled", "not proved equal"),
    ("fuse-scale-and-shift", "a copy of the weight would pass the fold limit", "fold limit"),
    ("merge-linear-layers", "the input is unbounded", "may be infinite"),
]


@pytest.mark.parametrize(("rule", "name", "reason"), REASONS)
def test_the_journal_has_the_reason(rule, name, reason):
    (case,) = (each for each in cases_by_rule()[rule] if each.name == name)
    declined = case.simplify()._work.journal.declined
    assert reason in " ".join(why for (by, _), why in declined.items() if by == rule)
