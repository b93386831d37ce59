"""Every name that `--skip` takes. The targets' own lowerings are imported only on demand."""

from .._base.errors import OptionError
from .._base.options import Options
from .._base.suggestions import suggest
from .._transforms.catalogue import RULES
from .._transforms.passes import EDITS, PASSES


def every_name() -> dict[str, str]:
    """Map each name to its summary."""
    from .._targets import every_lowering

    return EDITS | PASSES | RULES | {rule.name: rule.summary for rule in every_lowering()}


def check_names(options: Options) -> None:
    """Refuse a name to skip or to explain that is neither ours nor one of the user's rules."""
    own = [rule.name for rule in options.rules]
    for verb, names in (("skip", options.skip), ("explain", options.explain)):
        for name in names:
            if name not in (*own, *EDITS, *PASSES, *RULES) and name not in every_name():
                raise OptionError(
                    f"There is no pass or rule '{name}' to {verb}. `onnxfold --list-passes` names "
                    f"them all: {suggest(name, [*own, *every_name()], most=3)}."
                )
