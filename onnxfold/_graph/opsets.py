"""What differs between opsets, absorbed here so that no rule repeats it."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

from onnx import defs

from .._dims import Dim
from . import dtypes
from .core import Node, Value
from .fact import Unknown, integers
from .op_kinds import QUANTIZATION_OPS, RANDOM_OPS, REDUCTION_OPS
from .tensor import Tensor

_MAYBE_IMPURE = RANDOM_OPS | {"Dropout", "BatchNormalization"}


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


@cache
def schema(op_type: str, opset: int, domain: str = "") -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def type_string(dtype: int) -> str:
    """A tensor's type as schemas spell it."""
    spelled = {"float32": "float", "float64": "double"}.get(dtypes.name(dtype), dtypes.name(dtype))
    return f"tensor({spelled})"


def operand_names(op: str) -> list[str]:
    """The parameters that are attributes in old opsets and inputs in new ones."""
    return list(OPERAND_SLOTS.get(op, ()))


def operand(node: Node, name: str) -> Value | None:
    """A parameter that is an attribute in old opsets and an input in new ones."""
    slot = OPERAND_SLOTS[node.op][name]
    if name in node.attributes:
        dtype = slot.dtype or node.inputs[0].fact.dtype or dtypes.FLOAT
        return Value(tensor=Tensor.of(node.attributes[name], dtype))
    return node.input(slot.position)


def operand_dims(node: Node, name: str) -> tuple[Dim, ...] | None:
    """The integers of such a parameter: None if it is left out, Unknown if they are not known."""
    if (attribute := node.attributes.get(name)) is not None:
        return attribute if isinstance(attribute, tuple) else (attribute,)
    value = node.input(OPERAND_SLOTS[node.op][name].position)
    if value is None:
        return None
    is_integer = value.fact.dtype in dtypes.INTEGER_RANGES
    if value.tensor is not None and value.fact.contents is None and is_integer:
        return tuple(value.tensor.array().ravel().tolist())
    return value.fact.elements


def operand_ints(node: Node, name: str) -> tuple[int, ...] | None:
    dims = operand_dims(node, name)
    return None if dims is None else integers(dims)


def make_node(
    op: str, inputs: Sequence[Value], parameters: dict[str, Any], opset: int, outputs: int = 1
) -> Node:
    """A node with each parameter as the attribute or input that the opset wants.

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
        elif name in _attribute_names(op, opset):
            if isinstance(given, Value):
                given = given.constant.array().tolist()
            attributes[name] = tuple(given) if isinstance(given, list | range) else given
        else:
            raise Unknown
    while inputs and inputs[-1].absent:
        inputs.pop()
    return Node(op, inputs, outputs, attributes)


@cache
def _attribute_names(op: str, opset: int) -> frozenset[str]:
    found = schema(op, opset)
    return frozenset(found.attributes if found else ())


@cache
def attribute_defaults(op: str, opset: int) -> dict[str, int | float | str]:
    """The attributes that may be spelled out or left out to the same effect."""
    found = schema(op, opset)
    protos = (attribute.default_value for attribute in found.attributes.values()) if found else ()
    defaults: dict[str, int | float | str] = {}
    for proto in protos:
        if proto.HasField("i"):
            defaults[proto.name] = proto.i
        elif proto.HasField("f"):
            defaults[proto.name] = proto.f
        elif proto.s:
            defaults[proto.name] = proto.s.decode()
    return defaults


def is_random(node: Node) -> bool:
    if node.op == "Dropout" and (training := node.input(2)):
        return training.fact.contents != (0,)
    return node.op in RANDOM_OPS


def is_training(node: Node) -> bool:
    """Such a BatchNormalization may update its mean and variance in place."""
    return node.op == "BatchNormalization" and bool(
        node.attribute("training_mode") or not all(value.absent for value in node.outputs[1:])
    )


def is_pure(node: Node) -> bool:
    """Whether the node may be evaluated ahead of time, merged with its twin, or repeated."""
    if node.kept or node.op != node.op_type or node.op in QUANTIZATION_OPS:
        return False
    if node.op in _MAYBE_IMPURE and (is_random(node) or is_training(node)):
        return False
    return not node.subgraphs or all(is_pure(inner) for graph in node.subgraphs for inner in graph)


@lru_cache(maxsize=4096)
def fits_schema(
    op: str,
    opset: int,
    absent_inputs: tuple[bool, ...],
    absent_outputs: tuple[bool, ...],
    attributes: tuple[tuple[str, int], ...],
) -> bool:
    """Whether a node is what its name says, so that rules can rely on its form."""
    found = schema(op, opset)
    if found is None:
        return False
    if len(absent_inputs) not in range(found.min_input, found.max_input + 1):
        return False
    if len(absent_outputs) not in range(found.min_output, found.max_output + 1):
        return False
    for formals, absences in ((found.inputs, absent_inputs), (found.outputs, absent_outputs)):
        for formal, absent in zip(formals, absences, strict=False):
            if absent and formal.option == found.FormalParameterOption.Single:
                return False
    known, given = found.attributes, dict(attributes)
    if any(attribute.required and name not in given for name, attribute in known.items()):
        return False
    return all(
        name in known and int(cast("int", known[name].type)) == kind for name, kind in attributes
    )
