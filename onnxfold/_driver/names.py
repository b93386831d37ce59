"""Every name that `--skip` takes. The targets' own lowerings are imported only on demand."""

from .._base.errors import OptionError
from .._base.options import TARGETS
from .._base.suggestions import suggest
from .._rewrite.rules import RuleSet
from .._transforms.catalogue import RULES, general_lowerings
from .._transforms.passes import EDITS, PASSES


def lowerings() -> RuleSet:
    from .._targets import target_named

    return sum((target_named(name).lowerings for name in TARGETS), general_lowerings())


def every_name() -> dict[str, str]:
    """Map each name to its summary."""
    return EDITS | PASSES | RULES | {rule.name: rule.summary for rule in lowerings()}


def check_skipped(name: str) -> None:
    if name not in EDITS | PASSES | RULES and name not in every_name():
        raise OptionError(
            f"There is no pass or rule '{name}' to skip. `onnxfold --list-passes` names "
            f"them all: {suggest(name, every_name(), most=3)}."
        )
