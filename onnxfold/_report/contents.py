"""What a report holds, as plain frozen data. The page is drawn from it, and `Report` saves it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .findings import Cure, Findings, TargetTrial
from .summary import Summary
from .wording import counted, some


@dataclass(frozen=True)
class OutputGap:
    """The largest error of one output over all runs; infinite if its shape or type differs."""

    name: str
    error: float
    agrees: bool


@dataclass(frozen=True)
class Verification:
    """The verdict. The original ran at the input `sizes`, and failed at those in `refused`."""

    verdict: Literal["verified", "differs", "not verified"]
    reason: str
    runs: int = 0
    outputs: tuple[OutputGap, ...] = ()
    sizes: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Float32Nodes:
    """The nodes that stayed float32 for one reason."""

    cause: str
    reason: str
    ops: Mapping[str, int]
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Precision:
    """What `--float16` did. Weights are counted in elements."""

    converted: int  # nodes
    casts: int  # between float16 and float32
    float16_weights: int
    float32_weights: int
    measured_on: str  # "test data" or "made-up inputs"
    error: float | None  # the largest root mean square error, as a share of its output's size
    stayed: tuple[Float32Nodes, ...]


@dataclass(frozen=True)
class ReportContents(Findings):
    before: Summary
    after: Summary
    rewrites: Mapping[str, int]  # how often each pass and rule applied
    repairs: tuple[str, ...]
    assumptions: Mapping[str, str]  # those that were used, by id
    warnings: tuple[str, ...]
    undone: tuple[str, ...]  # rewrites that were left out, since they failed verification
    verification: Verification
    model: str | None = field(default=None, kw_only=True)  # the name of its file
    options: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # by flag
    cures: tuple[Cure, ...] = field(default=(), kw_only=True)  # the lowerings that were applied
    trial: TargetTrial | None = field(default=None, kw_only=True)
    float16: Precision | None = field(default=None, kw_only=True)
    explanations: Mapping[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True)


def precision_in_words(found: Precision) -> list[str]:
    share = found.float16_weights / max(found.float16_weights + found.float32_weights, 1)
    error = "not measured" if found.error is None else f"{found.error:.2%} of the outputs' size"
    inputs = "test data"
    if found.measured_on != inputs:
        inputs = "generated inputs up to pixel range; --test-data measures them on real ones"
    return [
        f"Converted {counted(found.converted, 'node')}, with {counted(found.casts, 'Cast')}. "
        f"{share:.0%} of the float weights are float16.",
        f"Typical error: {error}.",
        f"Ranges were measured on {inputs}.",
    ]


def ops_in_words(group: Float32Nodes) -> str:
    return some([f"{count:,} {op}" for op, count in group.ops.items()])
