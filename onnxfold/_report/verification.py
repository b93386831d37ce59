"""What verification found, as plain frozen data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class OutputGap:
    """The largest error of one output over all runs; infinite if its shape or type differs."""

    name: str
    error: float
    agrees: bool


@dataclass(frozen=True)
class Verification:
    """`sizes` and `refused` tell the inputs that the original ran and did not run."""

    verdict: Literal["verified", "differs", "not verified"]
    reason: str
    runs: int = 0
    outputs: tuple[OutputGap, ...] = ()
    sizes: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
