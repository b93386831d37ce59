"""A folder for each runtime. None of this is imported unless a target is asked for.

`ops.toml`       the ops that it takes, and the types and attributes that they refuse
`target.py`      its limits, and the lowerings and options with which a model is fitted to it
`lowerings.py`   the lowerings that exist only for its quirks
`runner.py`      how a model is loaded and run in it

The files beside the folders are shared, or make a target of a user's file, command or function.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from .._base.options import TARGETS

if TYPE_CHECKING:
    from .._rewrite.rules import RuleSet
    from .runner import BuiltInRunner
    from .target import Target


def target_named(name: str) -> "Target":
    return cast("Target", import_module(f".{folder_of(name)}.target", __name__).TARGET)


@cache
def every_lowering() -> "RuleSet":
    """Gather the general lowerings and those of every runtime. Each is exact anywhere."""
    from .._transforms.catalogue import general_lowerings

    return sum((target_named(name).lowerings for name in TARGETS), general_lowerings())


def runner_named(name: str) -> "BuiltInRunner":
    return cast("BuiltInRunner", import_module(f".{folder_of(name)}.runner", __name__))


def is_installed(name: str) -> bool:
    """Say whether a runtime's package is there, without importing it."""
    return find_spec(runner_named(name).PACKAGE) is not None


def folder_of(name: str) -> str:
    return name.replace("-", "_")
