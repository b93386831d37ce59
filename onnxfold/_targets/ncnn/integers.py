"""ncnn computes in floats, and only a lookup reads the bits of an integer input as an integer.

Any other layer takes those bits for a float: a positive integer for a tiny one, and a negative one
for NaN. The lookup moves an index that is out of range to the nearest row. So the only integer
arithmetic that comes out right is that which bounds the indices as the lookup would. And a
Pow of a constant integer by a float is computed as a float, so it may be summed, and be an output.
"""

from ..._graph import Node, Value, behind, downstream, dtypes
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.queries import scalar
from ..._rewrite.rules import ANY_OP
from ..fixes import CUT
from ..limits import warns_if_too_far
from ..target import Limit
from ..traits import is_data

COPYING_OPS = VIEW_OPS | {"Slice"}  # those that were seen to keep the bits of an integer
_BOUNDING_OPS = {"Abs", "Clip", "Max", "Min"}
_INDEX_OPS = COPYING_OPS | _BOUNDING_OPS
_SUMMING_OPS = VIEW_OPS | {"Add", "Min", "Sub"}
_FEED_FLOATS = (
    "If it comes from an integer or boolean input, feed floats with --input-type NAME:float32, "
    f"or start the model after its Cast with --inputs. Otherwise {CUT}."
)


def is_lookup(node: Node) -> bool:
    return node.op == "Gather" and node.inputs[1].tensor is None


@warns_if_too_far
def _computes_in_other_type(node: Node) -> bool:
    types = {each.fact.dtype for each in (*node.inputs, *node.outputs) if is_data(each)}
    if types <= {dtypes.UNKNOWN, *dtypes.FLOATS} or node.op == "Cast":
        return False
    if is_lookup(node):
        return not _finds_its_rows(node) or node.output.fact.dtype not in dtypes.FLOATS
    if _is_held_as_float(node):
        return False
    if node.op in COPYING_OPS or (node.op in _BOUNDING_OPS and _only_finds_rows(node.output)):
        return not types <= {dtypes.UNKNOWN, dtypes.INT32, dtypes.INT64, *dtypes.FLOATS}
    return True


def _is_held_as_float(node: Node) -> bool:
    """Say whether its integers stem from a power of a constant, and not from an input's bits."""

    def is_power(maker: Node | None) -> bool:
        if maker is None or maker.op != "Pow":
            return False
        return scalar(maker.inputs[0]) is not None and maker.inputs[1].fact.dtype == dtypes.FLOAT

    if node.op not in _SUMMING_OPS - VIEW_OPS:
        return is_power(node)
    computed = (each for each in node.inputs if scalar(each) is None)
    return all(is_power(behind(each, _SUMMING_OPS).producer) for each in computed)


def _finds_its_rows(lookup: Node) -> bool:
    """Say whether the indices are an input, as it is or bounded in a way that ncnn gets right."""
    table, indices = lookup.inputs
    steps: list[tuple[object, ...]] = []
    indices = behind(indices, COPYING_OPS)
    while len(steps) < 2 and (node := indices.made_by(*_BOUNDING_OPS)):  # no form below has more
        steps.append((node.op, *map(scalar, node.inputs[1:])))
        indices = behind(node.inputs[0], COPYING_OPS)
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
    values = downstream([indices], lambda node: node.op in _INDEX_OPS)
    ends = (user for value in values for user in value.users if user.op not in _INDEX_OPS)
    return all(is_lookup(user) and _finds_its_rows(user) for user in ends)


# fmt: off
TYPE_LIMITS = (
    Limit("floats-only", [ANY_OP], _computes_in_other_type,
          "ncnn computes only in floats. An integer can only be the index of a lookup.",
          _FEED_FLOATS, lowered=True),
    # A violation of their own keeps lowerings from trading other ops on integers for these.
    Limit("integer-sum", ["Add", "Concat", "Pow", "Sub"], _computes_in_other_type,
          "ncnn joins no integers, and adds only those that a Pow has made from floats.",
          _FEED_FLOATS, lowered=True),
    Limit("no-cast", ["Cast"], lambda _: True, "ncnn has no Cast.", _FEED_FLOATS, lowered=True),
)
# fmt: on
