"""What a report holds. The page is drawn from it, and `Report` adds the means to save it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .precision import Precision
from .summary import Summary
from .targets import Cure, Findings, TargetTrial
from .verification import Verification


@dataclass(frozen=True)
class ReportContents(Findings):
    before: Summary
    after: Summary
    rewrites: Mapping[str, int]  # how often each pass and rule applied
    repairs: tuple[str, ...]
    assumptions: Mapping[str, str]  # those that were used, by id
    warnings: tuple[str, ...]
    undone: tuple[str, ...]  # rewrites that verification made it leave out
    verification: Verification
    cures: tuple[Cure, ...] = field(default=(), kw_only=True)  # for the target or the opset
    trial: TargetTrial | None = field(default=None, kw_only=True)
    float16: Precision | None = field(default=None, kw_only=True)
