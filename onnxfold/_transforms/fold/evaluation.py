"""Running constant nodes in onnxruntime, many to a session."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from onnx import ModelProto, helper

from ..._base.limits import MAX_EVALUATED_MEMORY, MAX_EVALUATED_STEPS, MIB
from ..._graph import (
    OLDEST_OPSET,
    SMALL_BYTES,
    Node,
    Tensor,
    Value,
    ancestors,
    dtypes,
    extract,
    schema,
    upstream,
)
from ..._runtime import CRASH_ON_EMPTY, RunError, RunTimeoutError, Session
from ..._storage import to_bytes
from .cost import Cost
from .narrow_types import has_narrow_type, narrowed, widened

Results: TypeAlias = Iterator[tuple[Node, list[Tensor] | None]]

_BATCH_BYTES = 8 * MIB  # so that the peak follows the largest tensor, not the model
_STEPS_PER_STORED_BYTE, _MEMORY_PER_STORED_BYTE = 256, 16
_SECONDS = 20.0


def may_crash(node: Node) -> bool:
    """Say whether onnxruntime's kernel might end the process rather than report an error."""
    if node.op in CRASH_ON_EMPTY:
        return not all(value.fact.size for value in node.inputs)
    if node.op == "GatherND":  # loading infers its shape, which reads out of bounds
        return bool(node.attribute("batch_dims") < 0)
    if node.op == "DFT":  # its kernel reads an axis that is left out by an empty name
        return any(value.absent for value in node.inputs[2:])
    if node.op not in ("Div", "Mod") or node.output.fact.dtype not in dtypes.INTEGER_RANGES:
        return False
    dividend, divisor = (value.tensor for value in node.inputs)
    # A computed divisor is known a round later.
    if divisor is None or not (divisors := divisor.array()).all():
        return True
    lowest = dtypes.INTEGER_RANGES[node.output.fact.dtype][0]
    return -1 in divisors and (dividend is None or lowest in dividend.array())


class Evaluator:
    """Runs constant nodes for as long as its budget of steps lasts."""

    def __init__(self, opset: int) -> None:
        self._opset = opset
        self._steps_left: float = MAX_EVALUATED_STEPS

    def evaluate(self, targets: Sequence[Node], constant: Mapping[Node, Cost]) -> Results:
        """Yield each target with its outputs, or with None if it cannot be run.

        `constant` holds what they need. The caller may fold each result before asking for the next.
        """
        batch: list[Node] = []
        size, counted = 0, set[Node | None]()
        for node in targets:
            batch.append(node)
            # Each node is passed once for all the targets, so the walk needs no bound.
            read = list(upstream(node.outputs, lambda each: each not in counted, bounded=False))
            counted.update(value.producer for value in read)
            size += sum(value.tensor.nbytes for value in read if value.tensor)
            size += sum(value.fact.nbytes or 0 for value in node.outputs)
            if size >= _BATCH_BYTES:
                yield from self._run_or_halve(batch, constant)
                batch, size = [], 0
        yield from self._run_or_halve(batch, constant)

    def _run_or_halve(self, batch: list[Node], constant: Mapping[Node, Cost]) -> Results:
        batch = [node for node in batch if node.graph]
        if not batch:
            return
        wanted = [value for node in batch for value in node.outputs if not value.absent]
        nodes = ancestors(wanted, constant)
        try:
            self._spend(nodes, [constant[node] for node in nodes])
            run = _run_one_by_one if any(map(has_narrow_type, nodes)) else _run
            results = run(nodes, wanted, self._opset)
        except RunError as error:
            if isinstance(error, RunTimeoutError):  # the estimates are wrong for this model
                self._steps_left = -math.inf
            if len(batch) == 1:
                yield batch[0], None
            else:
                for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                    yield from self._run_or_halve(half, constant)
            return
        for node in batch:
            yield node, [results.pop(value) for value in node.outputs if not value.absent]

    def _spend(self, nodes: list[Node], costs: list[Cost]) -> None:
        read = {value for node in nodes for value in node.reads() if value.tensor}
        allowed = allowance(sum(value.constant.nbytes for value in read))
        steps = sum(cost.steps for cost in costs)
        from_budget = max(steps - (allowed.steps - MAX_EVALUATED_STEPS), 0)
        if from_budget > self._steps_left:
            raise RunError("It takes too long.")
        if sum(cost.memory for cost in costs) > allowed.memory:
            raise RunError("It takes too much memory.")
        self._steps_left -= from_budget


def allowance(stored_bytes: int) -> Cost:
    """Return the most that nodes may cost which read so many bytes. Large weights allow more."""
    return Cost(
        MAX_EVALUATED_STEPS + _STEPS_PER_STORED_BYTE * stored_bytes,
        MAX_EVALUATED_MEMORY + _MEMORY_PER_STORED_BYTE * stored_bytes,
    )


def _run_one_by_one(nodes: list[Node], wanted: list[Value], opset: int) -> dict[Value, Tensor]:
    """Run each node by itself, so that a narrow result is rounded before the next reads it."""
    known: dict[Value, Tensor] = {}
    for node in nodes:
        outputs = [value for value in node.outputs if not value.absent]
        if has_narrow_type(node):
            copy = widened(node, [known.get(value, value.tensor) for value in node.inputs])
            wide = _run([copy], copy.outputs, opset)
            for value, wide_value in zip(node.outputs, copy.outputs, strict=True):
                known[value] = narrowed(wide[wide_value], value.fact.dtype)
        else:
            known |= _run([node], outputs, opset, known)
    return {value: known[value] for value in wanted}


def _run(
    nodes: list[Node], wanted: list[Value], opset: int, known: Mapping[Value, Tensor] | None = None
) -> dict[Value, Tensor]:
    # Weights are fed rather than serialised, which saves two copies of each.
    known = known or {}
    read = dict.fromkeys(v for node in nodes for v in node.reads() if v in known or _is_weight(v))
    fed = {f"in{index}": value for index, value in enumerate(read)}
    ends = {f"out{index}": value for index, value in enumerate(wanted)}
    model = extract(nodes, fed, ends, _header(nodes, opset))
    feed = {name: (known.get(value) or value.constant).array() for name, value in fed.items()}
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
    # untestable: a small constant gives the same result whether it is fed or stored
    return tensor is not None and tensor.nbytes > SMALL_BYTES and tensor.dtype in dtypes.NATIVE


def _header(nodes: list[Node], opset: int) -> ModelProto:
    """Use the oldest opset that means the same, since the model's may be too new to run."""
    schemas = {schema(inner.op, opset) for node in nodes for inner in node.walk()}
    needed = max([OLDEST_OPSET, *(found.since_version for found in schemas if found)])
    imports = [helper.make_opsetid("", needed)]
    ir_version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    return ModelProto(ir_version=ir_version, opset_import=imports)
