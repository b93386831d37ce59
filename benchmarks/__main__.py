"""Print a Markdown table for each suite: python -m benchmarks [SUITE ...]."""

import argparse
import compileall
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import onnx

from . import fusions
from .cases import CACHE, INFERENCE, ROOT, SUITES, Case
from .faults import print_catches
from .inference import inference_row, run_time_ratio, sample
from .processes import PEERS, Usage, command, measure
from .runtimes import RUNTIMES, print_counts
from .tables import print_table


class Outcome(NamedTuple):
    usage: Usage
    nodes: int


def count_nodes(graph: onnx.GraphProto) -> int:
    nested = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_nodes, nested))


def attempt(tool: str, case: Case, folder: Path, time_limit: float) -> Outcome | None:
    """A tool counts only if onnx's checker accepts what it writes."""
    target = folder / "model.onnx"
    usage = measure(command(tool, case.locate(), target, case.pins), time_limit)
    if usage is None or not target.exists():
        return None
    try:
        onnx.checker.check_model(target)
    except onnx.checker.ValidationError:
        return None
    return Outcome(usage, count_nodes(onnx.load(target, load_external_data=False).graph))


def time_over_copy(case: Case, time_limit: float) -> float:
    """The best of five each, in turns: the kernel's time for one copy varies threefold."""
    best = {"onnxfold": math.inf, "copy": math.inf}
    for tool in [*best] * 5:
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            arguments = command(tool, case.locate(), Path(folder, "model.onnx"), case.pins)
            if usage := measure(arguments, time_limit):
                best[tool] = min(best[tool], usage.seconds)
    return best["onnxfold"] / best["copy"]


def row(case: Case, suite: str, peers: Iterable[str], time_limit: float) -> dict[str, float]:
    """Figures by column. One whose name has a slash is a ratio."""
    figures, others = {}, {}
    extras = [] if suite == "deep" else ["onnxfold, verifying"]
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        ours = attempt("onnxfold", case, Path(folder), time_limit)
        if ours is None:
            raise SystemExit(f"onnxfold failed on {case.name}")
        figures |= {"nodes": ours.nodes, "seconds": ours.usage.seconds, "MiB": ours.usage.mib}
        for optimize in (False, True) if case.sample else ():
            models, feed = (
                (case.locate(), Path(folder, "model.onnx")),
                sample(case.locate(), case.sample),
            )
            figures[f"{'optimised ' * optimize}run / original"] = run_time_ratio(
                *models, feed, optimize
            )
    for tool in (*extras, *(peers if case.has_peers else ())):
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            others[tool] = attempt(tool, case, Path(folder), time_limit)
    if rivals := [outcome for tool in PEERS if (outcome := others.get(tool))]:
        fastest = min(rival.usage.seconds for rival in rivals)
        figures["nodes / peer"] = ours.nodes / min(rival.nodes for rival in rivals)
        figures["time / peer"] = ours.usage.seconds / fastest
        figures["memory / peer"] = ours.usage.mib / min(rival.usage.mib for rival in rivals)
        if verifying := others.get("onnxfold, verifying"):
            figures["verifying / peer"] = verifying.usage.seconds / fastest
    if suite == "heavy":
        if verifying := others.get("onnxfold, verifying"):
            figures["MiB, verifying"] = verifying.usage.mib
        figures["time / copy"] = time_over_copy(case, time_limit)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = [*SUITES, "inference", "runtimes", "fusions", "faults"]
    parser.add_argument("suites", nargs="*", help=f"by default all: {', '.join(every)}")
    parser.add_argument("--faults", type=int, default=20, help="of each kind, for each model")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--runtimes", nargs="*", default=RUNTIMES, choices=RUNTIMES)
    parser.add_argument("--time-limit", type=float, default=90, help="seconds for one process")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(every):
        parser.error(f"there is no suite {unknown.pop()}; choose from {', '.join(every)}")
    CACHE.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(ROOT / "onnxfold", quiet=1)  # as pip did for the peers
    for suite in arguments.suites or every:
        print(f"\n### {suite}\n", flush=True)
        if suite == "faults":
            print_catches(arguments.faults)
        elif suite == "runtimes":
            print_counts(arguments.runtimes)
        elif suite == "fusions":
            fusions.main()
        elif suite == "inference":
            peers = [peer for peer in arguments.peers if peer == "onnxsim"]
            print_table({c.name: inference_row(c, peers, arguments.time_limit) for c in INFERENCE})
        else:
            limit = arguments.time_limit
            print_table({c.name: row(c, suite, arguments.peers, limit) for c in SUITES[suite]})


if __name__ == "__main__":
    main()
