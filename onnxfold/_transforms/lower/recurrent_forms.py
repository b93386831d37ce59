"""RNN, GRU and LSTM in their plainest form."""

from ..._graph import Node, Value, integers
from ..._rewrite.patch import Patch
from ..._rewrite.rules import lowering

_OPS = ("GRU", "LSTM", "RNN")
_LENGTHS, _STATES = 4, (5, 6)  # positions among the inputs


@lowering(*_OPS)
def time_axis_first(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with the batch first is the usual one between Transposes."""
    if not node.attribute("layout"):
        return None

    def moved(value: Value, *order: int) -> Value:
        return value if value.absent else b.Transpose(value, perm=order)

    inputs = (moved(v, 1, 0, 2) if i in (0, *_STATES) else v for i, v in enumerate(node.inputs))
    steps, *states = b.remake(node, *inputs, layout=None).outputs
    return [moved(steps, 2, 0, 1, 3), *(moved(state, 1, 0, 2) for state in states)]


@lowering(*_OPS)
def spell_out_hidden_size(b: Patch, node: Node) -> list[Value] | None:
    """The attribute hidden_size is the last size of the recurrent weights."""
    if "hidden_size" in node.attributes:
        return None
    (size,) = integers(node.inputs[2].fact.dims[2:])
    return b.remake(node, *node.inputs, hidden_size=size).outputs


@lowering(*_OPS)
def split_directions(b: Patch, node: Node) -> list[Value] | None:
    """A recurrence with other activations in each direction is a forward and a reverse one."""
    names, sides = node.attribute("activations", ()), []
    half = len(names) // 2
    if node.attribute("direction") != "bidirectional" or names[:half] == names[half:]:
        return None
    if node.attribute("activation_alpha") or node.attribute("activation_beta"):
        return None  # only some activations take one, so the lists have no halves
    if node.attribute("layout"):
        return None
    for side, direction in enumerate(("forward", "reverse")):
        inputs = (
            value if position in (0, _LENGTHS) or value.absent else b.Gather(value, [side])
            for position, value in enumerate(node.inputs)
        )
        own = names[side * half :][:half]
        sides.append(b.remake(node, *inputs, direction=direction, activations=own).outputs)
    return [
        pair[0] if pair[0].absent else b.Concat(*pair, axis=0 if position else 1)
        for position, pair in enumerate(zip(*sides, strict=True))
    ]
