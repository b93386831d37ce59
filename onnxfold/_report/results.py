"""What the library's functions return, as plain frozen data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .._base.errors import OptionError
from .contents import Float32Nodes, OutputGap, Precision, ReportContents, Verification
from .document import Document, to_json
from .findings import Blocker, Cure, Findings, Region, TargetTrial
from .summary import NamedValue, Port, Summary

__all__ = [
    "Blocker",
    "Comparison",
    "Cure",
    "Findings",
    "Float32Nodes",
    "Inspection",
    "NamedValue",
    "OutputGap",
    "Port",
    "Precision",
    "Region",
    "Report",
    "Summary",
    "TargetTrial",
    "Verification",
]

REPORT_SUFFIXES = (".json", ".html")


@dataclass(frozen=True)
class Report(ReportContents):
    """What `simplify` did. Its findings are about the result."""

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
class Comparison(Document):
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
