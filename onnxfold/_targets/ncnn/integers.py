"""ncnn computes in floats, and only a lookup reads the bits of an integer input as an integer.

Any other layer takes those bits for a float: a positive integer for a tiny one, and a negative one
for NaN. The lookup moves an index that is out of range to the nearest row. So the only integer
arithmetic that comes out right is that which bounds the indices as the lookup would.
"""

from ..._graph import Node, Value, dtypes
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.queries import scalar
from ..._rewrite.rules import ANY_OP
from ..fixes import CUT
from ..target import Limit
from .batch import is_data

_MOVING_OPS = (*VIEW_OPS, "Slice")
_BOUNDING_OPS = ("Abs", "Clip", "Max", "Min")
_FEED_FLOATS = (
    "If it comes from an integer or boolean input, feed floats: export that input as float32, "
    f"or start the model after its Cast with --inputs. Otherwise {CUT}."
)


def is_lookup(node: Node) -> bool:
    return node.op == "Gather" and node.inputs[1].tensor is None


def _computes_in_other_type(node: Node) -> bool:
    types = {each.fact.dtype for each in (*node.inputs, *node.outputs) if is_data(each)}
    if types <= {dtypes.UNKNOWN, *dtypes.FLOATS} or node.op == "Cast":
        return False
    if is_lookup(node):
        return not _finds_its_rows(node) or node.output.fact.dtype not in dtypes.FLOATS
    if node.op in _MOVING_OPS or (node.op in _BOUNDING_OPS and _only_finds_rows(node.output)):
        return not types <= {dtypes.UNKNOWN, dtypes.INT32, dtypes.INT64, *dtypes.FLOATS}
    return True


def _finds_its_rows(lookup: Node) -> bool:
    """Tells whether the indices are an input, as it is or bounded in a way that ncnn gets right."""
    table, indices = lookup.inputs
    steps: list[tuple[object, ...]] = []
    while node := indices.made_by(*_MOVING_OPS, *_BOUNDING_OPS):
        if node.op in _BOUNDING_OPS:
            steps.append((node.op, *map(scalar, node.inputs[1:])))
        indices = node.inputs[0]
    if indices.producer or not steps:
        return indices.producer is None
    rows = table.fact.static_shape[0] if table.fact.static_shape else 0
    match steps:
        case [("Clip", int() as low, int() as high)]:
            return low < 0 < rows <= high + 1
        case [("Abs",), ("Clip", -1, 1)]:
            return rows == 2
        case [("Min", top), ("Max", 0)]:
            return top == rows - 1
    return False


def _only_finds_rows(indices: Value) -> bool:
    pending = list(indices.users)
    while pending:
        user = pending.pop()
        if user.op in (*_MOVING_OPS, *_BOUNDING_OPS):
            pending += user.output.users
        elif not (is_lookup(user) and _finds_its_rows(user)):
            return False
    return True


TYPE_LIMITS = (
    Limit(
        "floats-only",
        [ANY_OP],
        _computes_in_other_type,
        "ncnn computes in floats alone.",
        _FEED_FLOATS,
    ),
    Limit("no-cast", ["Cast"], lambda _: True, "ncnn has no Cast.", _FEED_FLOATS),
)
