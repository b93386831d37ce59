"""python -m tools.targets_page writes docs/targets.md from the targets' tables."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from onnx import defs

from onnxfold._base.options import TARGETS
from onnxfold._targets import target_named
from onnxfold._targets.target import Target

PAGE = Path(__file__).parent.parent / "docs" / "targets.md"
_HEAD = """# Targets

What each runtime refuses or miscomputes. onnxfold cures most of it, as [Deploying](deploying.md)
tells. This page is written from the tables by `python -m tools.targets_page`. The types and
attributes that an op refuses are in [the tables themselves](../onnxfold/_targets)."""
_OPSET = 23  # so that the page does not change with the version of onnx


def page() -> str:
    sections = (part for name in TARGETS for part in _section(name, target_named(name)))
    return "\n\n".join([_HEAD, *sections]) + "\n"


def _section(name: str, target: Target) -> Iterator[str]:
    yield f"## {name}"
    yield fill(target.table.basis.format(version=target.table.version), 120)
    known = {*target.table.refused, *target.table.unmeasured, *target.table.doubtful}
    if missing := sorted(_standard_ops() - known):
        yield fill(f"It lacks, or gets wrong: {', '.join(missing)}.", 120)
    reasons = dict.fromkeys(limit.reason for limit in (*target.model_limits, *target.limits))
    if reasons:
        yield "\n".join(f"- {reason}" for reason in reasons)


def _standard_ops() -> set[str]:
    schemas = defs.get_all_schemas_with_history()
    names = {each.name for each in schemas if not each.domain and each.since_version <= _OPSET}
    return {name for name in names if not defs.get_schema(name, _OPSET).deprecated}


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
