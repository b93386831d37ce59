"""The lowerings that only OpenCV needs. The first two hide what it would fuse wrongly."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.queries import scalar
from ..._rewrite.rules import lowering


@lowering("Mul")
def constant_factor_last(b: Patch, node: Node) -> Value | None:
    """In a product of two tensors and a number, the number comes last."""
    for outer, inner in (node.inputs, node.inputs[::-1]):
        if product := inner.made_only_by("Mul"):
            factors = [outer, *product.inputs]
            *others, last = sorted(factors, key=lambda each: scalar(each) is not None)
            return b.Mul(b.Mul(*others), last) if scalar(last) is not None else None
    return None


@lowering("Add")
def subtract_negated(b: Patch, node: Node) -> Value | None:
    """Adding a constant is subtracting its negative, which a runtime does not take for a bias."""
    x, bias = sorted(node.inputs, key=lambda each: each.tensor is not None)
    if bias.fact.dtype not in dtypes.FLOATS:
        return None
    return b.Sub(x, b.constant_like(-bias.constant.array(), bias))


@lowering("Add", "Cast", "Div", "Gather", "Mod", "Mul", "Sub", "Unsqueeze")
def counter_as_scalar(b: Patch, node: Node) -> Value:
    """A Loop's counter, which some runtimes give an axis, is reshaped to the scalar that it is."""
    inputs = (b.Reshape(each, []) if is_counter(each, node) else each for each in node.inputs)
    return b.remake(node, *inputs).output


def is_counter(value: Value, user: Node) -> bool:
    graphs = user.graph.ancestry() if user.graph else ()
    counters = (each.inputs[0] for each in graphs if each.owner and each.owner.op == "Loop")
    return value.fact.shape == () and value in counters
