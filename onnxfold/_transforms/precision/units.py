"""The parts of a graph that change type as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._graph import (
    SMALL_BYTES,
    Graph,
    Node,
    Value,
    dtypes,
    formal_at,
    is_random,
    is_training,
    schema,
)
from ..._graph.op_kinds import PRODUCT_OPS, RECURRENT_OPS
from ..._graph.schemas import Formal

LAYER_OPS = PRODUCT_OPS | RECURRENT_OPS | {"Attention", "DeformConv"}  # they do the heavy work
# Their results are of a modest size, whatever goes in.
BOUNDING_OPS = frozenset(
    {"Cos", "Log", "LogSoftmax", "Sigmoid", "Sin", "Softmax", "Tanh"}
    | {"GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"}
)
# The schema lets these inputs be float16, but they are parameters that runtimes read as float32.
_PARAMETERS = {"Dropout": (1,), "OneHot": (0, 1), "Resize": (1,)}
# These take their type from an attribute, or lack float16 in the common runtimes.
_FLOAT32_ONLY = frozenset(
    {"BitCast", "BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix", "EyeLike"}
    | {"CastLike", "DFT", "Det", "Range", "STFT"}
    | {"DequantizeLinear", "QLinearMatMul", "QuantizeLinear"}
)


@dataclass(eq=False)
class Unit:
    """A node, or one output of an If, with the float32 values that would be float16."""

    node: Node
    inputs: list[Value]
    outputs: list[Value]
    has_form: bool = True  # or else it is float32 in any case
    has_huge_mask: bool = False  # which is shifted for float16, and is none of the `inputs`

    @property
    def values(self) -> list[Value]:
        return self.inputs + self.outputs

    @property
    def key(self) -> Value:
        """The value by which it is found in a copy of the model."""
        return self.outputs[0] if self.node.op == "If" else first_output(self.node)

    @property
    def gains(self) -> bool:
        return gains(self.node, self.inputs)


def gains(node: Node, inputs: Sequence[Value]) -> bool:
    """Say whether float16 is worth Casts here: it does the heavy work, or holds a weight."""
    return node.op in LAYER_OPS or any(map(is_weight, inputs))


def is_weight(value: Value) -> bool:
    return value.tensor is not None and value.tensor.nbytes > SMALL_BYTES


def is_float32(value: Value) -> bool:
    return value.fact.dtype == dtypes.FLOAT and not value.absent


def first_output(node: Node) -> Value:
    return next(value for value in node.outputs if not value.absent)


def units_of(graph: Graph, opset: int) -> Iterator[Unit]:
    """Yield the units of a graph and its subgraphs, in the order in which they run."""
    for node in graph:
        for inner in node.subgraphs:
            yield from units_of(inner, opset)
        inputs, outputs = (list(filter(is_float32, side)) for side in (node.inputs, node.outputs))
        if node.op == "If":
            for place, output in enumerate(node.outputs):
                results = [branch.outputs[place] for branch in node.subgraphs]
                if all(map(is_float32, (output, *results))):
                    yield Unit(node, results, [output])
        elif positions := half_inputs(node, opset):
            yield Unit(node, [node.inputs[place] for place in positions], outputs)
        elif inputs or outputs:
            yield Unit(node, inputs, outputs, has_form=positions is not None and not inputs)


def half_inputs(node: Node, opset: int) -> list[int] | None:
    """List the inputs that its float16 form takes as float16, if it has such a form."""
    found = schema(node.op, opset)
    if found is None or _is_float32_only(node) or _refusing_half(node.outputs, found.outputs):
        return None
    fixed = {*_refusing_half(node.inputs, found.inputs), *_PARAMETERS.get(node.op, ())}
    return [n for n, value in enumerate(node.inputs) if is_float32(value) and n not in fixed]


def _is_float32_only(node: Node) -> bool:
    if node.subgraphs or node.op in _FLOAT32_ONLY or is_random(node) or is_training(node):
        return True
    if node.op.startswith("Scatter") and node.attribute("reduction", "none") != "none":
        return True  # onnxruntime loads it, and then fails
    present = [value for value in (*node.inputs, *node.outputs) if not value.absent]
    return not all(value.fact.dtype for value in present) or all(v.absent for v in node.outputs)


def _refusing_half(values: Sequence[Value], formals: Sequence[Formal]) -> list[int]:
    return [
        place
        for place, value in enumerate(values)
        if is_float32(value)
        if "tensor(float16)" not in formal_at(formals, place).types
    ]
