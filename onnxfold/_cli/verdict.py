"""The verdict of verification as text."""

from .._report.verification import Verification
from .terminal import say

_VERDICT_COLORS = {"verified": "green", "not verified": "yellow", "differs": "red"}


def show_verification(verification: Verification) -> None:
    verdict = verification.verdict
    say(f"{verdict.capitalize()}: {verification.reason}", _VERDICT_COLORS[verdict])
