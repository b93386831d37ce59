"""The page's sections on dynamic regions and on the target."""

from collections.abc import Iterator

from ..contents import ReportContents
from ..targets import PIN_EFFECTS, alike, nodes_of, origin_of, trial_in_words
from ..wording import quoted
from .blocks import flags, table
from .charts import MAX_REGIONS, region_map
from .markup import Content, Markup, tag


def regions_section(report: ReportContents) -> Iterator[Content]:
    if not report.regions:
        yield tag("p", "Every shape in the result is static.")
    if report.regions or report.blockers:
        yield region_map(report)
    rows = [
        (
            number,
            (tag("code", origin_of(region)), tag("div.soft", PIN_EFFECTS[region.pin_removes])),
            f"{region.reason} {region.cure}",
            tag("code", quoted(region.outputs, 4)),
            tag("code", quoted(region.shape_nodes, 2)),
        )
        for number, region in enumerate(report.regions[:MAX_REGIONS], 1)
    ]
    headings = ("", "Starts at", "Why", "Outputs reached", "Shape nodes kept")
    yield tag("div.regions", table(headings, rows))
    if report.unknown_ops:
        yield tag(
            "p", "Unknown ops, kept as they are: ", tag("code", ", ".join(report.unknown_ops))
        )
    yield from flags("To pin the inputs, put your own sizes in:", report.pin_flags)


def cures_section(report: ReportContents) -> list[Markup]:
    rows = [
        (tag("code", f"{cure.op} {quoted(cure.nodes, 2)}"), cure.reason, tag("code", cure.rule))
        for cure in report.cures
    ]
    return table(("Node", "Reason", "Rewritten by"), rows)


def target_section(report: ReportContents) -> Iterator[Content]:
    if report.target_basis is None:
        return
    rows = [
        (
            tag("b.bad", "blocker") if group[0].sure else tag("b.unsure", "warning"),
            tag("code", nodes_of(group, 2)),
            group[0].reason,
            group[0].cure,
        )
        for group in alike(report.blockers)
    ]
    yield table(("", "Node", "Reason", "Cure"), rows) or tag("p", "Nothing that onnxfold knows of.")
    yield from flags("To cut before the blockers:", report.cut and ("--outputs", *report.cut))
    yield from flags("For trtexec; widen min and max as you need:", report.trtexec_flags)
    if report.trial:
        tone = "bad" if report.trial.failed else "good"
        yield tag("p", tag(f"b.{tone}", trial_in_words(report.target, report.trial)))
    yield tag("p.soft", report.target_basis)
