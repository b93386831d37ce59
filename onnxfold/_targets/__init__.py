"""What each runtime takes, and how to get there. Imported only when a target is asked for."""

from importlib import import_module

from .target import Target


def target_named(name: str) -> Target:
    target: Target = import_module(f".{name.replace('-', '_')}", __name__).TARGET
    return target


__all__ = ["Target", "target_named"]
