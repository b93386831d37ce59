"""How two models differ."""

from collections.abc import Iterator, Sequence

from .._graph import Model, Value, dtypes
from .._report.summary import Port, Summary, paired_ops
from .._runtime import RunError
from .._verify.judging.gaps import measure
from .._verify.judging.reference import Reference
from .._verify.judging.tolerances import Tolerance


def interface_differences(first: Summary, second: Summary) -> Iterator[tuple[str, bool]]:
    """Yield a sentence for each difference, and whether it rules out comparing the two."""
    yield from _port_differences("input", first.inputs, second.inputs)
    yield from _port_differences("output", first.outputs, second.outputs)
    if first.opset != second.opset:
        yield f"The opset is {first.opset} in the first and {second.opset} in the second.", False


def _port_differences(
    side: str, first: Sequence[Port], second: Sequence[Port]
) -> Iterator[tuple[str, bool]]:
    ours, theirs = ({port.name: port for port in ports} for ports in (first, second))
    for name in ours | theirs:
        a, b = ours.get(name), theirs.get(name)
        if a is None or b is None:
            yield f"Only the {'first' if a else 'second'} has the {side} '{name}'.", True
        elif a != b:
            clash = a.dtype != b.dtype or (side == "input" and not _could_agree(a, b))
            yield f"The {side} '{name}' is {a.type} in the first and {b.type} in the second.", clash
    if ours.keys() == theirs.keys() and list(ours) != list(theirs):
        yield f"The {side}s come in another order.", False


def _could_agree(first: Port, second: Port) -> bool:
    if first.shape is None or second.shape is None:
        return True
    return len(first.shape) == len(second.shape) and all(
        a == b or not isinstance(a, int) or not isinstance(b, int)
        for a, b in zip(first.shape, second.shape, strict=True)
    )


def op_differences(first: Summary, second: Summary) -> dict[str, tuple[int, int]]:
    return {op: pair for op, pair in paired_ops(first, second).items() if pair[0] != pair[1]}


def first_difference(reference: Reference, second: Model, tolerance: Tolerance) -> str | None:
    """Name the first value that both models have and disagree on, on the input that failed."""
    if reference.failed_example is None:
        return None
    ours, theirs = _tensors(reference.original.model), _tensors(second)
    names = [name for name in ours if name in theirs]
    feeds, results = [reference.failed_example.feed], []
    try:
        for runnable, values in (
            (reference.original, ours),
            (reference.original.with_model(second), theirs),
        ):
            results += runnable.inner_values([values[name] for name in names], feeds)
    except RunError:
        return None
    rows = zip(names, *results, strict=True)
    return next((name for name, a, b in rows if not measure(a, b, tolerance).is_close), None)


def _tensors(model: Model) -> dict[str, Value]:
    values = (value for node in model.graph for value in node.outputs if not value.absent)
    return {v.name: v for v in values if v.fact.dtype in dtypes.NATIVE or not v.fact.dtype}
