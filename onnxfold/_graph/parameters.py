"""Reading and writing a node's parameters in whichever form its opset has them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._dims import Dim
from . import dtypes
from .core import Node, Value
from .fact import Unknown, integers
from .op_kinds import REDUCTION_OPS
from .schemas import attribute_names, schema
from .tensor import Tensor


class _Slot(NamedTuple):
    position: int
    since: int  # the opset from which it is an input rather than an attribute
    dtype: int | None = dtypes.INT64  # None: that of the data


OPERAND_SLOTS: dict[str, dict[str, _Slot]] = {
    **{op: {"axes": _Slot(1, 13 if op == "ReduceSum" else 18)} for op in REDUCTION_OPS},
    "Clip": {"min": _Slot(1, 11, None), "max": _Slot(2, 11, None)},
    "Pad": {"pads": _Slot(1, 11), "value": _Slot(2, 11, None), "axes": _Slot(3, 18)},
    "Slice": {
        "starts": _Slot(1, 10),
        "ends": _Slot(2, 10),
        "axes": _Slot(3, 10),
        "steps": _Slot(4, 10),
    },
    "Split": {"split": _Slot(1, 13)},
    "Squeeze": {"axes": _Slot(1, 13)},
    "TopK": {"k": _Slot(1, 10)},
    "Unsqueeze": {"axes": _Slot(1, 13)},
    "Upsample": {"scales": _Slot(1, 9, dtypes.FLOAT)},
}


def operand(node: Node, name: str) -> Value | None:
    """Read a parameter that is an attribute in old opsets and an input in new ones."""
    slot = OPERAND_SLOTS[node.op][name]
    if name in node.attributes:
        dtype = slot.dtype or node.inputs[0].fact.dtype or dtypes.FLOAT
        return Value(tensor=Tensor.of(node.attributes[name], dtype))
    return node.input(slot.position)


def operand_dims(node: Node, name: str) -> tuple[Dim, ...] | None:
    """Read the integers of an `operand`: None if it is left out, Unknown if not known."""
    if (attribute := node.attributes.get(name)) is not None:
        return attribute if isinstance(attribute, tuple) else (attribute,)
    value = node.input(OPERAND_SLOTS[node.op][name].position)
    if value is None:
        return None
    is_integer = value.fact.dtype in dtypes.INTEGER_RANGES
    if value.tensor is not None and value.fact.known_elements is None and is_integer:
        return tuple(value.tensor.array().ravel().tolist())
    return value.fact.elements


def operand_ints(node: Node, name: str) -> tuple[int, ...] | None:
    """Do as `operand_dims`, but raise Unknown if any of them is symbolic."""
    dims = operand_dims(node, name)
    return None if dims is None else integers(dims)


def make_node(
    op: str, inputs: Sequence[Value], parameters: dict[str, Any], opset: int, outputs: int = 1
) -> Node:
    """Make a node with each parameter as the attribute or the input that the opset wants.

    Raises Unknown if the opset cannot say it. Parameters of None are left out.
    """
    found = schema(op, opset)
    if found is None:
        raise Unknown
    inputs, attributes = list(inputs), {}
    for name, given in parameters.items():
        slot = OPERAND_SLOTS.get(op, {}).get(name)
        if given is None:
            continue
        if slot and opset >= slot.since:
            inputs += [Value.omitted() for _ in range(slot.position + 1 - len(inputs))]
            if not isinstance(given, Value):
                given = Value(tensor=Tensor.of(given, slot.dtype or inputs[0].fact.dtype))
            inputs[slot.position] = given
        elif name in attribute_names(op, opset):
            if isinstance(given, Value):
                given = given.constant.array().tolist()
            attributes[name] = tuple(given) if isinstance(given, list | range) else given
        else:
            raise Unknown
    while inputs and inputs[-1].absent:
        inputs.pop()
    return Node(op, inputs, outputs, attributes)


def softmax_axes(node: Node, opset: int) -> list[int]:
    """List the axes that a Softmax, LogSoftmax or Hardmax normalises, counted from the front."""
    data = node.inputs[0].fact
    if opset >= 13:
        return [data.axis(node.attribute("axis", -1))]
    return list(range(data.axis(node.attribute("axis", 1)), data.rank))


def einsum_labels(node: Node) -> tuple[list[list[str]], list[str]]:
    """Label each axis of each input of an Einsum, and each axis of its output.

    The axes under `...` broadcast from the back, so they are labelled "0", "1"... from the last.
    """
    if not isinstance(equation := node.attribute("equation"), str):
        raise Unknown("the Einsum has no equation")
    given, arrow, output = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(node.inputs):
        raise Unknown("the equation has no term for each input")
    inputs = [_labels(term, x.fact.rank) for term, x in zip(terms, node.inputs, strict=True)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    used = {label for labels in inputs for label in labels}
    unnamed = sum(map(str.isdigit, used)) if "..." in output else 0
    labels = _labels(output, len(output.replace("...", "")) + unnamed)
    if not used.issuperset(labels):
        raise Unknown("the output has a label that no input has")
    return inputs, labels


def _labels(term: str, rank: int) -> list[str]:
    before, dots, after = term.partition("...")
    unnamed = rank - len(before) - len(after)
    if unnamed < 0 or (unnamed and not dots):
        raise Unknown("a term of the equation does not fit the rank of its input")
    return [*before, *map(str, reversed(range(unnamed))), *after]
