"""Converting every float16, bfloat16 and float64 value of a model to float32."""

from typing import Any

import numpy as np
from onnx import AttributeProto, SparseTensorProto, TypeProto, numpy_helper

from ..._base.errors import OptionError
from ..._graph import Array, Graph, Model, Node, Tensor, Value, dtypes, tensor_proto, without
from ..._rewrite.journal import Journal
from ..._shapes import SHAPE_RULES
from ..._storage import Spill
from ..passes import ROUND_TO_FLOAT32, WIDEN_TO_FLOAT32
from . import edit

_OTHER_FLOATS = frozenset({dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.DOUBLE})
_TYPE_ATTRIBUTES = (
    *("dtype", "output_datatype", "output_dtype", "precision", "softmax_precision"),
    *("stash_type", "to"),
)
_FLOAT32 = np.finfo(np.float32)
# Constants beyond these stand for the limits of float64, as in a mask or the bound of a Clip.
_HUGE, _TINY = 1e300, 1e-300


def convert_to_float32(model: Model, journal: Journal) -> set[int]:
    """Convert a model that has its facts, and return the types that it had."""
    graphs = list(model.graph.graphs())
    nodes = [node for graph in graphs for node in (*graph, graph.exit)]
    values = dict.fromkeys(value for graph in graphs for value in graph.inputs)
    values |= dict.fromkeys(value for node in nodes for value in (*node.inputs, *node.outputs))
    found = {_element_type(value) for value in values} & _OTHER_FLOATS
    if not found:
        return found
    name = ROUND_TO_FLOAT32 if dtypes.DOUBLE in found else WIDEN_TO_FLOAT32
    with edit(name, model, journal):
        spill = Spill()
        for node in model.graph.walk():
            if _keeps_its_types(node):
                _put_between_casts(node)
            else:
                node.attributes = {k: _attribute(k, v, node) for k, v in node.attributes.items()}
        for value in values:
            _convert(value, spill)
        for graph in graphs:
            _declare_outputs(graph)
    return found


def _element_type(value: Value) -> int:
    container = value.fact.container
    return value.fact.dtype if container is None else int(_tensor_type(container).elem_type)


def _tensor_type(declared: TypeProto) -> Any:
    """Return the type of the tensors, which may lie inside sequences and optionals."""
    for container in ("sequence_type", "optional_type"):
        if declared.HasField(container):
            return _tensor_type(getattr(declared, container).elem_type)
    return declared.tensor_type


def _keeps_its_types(node: Node) -> bool:
    """Say whether a node is to be left alone, reads bits, or may have no kernel for float32."""
    is_known = node.is_standard or node.op in SHAPE_RULES or node.domain == "ai.onnx.ml"
    return not is_known or node.op == "BitCast" or (node.kept and not node.subgraphs)


def _put_between_casts(node: Node) -> None:
    assert node.graph
    values = (*node.inputs, *node.outputs)
    if node.subgraphs or any(
        v.fact.container and _element_type(v) in _OTHER_FLOATS for v in values
    ):
        raise OptionError(f"{node} cannot be converted to float32. Cut the model before it.")
    for value in dict.fromkeys(node.inputs):
        if value.fact.dtype in _OTHER_FLOATS:
            cast = node.graph.insert(Node("Cast", [value], 1, {"to": value.fact.dtype}), node)
            node.replace_input(value, cast.output)
    for place, value in enumerate(node.outputs):
        if not (_element_type(value) or all(map(_keeps_its_types, value.users))):
            raise OptionError(
                f"The type of '{value.name}' behind {node} is not declared, so what reads it "
                "cannot be converted to float32. Declare it, or cut the model before it."
            )
        if value.fact.dtype in _OTHER_FLOATS:
            node.outputs[place] = own = Value(f"{value.name}_{dtypes.name(value.fact.dtype)}")
            own.producer, own.declared = node, value.declared
            node.graph.insert(Node("Cast", [own], [value], {"to": dtypes.FLOAT}), node.next)


def _attribute(name: str, given: Any, node: Node) -> Any:
    if isinstance(given, Tensor):
        return _tensor(given, str(node))
    if isinstance(given, AttributeProto) and given.HasField("tp"):
        given = without(given)
        given.tp.CopyFrom(_declared(given.tp))
    is_type = name in _TYPE_ATTRIBUTES and isinstance(given, int)
    return dtypes.FLOAT if is_type and given in _OTHER_FLOATS else given


def _convert(value: Value, spill: Spill) -> None:
    label = f"The constant '{value.name}'"
    if value.declared is not None:
        value.declared = _declared(value.declared)
    if value.fact.dtype not in _OTHER_FLOATS:
        return
    value.fact = value.fact._replace(dtype=dtypes.FLOAT)
    if value.tensor is not None:
        value.tensor = spill.keep(_tensor(value.tensor, label))
    elif isinstance(value.stored, Tensor):
        value.stored = spill.keep(_tensor(value.stored, label))
    elif isinstance(value.stored, SparseTensorProto):
        value.stored = without(value.stored)
        numbers = _tensor(Tensor.of(numpy_helper.to_array(value.stored.values)), label)
        value.stored.values.CopyFrom(tensor_proto(numbers, value.name))


def _declare_outputs(graph: Graph) -> None:
    graph.declared_outputs = [without(each) for each in graph.declared_outputs]
    for output in graph.declared_outputs:
        if output.HasField("type"):
            output.type.CopyFrom(_declared(output.type))


def _declared(declared: TypeProto) -> TypeProto:
    twin = without(declared)
    if _tensor_type(twin).elem_type in _OTHER_FLOATS:
        _tensor_type(twin).elem_type = dtypes.FLOAT
    return twin


def _tensor(tensor: Tensor, label: str) -> Tensor:
    if tensor.dtype not in _OTHER_FLOATS:
        return tensor
    numbers = tensor.array()
    if tensor.dtype == dtypes.DOUBLE:
        numbers = _within_range(numbers, label)
    converted = Tensor.of(numbers, dtypes.FLOAT)
    converted.metadata = tensor.metadata
    return converted


def _within_range(numbers: Array, label: str) -> Array:
    """Put float32's limits for float64's, and refuse any other number that would be lost.

    Among many weights a tiny one may become 0, but a lone one guards a division or a logarithm.
    """
    sizes = np.abs(numbers)
    sizes = np.where(np.isfinite(sizes) & (sizes >= _HUGE), _FLOAT32.max, sizes)
    sizes = np.where((sizes > 0) & (sizes <= _TINY), _FLOAT32.tiny, sizes)
    with np.errstate(all="ignore"):
        rounded = sizes.astype(np.float32)
    is_lost = np.isinf(rounded) & np.isfinite(sizes)
    if numbers.size == 1:
        is_lost |= (rounded == 0) & (sizes > 0)
    if is_lost.any():
        raise OptionError(
            f"{label} holds {numbers[is_lost].flat[0]:g}, which float32 cannot. Drop --float32."
        )
    return np.asarray(np.copysign(sizes, numbers))
