"""Converting between opsets."""
