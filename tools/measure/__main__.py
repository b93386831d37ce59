"""python -m tools.measure TARGET... [--check] [--ops A,B] [--log FOLDER]

Rewrites the section [measured] of onnxfold/_targets/TARGET/ops.toml from the installed runtime,
and keeps the corrections above it. With --check it writes nothing, prints the ops that have
changed, and exits with 1 if there are any.
"""

import argparse
import json
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from onnxfold._graph.op_kinds import RANDOM_OPS
from onnxfold._targets.op_table import table_path
from onnxfold._verify.judging.gaps import measure_in_target
from onnxfold._verify.judging.tolerances import MEASURING, Tolerance
from onnxfold._verify.running.target_runtime import Runtime

from .cases import Case, node_cases
from .experiments import blame, experiment
from .exported import exported_cases

_START = "[measured]  # `python -m tools.measure` rewrites the file from here on\n"
_SECONDS = 12


class Bench:
    """Runs cases. The log keeps each verdict, so that a run can be resumed and read."""

    def __init__(self, runtime: Runtime, log: Path) -> None:
        self._runtime, self._log = runtime, log
        lines = log.read_text("utf-8").splitlines() if log.exists() else []
        self._faults: dict[str, str] = dict(map(json.loads, lines))

    def passes(self, case: Case) -> bool:
        if case.name not in self._faults:
            self._faults[case.name] = self._fault(case)
            with self._log.open("a", encoding="utf-8") as log:
                print(json.dumps([case.name, self._faults[case.name]]), file=log)
        return not self._faults[case.name]

    def _fault(self, case: Case) -> str:
        path = self._runtime.folder / "case.onnx"
        onnx.save(case.model, path)
        names = [output.name for output in case.model.graph.output]
        stage, message, runs, _ = self._runtime.attempt(path, [case.feed], names, _SECONDS)
        if stage != "ran":
            return "" if stage == "built" else f"{stage}: {message}"
        if len(runs[0]) != len(names):
            return f"wrong: {len(runs[0])} outputs"
        pairs = () if case.op in RANDOM_OPS else zip(case.outputs, runs[0], strict=False)
        tolerance = Tolerance(default=None if _is_half(case) else MEASURING)
        gaps = (measure_in_target(*pair, tolerance) for pair in pairs)
        return next((f"wrong: {gap}" for gap in gaps if not gap.is_close), "")


def _is_half(case: Case) -> bool:
    return any(array.dtype == "float16" for array in (*case.arrays.values(), *case.outputs))


def measured_section(bench: Bench, cases: Sequence[Case], version: str) -> str:
    lines = [
        f'version = "{version}"  # with the cases of onnx {onnx.__version__}',
        f"unmeasured = {json.dumps(unmeasured(cases))}",
        "\n[measured.ops]",
    ]
    for op in sorted({case.op for case in cases}):
        passed, failed = experiment([case for case in cases if case.op == op], bench.passes)
        if passed:
            traits, unexplained = blame(passed, failed)
            names = " ".join(case.name.removeprefix("test_") for case in unexplained[:3])
            remark = f"  # also fails {names}" if names else ""
            lines.append(f"{op} = {json.dumps(traits)}{remark}")
    return _START + "\n".join(lines) + "\n"


def rewritten(table: str, section: str) -> str:
    """Put a new measured section in the text of a table, after all that was written by hand."""
    return table.partition(_START)[0] + section


def unmeasured(cases: Sequence[Case]) -> list[str]:
    schemas = (s for s in onnx.defs.get_all_schemas() if s.domain in ("", "ai.onnx.ml"))
    return sorted(
        {s.name for s in schemas if s.domain or not s.deprecated} - {case.op for case in cases}
    )


def changes(old_text: str, new_text: str, ops: set[str]) -> Iterator[str]:
    old, new = (tomllib.loads(text)["measured"] for text in (old_text, new_text))
    for op in sorted(ops):
        was, now = (table["ops"].get(op, "missing") for table in (old, new))
        if was != now:
            yield f"{op}: {was} in {old['version']}, {now} in {new['version']}"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--ops", help="check only these")
    parser.add_argument("--log", type=Path, help="keep each case's verdict here, and resume")
    given = parser.parse_args(arguments)
    cases = [
        c
        for c in (*exported_cases(), *node_cases())
        if not given.ops or c.op in given.ops.split(",")
    ]
    changed = False
    for name in given.targets:
        old = table_path(name).read_text("utf-8")
        if base := tomllib.loads(old).get("base"):
            parser.error(f"The table of {name} is made from that of {base}. Measure {base}.")
        with Runtime(name) as runtime:
            bench = Bench(runtime, (given.log or runtime.folder) / f"{name}.jsonl")
            new = rewritten(old, measured_section(bench, cases, runtime.version))
        if given.check or given.ops:
            for change in changes(old, new, {case.op for case in cases}):
                print(f"{name}: {change}")
                changed = True
        else:
            table_path(name).write_text(new, "utf-8")
    return int(changed)


if __name__ == "__main__":
    sys.exit(main())
