"""HTML built so that text is escaped unless it is known to be markup."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

from ..wording import command_line, printable

_MAX_ROWS = 12  # that a table or a list shows without a click


class Markup(str):
    __slots__ = ()


Content: TypeAlias = "str | int | Iterable[Content]"


def tag(name: str, *content: Content, **attributes: object) -> Markup:
    """Make an element. Its `name` may end in classes, as "div.card.wide" does."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    spelled = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items())
    return Markup(f"<{name}{spelled}>{_joined(content)}</{name}>")


def _joined(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str | int):
        return escape(printable(content))
    return "".join(map(_joined, content))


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
