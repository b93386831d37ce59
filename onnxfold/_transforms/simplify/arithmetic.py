"""Simplifying arithmetic on whole numbers, whose elements need not be known."""

from collections import Counter

from ..._dims import symbols_of
from ..._graph import Node, Unknown, Value, bounded_recursion, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar, with_scalar
from ..._rewrite.rules import rule

_ROUNDING_OPS = ("Ceil", "Floor", "Round")

Terms = Counter[Value | None]
"""A sum of values, each with its factor. None stands for the number 1."""


@rule(*_ROUNDING_OPS)
def drop_idle_rounding(b: Patch, node: Node) -> Value | None:
    """Rounding a float that is a whole number already changes nothing."""
    return node.inputs[0] if _is_whole(node.inputs[0]) else None


@bounded_recursion
def _is_whole(value: Value) -> bool:
    """Say whether no element has a fraction. A float that rounds a whole number is whole too."""
    if value.fact.dtype in dtypes.INTEGER_RANGES or value.made_by(*_ROUNDING_OPS):
        return True
    if node := value.made_by("Add", "Cast", "Mul", "Neg", "Sub"):
        return all(map(_is_whole, node.inputs))
    number = scalar(value)
    return number is not None and float(number).is_integer()


@rule("Add", "Sub", "Mul")
def merge_integer_steps(b: Patch, node: Node) -> Value | None:
    """The numbers in integer arithmetic such as `x - 1 + 7 - 6` are gathered into one."""
    fact = node.output.fact
    if fact.dtype not in (dtypes.INT32, dtypes.INT64):  # these wrap around alike in any order
        return None
    if fact.known_elements and all(each.is_size for each in symbols_of(fact.known_elements)):
        return None  # shape chains are rebuilt as a whole
    terms = _terms_of_node(node, passed := {node: None})
    offset, (least, most) = terms.pop(None, 0), dtypes.INTEGER_RANGES[fact.dtype]
    factors = sorted(terms.items(), key=lambda term: term[1] < 0)
    if not factors or not all(least < number <= most for number in (offset, *terms.values())):
        return None

    total = b.constant(offset, fact.dtype) if factors[0][1] < 0 else None
    offset = 0 if total else offset
    for value, factor in factors:
        term = value if abs(factor) == 1 else b.Mul(value, abs(factor))
        total = b.add("Sub" if factor < 0 else "Add", total, term) if total else term
    total = b.Add(total, offset) if offset else total
    return total if len(b.added) < _count_freed(passed) else None


def _terms_of_node(node: Node, passed: dict[Node, None]) -> Terms:
    if node.op == "Mul":
        if (found := with_scalar(node)) is None:
            raise Unknown
        return Counter({v: n * int(found[1]) for v, n in _terms(found[0], node, passed).items()})
    left, right = (_terms(value, node, passed) for value in node.inputs)
    (left.update if node.op == "Add" else left.subtract)(right)
    return left


@bounded_recursion
def _terms(value: Value, reader: Node, passed: dict[Node, None]) -> Terms:
    """Write an operand as a sum, and note the nodes that this looks through."""
    if (number := scalar(value)) is not None:
        if any(value.fact.rank <= each.fact.rank for each in reader.inputs if each is not value):
            return Counter({None: int(number)})
    node = value.made_by("Add", "Sub", "Mul")
    if node is None or (node.op == "Mul" and with_scalar(node) is None):
        return Counter({value: 1})
    passed[node] = None
    return _terms_of_node(node, passed)


def _count_freed(passed: dict[Node, None]) -> int:
    """Count the first node, and those of the others that nothing else needs."""
    first, *others = passed
    freed = {first}
    for node in others:
        if freed.issuperset(node.output.users):
            freed.add(node)
    return len(freed)
