"""The pre-commit hook, its settings and its processes."""
