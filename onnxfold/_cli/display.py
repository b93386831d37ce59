"""Results as text."""

from collections.abc import Mapping, Sequence

import typer

from .._report.contents import Precision, ops_in_words, precision_in_words
from .._report.document import to_json
from .._report.results import Comparison, Inspection, Report, Summary, Verification
from .._report.summary import paired_ops
from .._report.wording import counted, file_size, multiply_adds_in_words, some
from .terminal import say, table

_MAX_ROWS = 12
_MAX_SIZES = 4
_LITTLE_METADATA = 16 * 1024  # bytes
_VERDICT_COLORS = {"verified": "green", "not verified": "yellow", "differs": "red"}


def show_json(document: Comparison | Inspection) -> None:
    typer.echo(to_json(document))  # all ASCII, with control codes escaped


def show_report(report: Report, verbose: bool) -> None:
    before, after = report.before, report.after
    counts = paired_ops(before, after)
    changed = {op: pair for op, pair in counts.items() if verbose or pair[0] != pair[1]}
    show_counts(changed, before, after, ("before", "after"), verbose)
    say()
    show_interface(after, verbose)
    show_cost(after, verbose)
    show_list("Repairs", report.repairs, verbose)
    lowerings = [f"{len(c.nodes):,} {c.op}, by {c.rule}: {c.reason}" for c in report.cures]
    show_list("Lowerings", lowerings, verbose)
    if report.float16:
        _show_precision(report.float16, verbose)
    if verbose:
        show_list("Rewrites", [f"{count:6}  {name}" for name, count in report.rewrites.items()])
    routine = () if verbose else ("original-runs", "named-dimensions")
    show_list("Assumed", [text for key, text in report.assumptions.items() if key not in routine])


def show_verification(verification: Verification) -> None:
    verdict = verification.verdict
    say(f"{verdict.capitalize()}: {verification.reason}", _VERDICT_COLORS[verdict])
    for title, sizes in (("Run at", verification.sizes), ("Refused", verification.refused)):
        if sizes:
            say(f"  {title}: {some([f'({each})' for each in sizes], _MAX_SIZES)}.")


def _show_precision(found: Precision, verbose: bool) -> None:
    show_list("Float16", precision_in_words(found))
    lines = []
    for group in found.stayed:
        lines.append(f"{ops_in_words(group)}: {group.reason}")
        lines += [f"  {node}" for node in group.nodes if verbose]
    show_list("Stayed float32", lines)


def show_cost(model: Summary, verbose: bool) -> None:
    work = multiply_adds_in_words(model.multiply_adds, verbose)
    say()
    say(f"  {counted(model.parameters, 'parameter')}; multiply-adds: {work}")
    if model.note_bytes > max(_LITTLE_METADATA, model.bytes // 10):
        say(f"  Node metadata takes {file_size(model.note_bytes)}; --strip-metadata drops it.")


def show_counts(
    ops: Mapping[str, tuple[int, int]],
    first: Summary,
    second: Summary,
    headings: tuple[str, str],
    complete: bool = True,
) -> None:
    ordered = sorted(ops, key=lambda op: -abs(ops[op][0] - ops[op][1]))
    shown = ordered if complete or len(ordered) <= _MAX_ROWS + 1 else ordered[:_MAX_ROWS]
    rows: list[Sequence[object]] = [("", *headings), *((op, *ops[op]) for op in shown)]
    if rest := [ops[op] for op in ordered[len(shown) :]]:
        rows.append((f"{len(rest)} more changed ops", *map(sum, zip(*rest, strict=True))))
    rows.append(("all nodes", first.nodes, second.nodes))
    rows.append(("size", file_size(first.bytes), file_size(second.bytes)))
    table(rows, "<>>")


def show_interface(model: Summary, complete: bool = True) -> None:
    rows = []
    for side, values in (("input", model.inputs), ("output", model.outputs)):
        shown = values if complete or len(values) <= 7 else values[:6]
        rows += [(side, value.name, value.type) for value in shown]
        if hidden := len(values) - len(shown):
            rows.append((side, f"and {hidden} more", ""))
    table(rows, "<<<")


def show_list(title: str, lines: Sequence[str], complete: bool = True) -> None:
    if not lines:
        return
    say()
    say(title, bold=True)
    shown = lines if complete else lines[:_MAX_ROWS]
    for line in shown:
        say(f"  {line}")
    if hidden := len(lines) - len(shown):
        say(f"  and {hidden} more")
