"""Flags: those made from the declared options, and those that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from .._base.options import OUTPUT, PANELS, Option, Options, options_of

Command = Callable[..., None]


def flag(*names: str, text: str, panel: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )


Json = Annotated[bool, flag("--json", text="Print JSON instead of text.", panel=OUTPUT)]
Quiet = Annotated[bool, flag("--quiet", "-q", text="Print only warnings and errors.", panel=OUTPUT)]
Verbose = Annotated[bool, flag("--verbose", "-v", text="Print the details too.", panel=OUTPUT)]


def with_options(command: Command) -> Command:
    """Give a command a flag for each option that it takes, and pass it those as its first argument.

    typer reads a command's flags from its signature, so the options are added to that.
    """
    declared = sorted(options_of(command.__name__), key=lambda option: PANELS.index(option.panel))

    @functools.wraps(command)
    def run(**given: Any) -> None:
        values = {}
        for option in declared:
            words = given.pop(option.name)
            values[option.name] = option.kind.from_flag(words) if words else words
        command(Options(**values), **given)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*map(_parameter, declared), *(p.replace(kind=p.KEYWORD_ONLY) for p in own)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _parameter(option: Option[Any]) -> inspect.Parameter:
    name, _, metavar = option.usage.partition(" ")
    described = flag(name, text=option.help, panel=option.panel, metavar=metavar or None)
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=option.default,
        annotation=Annotated[option.kind.flag_type, described],
    )
