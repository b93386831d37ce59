"""A runtime with planted faults, as a function for `target_command`. It names no node."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from helpers import run

import onnxfold


def never(node, graph):
    return False


def op_is(*ops):
    return lambda node, graph: node.op_type in ops


def follows(op, maker):
    def test(node, graph):
        made = {name for each in graph.node if each.op_type == maker for name in each.output}
        return node.op_type == op and not made.isdisjoint(node.input)

    return test


@dataclass
class StandIn:
    """`refuses` and `miscomputes` are tests of a NodeProto in its graph."""

    refuses: object = never
    miscomputes: object = never
    opset: int = 99
    ir_version: int = 99
    feeds: list = field(default_factory=list)  # of each call

    def __call__(self, path, inputs):
        self.feeds.append(inputs)
        return self.run(onnx.load(path), inputs)

    def run(self, given, inputs):
        model = onnx.ModelProto.FromString(given.SerializeToString())
        graph = model.graph
        is_too_new = (
            model.opset_import[0].version > self.opset or model.ir_version > self.ir_version
        )
        if is_too_new or any(self.refuses(node, graph) for node in graph.node):
            raise RuntimeError("conversion failed")
        nodes = []
        for node, original in zip(graph.node, given.graph.node, strict=True):
            nodes.append(node)
            if self.miscomputes(original, given.graph):
                name, node.output[0] = node.output[0], f"{node.output[0]} before"
                nodes.append(onnx.helper.make_node("Neg", [node.output[0]], [name]))
        graph.CopyFrom(
            onnx.helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer)
        )
        return dict(zip((each.name for each in graph.output), run(model, **inputs), strict=True))

    def is_right(self, model, inputs):
        try:
            outputs = self.run(model, inputs).values()
        except RuntimeError:
            return False
        return all(map(np.array_equal, outputs, run(model, **inputs)))


def fitted(model, runtime, **options):
    """Return the Result, whether or not it works in the runtime."""
    try:
        return onnxfold.simplify(model, target_command=runtime, **options)
    except onnxfold.TargetError as error:
        return error.result
