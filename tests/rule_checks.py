"""The two checks that every rule gets. Both run the original and the result."""

from helpers import checked, ops, parse


def fires(rule, text, opset=17, weights=None, **options):
    """The ops that are left, after the rule has applied."""
    result = checked(parse(text, opset, **(weights or {})), **options)
    assert rule in result.report.rewrites
    return ops(result.model)


def spares(rule, text, opset=17, weights=None, **options):
    """A near miss: the rule must not apply."""
    result = checked(parse(text, opset, **(weights or {})), **options)
    assert rule not in result.report.rewrites
