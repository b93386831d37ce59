"""Inlining a model's local functions."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from onnx import AttributeProto, FunctionProto, NodeProto

from ..._base.errors import ModelError
from ..._base.limits import MAX_INLINED_NODES, MAX_NESTING
from ..._graph import (
    Graph,
    Locate,
    Model,
    Node,
    Reader,
    Value,
    node_proto,
    remove,
    schema,
    sort,
    walk_protos,
    without,
)
from ..._rewrite.gate import Gate
from ..passes import INLINE_FUNCTIONS

_Key: TypeAlias = tuple[str, str, str]  # domain, name, overload


def inline_functions(
    gate: Gate, locate: Locate, keeps: Callable[[Node], bool], *, required: bool = False
) -> None:
    """Replace each call by its body. If that is `required`, only `--skip` can stop it."""
    model = gate.model
    functions = {(f.domain, f.name, f.overload): f for f in model.header.functions}
    if not functions:  # untestable: only a shortcut
        return
    if INLINE_FUNCTIONS in gate.journal.skip:
        return
    sizes: dict[_Key, int] = {}
    calls = [node for node in model.graph.walk() if _key(node) in functions]
    if sum(_inlined_size(_key(node), functions, sizes) for node in calls) > MAX_INLINED_NODES:
        raise ModelError(
            f"Its local functions expand to more than {MAX_INLINED_NODES:,} nodes, which is "
            "onnxfold's limit. Skip the pass 'inline-functions'."
        )
    reader = Reader(model.opset, locate, {key[:2] for key in functions})

    def inline(call: Node) -> None:
        function = functions[_key(call)]
        added = _inline(call, function, reader)
        calls.extend(inner for node in added for inner in node.walk() if _key(inner) in functions)
        known = {entry.domain for entry in model.header.opset_import}
        model.header.opset_import.extend(
            entry for entry in function.opset_import if entry.domain not in known
        )

    while calls:
        call = calls.pop()
        if not keeps(call) and _can_inline(call, functions[_key(call)], model):
            gate.change(INLINE_FUNCTIONS, call, partial(inline, call), required=required)
    if not any(_key(node) in functions for node in model.graph.walk()):
        _forget_functions(model)


def _key(node: Node) -> _Key:
    overload = "" if node.is_standard else NodeProto.FromString(node.metadata).overload
    return node.domain, node.op_type, overload


def _inlined_size(
    key: _Key, functions: dict[_Key, FunctionProto], sizes: dict[_Key, int], depth: int = 0
) -> int:
    if key not in functions:
        return 1
    if depth > MAX_NESTING:
        raise ModelError(
            f"The local function '{key[1]}' calls itself, or calls are nested more than "
            f"{MAX_NESTING} deep, which is onnxfold's limit. Export the model without functions."
        )
    if key not in sizes:
        nodes = walk_protos(functions[key].node)
        keys = ((node.domain, node.op_type, node.overload) for node in nodes)
        sizes[key] = 1 + sum(_inlined_size(each, functions, sizes, depth + 1) for each in keys)
    return sizes[key]


def _can_inline(call: Node, function: FunctionProto, model: Model) -> bool:
    """Say whether the call fits, and the body means the same in the model's opsets."""
    if call.kept or call.subgraphs or not model.opset:
        return False
    if len(call.inputs) > len(function.input) or len(call.outputs) > len(function.output):
        return False
    own, ours = (
        {entry.domain.removeprefix("ai.onnx"): entry.version for entry in each.opset_import}
        for each in (function, model.header)
    )
    for node in walk_protos(function.node):
        domain = node.domain.removeprefix("ai.onnx")
        versions = {own.get(domain), ours.get(domain)} - {None}
        schemas = [schema(node.op_type, version, node.domain) for version in versions]
        if len({found and found.since_version for found in schemas}) > 1:
            return False
    return True


def read_body(
    call: Node, function: FunctionProto, defaults: Mapping[str, AttributeProto], reader: Reader
) -> tuple[Graph, ChainMap[str, Value]]:
    """Read a function's nodes with the inputs and the attributes of a call.

    The values come back by name. Those that the body makes are in the first map.
    """
    given = {**defaults, **{each.name: each for each in node_proto(call, [], []).attribute}}
    protos = [without(node) for node in function.node]
    for proto in list(walk_protos(protos)):
        _bind_attributes(proto, given)
    arguments = [*call.inputs, *(Value.omitted() for _ in function.input)]
    body, scope = Graph(), ChainMap({}, dict(zip(function.input, arguments, strict=False)))
    reader.nodes(protos, body, scope)
    sort(body)
    return body, scope


def _inline(call: Node, function: FunctionProto, reader: Reader) -> list[Node]:
    defaults = {each.name: each for each in function.attribute_proto}
    body, scope = read_body(call, function, defaults, reader)
    for name, value in scope.maps[0].items():
        value.name = f"{call.label}/{name}"
    for old, name in zip(call.outputs, function.output, strict=False):
        if name not in scope:
            raise ModelError(
                f"The output '{name}' of the local function '{function.name}' is undefined. "
                "Export the model again."
            )
        if name in scope.maps[0] and not old.absent:
            scope[name].name, scope[name].declared = old.name, old.declared
        old.replace_with(scope[name])
    assert call.graph
    added = [call.graph.insert(node, before=call) for node in list(body)]
    for node in added:
        if node.name:
            node.name = f"{call.label}/{node.name}"
    remove(call)
    return added


def _bind_attributes(node: NodeProto, given: dict[str, AttributeProto]) -> None:
    for attribute in list(node.attribute):
        name, reference = attribute.name, attribute.ref_attr_name
        if reference in given:
            attribute.CopyFrom(given[reference])
            attribute.name = name
        elif reference:
            node.attribute.remove(attribute)


def _forget_functions(model: Model) -> None:
    header = model.header
    used = {"", *(node.domain for node in model.graph.walk())}
    idle = {function.domain for function in header.functions} - used
    imports = [without(entry) for entry in header.opset_import if entry.domain not in idle]
    header.ClearField("functions")
    header.ClearField("opset_import")
    header.opset_import.extend(imports)
