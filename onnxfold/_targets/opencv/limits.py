"""The limits that OpenCV 5 and OpenCV 4 share."""

from ..._dims import less
from ..._graph import Node, Value
from ..._rewrite.queries import scalar
from ..fixes import TRY_IT
from ..target import Limit


def _ends_gelu_oddly(node: Node) -> bool:
    """Say whether a Mul ends `x * (0.5 * (1 + erf))` or `0.5 * (x * (1 + erf))`."""
    for outer, inner in (node.inputs, node.inputs[::-1]):
        product = inner.made_by("Mul")
        if product and any(map(_is_shifted_erf, product.inputs)):
            halves_erf = any(scalar(each) is not None for each in product.inputs)
            return halves_erf or (outer is node.inputs[0] and scalar(outer) is not None)
    return False


def _is_in_odd_gelu(add: Node) -> bool:
    """Say whether an Add of a number and a Tanh or an Erf may crash OpenCV's search for a Gelu.

    A Tanh is safe in the usual formula, and an Erf if the number is the second operand, unless
    the result is a gate.
    """
    first, second = add.inputs
    products = [user for user in add.output.users if user.op == "Mul"]
    if not products or all(scalar(each) is None for each in add.inputs):
        return False
    if tanh := first.made_by("Tanh") or second.made_by("Tanh"):
        return not _is_in_usual_formula(tanh)
    return second.made_by("Erf") is not None or (
        first.made_by("Erf") is not None and any(map(_is_gated, products))
    )


def _is_in_usual_formula(tanh: Node) -> bool:
    """That formula is `Tanh(a * (x + b * Pow(x, 3)))`."""
    nodes = [tanh]
    for op in ("Mul", "Add", "Mul", "Pow"):
        nodes = [maker for node in nodes for each in node.inputs if (maker := each.made_by(op))]
    return bool(nodes)


def _is_gated(product: Node) -> bool:
    users = (user for user in product.output.users if user.op == "Mul")
    halves = any(scalar(each) is not None for each in product.inputs)
    return not halves and any(all(scalar(each) is None for each in user.inputs) for user in users)


def _scatters_more_than_rows(node: Node) -> bool:
    pairs = zip(node.inputs[0].fact.dims, node.inputs[1].fact.dims, strict=True)
    return any(less(rows, indices) for rows, indices in pairs)


def _is_shifted_erf(value: Value) -> bool:
    add = value.made_by("Add")
    return add is not None and any(each.made_by("Erf") for each in add.inputs)


# fmt: off
GELU_ORDER = Limit("gelu-order", ["Mul"], _ends_gelu_oddly,
                   "OpenCV crashes on a Gelu written as `x * (0.5 * y)` or `0.5 * (x * y)`.",
                   lowered=True)
GELU_FORM = Limit("gelu-form", ["Add"], _is_in_odd_gelu,
                  "OpenCV may crash on an Erf or a Tanh in a formula that resembles a Gelu.",
                  TRY_IT, sure=False, lowered=True)
LONG_SCATTER = Limit("long-scatter", ["ScatterElements"], _scatters_more_than_rows,
                     "OpenCV refuses more indices than the data has rows.", lowered=True)
# fmt: on
