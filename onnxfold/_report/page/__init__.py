"""A report as one HTML page, which needs no script and no network."""

from collections.abc import Iterable, Iterator

from ... import __version__
from ..contents import ReportContents
from ..wording import counted, file_size, multiply_adds_in_words
from . import sections
from .charts import op_chart
from .markup import Content, Markup, bullets, table, tag
from .style import STYLE

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def render(report: ReportContents) -> str:
    titled: dict[str, Iterable[Content]] = {
        "Options": _options(report),
        "Ops": [op_chart(report)],
        "Cost": _cost(report),
        "Static and dynamic regions": sections.regions_section(report),
        "Lowerings": sections.lowerings_section(report),
        f"What {report.target} will reject": sections.target_section(report),
        "Float16": sections.precision_section(report.float16),
        "Verification": sections.verification_section(report.verification),
        "Warnings": bullets(report.warnings),
        **{f"The rule {name}": bullets(lines) for name, lines in report.explanations.items()},
        "Repairs": bullets(report.repairs),
        "Assumptions used": bullets([*report.assumptions.values()]),
        "Inputs and outputs": _interface(report),
        "Rewrites": table(("Pass or rule", "Times"), [*report.rewrites.items()]),
    }
    title = f"onnxfold report on {report.model}" if report.model else "onnxfold report"
    body = tag(
        "body",
        tag("h1", f"{title} ", tag("small", f"version {__version__}")),
        tag("div.tiles", _tiles(report)),
        (
            tag("section", tag("h2", heading), content)
            for heading, parts in titled.items()
            if (content := list(parts))
        ),
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", Markup(STYLE)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _tiles(report: ReportContents) -> Iterator[Markup]:
    def tile(label: str, text: str, tone: str = "plain") -> Markup:
        return tag("div.tile", tag("span.soft", label), tag(f"b.{tone}", text))

    before, after, verdict = report.before, report.after, report.verification.verdict
    yield tile("Nodes", f"{before.nodes:,} → {after.nodes:,}")
    yield tile("Size", f"{file_size(before.bytes)} → {file_size(after.bytes)}")
    yield tile("Outputs", verdict, sections.VERDICT_TONES[verdict])
    if report.target:
        sure = sum(blocker.sure for blocker in report.blockers)
        yield tile(f"For {report.target}", counted(sure, "blocker"), "bad" if sure else "good")


def _options(report: ReportContents) -> list[Markup]:
    words = "\n".join(f"{flag} {value}" for flag, value in report.options.items())
    return [tag("pre", words)] if words else []


def _cost(report: ReportContents) -> list[Markup]:
    work = multiply_adds_in_words(report.after.multiply_adds, complete=True)
    rows = [("Parameters", f"{report.after.parameters:,}"), ("Multiply-adds", work)]
    return table(("", "After"), rows)


def _interface(report: ReportContents) -> list[Markup]:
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
    return table(("", "Name", "Before", "After"), rows)
