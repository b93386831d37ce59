"""python -m tools.targets_page writes docs/targets.md from the targets' tables and limits."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from textwrap import fill

from onnx import defs

from onnxfold._base.options import TARGETS
from onnxfold._graph import EXIT
from onnxfold._graph.op_kinds import BROADCASTING_OPS, ELEMENTWISE_OPS, REDUCTION_OPS
from onnxfold._rewrite.rules import ANY_OP
from onnxfold._targets import folder_of, target_named
from onnxfold._targets.fixes import RUN_ONNXFOLD
from onnxfold._targets.op_table import OpTable

PAGE = Path(__file__).parent.parent / "docs" / "targets.md"
_HEAD = """# Targets

What each runtime refuses or miscomputes. After a table for each come the
[limits that several share](#limits-that-several-runtimes-share), and
[the supported ops](#supported-ops).
[Deploying](deploying.md) tells how to fit a model to one. `python -m tools.targets_page` writes
this page.

A limit is a **blocker** where it is sure. It is a **warning** where it depends on the version, or
fails only sometimes; a blocker too is reported as a warning if static sizes might remove it.
**Lowered** says whether onnxfold can rewrite such a node. A lowering has conditions, most often
static sizes, and a node that does not meet them is reported."""
_OPS_HEAD = """## Supported ops

**yes**: no form of it is known to fail, apart from the limits above. **partly**: some types,
attributes or computed inputs fail, which the target's `ops.toml` lists. **?**: it was not measured,
or only some releases have it. **no**: it is unsupported, or computed wrongly. onnxfold decomposes
an unsupported op where one of its [lowerings](lowerings.md) gives ops that the runtime has."""
_OPSET = 23  # so that the page does not change with the version of onnx
_FAMILIES = [TARGETS[:2], *([name] for name in TARGETS[2:])]  # the TensorRTs share a table
_GROUPS = {
    "elementwise ops": ELEMENTWISE_OPS,
    "broadcasting ops": BROADCASTING_OPS,
    "Reduce ops": REDUCTION_OPS,
    "any op": {ANY_OP},
    "outputs": {EXIT},
}
_SUBJECTS = {"named-sizes": "value_info", "local-function": "functions"}  # or else inputs


def page() -> str:
    rows = _rows()
    parts = [_HEAD]
    for family in _FAMILIES:
        own = {row: rows.pop(row) for row in [*rows] if rows[row].keys() <= set(family)}
        parts += [f"## {' and '.join(family)}", *map(_basis, family)]
        lines = (
            [ops, reason, *(kinds.get(name, "") for name in family), lowered]
            for (ops, reason, lowered), kinds in own.items()
        )
        kind_heads = [f"In `{name}`" for name in family] if len(family) > 1 else ["Kind"]
        parts.append(_table(["Op", "Limit", *kind_heads, "Lowered"], lines))
    lines = (
        [ops, reason, _names(kinds, "blocker"), _names(kinds, "warning"), lowered]
        for (ops, reason, lowered), kinds in rows.items()
    )
    parts.append("## Limits that several runtimes share")
    parts.append(_table(["Op", "Limit", "Blocker in", "Warning in", "Lowered"], lines))
    tables = [target_named(name).table for name in TARGETS]
    lines = ([op, *(_support(op, table) for table in tables)] for op in _standard_ops())
    return "\n\n".join([*parts, _OPS_HEAD, _table(["Op", *TARGETS], lines)]) + "\n"


def _rows() -> dict[tuple[str, str, str], dict[str, str]]:
    """Map the ops, the reason and "lowered" of each limit to its kind in each target."""
    rows: dict[tuple[str, str, str], dict[str, str]] = {}
    for name in TARGETS:
        for ops, reason, is_lowered, sure in _limits(name):
            row = ops, reason, "yes" if is_lowered else "no"
            rows.setdefault(row, {})[name] = "blocker" if sure else "warning"
    return rows


def _limits(name: str) -> Iterator[tuple[str, str, bool, bool]]:
    target, merged = target_named(name), {}
    for each in target.model_limits:
        yield _SUBJECTS.get(each.id, "inputs"), each.reason, each.fix == RUN_ONNXFOLD, each.sure
    for limit in target.limits:
        merged.setdefault((limit.reason, limit.lowered, limit.sure), set()).update(limit.ops)
    for rest, ops in merged.items():
        yield _in_short(ops), *rest


def _in_short(ops: set[str]) -> str:
    groups = []
    for group, members in _GROUPS.items():
        if members <= ops:
            groups.append(group)
            ops = ops - members
    names = {op.removeprefix("::").replace("::", ".") for op in ops}
    return ", ".join([*sorted(names), *groups])


def _basis(name: str) -> str:
    table = target_named(name).table
    link = f"[`ops.toml`](../onnxfold/_targets/{folder_of(name)}/ops.toml)"
    basis = table.basis.format(version=table.version)
    return fill(f"{basis} The ops of `{name}` are in {link}.", 120, break_on_hyphens=False)


def _names(kinds: dict[str, str], kind: str) -> str:
    return ", ".join(name for name in kinds if kinds[name] == kind)


def _support(op: str, table: OpTable) -> str:
    if op in table.refused and op not in table.doubtful:
        return "partly" if table.refused[op] else "yes"
    return "?" if op in table.doubtful or op in table.unmeasured else "no"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *sorted(rows, key=lambda row: row[0].casefold())]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _standard_ops() -> set[str]:
    schemas = defs.get_all_schemas_with_history()
    names = {each.name for each in schemas if not each.domain and each.since_version <= _OPSET}
    return {name for name in names if not defs.get_schema(name, _OPSET).deprecated}


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
