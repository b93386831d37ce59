"""Tables and lists, with their long ends folded away."""

from collections.abc import Sequence

from ..wording import command_line
from .markup import Content, Markup, tag

_MAX_ROWS = 12  # that show without a click


def flags(lead: str, words: Sequence[str]) -> list[Markup]:
    return [tag("p", lead), tag("pre", command_line(words))] if words else []


def bullets(lines: Sequence[str]) -> list[Markup]:
    items = [tag("li", line) for line in lines]
    return [tag("ul", items[:_MAX_ROWS]), *_folded("ul", items[_MAX_ROWS:])] if items else []


def table(headings: Sequence[str], rows: Sequence[Sequence[Content]]) -> list[Markup]:
    head = tag("tr", (tag("th", heading) for heading in headings))
    lines = [tag("tr", (tag("td", cell) for cell in row)) for row in rows]
    shown = tag("table", head, lines[:_MAX_ROWS])
    return [shown, *_folded("table", lines[_MAX_ROWS:], head)] if lines else []


def _folded(name: str, items: Sequence[Markup], head: Content = ()) -> list[Markup]:
    summary = tag("summary", f"{len(items):,} more")
    return [tag("details", summary, tag(name, head, items))] if items else []
