"""Small questions that several rule families ask."""

from collections.abc import Iterator

from .._dims import Source
from .._graph import (
    Graph,
    Node,
    Tensor,
    Unknown,
    Value,
    behind,
    downstream,
    dtypes,
    is_random,
    reachable,
    softmax_axes,
)
from .._graph.op_kinds import COMMUTATIVE_OPS, ELEMENTWISE_OPS, MOVING_OPS, QUANTIZATION_OPS


def scalar(value: Value | None) -> float | None:
    """Return the number in a constant of one element, or else None."""
    tensor = value.tensor if value else None
    if tensor is None or tensor.size != 1 or tensor.dtype not in dtypes.NATIVE:
        return None
    number: float = tensor.array().item()
    return number


def is_filled_with(value: Value, number: float) -> bool:
    """Say whether every element is proved to be exactly `number`, however many there are."""

    def copied_from(value: Value) -> list[Value]:
        if node := value.made_by("Concat"):
            return node.inputs
        return node.inputs[:1] if (node := value.made_by(*MOVING_OPS)) else []

    def holds_only_it(origin: Value) -> bool:
        filling = origin.made_by("ConstantOfShape")
        tensor = fill_of(filling) if filling else origin.tensor
        return tensor is not None and tensor.is_filled_with(number)

    try:
        origins = (each for each in reachable([value], copied_from) if not copied_from(each))
        return all(map(holds_only_it, origins))
    except Unknown:
        return False


def fill_of(node: Node) -> Tensor:
    """Return the element of a ConstantOfShape."""
    fill: Tensor = node.attribute("value") or Tensor.of(0, dtypes.FLOAT)
    return fill.reshaped(()) if fill.size == 1 else fill


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    """Yield the two operands, and then the two swapped if the op does not mind."""
    if len(node.inputs) == 2:
        left, right = node.inputs
        yield left, right
        if node.op in COMMUTATIVE_OPS:
            yield right, left


def with_scalar(node: Node | None) -> tuple[Value, float] | None:
    """Return the data and the number of `data op number`, where the number adds no axes."""
    for data, other in either_order(node) if node else ():
        number = scalar(other)
        if number is not None and other.fact.rank <= len(data.fact.shape or ()):
            return data, number
    return None


def is_unused(value: Value) -> bool:
    """Say whether nothing reads an output, or it is left out."""
    return value.absent or not value.users


def only_user(value: Value, *ops: str) -> Node | None:
    """Return the value's one user, if it is one of `ops` and rules may change it."""
    users = list(value.users)
    return users[0] if len(users) == 1 and users[0].op in ops and not users[0].kept else None


def is_quantized(layer: Node) -> bool:
    """Say whether it reads a quantised value. Runtimes find such layers by the ops around them."""
    return any(value.producer and value.producer.op in QUANTIZATION_OPS for value in layer.inputs)


def is_made_whole(value: Value) -> bool:
    """Say whether the value is soon rounded or matched, where its last bit can change much."""

    def rounds(node: Node) -> bool:
        if node.op == "Cast":
            return node.attribute("to") in dtypes.INTEGER_RANGES
        return node.op in ("Ceil", "Equal", "Floor", "Mod", "Round")

    def passes_on(node: Node) -> bool:
        computed = [each for each in node.inputs if each.tensor is None and not each.absent]
        return node.op in MOVING_OPS or (node.op in ELEMENTWISE_OPS and len(computed) == 1)

    return any(rounds(user) for each in downstream([value], passes_on) for user in each.users)


def is_rounded(value: Value) -> bool:
    """Say whether the value holds the levels of a quantiser that is written in floats."""
    return behind(value, ("Add", "Clip", "Max", "Min", "Sub")).made_by("Round") is not None


def is_over_last_axis(softmax: Node, opset: int) -> bool:
    """Say whether a Softmax normalises over the last axis and no other."""
    return softmax_axes(softmax, opset) == [softmax.inputs[0].fact.rank - 1]


def may_copy(body: Graph) -> bool:
    """Say whether a subgraph may be repeated.

    Copies of a random op would repeat its numbers, and an unknown op may keep a state.
    """
    return all(inner.is_standard and not is_random(inner) for inner in body.walk())


def will_fold(node: Node) -> bool:
    """Say whether constant folding will remove the node. Quantised weights stay."""
    if not node.outputs or node.output.source != Source.CONSTANTS:
        return False
    return node.op not in QUANTIZATION_OPS
