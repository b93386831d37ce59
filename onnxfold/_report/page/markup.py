"""HTML built so that text is escaped unless it is known to be markup."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from ..wording import printable


class Markup(str):
    __slots__ = ()


Content: TypeAlias = "str | int | Iterable[Content]"


def tag(name: str, *content: Content, **attributes: object) -> Markup:
    """`name` may end in classes, as "div.card.wide" does."""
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
