"""The report of a finished simplification."""

from .. import __version__
from .._analysis.summary import summarize
from .._report.results import Cure, Report
from .._rewrite.journal import Journal, Step
from .._shapes import Assumption
from .findings import findings_of, pins_matter, with_pins
from .simplification import Simplification


def report_of(work: Simplification, file_bytes: int) -> Report:
    """Make the report. With a target and dynamic inputs, this simplifies again to find pins."""
    journal = work.journal
    used = (each for each in Assumption if each in journal.assumptions)
    found = findings_of(work)
    if pins_matter(work):
        found = with_pins(found, work, of_the_file=False)
    return Report(
        before=work.before,
        after=summarize(work.model, file_bytes, has_facts=True),
        rewrites=journal.counts(),
        repairs=tuple(work.model.repairs),
        assumptions={each.name.lower().replace("_", "-"): each.value for each in used},
        warnings=(*journal.warnings, *(_bug_report(step, work) for step in work.undone)),
        undone=tuple(map(str, work.undone)),
        verification=work.verification,
        cures=_lowerings(journal),
        **vars(found),
    )


def _lowerings(journal: Journal) -> tuple[Cure, ...]:
    nodes: dict[tuple[str, str, str], list[str]] = {}
    for step, reason in journal.lowered:
        nodes.setdefault((step.name, step.op, reason), []).append(step.node)
    return tuple(Cure(rule, op, tuple(names), why) for (rule, op, why), names in nodes.items())


def _bug_report(step: Step, work: Simplification) -> str:
    return (
        f"The rewrite {step} changed the outputs, so it was left out. Please report this, with "
        f"the model if you can (onnxfold {__version__}, opset {work.before.opset})."
    )
