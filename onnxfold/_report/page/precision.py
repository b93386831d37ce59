"""The page's section on float16."""

from collections.abc import Iterator

from ..precision import Precision, ops_in_words, precision_in_words
from ..wording import some
from .blocks import bullets, table
from .markup import Content, tag


def precision_section(found: Precision | None) -> Iterator[Content]:
    if found:
        yield from bullets(precision_in_words(found))
        rows = [(ops_in_words(g), g.reason, tag("code", some(g.nodes))) for g in found.stayed]
        yield from table(("Stayed float32", "Why", "Nodes"), rows)
