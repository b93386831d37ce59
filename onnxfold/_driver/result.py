"""The result of a simplification, and what it may not be written over."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from onnx import ModelProto

from .._base.errors import OutputError, VerificationError
from .._base.options import Options, PathLike
from .._base.target_file import TargetFile
from .._report.results import Precision, Report
from .._rewrite.rules import Rule
from .._storage import DataFiles, Layout, is_same_file
from .reporting import Revise, report_of
from .simplification import Simplification

if TYPE_CHECKING:
    from .._fit.parts import Part


class Result:
    """A simplified model. Its weights stay in the original's files until they are asked for."""

    def __init__(self, work: Simplification, layout: Layout, report: Report) -> None:
        self._work, self._layout, self.report = work, layout, report
        self._files_read = files_named_by(work.options)
        self._reproducers: Mapping[str, Part] = {}
        self._target: TargetFile | None = None  # with what a trial has learnt

    @cached_property
    def model(self) -> ModelProto:
        """The whole model in memory. Changing it does not change what `save` writes."""
        return self._layout.proto()

    def save(self, path: PathLike) -> None:
        """Write the model atomically, with any external data beside it: as PATH.data, if free.

        Unless verification is off, only a verified result may replace its own original.
        """
        self._save(Path(path), only_if_unchanged=False)

    def save_reproducers(self, folder: PathLike) -> list[Path]:
        """Write the tiny model that each blocker names as its `reproducer`, and return the paths.

        Beside NAME.onnx go NAME.inputs.npz and, from onnxruntime, NAME.expected.npz.
        """
        paths = {Path(folder, name): part for name, part in self._reproducers.items()}
        for path, part in paths.items():
            refuse_if_read(path, [*self._files_read, *filter(None, [self._work.stored.file])])
            part.save(path)
        return list(paths)

    def _save(self, path: Path, only_if_unchanged: bool) -> DataFiles:
        stored, verification = self._work.stored, self.report.verification
        refuse_if_read(path, self._files_read)
        is_original = stored.file is not None and is_same_file(path, stored.file)
        if is_original and only_if_unchanged and not stored.is_unchanged():
            raise OutputError(
                f"{path} changed while it was simplified, and was left alone. Run again."
            )
        if is_original and self._work.options.verify and verification.verdict != "verified":
            raise VerificationError(
                f"{path} was left as it is, since the result is not verified. "
                f"{verification.reason} "
                "Write to another file, or replace it all the same with --no-verify."
            )
        return self._layout.save(path, stored)


@dataclass(frozen=True)
class Draft:
    """A verified model that has no report yet, since a runtime may still refuse it."""

    work: Simplification
    layout: Layout
    precision: Precision | None

    def result(self, revise: Revise | None = None) -> Result:
        report = report_of(self.work, self.layout.nbytes, revise)
        return Result(self.work, self.layout, replace(report, float16=self.precision))


def save_once(result: Result, path: Path) -> DataFiles:
    """Save for a command, whose user may have exported the model anew while it worked."""
    return result._save(path, only_if_unchanged=True)


def files_named_by(options: Options) -> list[Path]:
    """List the test data, input values, custom ops, rules and target that are read from files."""
    target = options.target.path if isinstance(options.target, TargetFile) else options.target
    rules = (r.place.file if isinstance(r, Rule) and r.place else r for r in options.rules)
    given = (*options.test_data, *options.input_values.values(), *options.custom_ops, *rules)
    files = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    return [each.absolute() for each in (*files, target) if isinstance(each, Path)]


def refuse_if_read(path: Path, read: Iterable[Path]) -> None:
    if any(is_same_file(path, file) for file in read):
        raise OutputError(f"Cannot write {path}: this run reads that file. Choose another name.")
