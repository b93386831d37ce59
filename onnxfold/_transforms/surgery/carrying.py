"""Carrying the new type of an input or an output inwards, wherever that is exact and saves a Cast.

Only nodes that copy or compare elements change type. Arithmetic could overflow or round.
"""

from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

from ..._graph import (
    EXIT,
    Model,
    Node,
    Unknown,
    Value,
    behind,
    bounded_recursion,
    dtypes,
    formal_at,
    schema,
    type_string,
)
from ..._graph.op_kinds import COMPARISON_OPS, MOVING_OPS, SHAPE_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import Rule, rule
from ..passes import CARRY_INPUT_TYPE, EDITS
from .values import first_misfit

_FormerTypes: TypeAlias = Mapping[Value, int | None]  # of the inputs that have a new one

# onnxruntime has kernels for these in every type.
_COPYING_OPS = (MOVING_OPS | {"Concat"}) - {"DepthToSpace", "ReverseSequence", "SpaceToDepth"}
# And for these in the common types.
_CHOOSING_OPS = frozenset({"Max", "Min", "Where"})
_COMMON_TYPES = (dtypes.INT32, dtypes.INT64, dtypes.FLOAT)
_INDEXING_OPS = ("Gather", "GatherElements", "ScatterElements")
# The type of their result does not follow from that of the operand.
_READING_OPS = COMPARISON_OPS | SHAPE_OPS | {"ArgMax", "ArgMin", "Cast", *_INDEXING_OPS}


def carry_input_type(model: Model) -> Rule:
    """Make the rule for a model, which knows the types that its inputs had."""
    former = {value: model.former_types.get(value.name) for value in model.inputs}
    propose = partial(_read_new_type, former)
    return Rule(CARRY_INPUT_TYPE, EDITS[CARRY_INPUT_TYPE], tuple(sorted(_READING_OPS)), propose)


def _read_new_type(former: _FormerTypes, b: Patch, node: Node) -> list[Value] | None:
    types = (_new_type(node.inputs[place], former) for place in _read_places(node))
    new = next(filter(None, types), dtypes.UNKNOWN)
    if not _can_read(node, new, b.opset):
        return None
    return _Carrier(b, former, new).twin(node, _read_places(node)).outputs


def _source(value: Value, former: _FormerTypes) -> Value | None:
    """Return what a Cast reads, if that has the elements of an input and the Cast loses none."""
    if (cast := value.made_by("Cast")) is None:
        return None
    start, old = behind(cast.inputs[0], _COPYING_OPS - {"Concat"}), value.fact.dtype
    # The user has promised that an input that was of integers still holds only those.
    is_exact = old in dtypes.INTEGER_RANGES or dtypes.holds_all(old, start.fact.dtype)
    return cast.inputs[0] if former.get(start) == old and is_exact else None


@bounded_recursion
def _new_type(value: Value, former: _FormerTypes) -> int | None:
    """Return the type of an input that the value has elements of."""
    if source := _source(value, former):
        return source.fact.dtype
    if (node := value.made_by(*_COPYING_OPS, *_CHOOSING_OPS)) is None:
        return None
    types = (_new_type(node.inputs[place], former) for place in _copied_places(node))
    return next(filter(None, types), None)


def _copied_places(node: Node) -> range:
    """Give the operands whose elements a node copies or chooses among."""
    if node.op == "Where":
        return range(1, 3)
    return range(len(node.inputs) if node.op in ("Concat", "Max", "Min") else 1)


def _read_places(node: Node) -> range:
    """Give the operands that one of the `_READING_OPS` takes in more than one type."""
    return range(1, 2) if node.op in _INDEXING_OPS else range(len(node.inputs))


def _takes(node: Node, place: int, dtype: int, opset: int) -> bool:
    """Say whether both the opset and the common runtimes take an operand in this type."""
    found = schema(node.op, opset)
    assert found
    is_common = dtype in _COMMON_TYPES or node.op in _COPYING_OPS | SHAPE_OPS | {"Cast"}
    return is_common and type_string(dtype) in formal_at(found.inputs, place).types


def _can_read(node: Node, new: int, opset: int) -> bool:
    """Say whether one of the `_READING_OPS` gives the same result for operands of a new type."""
    if node.op == "Cast" and new not in dtypes.INTEGER_RANGES:
        old, last = node.inputs[0].fact.dtype, node.attribute("to")
        if last not in dtypes.FLOATS | {dtypes.BOOL} and not dtypes.holds_all(last, old):
            return False  # out of range, integers wrap around and floats do not
    return _takes(node, _read_places(node)[0], new, opset)


class _Carrier:
    """Makes twins of nodes in a new type. It raises Unknown where that is inexact, or no gain."""

    def __init__(self, b: Patch, former: _FormerTypes, new: int) -> None:
        self._b, self._former, self._new = b, former, new

    def twin(self, node: Node, places: range) -> Node:
        """Copy a node, with the operands at these places in the new type."""
        operands = enumerate(node.inputs)
        return self._b.remake(node, *(self._twin_of(v) if n in places else v for n, v in operands))

    @bounded_recursion
    def _twin_of(self, value: Value) -> Value:
        if value.tensor is not None:
            return self._exact_constant(value)
        source = _source(value, self._former)
        if source and source.fact.dtype == self._new:
            return source
        if not self._can_go(node := value.node):
            raise Unknown
        return self.twin(node, _copied_places(node)).outputs[node.outputs.index(value)]

    @bounded_recursion
    def _can_go(self, node: Node) -> bool:
        """Say whether a node can copy in the new type, and no user needs its result in the old."""
        if node.kept or node.op not in _COPYING_OPS | _CHOOSING_OPS:
            return False
        if not _takes(node, _copied_places(node)[0], self._new, self._b.opset):
            return False
        uses = ((user, value) for value in node.outputs for user in value.users)
        return all(self._only_reads(user, value) or self._can_go(user) for user, value in uses)

    def _only_reads(self, user: Node, value: Value) -> bool:
        is_read = user.op in _READING_OPS and user.inputs.index(value) in _read_places(user)
        return is_read and _can_read(user, self._new, self._b.opset)

    def _exact_constant(self, value: Value) -> Value:
        misfit = first_misfit(value.array, self._new, may_round=False)
        if misfit is not None or not self._b.may_rewrite(value):
            raise Unknown
        return self._b.constant(value.array, self._new)


@rule("Cast")
def carry_output_type(b: Patch, node: Node) -> Value | None:
    """The Cast of an output moves back past the nodes that copy its elements, if it then goes."""
    new = node.attribute("to")

    @bounded_recursion
    def converted(value: Value) -> Value:
        """Cast the elements before they are copied, if each meets a constant or another Cast."""
        if value.tensor is not None and b.may_rewrite(value):
            return b.Cast(value, to=new)
        if (cast := value.made_by("Cast")) and cast.inputs[0].fact.dtype == new:
            if dtypes.holds_all(value.fact.dtype, new):
                return cast.inputs[0]
        copy = value.made_only_by(*(_COPYING_OPS - {"Split"}))
        if copy is None or not _takes(copy, 0, new, b.opset):
            raise Unknown
        count = len(_copied_places(copy))
        return b.remake(copy, *map(converted, copy.inputs[:count]), *copy.inputs[count:]).output

    data, is_output = node.inputs[0], any(user.op == EXIT for user in node.output.users)
    return converted(data) if is_output and data.made_by(*_COPYING_OPS) else None
