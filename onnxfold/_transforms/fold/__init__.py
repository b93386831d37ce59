"""Constant folding: evaluating the nodes that read only constants."""
