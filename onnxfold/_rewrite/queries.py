"""Small questions that several rule families ask."""

from collections.abc import Iterator

from .._graph import Node, Tensor, Value, dtypes
from .._shapes import POINTWISE_OPS

UNARY_OPS = (
    *POINTWISE_OPS,
    "Abs",
    "Cast",
    "Ceil",
    "Floor",
    "IsInf",
    "IsNaN",
    "Neg",
    "Not",
    "Relu",
    "Round",
)
BROADCASTING_OPS = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Where", "And", "Or", "Xor"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
)
ELEMENTWISE_OPS = frozenset((*UNARY_OPS, *BROADCASTING_OPS, "Clip"))
VIEW_OPS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
_MAX_TRACED = 16


def scalar(value: Value | None) -> float | None:
    """The number in a constant of one element."""
    tensor = value.tensor if value else None
    if tensor is None or tensor.size != 1 or tensor.dtype not in dtypes.NATIVE:
        return None
    number: float = tensor.array().item()
    return number


def is_filled_with(value: Value, number: float) -> bool:
    """Whether every element is exactly `number`, however many there are."""
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if node := value.made_by(
            "Concat", "Expand", "Tile", "Slice", "Gather", "Transpose", *VIEW_OPS
        ):
            sources = set(node.inputs if node.op == "Concat" else node.inputs[:1]) - seen
            pending += sources
            seen |= sources
        elif filled := value.made_by("ConstantOfShape"):
            if not fill_of(filled).is_filled_with(number):
                return False
        elif value.tensor is None or not value.tensor.is_filled_with(number):
            return False
        if len(seen) > _MAX_TRACED:
            return False
    return True


def fill_of(node: Node) -> Tensor:
    """The element of a ConstantOfShape."""
    fill: Tensor = node.attribute("value") or Tensor.of(0, dtypes.FLOAT)
    return fill.reshaped(()) if fill.size == 1 else fill


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    """The two operands, and the two swapped if the op does not mind."""
    if len(node.inputs) == 2:
        left, right = node.inputs
        yield left, right
        if node.op in ("Add", "Mul", "And", "Or", "Min", "Max"):
            yield right, left


def with_scalar(node: Node | None) -> tuple[Value, float] | None:
    """The data and the number of `data op number`, where the number adds no axes."""
    for data, other in either_order(node) if node else ():
        number = scalar(other)
        if number is not None and other.fact.rank <= len(data.fact.shape or ()):
            return data, number
    return None


def is_unused(value: Value) -> bool:
    return value.absent or not value.users


def only_user(value: Value, *ops: str) -> Node | None:
    users = list(value.users)
    return users[0] if len(users) == 1 and users[0].op in ops and not users[0].kept else None
