"""Custom nodes that users' rules add, and the standard nodes that they stand in for.

Until the model is written, a custom node's results pass through a node of the op `STAND_IN`. That
holds the replaced nodes as a small model of their own, which no walk enters. It reads first the
results, one for each of its outputs, and then the inputs of that model. So shapes can be inferred
behind a node that has no schema, and a copy can be run that has no need of its kernel.
"""

from collections.abc import Iterator, Sequence

from onnx import ModelProto

from .._dims import symbols_of
from .core import Model, Node, Value
from .editing import as_model, copy_node, inputs_of, prune
from .sealing import seal

STAND_IN = "onnxfold::StandIn"


def stand_in(
    results: Sequence[Value], replaced: Sequence[Value], nodes: Sequence[Node], header: ModelProto
) -> Node:
    """Make the node by which `results` stand in for the values that `nodes`, in order, make."""
    inputs = inputs_of(nodes, replaced)
    meaning = as_model(nodes, inputs, replaced, header)
    return Node(STAND_IN, [*results, *inputs], len(results), {"meaning": meaning})


def meaning_of(node: Node) -> tuple[Model, list[Value]]:
    """Return the model that a `STAND_IN` holds, and the values for its inputs."""
    return node.attributes["meaning"], node.inputs[len(node.outputs) :]


def meanings_in(model: Model) -> Iterator[Model]:
    """Yield the models that the stand-ins hold, and those within them."""
    for node in _stand_ins(model):
        yield (meaning := meaning_of(node)[0])
        yield from meanings_in(meaning)


def is_custom(node: Node) -> bool:
    """Say whether a user's rule has added this node by `b.custom`, and it is not yet written."""
    if node.is_standard or node.op == STAND_IN or not node.outputs:
        return False
    users = (user for user in node.output.users if user.op == STAND_IN)
    return any(node.output in user.inputs[: len(user.outputs)] for user in users)


def use_replaced_nodes(model: Model) -> None:
    """Put the replaced nodes in place of the custom ones. They must be of the model's opset."""
    while nodes := _stand_ins(model):
        for node in (node for node in nodes if node.graph):
            assert node.graph
            meaning, inputs = meaning_of(node)
            renamed = dict(zip(meaning.graph.inputs, inputs, strict=True))
            for inner in meaning.graph:
                own = (value for value in inner.reads() if value.tensor and value not in renamed)
                renamed |= {value: Value(value.name, value.tensor) for value in own}
                node.graph.insert(copy_node(inner, renamed), before=node)
            outputs = meaning.graph.outputs
            _bypass(node, [renamed.get(each) or Value(tensor=each.tensor) for each in outputs])
    seal(model)


def use_custom_nodes(model: Model) -> None:
    """Take the stand-ins out, so that the model can be written. Its values keep their facts."""
    if not (nodes := _stand_ins(model)):
        return
    customs = [node for node in model.graph.walk() if is_custom(node)]
    for node in (node for node in nodes if node.graph):
        for symbol in symbols_of(size for v in node.outputs for size in v.fact.shape or ()):
            if symbol.origin is node:
                symbol.origin = node.inputs[0].producer
        _bypass(node, node.inputs[: len(node.outputs)])
    model.custom_ops = {node.op for node in customs}
    imported = {"", *(entry.domain for entry in model.header.opset_import)}
    for domain in sorted({node.domain for node in customs} - imported):
        model.header.opset_import.add(domain=domain, version=1)
    seal(model)


def _stand_ins(model: Model) -> list[Node]:
    return [node for node in model.graph.walk() if node.op == STAND_IN]


def _bypass(node: Node, values: Sequence[Value]) -> None:
    for old, new in zip(node.outputs, values, strict=True):
        if new.producer:
            new.name, new.metadata = old.name, old.metadata
            new.fact, new.declared = old.fact, old.declared
        old.replace_with(new)
    prune([node])
