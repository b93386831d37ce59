"""A report as one HTML page, which needs no script and no network."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ... import __version__
from ..wording import (
    PIN_EFFECTS,
    alike,
    command_line,
    counted,
    file_size,
    nodes_of,
    origin_of,
    quoted,
)
from .charts import MAX_REGIONS, op_chart, region_map
from .markup import Content, Markup, tag
from .style import STYLE

if TYPE_CHECKING:
    from ..results import Report

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_VERDICT_TONES = {"verified": "good", "not verified": "unsure", "differs": "bad"}
_MAX_ROWS = 12  # that show without a click


def render(report: "Report") -> str:
    sections: dict[str, Iterable[Content]] = {
        "Ops": [op_chart(report)],
        "Static and dynamic regions": _regions(report),
        f"What {report.target} will reject": _target(report),
        "Verification": _verification(report),
        "Warnings": _bullets(report.warnings),
        "Repairs": _bullets(report.repairs),
        "Assumptions used": _bullets([*report.assumptions.values()]),
        "Inputs and outputs": _interface(report),
        "Rewrites": _table(("Pass or rule", "Times"), [*report.rewrites.items()]),
    }
    body = tag(
        "body",
        tag("h1", "onnxfold report ", tag("small", f"version {__version__}")),
        tag("div.tiles", _tiles(report)),
        (
            tag("section", tag("h2", title), content)
            for title, parts in sections.items()
            if (content := list(parts))
        ),
    )
    head = tag("head", _HEAD, tag("title", "onnxfold report"), tag("style", Markup(STYLE)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _tiles(report: "Report") -> Iterator[Markup]:
    def tile(label: str, text: str, tone: str = "plain") -> Markup:
        return tag("div.tile", tag("span.soft", label), tag(f"b.{tone}", text))

    before, after, verdict = report.before, report.after, report.verification.verdict
    yield tile("Nodes", f"{before.nodes:,} → {after.nodes:,}")
    yield tile("Size", f"{file_size(before.bytes)} → {file_size(after.bytes)}")
    yield tile("Outputs", verdict, _VERDICT_TONES[verdict])
    if report.target:
        sure = sum(blocker.sure for blocker in report.blockers)
        yield tile(f"For {report.target}", counted(sure, "blocker"), "bad" if sure else "good")


def _regions(report: "Report") -> Iterator[Content]:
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
    yield tag("div.regions", _table(headings, rows))
    if report.unknown_ops:
        yield tag(
            "p", "Unknown ops, kept as they are: ", tag("code", ", ".join(report.unknown_ops))
        )
    yield from _flags("To pin the inputs, put your own sizes in:", report.pin_flags)


def _target(report: "Report") -> Iterator[Content]:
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
    yield _table(("", "Node", "Reason", "Cure"), rows) or tag(
        "p", "Nothing that onnxfold knows of."
    )
    yield from _flags("To cut before the blockers:", report.cut and ("--outputs", *report.cut))
    yield from _flags("For trtexec; widen min and max as you need:", report.trtexec_flags)
    yield tag("p.soft", report.target_basis)


def _verification(report: "Report") -> Iterator[Content]:
    found = report.verification
    verdict = tag(f"b.{_VERDICT_TONES[found.verdict]}", f"{found.verdict.capitalize()}: ")
    yield tag("p", verdict, found.reason)
    rows = [
        (tag("code", gap.name), f"{gap.error:.3g}", "agrees" if gap.agrees else "differs")
        for gap in found.outputs
    ]
    yield from _table(("Output", "Largest error", ""), rows)


def _interface(report: "Report") -> list[Markup]:
    before, after = report.before, report.after
    rows = []
    for side, old, new in (
        ("input", before.inputs, after.inputs),
        ("output", before.outputs, after.outputs),
    ):
        types = {port.name: port.type for port in old}
        for port in new:
            cells = (port.name, types.get(port.name, ""), port.type)
            rows.append((side, *(tag("code", cell) for cell in cells)))
    return _table(("", "Name", "Before", "After"), rows)


def _flags(lead: str, words: Sequence[str]) -> list[Markup]:
    return [tag("p", lead), tag("pre", command_line(words))] if words else []


def _bullets(lines: Sequence[str]) -> list[Markup]:
    items = [tag("li", line) for line in lines]
    return [tag("ul", items[:_MAX_ROWS]), *_folded("ul", items[_MAX_ROWS:])] if items else []


def _table(headings: Sequence[str], rows: Sequence[Sequence[Content]]) -> list[Markup]:
    head = tag("tr", (tag("th", heading) for heading in headings))
    lines = [tag("tr", (tag("td", cell) for cell in row)) for row in rows]
    shown = tag("table", head, lines[:_MAX_ROWS])
    return [shown, *_folded("table", lines[_MAX_ROWS:], head)] if lines else []


def _folded(name: str, items: Sequence[Markup], head: Content = ()) -> list[Markup]:
    summary = tag("summary", f"{len(items):,} more")
    return [tag("details", summary, tag(name, head, items))] if items else []
