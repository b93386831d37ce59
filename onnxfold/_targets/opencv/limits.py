"""The limits that OpenCV 5 and OpenCV 4 share."""

from ..._graph import Node, Value
from ..._rewrite.queries import scalar
from ..fixes import TRY_IT
from ..limits import lacks_attribute
from ..target import Limit

_NODES_AFTER_POWER = 4  # in a Gelu: a Mul, an Add, a Mul and the Tanh


def _ends_gelu_oddly(node: Node) -> bool:
    """As x * (0.5 * (1 + erf)), or as 0.5 * (x * (1 + erf))."""
    for outer, inner in (node.inputs, node.inputs[::-1]):
        product = inner.made_by("Mul")
        if product and any(map(_is_shifted_erf, product.inputs)):
            halves_erf = any(scalar(each) is not None for each in product.inputs)
            return halves_erf or (outer is node.inputs[0] and scalar(outer) is not None)
    return False


def _is_in_odd_gelu(add: Node) -> bool:
    """OpenCV's matcher is safe on a Tanh of a Pow, and on an Erf with its 1 added on the right."""
    first, second = add.inputs
    products = [user for user in add.output.users if user.op == "Mul"]
    if not products or all(scalar(each) is None for each in add.inputs):
        return False
    if tanh := first.made_by("Tanh") or second.made_by("Tanh"):
        return not _follows_power(tanh, _NODES_AFTER_POWER)
    return second.made_by("Erf") is not None or (
        first.made_by("Erf") is not None and any(map(_is_gated, products))
    )


def _follows_power(node: Node, depth: int) -> bool:
    makers = (each.producer for each in node.inputs if each.producer and depth)
    return node.op == "Pow" or any(_follows_power(maker, depth - 1) for maker in makers)


def _is_gated(product: Node) -> bool:
    users = (user for user in product.output.users if user.op == "Mul")
    halves = any(scalar(each) is not None for each in product.inputs)
    return not halves and any(all(scalar(each) is None for each in user.inputs) for user in users)


def _is_shifted_erf(value: Value) -> bool:
    add = value.made_by("Add")
    return add is not None and any(each.made_by("Erf") for each in add.inputs)


GELU_ORDER = Limit(
    "gelu-order",
    ["Mul"],
    _ends_gelu_oddly,
    "OpenCV crashes on a Gelu whose factors come in this order.",
)
GELU_FORM = Limit(
    "gelu-form",
    ["Add"],
    _is_in_odd_gelu,
    "OpenCV may crash on what only resembles the Gelu that it looks for.",
    TRY_IT,
    sure=False,
)
SPLIT_AXIS = Limit(
    "default-attribute",
    ["Split"],
    lacks_attribute("axis"),
    "OpenCV splits along axis 1 if the axis is left out.",
)
