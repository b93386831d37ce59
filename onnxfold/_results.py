"""What onnxfold tells of its work, as plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Port:
    """A named value. A dimension is a size, a name, or None; the shape is None if its rank is."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None

    @property
    def type(self) -> str:
        """Such as "float32[batch, 3]"."""
        sizes = ["..."] if self.shape is None else ["?" if d is None else d for d in self.shape]
        return f"{self.dtype}[{', '.join(map(str, sizes))}]"


@dataclass(frozen=True)
class Summary:
    """A model at a glance. Nodes are counted in every subgraph, Constant left out."""

    nodes: int
    ops: Mapping[str, int]
    bytes: int
    opset: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True)
class OutputGap:
    """The largest error of one output over all runs; infinite if its shape or type differs."""

    name: str
    error: float
    agrees: bool


@dataclass(frozen=True)
class Verification:
    verdict: Literal["verified", "differs", "not verified"]
    reason: str
    runs: int = 0
    outputs: tuple[OutputGap, ...] = ()


@dataclass(frozen=True)
class Report:
    """What `simplify` did."""

    before: Summary
    after: Summary
    rewrites: Mapping[str, int]  # how often each pass and rule applied
    repairs: tuple[str, ...]
    assumptions: Mapping[str, str]  # those that were used, by id
    warnings: tuple[str, ...]
    undone: tuple[str, ...]  # rewrites that verification made it leave out
    verification: Verification


@dataclass(frozen=True)
class Comparison:
    """How two models differ."""

    first: Summary
    second: Summary
    interface: tuple[str, ...]  # a sentence for each difference in inputs and outputs
    ops: Mapping[str, tuple[int, int]]  # the counts that differ
    verification: Verification
    first_difference: str | None  # the earliest value, named in both, on which they disagree

    @property
    def differs(self) -> bool:
        return self.verification.verdict == "differs"
