"""The tests and limits that the OpenCVs and ncnn share."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from .._graph import Array, Node, Unknown, Value, operand_ints
from .._rewrite.queries import scalar
from .._transforms.lower.low_rank import sizes_of
from .._transforms.lower.resize_forms import sample_places
from .limits import at_least_for, lacks_attribute
from .target import PIN, TRY_IT, Limit, Match, ModelLimit, Test

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
}
_NODES_AFTER_POWER = 4  # in a Gelu: a Mul, an Add, a Mul and the Tanh


def known(test: Callable[[Node], bool]) -> Test:
    """A test that needs ranks or constants, and raises no violation without them."""

    def cautious(node: Node) -> bool:
        with suppress(Unknown):
            return test(node)
        return False

    return cautious


def slices_backwards(node: Node) -> bool:
    return min(operand_ints(node, "steps") or (1,)) < 0


def _picks_other_neighbours(node: Node) -> Match | bool:
    """These runtimes round the plain quotient down, whatever the attributes ask for."""
    if node.attribute("mode", "nearest") != "nearest" or len(node.inputs) < 3:
        return False
    rounding = node.attribute("nearest_mode", "round_prefer_floor")
    if (node.attribute("coordinate_transformation_mode"), rounding) == ("asymmetric", "floor"):
        return False
    with suppress(Unknown):
        for old, new in zip(sizes_of(node.inputs[0]), sizes_of(node.output), strict=True):
            picked = _ROUNDINGS[rounding](sample_places(node, old, new, new / old))
            if any(picked.clip(0, old - 1) != np.arange(new) * old // new):
                return True
        return False
    return Match(sure=False)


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
NEAREST_ROUNDING = Limit(
    "nearest-rounding",
    ["Resize"],
    _picks_other_neighbours,
    "This runtime picks other neighbours than the Resize asks for.",
)
# Below opset 13 a Softmax joins the axes from its own on, which these runtimes do not do.
with_plain_softmax = at_least_for({"Softmax": 13, "LogSoftmax": 13})
UNPINNED = ModelLimit(
    "dynamic-input", "This runtime, and most cures for it, need known sizes.", PIN, sure=False
)
