"""The page's two charts, drawn with boxes so that their text wraps and scales."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ..contents import ReportContents
from ..findings import PIN_EFFECTS, origin_of
from ..summary import paired_ops
from ..wording import counted
from .markup import Markup, tag

MAX_REGIONS = 16
_MAX_OPS = 14
_COLUMNS = 240

_Span = tuple[int, int]


def op_chart(report: ReportContents) -> Markup:
    rows = [(op, *pair) for op, pair in paired_ops(report.before, report.after).items()]
    rows.sort(key=lambda row: -max(row[1:]))
    widest = max((max(row[1:]) for row in rows), default=1)

    def bars(op: str, old: int, new: int) -> Markup:
        pair = (
            tag(f"i.{side}", style=f"width:max({count / widest:.2%},{min(count, 1)}px)")
            for side, count in (("before", old), ("after", new))
        )
        counts = tag("span.count", f"{old:,} → ", tag("b", f"{new:,}"))
        return tag("div.op", tag("span.name", op, title=op), tag("span.bars", pair), counts)

    def chart(part: Sequence[tuple[str, int, int]]) -> Markup:
        return tag("div.ops", (bars(*row) for row in part))

    rest = rows[_MAX_OPS:]
    more = [tag("details", tag("summary", counted(len(rest), "more op")), chart(rest))]
    return tag(
        "div", _legend(before="before", after="after"), chart(rows[:_MAX_OPS]), more if rest else ()
    )


def region_map(report: ReportContents) -> Markup:
    """Draw a lane for each region, along the nodes in the order in which they run."""
    regions = report.regions
    dynamic = sorted(span for region in regions for span in region.spans)
    total = max(report.after.nodes, dynamic[-1][1] if dynamic else 1)
    ends = [0, *(end for span in dynamic for end in span), total]
    static = [span for span in zip(ends[::2], ends[1::2], strict=True) if span[0] < span[1]]
    lanes = [_lane("Static", "static", static, total)]
    for number, region in enumerate(regions[:MAX_REGIONS], 1):
        label = f"{number}. {origin_of(region)}"
        lanes.append(_lane(label, f"pin-{region.pin_removes}", region.spans, total))
    if rest := regions[MAX_REGIONS:]:
        spans = [span for region in rest for span in region.spans]
        lanes.append(_lane(counted(len(rest), "more region"), "pin-no", spans, total))
    for label, kind, sure in (("Blockers", "blocker", True), ("Warnings", "warning", False)):
        places = {b.position for b in report.blockers if b.sure == sure}
        if spans := [(at, at + 1) for at in places if at is not None]:
            lanes.append(_lane(f"{label} for {report.target}", kind, spans, total))
    ends_named = tag("span.axis", tag("span", "inputs"), tag("span", "outputs"))
    used = {region.pin_removes for region in regions}
    keys = {f"pin-{effect}": text for effect, text in PIN_EFFECTS.items() if effect in used}
    legend = _legend(static="static", **keys)
    return tag("div", legend, lanes, tag("div.lane", tag("span"), ends_named))


def _lane(label: str, kind: str, spans: Sequence[_Span], total: int) -> Markup:
    marks = (
        tag(f"i.{kind}", style=f"left:{start / _COLUMNS:.2%};width:{width / _COLUMNS:.2%}")
        for start, width in _runs(spans, total)
    )
    count = counted(sum(end - start for start, end in spans), "node")
    name = tag("span.name", label, title=label)
    return tag("div.lane", name, tag("span.track", marks), tag("span.count", count))


def _runs(spans: Iterable[_Span], total: int) -> Iterator[_Span]:
    """Yield the start and width of each run of columns that the spans touch."""
    touched = [False] * _COLUMNS
    for start, end in spans:
        for column in range(start * _COLUMNS // total, min(-(-end * _COLUMNS // total), _COLUMNS)):
            touched[column] = True
    column = 0
    for is_touched, run in groupby(touched):
        width = len(list(run))
        if is_touched:
            yield column, width
        column += width


def _legend(**keys: str) -> Markup:
    return tag("p.legend", (tag("span", tag(f"i.{kind}"), text) for kind, text in keys.items()))
