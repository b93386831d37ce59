"""Dynamic regions and a target's blockers as text."""

from collections.abc import Sequence

from .._report.findings import (
    PIN_EFFECTS,
    Findings,
    Region,
    alike,
    forecast_in_words,
    nodes_of,
    origin_of,
    trial_in_words,
)
from .._report.results import Report
from .._report.wording import command_line, counted, quoted, some
from .display import show_list
from .terminal import say

_MAX_REGIONS = 12
_MAX_PIN_WORDS = 8


def show_leftovers(found: Findings, verbose: bool) -> None:
    """Print a line for each kind of thing that stays dynamic; `inspect` tells the rest."""
    if verbose:
        show_regions(found.regions, "Left dynamic", verbose)
    elif found.regions or found.unknown_ops:
        say()
        for region in found.regions:
            if region.cause == "input":
                say(f"Left dynamic by unpinned inputs: {counted(region.nodes, 'node')}.")
        if others := [region for region in found.regions if region.cause != "input"]:
            nodes = counted(sum(region.nodes for region in others), "node")
            ops = some(list(dict.fromkeys(region.op or "an input" for region in others)))
            say(f"Left dynamic by {ops}: {nodes}. `onnxfold inspect` tells why.")
    if found.unknown_ops:
        say(f"Unknown ops, kept as they are: {some(found.unknown_ops, None if verbose else 8)}.")
    show_value_flags(found)
    if found.pin_flags and (verbose or len(found.pin_flags) <= _MAX_PIN_WORDS):
        say(f"To pin the inputs, put your own sizes in: {command_line(found.pin_flags)}")
    elif found.pin_flags:
        say("`onnxfold inspect` prints the --input-shape flags that pin the inputs.")


def show_value_flags(found: Findings) -> None:
    if found.value_flags:
        flags = command_line(found.value_flags)
        say(f"An input chooses a branch. To keep only one, give its value, such as: {flags}")


def show_regions(regions: Sequence[Region], title: str, verbose: bool) -> None:
    if not regions:
        return
    most = None if verbose else 3
    say()
    say(title, bold=True)
    for number, region in enumerate(regions if verbose else regions[:_MAX_REGIONS], 1):
        size, effect = counted(region.nodes, "node"), PIN_EFFECTS[region.pin_removes]
        say(f"{number:3}. From {origin_of(region)}: {size}; {effect}")
        say(f"     {region.reason}")
        say(f"     Reaches: {quoted(region.outputs, most) or 'no output'}")
        if region.shape_nodes:
            say(f"     Keeps Shape nodes: {quoted(region.shape_nodes, most)}")
        if region.cure:
            say(f"     Fix: {region.cure}")
    if not verbose and len(regions) > _MAX_REGIONS:
        say(f"  and {len(regions) - _MAX_REGIONS:,} more, which --verbose shows")


def show_target(found: Findings, verbose: bool, which: str = "the result") -> None:
    if found.target is None:
        return
    sure = sum(blocker.sure for blocker in found.blockers)
    counts = f"{counted(sure, 'blocker')}, {counted(len(found.blockers) - sure, 'warning')}"
    say()
    say(f"For {found.target}, {which} has {counts}", bold=True)
    for group in alike(found.blockers):
        first = group[0]
        level, color = ("blocker", "red") if first.sure else ("warning", "yellow")
        say(f"  {level}  {nodes_of(group, None if verbose else 2)}", color)
        say(f"           {first.reason}")
        say(f"           Fix: {first.cure}")
        if first.reproducer:
            say(f"           Shown by: {first.reproducer}")
    if found.cut:
        say("  To cut the model before the blockers that simplifying leaves:")
        say(f"    {command_line(['--outputs', *found.cut])}")
    if found.trtexec_flags:
        say("  For trtexec, with min and max widened to the sizes that you need:")
        say(f"    {command_line(found.trtexec_flags)}")
    if isinstance(found, Report) and found.trial:
        show_list("Learnt from the runtime", found.trial.learnt, verbose)
    else:
        say(f"  {forecast_in_words(found)}")
        say(f"  {found.target_basis}")


def show_trial(report: Report, raises: bool) -> None:
    """Print how the trial ended, unless an error is about to."""
    if report.trial and not raises:
        say(trial_in_words(report.target, report.trial), "red" if report.trial.failed else "green")
