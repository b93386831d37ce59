"""Simplifying files in place."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ._errors import OnnxfoldError, OptionError
from ._results import Report
from ._settings import Settings, find_settings, read_settings

_SMALL_GAIN = 0.01  # of the file's size; less is not worth a new blob in git


class Outcome(NamedTuple):
    path: Path
    status: Literal["clean", "changed", "skipped", "error"]
    detail: str = ""
    warnings: tuple[str, ...] = ()


def run_hook(
    paths: Sequence[Path], check: bool, config: Path | None, overrides: dict[str, Any], jobs: int
) -> Iterator[Outcome]:
    """An outcome for each file, in order. `jobs` of 0 means one for each core."""
    settings = read_settings(config) if config else None
    if config and not settings:
        raise OptionError(f"{config} has no [tool.onnxfold] table. Add one, or name another file.")
    paths = list({os.path.normpath(path.absolute()): path for path in paths}.values())
    tasks = [(path, check, settings, overrides) for path in paths]
    workers = min(jobs or os.cpu_count() or 1, len(paths))
    if workers < 2:
        yield from (_process(*task) for task in tasks)
        return
    pool = ProcessPoolExecutor(workers)
    try:
        futures = [pool.submit(_process, *task) for task in tasks]
        yield from map(_outcome, futures, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def _outcome(future: Future[Outcome], task: tuple[Any, ...]) -> Outcome:
    try:
        return future.result()
    except BrokenExecutor:  # one worker's death takes all the waiting files with it
        with ProcessPoolExecutor(1) as alone:
            try:
                return alone.submit(_process, *task).result()
            except BrokenExecutor:
                cure = "Free some memory, or exclude the file."
                return Outcome(task[0], "error", f"The process that worked on it died. {cure}")


def _process(
    path: Path, check: bool, settings: Settings | None, overrides: dict[str, Any]
) -> Outcome:
    try:
        options = (settings or find_settings(path)).for_model(path) | overrides
        if options.pop("exclude", False):
            return Outcome(path, "clean")
        return _simplify_in_place(path, check, options)
    except OnnxfoldError as error:
        return Outcome(path, "error", str(error))
    except Exception as error:  # the other files must still get their turn
        return Outcome(path, "error", f"onnxfold failed with {error!r}. Please report this.")


def _simplify_in_place(path: Path, check: bool, options: dict[str, Any]) -> Outcome:
    from ._api import simplify
    from ._storage import is_lfs_pointer

    if is_lfs_pointer(path):
        return Outcome(
            path, "skipped", "It is a Git LFS pointer; `git lfs pull` fetches the model."
        )
    # Most commits touch no model that needs work, so a quick look comes before verification.
    unverified: dict[str, Any] = options | {"verify": False, "strict": False}
    result = simplify(path, **unverified)
    verifies = options.get("verify", True) or options.get("strict")
    if _gains(result.report) and verifies:
        result = simplify(path, **options)
    report, warnings = result.report, result.report.warnings
    if not _gains(report):
        return Outcome(path, "clean", warnings=warnings)
    if verifies and report.verification.verdict != "verified":
        warnings += (f"Not verified: {report.verification.reason}",)
    if not check:
        result.save(path)
    return Outcome(
        path, "changed", f"{report.before.nodes} to {report.after.nodes} nodes", warnings
    )


def _gains(report: Report) -> bool:
    """Whether more would change than names, order and annotations."""
    before, after = report.before, report.after
    return bool(
        report.repairs
        or (before.ops, before.opset, before.inputs) != (after.ops, after.opset, after.inputs)
        or [port.name for port in before.outputs] != [port.name for port in after.outputs]
        or before.bytes - after.bytes > max(1024, _SMALL_GAIN * before.bytes)
    )
