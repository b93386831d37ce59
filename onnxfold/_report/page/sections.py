"""The sections of the page."""

from collections.abc import Iterator

from ..contents import Precision, ReportContents, Verification, ops_in_words, precision_in_words
from ..findings import (
    PIN_EFFECTS,
    Blocker,
    alike,
    forecast_in_words,
    nodes_of,
    origin_of,
    trial_in_words,
)
from ..wording import quoted, some
from .charts import MAX_REGIONS, region_map
from .markup import Content, Markup, bullets, flags, table, tag

VERDICT_TONES = {"verified": "good", "not verified": "unsure", "differs": "bad"}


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


def lowerings_section(report: ReportContents) -> list[Markup]:
    rows = [
        (tag("code", f"{each.op} {quoted(each.nodes, 2)}"), each.reason, tag("code", each.rule))
        for each in report.cures
    ]
    return table(("Node", "Reason", "Rewritten by"), rows)


def target_section(report: ReportContents) -> Iterator[Content]:
    if report.target_basis is None:
        return
    rows = [
        (
            tag("b.bad", "blocker") if group[0].sure else tag("b.unsure", "warning"),
            tag("code", nodes_of(group, 2)),
            (group[0].reason, _reproducer(group[0])),
            group[0].cure,
        )
        for group in alike(report.blockers)
    ]
    yield table(("", "Node", "Reason", "Fix"), rows) or tag("p", "Nothing that onnxfold knows of.")
    yield from flags("To cut before the blockers:", report.cut and ("--outputs", *report.cut))
    yield from flags("For trtexec; widen min and max as you need:", report.trtexec_flags)
    if report.trial:
        tone = "bad" if report.trial.failed else "good"
        yield tag("p", tag(f"b.{tone}", trial_in_words(report.target, report.trial)))
        yield from bullets([f"Learnt: {each}" for each in report.trial.learnt])
    else:
        yield tag("p", forecast_in_words(report))
    yield tag("p.soft", report.target_basis)


def _reproducer(blocker: Blocker) -> Content:
    name = blocker.reproducer
    return tag("div.soft", "The tiny model ", tag("code", name), " shows it.") if name else ""


def precision_section(found: Precision | None) -> Iterator[Content]:
    if found:
        yield from bullets(precision_in_words(found))
        rows = [(ops_in_words(g), g.reason, tag("code", some(g.nodes))) for g in found.stayed]
        yield from table(("Stayed float32", "Why", "Nodes"), rows)


def verification_section(found: Verification) -> Iterator[Content]:
    verdict = tag(f"b.{VERDICT_TONES[found.verdict]}", f"{found.verdict.capitalize()}: ")
    yield tag("p", verdict, found.reason)
    rows = [
        (tag("code", gap.name), f"{gap.error:.3g}", "agrees" if gap.agrees else "differs")
        for gap in found.outputs
    ]
    yield from table(("Output", "Largest error", ""), rows)
    runs = [(tag("code", sizes), "ran") for sizes in found.sizes]
    runs += [(tag("code", sizes), "refused by the original") for sizes in found.refused]
    yield from table(("Sizes", ""), runs)
    yield from table(("Not checked",), [(part,) for part in found.unchecked])
