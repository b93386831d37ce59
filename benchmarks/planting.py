"""Faults of the kinds that a wrong rewrite would make, planted in a copy of a model."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, helper
from onnx.numpy_helper import from_array, to_array

FLAGS = ("planted_p", "planted_q")

_PAIRS = (
    "Add:Sub Sub:Add Mul:Add Div:Mul Min:Max Max:Min Relu:Abs Sigmoid:Tanh Tanh:Sigmoid Sin:Cos "
    "Cos:Sin Floor:Ceil Ceil:Floor Less:Greater Greater:Less And:Or Exp:Abs Sqrt:Abs Neg:Abs "
    "Softmax:LogSoftmax ReduceMean:ReduceMax ReduceMax:ReduceMin ReduceMin:ReduceMax"
)
_SIBLINGS = dict(pair.split(":") for pair in _PAIRS.split())


class Planted(NamedTuple):
    original: ModelProto  # which may have been given a branch to hold the fault
    faulty: ModelProto
    where: str
    threshold: int | None = None


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def _copy(model: ModelProto) -> ModelProto:
    return ModelProto.FromString(model.SerializeToString())


def _constants(model: ModelProto) -> dict[str, TensorProto]:
    found = {}
    for graph in graphs_in(model.graph):
        found |= {tensor.name: tensor for tensor in graph.initializer}
        found |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    return found


def _spoil_attribute(node: NodeProto, model: ModelProto, random: Random) -> str | None:
    numeric = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT)
    if not (attributes := [each for each in node.attribute if each.type in numeric]):
        return None
    attribute = random.choice(attributes)
    if attribute.type == AttributeProto.FLOAT:
        attribute.f = attribute.f * random.choice((0.5, 2, 100)) or 1
    elif attribute.type == AttributeProto.INT:
        attribute.i += random.choice((-1, 1))
    elif len(set(attribute.ints)) > 1:
        attribute.ints[:] = random.sample(list(attribute.ints), len(attribute.ints))
    elif attribute.ints:
        place = random.randrange(len(attribute.ints))
        attribute.ints[place] = min(attribute.ints[place] + random.choice((-1, 1)), 2**63 - 1)
    return attribute.name


def _spoil_operand(node: NodeProto, model: ModelProto, random: Random) -> str | None:
    way = random.choice(("another op", "dropped", "swapped", "off by one"))
    if way == "another op" and node.op_type in _SIBLINGS:
        node.op_type = _SIBLINGS[node.op_type]
    elif way == "dropped" and node.input and len(node.output) == 1:
        node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output, node.name))
    elif way == "swapped" and len(node.input) > 1:
        node.input[-2:] = node.input[:-3:-1]
    elif way == "off by one":
        return _change_constant(node, model, random, "i", lambda a: a + random.choice((-1, 1)))
    else:
        return None
    return way


def _spoil_weight(node: NodeProto, model: ModelProto, random: Random) -> str | None:
    changes = (np.negative, np.zeros_like, np.flip, lambda a: a * 1.05, lambda a: np.roll(a, 1))
    return _change_constant(node, model, random, "f", random.choice(changes))


def _change_constant(
    node: NodeProto, model: ModelProto, random: Random, kind: str, change: Callable
) -> str | None:
    """Only this node reads the changed copy."""
    constants = _constants(model)
    read = [(i, constants[name]) for i, name in enumerate(node.input) if name in constants]
    arrays = [(place, to_array(tensor)) for place, tensor in read if tensor.data_type]
    if not (arrays := [pair for pair in arrays if pair[1].dtype.kind == kind]):
        return None
    place, array = random.choice(arrays)
    node.input[place] = "planted"
    model.graph.initializer.append(from_array(np.asarray(change(array), array.dtype), "planted"))
    return f"constant {place}"


_SPOILERS = (_spoil_attribute, _spoil_operand, _spoil_weight)


def _spoiled(
    model: ModelProto, random: Random, nodes_of: Callable, spoilers: tuple = _SPOILERS
) -> Planted | None:
    faulty = _copy(model)
    nodes = [node for node in nodes_of(faulty) if node.op_type != "Constant"]
    for node in random.sample(nodes, len(nodes))[:200]:
        op = node.op_type
        if what := random.choice(spoilers)(node, faulty, random):
            return Planted(model, faulty, f"{op} '{node.output[0]}': {what}")
    return None


def _anywhere(spoiler: Callable) -> Callable:
    def every_node(model: ModelProto) -> list[NodeProto]:
        return [node for graph in graphs_in(model.graph) for node in graph.node]

    return lambda model, random, axis: _spoiled(model, random, every_node, (spoiler,))


def _in_a_loop(model: ModelProto, random: Random, axis: int) -> Planted | None:
    def body_nodes(model: ModelProto) -> list[NodeProto]:
        loops = (node for node in model.graph.node if node.op_type == "Loop")
        return [n for loop in loops for graph in graphs_in(loop.attribute[0].g) for n in graph.node]

    return _spoiled(model, random, body_nodes)


def _behind(model: ModelProto, random: Random, condition: list[NodeProto]) -> Planted | None:
    """One node goes into both branches of an If, and is then spoilt in the first."""
    gated = _copy(model)
    nodes = list(gated.graph.node)
    plain = (i for i, n in enumerate(nodes) if n.input and len(n.output) == 1)
    place = random.choice(
        [i for i in plain if not any(a.HasField("g") for a in nodes[i].attribute)]
    )

    def branch(name: str) -> GraphProto:
        node = NodeProto.FromString(nodes[place].SerializeToString())
        node.output[0] = node.name = f"planted_{name}"
        return helper.make_graph([node], name, [], [helper.make_empty_tensor_value_info(node.name)])

    branches = {name: branch(name) for name in ("then_branch", "else_branch")}
    choice = helper.make_node("If", ["planted_if"], nodes[place].output, "planted", **branches)
    nodes = [*condition, *nodes[:place], choice, *nodes[place + 1 :]]
    gated.graph.ClearField("node")
    gated.graph.node.extend(nodes)

    def then_nodes(model: ModelProto) -> list[NodeProto]:
        return list(next(g for g in graphs_in(model.graph) if g.name == "then_branch").node)

    return _spoiled(gated, random, then_nodes)


def _in_a_branch(model: ModelProto, random: Random, axis: int) -> Planted | None:
    """It is taken for one combination of two new flags."""
    flagged = _copy(model)
    flagged.graph.input.extend(
        helper.make_tensor_value_info(n, TensorProto.BOOL, []) for n in FLAGS
    )
    condition = [
        helper.make_node(random.choice(("Not", "Identity")), FLAGS[:1], ["planted_first"]),
        helper.make_node("And", ["planted_first", FLAGS[1]], ["planted_if"]),
    ]
    return _behind(flagged, random, condition)


def _past_a_size(model: ModelProto, random: Random, axis: int) -> Planted | None:
    """Its branch is taken above, at or below some size of the first input."""
    threshold, comparison = random.randrange(20, 120), random.choice(("Greater", "Equal", "Less"))
    condition = [
        helper.make_node("Constant", [], ["planted_axis"], value=from_array(np.int64(axis))),
        helper.make_node("Constant", [], ["planted_k"], value=from_array(np.int64(threshold))),
        helper.make_node("Shape", [model.graph.input[0].name], ["planted_shape"]),
        helper.make_node("Gather", ["planted_shape", "planted_axis"], ["planted_size"]),
        helper.make_node(comparison, ["planted_size", "planted_k"], ["planted_if"]),
    ]
    if (planted := _behind(model, random, condition)) is None:
        return None
    where = f"{planted.where}, if {comparison} {threshold}"
    way = random.choice(("in both", "in the copy alone", "moved"))
    if way == "moved":  # both have the odd branch, and differ only at the threshold
        moved = _copy(planted.faulty)
        moved.graph.node[1].attribute[0].t.CopyFrom(from_array(np.int64(threshold + 1)))
        return Planted(planted.faulty, moved, f"{where}, {way}", threshold)
    original = planted.original if way == "in both" else model
    return Planted(original, planted.faulty, f"{where}, {way}", threshold)


PLANTERS: dict[str, Callable[[ModelProto, Random, int], Planted | None]] = {
    "attributes": _anywhere(_spoil_attribute),
    "operands": _anywhere(_spoil_operand),
    "weights": _anywhere(_spoil_weight),
    "branches": _in_a_branch,
    "Loop bodies": _in_a_loop,
    "size thresholds": _past_a_size,
}
