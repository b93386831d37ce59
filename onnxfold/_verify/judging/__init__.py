"""Deciding whether the outputs of two models agree."""
