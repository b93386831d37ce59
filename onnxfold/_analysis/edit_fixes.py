"""Advising other types and layouts for the interface, where they would end a blocker."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from .._graph import Model, Node, Unknown, Value, behind, dtypes
from .._graph.op_kinds import COMPARISON_OPS, MOVING_OPS
from .._report.results import Blocker
from .._report.wording import command_line
from .._targets.described import DescribedTarget

_OTHER_FLOATS = (dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.DOUBLE)


def with_edit_fixes(
    blockers: Iterable[Blocker], model: Model, nodes: Sequence[Node], target: DescribedTarget
) -> Iterator[Blocker]:
    """Put a flag before the other advice. The blockers' positions count `nodes`."""
    for blocker in blockers:
        node = model.graph.exit if blocker.position is None else nodes[blocker.position]
        if node.op in model.custom_ops:
            fix = "Your rule wrote it, so load its kernel into the runtime."
            yield replace(blocker, cure=fix, sure=False)
        elif flag := next(_flags(blocker, node, model, target), None):
            yield replace(blocker, cure=f"Try {command_line(flag)}. {blocker.cure}")
        else:
            yield blocker


def _flags(
    blocker: Blocker, node: Node, model: Model, target: DescribedTarget
) -> Iterator[list[str]]:
    def ends_with(old: int, new: int) -> bool:
        facts = {v: v.fact for v in (*node.inputs, *node.outputs) if v.fact.dtype == old}
        for value, fact in facts.items():
            value.fact = fact._replace(dtype=new)
        reasons = [violation.reason for violation in target.blocking(node)]
        for value, fact in facts.items():
            value.fact = fact
        return bool(facts) and blocker.reason not in reasons

    if all(violation.reason != blocker.reason for violation in target.blocking(node)):
        return  # it is about a subgraph's outputs
    if any(ends_with(old, dtypes.FLOAT) for old in _OTHER_FLOATS):
        yield ["--float32"]
    outputs = [v for v in model.graph.outputs if node in (v.producer, model.graph.exit)]
    for value in _inputs_behind(node, model):
        old = value.fact.dtype
        if node.op == "Transpose" and node.attribute("perm") == (0, 2, 3, 1):
            if node.inputs[0] is value:
                yield ["--channels-last", value.name]
        elif node.op == "Cast" and old == dtypes.INT64 and ends_with(old, dtypes.INT32):
            yield _retyping("input", value, dtypes.INT32)
        elif node.op == "Cast" and node.attribute("to") in dtypes.NATIVE - {dtypes.BOOL}:
            if dtypes.holds_all(node.attribute("to"), old) or old in dtypes.INTEGER_RANGES:
                yield _retyping("input", value, node.attribute("to"))
        elif old in dtypes.INTEGER_RANGES and node.op in MOVING_OPS | COMPARISON_OPS:
            types = [dtypes.INT32] if "Gather" in node.op else [dtypes.INT32, dtypes.FLOAT]
            yield from (_retyping("input", value, new) for new in types if ends_with(old, new))
    for value in outputs:
        if node.op == "Transpose" and node.attribute("perm") == (0, 3, 1, 2):
            yield ["--channels-last", value.name]
        elif node.op == "Cast" and dtypes.holds_all(value.fact.dtype, node.inputs[0].fact.dtype):
            yield _retyping("output", value, node.inputs[0].fact.dtype)
        elif node is model.graph.exit and value.fact.dtype == dtypes.INT64:
            if ends_with(dtypes.INT64, dtypes.INT32):
                yield _retyping("output", value, dtypes.INT32)


def _inputs_behind(node: Node, model: Model) -> Iterator[Value]:
    """Yield the model's inputs whose elements a node reads."""
    for value in node.inputs if node.outputs else ():
        with suppress(Unknown):
            if (start := behind(value, MOVING_OPS)) in model.inputs:
                yield start


def _retyping(side: str, value: Value, dtype: int) -> list[str]:
    return [f"--{side}-type", f"{value.name}:{dtypes.name(dtype)}"]
