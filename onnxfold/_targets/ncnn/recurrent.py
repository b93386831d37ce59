"""pnnx recognises a recurrent layer by the nodes that PyTorch writes after it.

Those are a Squeeze of the axis of directions, or for two directions a Transpose and a Reshape
that join them.
"""

from ..._graph import Node, Value, operand_ints
from ..._graph.op_kinds import RECURRENT_OPS, VIEW_OPS
from ..._rewrite.queries import is_filled_with
from ..._transforms.lower.unrolled_cells import LENGTHS, PEEPHOLES, STATES, USUAL_ACTIVATIONS
from ..target import Limit

DIRECTIONS_LAST = (0, 2, 1, 3)
JOINED_DIRECTIONS = (0, 0, -1)


def has_usual_cell(layer: Node) -> bool:
    """Say whether PyTorch could have written it. pnnx drops some other parts without an error."""
    usual = USUAL_ACTIVATIONS[layer.op]
    if tuple(layer.attribute("activations", ())) not in ((), usual, usual * 2):
        return False
    if "clip" in layer.attributes or layer.attribute("input_forget", 0):
        return False
    if layer.input(LENGTHS) or layer.input(PEEPHOLES):
        return False
    if layer.attribute("direction") == "reverse" or layer.attribute("layout", 0):
        return False
    return layer.op != "GRU" or layer.attribute("linear_before_reset") == 1


def _is_plain(layer: Node) -> bool:
    return has_usual_cell(layer) and _has_plain_states(layer) and _is_read_as_exported(layer.output)


def _has_plain_states(layer: Node) -> bool:
    """Say whether all states go in and come out, or else start at 0 and are not read."""
    positions = STATES if layer.op == "LSTM" else STATES[:1]
    initial = [value for position in positions if (value := layer.input(position))]
    read = [value for value in layer.outputs[1:] if value.users]
    if read:
        return len(read) == len(initial) == len(positions)
    return all(is_filled_with(value, 0) for value in initial)


def _is_read_as_exported(steps: Value) -> bool:
    if len(steps.users) != 1:
        return False
    (reader,) = steps.users
    if _is_exported_ending(reader):
        return True
    return len(reader.outputs) == 1 and [*map(_is_exported_ending, reader.output.users)] == [True]


def _is_exported_ending(node: Node) -> bool:
    if node.op == "Squeeze":
        return _layer_of(node.inputs[0]) is not None and operand_ints(node, "axes") == (1,)
    if node.op != "Reshape" or node.inputs[1].fact.known_elements != JOINED_DIRECTIONS:
        return False
    return _is_turned(node.inputs[0])


def _layer_of(steps: Value) -> Node | None:
    layer = steps.made_by(*RECURRENT_OPS)
    return layer if layer and layer.output is steps else None


def _is_turned(value: Value) -> bool:
    """Say whether it is the result of two directions, with their axis next to the last."""
    turn = value.made_by("Transpose")
    layer = _layer_of(turn.inputs[0]) if turn else None
    if not turn or not layer or layer.attribute("direction") != "bidirectional":
        return False
    return tuple(turn.attribute("perm", ())) == DIRECTIONS_LAST


def _hides_layer(node: Node) -> bool:
    """Judge the readers too, so that no rewrite of them undoes the exported form."""
    data = node.inputs[0]
    if not (_layer_of(data) or _is_turned(data)):
        return False
    return not (_is_exported_ending(node) or _is_turned(node.output))


# fmt: off
RECURRENT_LIMITS = (
    Limit("recurrent-form", RECURRENT_OPS, lambda node: not _is_plain(node),
          "pnnx takes a recurrent layer only as PyTorch exports it.", lowered=True),
    Limit("recurrent-reader", ["Transpose", *VIEW_OPS], _hides_layer,
          "pnnx needs the nodes that PyTorch writes after a recurrent layer.", lowered=True),
)
# fmt: on
