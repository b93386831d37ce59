"""Simplifying files in place."""

import functools
import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .._base.errors import OnnxfoldError, OptionError, VerificationError, describe_unexpected
from .._base.options import Options
from .._report.results import Report
from .._report.wording import quoted, some
from .._transforms.passes import ROUND_TO_FLOAT32, WIDEN_TO_FLOAT32
from .applied_edits import without_applied_edits
from .settings import find_settings, read_settings
from .workers import spread

if TYPE_CHECKING:
    from .._driver.result import Result
    from .._graph import Model, Node

_SMALL_GAIN = 0.01  # of the file's size; less is not worth a new blob in git
_RETYPING = ("output-type", ROUND_TO_FLOAT32, WIDEN_TO_FLOAT32)
_NOT_ALLOWED = (
    "The settings name the rules {}, which is a program, and no repository may run one unasked. "
    "If you trust it, add --allow-rules; for pre-commit, as `args: [--allow-rules]`."
)
_DIED = "The process that worked on it died. Free some memory, or exclude the file."


class Outcome(NamedTuple):
    path: Path
    status: Literal["clean", "changed", "skipped", "excluded", "error", "bad settings"]
    detail: str = ""
    warnings: tuple[str, ...] = ()


class _Task(NamedTuple):
    path: Path
    check: bool
    keywords: dict[str, Any]


