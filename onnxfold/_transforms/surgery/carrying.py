"""Carrying the new type of an input or an output inwards, wherever that is exact and saves a Cast.

Only nodes that copy or compare elements change type. Arithmetic could overflow or round.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..._graph import (
    EXIT,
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

# onnxruntime has kernels for these in every type.
_COPYING_OPS = (MOVING_OPS | {"Concat"}) - {"DepthToSpace", "ReverseSequence", "SpaceToDepth"}
# And for these in the common types.
_CHOOSING_OPS = frozenset({"Max", "Min", "Where"})
_COMMON_TYPES = (dtypes.INT32, dtypes.INT64, dtypes.FLOAT)
_INDEXING_OPS = ("Gather", "GatherElements", "ScatterElements")
# The type of their result does not follow from that of the operand.
_READING_OPS = COMPARISON_OPS | SHAPE_OPS | {"ArgMax", "ArgMin", "Cast", *_INDEXING_OPS}


def carry_input_type(former_types: Mapping[str, int]) -> Rule:
    """Make the rule for a model whose inputs of these names had these types."""
    propose = partial(_read_new_type, former_types)
    return Rule(CARRY_INPUT_TYPE, EDITS[CARRY_INPUT_TYPE], tuple(sorted(_READING_OPS)), propose)


def _read_new_type(former_types: Mapping[str, int], b: Patch, node: Node) -> list[Value] | None:
    for place in range(len(node.inputs)):
        if node.op in _INDEXING_OPS and place != 1:
            continue
        new = _new_type(node.inputs[place], former_types)
        if new and _can_read(node, place, new, b.opset):
            return _Carrier(b, former_types, new).twin(node, place).outputs
    return None


def _source(value: Value, former_types: Mapping[str, int]) -> Value | None:
    """Return what a Cast reads, if that has the elements of an input and the Cast loses none."""
    if (cast := value.made_by("Cast")) is None:
        return None
    start, old = behind(cast.inputs[0], _COPYING_OPS - {"Concat"}), value.fact.dtype
    if start.producer or start.tensor or former_types.get(start.name) != old:
        return None
    # The user has promised that an input that was of integers still holds only those.
    is_exact = old in dtypes.INTEGER_RANGES or dtypes.holds_all(old, start.fact.dtype)
    return cast.inputs[0] if is_exact and start.fact.dtype != old else None


@bounded_recursion
def _new_type(value: Value, former_types: Mapping[str, int]) -> int | None:
    """Return the type of an input that the value has elements of."""
    if source := _source(value, former_types):
        return source.fact.dtype
    if (node := value.made_by(*_COPYING_OPS, *_CHOOSING_OPS)) is None:
        return None
    return next(filter(None, (_new_type(each, former_types) for each in _data_of(node))), None)


def _data_of(node: Node) -> list[Value]:
    """List the operands whose elements a node copies or chooses among."""
    if node.op == "Where":
        return node.inputs[1:]
    return node.inputs if node.op in ("Concat", "Max", "Min") else node.inputs[:1]


def _takes(node: Node, place: int, dtype: int, opset: int) -> bool:
    """Say whether both the opset and the common runtimes take an operand in this type."""
    found = schema(node.op, opset)
    if node.kept or found is None or type_string(dtype) not in formal_at(found.inputs, place).types:
        return False
    return dtype in _COMMON_TYPES or node.op in _COPYING_OPS | SHAPE_OPS | {"Cast"}


def _can_read(node: Node, place: int, new: int, opset: int) -> bool:
    """Say whether a node gives the same result for an operand in the new type."""
    if node.op not in _READING_OPS or (node.op in _INDEXING_OPS and place != 1):
        return False
    if node.op == "Cast":
        old, last = node.inputs[0].fact.dtype, node.attribute("to")
        # Out of range, integers wrap around and floats do not.
        wraps = last not in dtypes.FLOATS | {dtypes.BOOL} and not dtypes.holds_all(last, old)
        if last not in dtypes.NATIVE or (wraps and new not in dtypes.INTEGER_RANGES):
            return False
    return _takes(node, place, new, opset)


class _Carrier:
    """Makes twins of nodes in a new type. It raises Unknown where that is inexact, or no gain."""

    def __init__(self, b: Patch, former_types: Mapping[str, int], new: int) -> None:
        self._b, self._former_types, self._new = b, former_types, new

    def twin(self, node: Node, place: int) -> Node:
        """Copy a node, with the operand at this place, and those of its type, in the new type."""
        operands = node.inputs if node.op in COMPARISON_OPS else [node.inputs[place]]
        return self._with_new_operands(node, operands)

    def _with_new_operands(self, node: Node, operands: list[Value]) -> Node:
        twins = {value: self._twin_of(value) for value in operands}
        return self._b.remake(node, *(twins.get(value, value) for value in node.inputs))

    @bounded_recursion
    def _twin_of(self, value: Value) -> Value:
        if value.tensor is not None:
            return self._exact_constant(value)
        source = _source(value, self._former_types)
        if source and source.fact.dtype == self._new:
            return source
        node = value.node
        if not self._can_copy(node) or not all(map(self._is_only_read, node.outputs)):
            raise Unknown
        return self._with_new_operands(node, _data_of(node)).outputs[node.outputs.index(value)]

    def _can_copy(self, node: Node) -> bool:
        if node.op not in _COPYING_OPS | _CHOOSING_OPS:
            return False
        data = _data_of(node)
        # One value may not be both the data and, say, the indices.
        is_apart = sum(value in data for value in node.inputs) == len(data)
        return is_apart and _takes(node, node.inputs.index(data[0]), self._new, self._b.opset)

    @bounded_recursion
    def _is_only_read(self, value: Value) -> bool:
        """Say whether no user needs the old type, so that the old node goes."""
        for user in value.users:
            if self._can_copy(user) and value in _data_of(user):
                if not all(map(self._is_only_read, user.outputs)):
                    return False
            elif not _can_read(user, user.inputs.index(value), self._new, self._b.opset):
                return False
        return True

    def _exact_constant(self, value: Value) -> Value:
        numbers = value.constant.array()
        with np.errstate(all="ignore"):
            converted = numbers.astype(dtypes.to_numpy(self._new))
        if not self._b.may_rewrite(value) or converted.tolist() != numbers.tolist():
            raise Unknown
        return self._b.constant(converted)


@rule("Cast")
def carry_output_type(b: Patch, node: Node) -> Value | None:
    """The Cast of an output moves back past the nodes that copy its elements, if it then goes."""
    data, new = node.inputs[0], node.attribute("to")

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
        count = len(_data_of(copy))
        return b.remake(copy, *map(converted, copy.inputs[:count]), *copy.inputs[count:]).output

    is_output = any(user.op == EXIT for user in node.output.users)
    return converted(data) if is_output and data.made_by(*_COPYING_OPS) else None
