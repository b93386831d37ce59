"""Running constant nodes in onnxruntime, many to a session."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from onnx import ModelProto, helper

from ..._base.limits import MIB
from ..._graph import SMALL_BYTES, Node, Tensor, Value, ancestors, dtypes, extract, schema
from ..._runtime import CRASH_ON_EMPTY, RunError, Session
from ..._storage import to_bytes

_BATCH_BYTES = 8 * MIB  # so that the peak follows the largest tensor, not the model
_SECONDS = 20.0
_OLDEST_OPSET = 7


def may_crash(node: Node) -> bool:
    """Whether the kernel might end the process rather than report an error."""
    if node.op in CRASH_ON_EMPTY:
        return not all(value.fact.size for value in node.inputs)
    if node.op not in ("Div", "Mod") or node.output.fact.dtype not in dtypes.INTEGER_RANGES:
        return False
    dividend, divisor = (value.tensor for value in node.inputs)
    # A computed divisor is known a round later.
    if divisor is None or not (divisors := divisor.array()).all():
        return True
    lowest = dtypes.INTEGER_RANGES[node.output.fact.dtype][0]
    return -1 in divisors and (dividend is None or lowest in dividend.array())


def evaluate(
    targets: Sequence[Node], constant: Collection[Node], opset: int
) -> Iterator[tuple[Node, list[Tensor] | None]]:
    """Each target with its outputs, or None if it cannot be run. `constant` holds what they need.

    The caller may fold each result before asking for the next.
    """
    batch: list[Node] = []
    size, counted = 0, set[Node]()
    for node in targets:
        batch.append(node)
        pending = [node]
        while pending:
            each = pending.pop()
            if each in constant and each not in counted:
                counted.add(each)
                size += sum(v.tensor.nbytes for v in each.inputs if v.tensor)
                pending += [value.producer for value in each.inputs if value.producer]
        size += sum(value.fact.nbytes or 0 for value in node.outputs)
        if size >= _BATCH_BYTES:
            yield from _run_or_halve(batch, constant, opset)
            batch, size = [], 0
    yield from _run_or_halve(batch, constant, opset)


def _run_or_halve(
    batch: list[Node], constant: Collection[Node], opset: int
) -> Iterator[tuple[Node, list[Tensor] | None]]:
    batch = [node for node in batch if node.graph]
    if not batch:
        return
    try:
        results = _run(batch, constant, opset)
    except RunError:
        if len(batch) == 1:
            yield batch[0], None
        else:
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                yield from _run_or_halve(half, constant, opset)
        return
    for node in batch:
        yield node, [results.pop(value) for value in node.outputs if not value.absent]


def _run(batch: list[Node], constant: Collection[Node], opset: int) -> dict[Value, Tensor]:
    wanted = [value for node in batch for value in node.outputs if not value.absent]
    nodes = ancestors(wanted, constant)
    # Weights are fed rather than serialised, which saves two copies of each.
    read = dict.fromkeys(value for node in nodes for value in node.reads() if _is_weight(value))
    weights = {f"in{index}": value for index, value in enumerate(read)}
    ends = {f"out{index}": value for index, value in enumerate(wanted)}
    model = extract(nodes, weights, ends, _header(nodes, opset))
    feed = {name: value.constant.array() for name, value in weights.items()}
    arrays = Session(to_bytes(model), threads=1).run(feed, _SECONDS)
    feed.clear()
    results = {}
    for value in reversed(wanted):
        array = arrays.pop()
        if not isinstance(array, np.ndarray) or dtypes.from_numpy(array.dtype) != value.fact.dtype:
            raise RunError("The result is no tensor of the expected type.")
        results[value] = Tensor.of(array)
    return results


def _is_weight(value: Value) -> bool:
    tensor = value.tensor
    return tensor is not None and tensor.nbytes > SMALL_BYTES and tensor.dtype in dtypes.NATIVE


def _header(nodes: list[Node], opset: int) -> ModelProto:
    """With the oldest opset that means the same, since the model's may be too new to run."""
    schemas = {schema(inner.op, opset) for node in nodes for inner in node.walk()}
    needed = max([_OLDEST_OPSET, *(found.since_version for found in schemas if found)])
    imports = [helper.make_opsetid("", needed)]
    ir_version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    return ModelProto(ir_version=ir_version, opset_import=imports)
