"""Giving inputs and outputs other element types, by a Cast at each."""

from collections.abc import Mapping

from ..._base.errors import OptionError
from ..._graph import Model, Node, Value, downstream, dtypes, schema, type_string, without
from ..._graph.op_kinds import MOVING_OPS
from ..._rewrite.journal import Journal
from ..._shapes import Assumption
from . import edit
from .adapters import after_input, before_output

_LOOKUPS = ("Gather", "GatherElements")


def retype_inputs(model: Model, types: Mapping[Value, int], journal: Journal) -> None:
    """Have inputs, which must have facts, take the same numbers in other types."""
    for value, new in types.items():
        if (old := value.fact.dtype) == new:
            continue
        _check_types(model, "input", value.name, old, new)
        _check_tables(value, new)
        with edit("input-type", model, journal):
            after_input(model, value, "Cast", {"to": old}, dtypes.name(old))
            assert value.declared
            value.declared = without(value.declared)
            value.declared.tensor_type.elem_type = new
        model.former_types[value.name] = old
        if old not in dtypes.FLOATS | {dtypes.BFLOAT16} and not dtypes.holds_all(old, new):
            journal.assumptions.add(Assumption.NEW_TYPES_FIT)


def retype_outputs(model: Model, types: Mapping[str, int], journal: Journal) -> None:
    """Have outputs, which must have facts, give the same numbers in other types."""
    graph = model.graph
    for name, new in types.items():
        value = graph.outputs[[each.name for each in graph.declared_outputs].index(name)]
        if (old := value.fact.dtype) == new:
            continue
        _check_types(model, "output", name, old, new)
        with edit("output-type", model, journal):
            for declared in before_output(model, name, "Cast", {"to": new}, dtypes.name(old)):
                declared.tensor_type.elem_type = new
        if not dtypes.holds_all(new, old):
            journal.assumptions.add(Assumption.NEW_TYPES_FIT)


def _check_types(model: Model, side: str, name: str, old: int, new: int) -> None:
    if old not in dtypes.NATIVE | {dtypes.BFLOAT16}:
        kind = dtypes.name(old) if old else "not known to be a tensor of numbers"
        raise OptionError(
            f"The {side} '{name}' is {kind}, so it cannot become {dtypes.name(new)}. Leave it out."
        )
    cast = schema("Cast", model.opset)
    if cast is None or type_string(new) not in cast.outputs[0].types:
        raise OptionError(
            f"Opset {model.opset} has no Cast to {dtypes.name(new)}, which '{name}' would need. "
            "Convert the model with --opset first."
        )


def _check_tables(indices: Value, new: int) -> None:
    """Refuse a type that cannot name every entry of a table, as uint8 cannot for most tokens."""
    _, most = dtypes.EXACT_RANGES.get(new, (0, 2**8))  # the default is for bfloat16

    def moves(node: Node) -> bool:
        return node.op == "Cast" or (node.op in MOVING_OPS and node.inputs[0].tensor is None)

    for value in downstream([indices], moves, bounded=False):
        for user in value.users:
            if user.op in _LOOKUPS and user.inputs[1] is value and user.inputs[0].tensor:
                if (size := user.inputs[0].tensor.shape[user.attribute("axis")]) - 1 > most:
                    raise OptionError(
                        f"The input '{indices.name}' picks among {size:,} entries at {user}, and "
                        f"{dtypes.name(new)} counts only to {most:,}. Choose a wider type."
                    )
