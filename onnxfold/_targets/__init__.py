"""A folder for each runtime. None of this is imported unless a target is asked for.

`ops.toml`       the ops that it takes, and the types and attributes that they refuse
`target.py`      its limits, and the lowerings and options with which a model is fitted to it
`lowerings.py`   the lowerings that exist only for its quirks
`runner.py`      how a model is loaded and run in it
"""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from .runner import Runner
    from .target import Target


def target_named(name: str) -> "Target":
    return cast("Target", import_module(f".{folder_of(name)}.target", __name__).TARGET)


def runner_named(name: str) -> "Runner":
    return cast("Runner", import_module(f".{folder_of(name)}.runner", __name__))


def folder_of(name: str) -> str:
    return name.replace("-", "_")
