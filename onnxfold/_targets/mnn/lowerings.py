"""The lowerings that only MNN needs."""

from ..._graph import Node, Value
from ..._graph.op_kinds import RECURRENT_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Proposal, lowering


@lowering("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min")
def scalar_operand(b: Patch, node: Node) -> Proposal:
    """An operand of one element, which adds no axes to the result, becomes a scalar."""
    first, *rest = node.inputs
    if first.fact.size != 1 or first.fact.rank > max((each.fact.rank for each in rest), default=0):
        return None
    return b.remake(node, b.Reshape(first, []), *rest).output


@lowering("Erf")
def mirror_erf(b: Patch, node: Node) -> Value:
    """`Erf(x)` is `-Erf(-x)`, in which a runtime does not find a Gelu to approximate."""
    b.warn(
        "The lowering 'mirror-erf' keeps MNN from approximating Gelu, by up to 5e-4 in each. That "
        "costs a transformer about a quarter of its speed. To decline, give --skip mirror-erf."
    )
    return b.Neg(b.Erf(b.Neg(node.inputs[0])))


@lowering(*RECURRENT_OPS)
def spell_out_outputs(b: Patch, node: Node) -> Proposal:
    """A recurrent layer is given all its outputs, read or not."""
    return b.add_many(node.op, 3 if node.op == "LSTM" else 2, *node.inputs, **node.attributes)
