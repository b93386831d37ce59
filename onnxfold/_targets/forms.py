"""The traits by which a target file tells the nodes of one op apart.

They are finer than those of the built-in tables, since a trial must be able to describe any node.
Their spelling is part of the stored format, and docs/own-runtime.md lists them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, defs

from .._base.target_file import Form
from .._base.toml_text import unknown
from .._graph import EXIT, MAX_KNOWN_ELEMENTS, Node, Value, dtypes
from .._graph.op_kinds import BROADCASTING_OPS
from .._report.wording import printable

TYPES = tuple(dtypes.name(each) for each in TensorProto.DataType.values() if each)
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_MAX_LISTED = 12  # numbers of an attribute
_OF_INPUTS = ("constant", "computed", "negative", "dynamic", "broadcast", *TYPES)
_INTEGERS = r"\[(\d+(,\d+)*)?\]"
_WITH_NUMBERS = rf"(inputs|outputs|rank@\d+)=\d+|shape@\d+={_INTEGERS}"


@cache
def standard_ops() -> dict[str, set[str]]:
    """Map each op of ONNX to the attributes that it has in any opset."""
    ops: dict[str, set[str]] = defaultdict(set)
    for each in defs.get_all_schemas_with_history():
        if each.domain in _STANDARD_DOMAINS:
            ops[each.name].update(each.attributes)
    return dict(ops)


def op_of(node: Node) -> str:
    """Name a node's op as a target file does: "domain::Op", unless it is one of ONNX's."""
    is_standard = node.domain in _STANDARD_DOMAINS and node.op_type in standard_ops()
    return node.op_type if is_standard else _one_word(f"{node.domain}::{node.op_type}")


def form_of(node: Node) -> Form:
    """Describe a node by all but its sizes and its neighbours."""
    traits = {
        f"inputs={sum(not value.absent for value in node.inputs)}",
        f"outputs={sum(not value.absent for value in node.outputs)}",
        *(f"!{name}" for name in standard_ops().get(op_of(node), set()) - node.attributes.keys()),
    }
    for position, value in enumerate(node.inputs):
        traits.update(() if value.absent else _input_traits(value, position))
        if node.op in BROADCASTING_OPS and value.fact.shape != node.output.fact.shape:
            traits.add(f"broadcast@{position}")
    for name, given in node.attributes.items():
        traits.add(_one_word(name))
        if (text := _spelled(name, given)) is not None:
            traits.add(_one_word(f"{name}={text}"))
    return Form(op_of(node), frozenset(traits))


def shape_traits(node: Node) -> set[str]:
    shapes = (None if value.absent else value.fact.static_shape for value in node.inputs)
    return {f"shape@{at}={_listed(shape)}" for at, shape in enumerate(shapes) if shape is not None}


def neighbour_traits(node: Node, among: Iterable[Node] | None = None) -> set[str]:
    makers = {value.producer for value in node.inputs if value.producer}
    users = {user for value in node.outputs for user in value.users if user.op != EXIT}
    counted = makers | users if among is None else set(among)
    after = {f"after={op_of(each)}" for each in makers & counted}
    return after | {f"before={op_of(each)}" for each in users & counted}


def matching(forms: Iterable[Form], node: Node) -> list[Form]:
    """List those of the forms that the node has."""
    candidates = [form for form in forms if form.op == op_of(node)]
    if not any(form.traits for form in candidates):
        return candidates
    traits = form_of(node).traits | shape_traits(node) | neighbour_traits(node)
    return sorted((form for form in candidates if form.traits <= traits), key=str)


def checked_op(op: str) -> str:
    if "::" not in op and op not in standard_ops():
        raise unknown("op", op, standard_ops(), "Write one of another domain as domain::Op.")
    return op


def checked_form(text: str) -> Form:
    """Read an op and its traits, such as "Pad mode=wrap rank@0=5"."""
    op, *traits = text.split() or [""]
    attributes = standard_ops().get(checked_op(op))
    for trait in traits:
        name, _, value = trait.partition("=")
        kind, _, position = trait.partition("@")
        if name in ("after", "before"):
            checked_op(value)
        elif attributes is None or name in attributes or trait.removeprefix("!") in attributes:
            continue
        elif not (
            re.fullmatch(_WITH_NUMBERS, trait) or (kind in _OF_INPUTS and position.isdigit())
        ):
            known = [*sorted(attributes), *(f"{each}@0" for each in _OF_INPUTS), "rank@0=4"]
            raise unknown(f"{op} trait", trait, known, "docs/own-runtime.md lists the traits.")
    return Form(op, frozenset(traits))


def _input_traits(value: Value, position: int) -> Iterator[str]:
    fact, tensor = value.fact, value.tensor
    yield f"{'computed' if tensor is None else 'constant'}@{position}"
    if fact.dtype:
        yield f"{dtypes.name(fact.dtype)}@{position}"
    if fact.shape is not None:
        yield f"rank@{position}={fact.rank}"
    if fact.static_shape is None:
        yield f"dynamic@{position}"
    is_parameter = tensor and tensor.dtype == dtypes.INT64 and tensor.size <= MAX_KNOWN_ELEMENTS
    if is_parameter and (value.constant.array() < 0).any():
        yield f"negative@{position}"


def _spelled(name: str, given: Any) -> str | None:
    """Spell an attribute's value, unless it is a tensor, a graph or a long list."""
    if isinstance(given, int) and name in ("to", "dtype", "output_dtype"):
        return dtypes.name(given)
    if isinstance(given, float):
        return str(np.float32(given))
    if isinstance(given, int | str):
        return str(given)
    is_short = isinstance(given, tuple) and len(given) <= _MAX_LISTED
    if is_short and all(isinstance(each, int | float | str) for each in given):
        return _listed(_spelled("", each) for each in given)
    return None


def _listed(items: Iterable[object]) -> str:
    return f"[{','.join(map(str, items))}]"


def _one_word(text: str) -> str:
    return printable("".join(text.split()))
