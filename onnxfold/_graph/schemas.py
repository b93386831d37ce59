"""What ONNX's schemas say of an op."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TypeAlias, cast

from onnx import defs

from . import dtypes

Default: TypeAlias = int | float | str
Formal: TypeAlias = defs.OpSchema.FormalParameter

OLDEST_OPSET = 7  # older models are brought up to it first
# These came to their ops with a default that is not what the op did before.
_NEW_BEHAVIOUR = ("coordinate_transformation_mode", "nearest_mode")


@cache
def schema(op_type: str, opset: int, domain: str = "") -> defs.OpSchema | None:
    """Return the op's schema in this opset, or None if the opset lacks it."""
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def type_string(dtype: int) -> str:
    """Spell a tensor's type as schemas do."""
    spelled = {"float32": "float", "float64": "double"}.get(dtypes.name(dtype), dtypes.name(dtype))
    return f"tensor({spelled})"


def formal_at(formals: Sequence[Formal], position: int) -> Formal:
    """Return the schema's parameter at a position. The last stands for all further ones."""
    return formals[min(position, len(formals) - 1)]


@cache
def attribute_names(op: str, opset: int) -> frozenset[str]:
    found = schema(op, opset)
    return frozenset(found.attributes if found else ())


@cache
def attribute_defaults(op: str, opset: int) -> dict[str, Default]:
    """Return the attributes that may be written or left out to the same effect."""
    found = schema(op, opset)
    protos = (attribute.default_value for attribute in found.attributes.values()) if found else ()
    defaults: dict[str, Default] = {}
    for proto in protos:
        if proto.HasField("i"):
            defaults[proto.name] = proto.i
        elif proto.HasField("f"):
            defaults[proto.name] = proto.f
        elif proto.s:
            defaults[proto.name] = proto.s.decode()
    return defaults


@cache
def constant_defaults(op: str) -> dict[str, Default]:
    """Return the defaults that hold in every opset that has the attribute, up to the newest."""
    opset = defs.onnx_opset_version()
    defaults = {k: v for k, v in attribute_defaults(op, opset).items() if k not in _NEW_BEHAVIOUR}
    while opset >= OLDEST_OPSET and (found := schema(op, opset)):
        older = attribute_defaults(op, opset)
        defaults = {name: each for name, each in defaults.items() if older.get(name, each) == each}
        opset = found.since_version - 1
    return defaults


@lru_cache(maxsize=4096)
def fits_schema(
    op: str,
    opset: int,
    absent_inputs: tuple[bool, ...],
    absent_outputs: tuple[bool, ...],
    attributes: tuple[tuple[str, int], ...],
) -> bool:
    """Say whether a node is what its name says, so that rules can rely on its form."""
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
