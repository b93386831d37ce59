"""The verdict of verification as text."""

from .._report.verification import Verification
from .._report.wording import some
from .terminal import say

_MOST_SIZES = 4
_VERDICT_COLORS = {"verified": "green", "not verified": "yellow", "differs": "red"}


def show_verification(verification: Verification) -> None:
    verdict = verification.verdict
    say(f"{verdict.capitalize()}: {verification.reason}", _VERDICT_COLORS[verdict])
    for title, sizes in (("Run at", verification.sizes), ("Refused", verification.refused)):
        if sizes:
            say(f"  {title}: {some([f'({each})' for each in sizes], _MOST_SIZES)}.")
