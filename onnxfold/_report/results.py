"""What onnxfold tells of its work, as plain frozen data."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

from .. import __version__
from .._base.errors import OptionError

SCHEMA_VERSION = 1  # keys may be added under it, but never removed or given another meaning
REPORT_SUFFIXES = (".json", ".html")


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
class Region:
    """Nodes of the simplified model whose sizes are unknown for one reason.

    A node with several reasons counts towards the region that starts last.
    """

    cause: Literal["input", "data", "control-flow", "unknown-op", "unproven"]
    op: str | None  # of the first origin; None for inputs
    origins: tuple[str, ...]  # the inputs or nodes at which it starts
    reason: str
    cure: str  # empty if the model is dynamic by its nature
    pin_removes: Literal["yes", "maybe", "no"]
    nodes: int
    outputs: tuple[str, ...]  # those that are computed from it
    shape_nodes: tuple[str, ...]  # the Shape and Size nodes that it keeps alive
    spans: tuple[tuple[int, int], ...]  # its runs of nodes, as half-open ranges of positions


@dataclass(frozen=True)
class Blocker:
    """A node or input that a runtime rejects. One that is not `sure` is a warning."""

    rule: str
    op: str | None  # None for an input, or for the model as a whole
    node: str
    reason: str
    cure: str
    sure: bool
    simplifying_cures: bool = False
    position: int | None = None  # among the nodes of the model that was checked


@dataclass(frozen=True)
class NamedValue(Port):
    """A value of the file as given. Sizes that only a run can tell are named ?1, ?2 and so on."""

    op: str  # of the node that makes it
    inside: str | None  # the node in whose subgraph it is; a model cannot be cut there


class _Document:
    def to_dict(self) -> dict[str, Any]:
        """Plain data that is valid as strict JSON. docs/reports.md describes it."""
        head = {"schema_version": SCHEMA_VERSION, "kind": type(self).__name__.lower()}
        return {**head, "onnxfold": __version__, **_plain(self)}


@dataclass(frozen=True, kw_only=True)
class Findings(_Document):
    """What is left dynamic, and what stands between the model and a runtime."""

    regions: tuple[Region, ...] = ()
    unknown_ops: tuple[str, ...] = ()
    pin_flags: tuple[str, ...] = ()  # --input-shape words, with example sizes that fit the model
    target: str | None = None
    target_basis: str | None = None  # the version and the source of the target's rules
    blockers: tuple[Blocker, ...] = ()
    cut: tuple[str, ...] = ()  # values for --outputs that end the model before the sure blockers
    trtexec_flags: tuple[str, ...] = ()

    @property
    def blocked(self) -> bool:
        """Whether the target is sure to reject the model."""
        return any(blocker.sure for blocker in self.blockers)


@dataclass(frozen=True)
class Report(Findings):
    """What `simplify` did. Its findings are about the result."""

    before: Summary
    after: Summary
    rewrites: Mapping[str, int]  # how often each pass and rule applied
    repairs: tuple[str, ...]
    assumptions: Mapping[str, str]  # those that were used, by id
    warnings: tuple[str, ...]
    undone: tuple[str, ...]  # rewrites that verification made it leave out
    verification: Verification

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .json file for scripts, or one offline .html page for people."""
        from .._storage import write_file

        path = Path(path)
        if path.suffix.lower() not in REPORT_SUFFIXES:
            raise OptionError(f"The report {path} has no known format. End it in .json or .html.")
        if path.suffix.lower() == ".json":
            text = to_json(self) + "\n"
        else:
            from .page import render

            text = render(self)
        write_file(path, text.encode(errors="backslashreplace"))


@dataclass(frozen=True)
class Inspection(Findings):
    """What `inspect` found.

    Regions are those that simplifying would leave. All else is about the model as given.
    """

    given: Summary
    simplified: Summary  # what simplifying would leave
    repairs: tuple[str, ...]
    warnings: tuple[str, ...]
    values: tuple[NamedValue, ...]
    sizes: Mapping[str, str]  # for each ?N in the values' shapes, the node that first has it


@dataclass(frozen=True)
class Comparison(_Document):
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


def to_json(document: _Document) -> str:
    import json

    return json.dumps(document.to_dict(), indent=2, allow_nan=False)


def _plain(item: Any) -> Any:
    if is_dataclass(item):
        return {field.name: _plain(getattr(item, field.name)) for field in fields(item)}
    if isinstance(item, Mapping):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, tuple):
        return [_plain(each) for each in item]
    if isinstance(item, float):
        return float(item) if math.isfinite(item) else None
    return item
