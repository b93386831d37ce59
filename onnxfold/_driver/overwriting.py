"""What a result or a report may not be written over."""

import os
from collections.abc import Iterable
from pathlib import Path

from .._base.errors import OutputError, VerificationError
from .._base.options import Options
from .._report.results import Verification
from .._storage import is_same_file


def files_named_by(options: Options) -> list[Path]:
    """List the test data, input values and custom ops that are read from files."""
    given = (*options.test_data, *options.input_values.values(), *options.custom_ops)
    return [Path(each).absolute() for each in given if isinstance(each, str | os.PathLike)]


def refuse_if_read(path: Path, read: Iterable[Path]) -> None:
    if any(is_same_file(path, file) for file in read):
        raise OutputError(f"Cannot write {path}: this run reads that file. Choose another name.")


def refuse_unless_verified(path: Path, verification: Verification) -> None:
    """Keep an unverified result from replacing its original, which may be the only copy."""
    if verification.verdict != "verified":
        raise VerificationError(
            f"{path} was left as it is, since the result is not verified. {verification.reason} "
            "Write to another file, or replace it all the same with --no-verify."
        )