def run_hook(
    paths: Sequence[Path],
    check: bool,
    config: Path | None,
    overrides: dict[str, Any],
    jobs: int,
    allow_rules: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield an outcome for each file, first for those that take no work. 0 jobs is one a core."""
    given = read_settings(config) if config else None
    if config and not given:
        raise OptionError(f"{config} has no [tool.onnxfold] table. Add one, or name another file.")
    settings_in, tasks = functools.cache(find_settings), []
    for path in {_identity(path): path for path in paths}.values():
        try:
            keywords = (given or settings_in(path.parent)).for_model(path) | overrides
        except OptionError as error:
            yield Outcome(path, "bad settings", str(error))
            continue
        if keywords.pop("exclude", False):
            yield Outcome(path, "excluded")
        elif keywords.get("rules") and not (allow_rules or "rules" in overrides):
            yield Outcome(path, "bad settings", _NOT_ALLOWED.format(keywords["rules"][0]))
        else:
            tasks.append(_Task(path, check, keywords))
    jobs = min(jobs or _cores(), len(tasks))
    if jobs < 2:
        yield from map(_process, tasks)
        return
    with closing(spread(_process, tasks, jobs)) as outcomes:
        for task, outcome in zip(tasks, outcomes, strict=True):
            yield outcome or Outcome(task.path, "error", _DIED)


def _identity(path: Path) -> str:
    """Return one text for all spellings of a path, so that no two processes write one file."""
    return os.path.normcase(Path(os.path.realpath(path.parent), path.name))


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _process(task: _Task) -> Outcome:
    try:
        # A commit must not depend on which runtimes a machine has, so a trial is asked for.
        options = Options(**{"try_target": False, **task.keywords})
        return _simplify_in_place(task.path, task.check, options)
    except OnnxfoldError as error:
        return Outcome(task.path, "error", str(error))
    except Exception as error:  # the other files must still get their turn
        return Outcome(task.path, "error", describe_unexpected(error))


def _simplify_in_place(path: Path, check: bool, options: Options) -> Outcome:
    from .._driver.api import simplify_model
    from .._driver.result import save_once
    from .._driver.users_rules import never_applied, with_rules_loaded
    from .._storage import is_lfs_pointer

    if os.path.islink(path):  # noqa: PTH114, as Path's own raises on some bad names
        return Outcome(path, "skipped", "It is a symbolic link; name the file that it leads to.")
    if is_lfs_pointer(path):
        return Outcome(
            path, "skipped", "It is a Git LFS pointer; `git lfs pull` fetches the model."
        )
    options, applied, doubts = without_applied_edits(path, with_rules_loaded(options))
    # Most commits touch no model that needs work, so a quick look comes before verification.
    result = simplify_model(path, replace(options, verify=False, strict=False), lambda _: None)
    is_needed = not _gains(result.report) and _is_needed(path, options, result)
    if is_needed or _gains(result.report):
        _refuse_guesses(result.report, options, doubts)
        if options.verify:
            del result  # so that only one is in memory
            result = simplify_model(path, options, lambda _: None)
    report, warnings = result.report, (*doubts, *result.report.warnings)
    for name, sentences in report.explanations.items():
        warnings += (f"The rule '{name}': {' '.join(sentences)}",)
    if not (is_needed or _gains(report)):
        idle = set(never_applied(options, result._work.journal))  # as all are on a second run
        return Outcome(path, "clean", warnings=tuple(w for w in warnings if w not in idle))
    if options.verify and report.verification.verdict != "verified":
        raise VerificationError(
            "It was left as it is, since its simplification is not verified. "
            f"{report.verification.reason} In its settings, give 'test-data', set "
            "'exclude = true', or set 'verify = false' to replace it all the same."
        )
    if applied:
        warnings += (f"It has no {quoted(applied)}, so those settings were not applied.",)
    if not check:
        warnings += _staging_advice(*save_once(result, path))
    return Outcome(
        path, "changed", f"{report.before.nodes} to {report.after.nodes} nodes", warnings
    )


def _refuse_guesses(report: Report, options: Options, doubts: list[str]) -> None:
    """Stop at doubtful settings, since the model that is replaced may be the only copy."""
    if doubts:
        raise OptionError(f"It was left as it is. {doubts[0]} If it is, remove that setting.")
    to_half = report.float16 and report.float16.converted
    if (to_half or ROUND_TO_FLOAT32 in report.rewrites) and not options.test_data:
        raise OptionError(
            f"Float{16 if to_half else 32} would replace its weights for good, "
            "and generated inputs do not show that "
            "this is safe. Set 'test-data' to real inputs, or convert a copy with the command."
        )


def _gains(report: Report) -> bool:
    """Tell whether more would change than names, order and annotations."""
    before, after = report.before, report.after
    is_retyped = not report.rewrites.keys().isdisjoint(_RETYPING)
    return bool(
        report.repairs
        or not report.rewrites.keys().isdisjoint(("channels-last", "rename", "strip-metadata"))
        or (before.ops, before.opset, before.inputs) != (after.ops, after.opset, after.inputs)
        or [port.name for port in before.outputs] != [port.name for port in after.outputs]
        or (is_retyped and [p.dtype for p in before.outputs] != [p.dtype for p in after.outputs])
        or before.bytes - after.bytes > max(1024, _SMALL_GAIN * before.bytes)
    )


def _is_needed(path: Path, options: Options, result: "Result") -> bool:
    """Tell whether the result is needed, if only the IR version or attributes change."""
    from .._driver.inspection import inspect_model
    from .._storage import StoredModel

    report, work = result.report, result._work
    if work.journal.users_steps and _outline(work.model) != _outline(work.stored.read()):
        return True
    if options.ir_version and options.ir_version != StoredModel(path).proto.ir_version:
        return True
    if report.target is None or not (report.cures or isinstance(options.target, Path)):
        return False
    # A lowering alone proves nothing: simplifying may have undone the same one first.
    given = inspect_model(path, Options(target=options.target), lambda _: None)
    return len(given.blockers) > len(report.blockers)


def _outline(model: "Model") -> Counter[object]:
    """Count the nodes by op, attributes and small constants. A rule may match its own result."""
    from .._graph import node_proto

    def outline(node: "Node") -> object:
        attributes = sorted(each.SerializeToString() for each in node_proto(node, [], []).attribute)
        operands = (value.tensor and value.tensor.fingerprint() for value in node.inputs)
        return node.op, *attributes, *operands

    return Counter(map(outline, model.graph.walk()))


def _staging_advice(old: set[Path], new: set[Path]) -> tuple[str, ...]:
    """Say which data files a commit must add, and which it may then remove."""
    advice = [f"Its data file {path} is new; `git add` it with the model." for path in new - old]
    if unread := sorted(map(str, old - new)):
        advice.append(
            f"It no longer reads {some(unread)}; "
            "once it is committed, remove what no other model reads."
        )
    return tuple(advice)
