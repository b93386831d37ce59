"""Errors, limits and options: what every other folder may import."""
