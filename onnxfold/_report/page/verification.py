"""The page's section on verification."""

from collections.abc import Iterator

from ..verification import Verification
from .blocks import table
from .markup import Content, tag

VERDICT_TONES = {"verified": "good", "not verified": "unsure", "differs": "bad"}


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
