"""Running 16-bit floats, for which onnxruntime has few kernels, in float32."""

from onnx import TypeProto

from ..._graph import Graph, Model, Node, Tensor, Value, dtypes, seal
from .copies import copied

# Their results are elements of their inputs, or of subgraphs, and so are rounded already.
_NEVER_ROUNDING = frozenset(
    {"Concat", "Expand", "Gather", "Identity", "If", "Loop", "Neg", "Reshape", "Scan", "Slice"}
    | {"Split", "Squeeze", "Transpose", "Unsqueeze", "Where"}
)
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "stash_type", "softmax_precision")


def has_bfloat16(model: Model) -> bool:
    nodes = (*model.graph.walk(), model.graph.exit)
    values = (*model.inputs, *(value for node in nodes for value in node.inputs))
    return any(value.fact.dtype == dtypes.BFLOAT16 for value in values)


def widened(model: Model, narrow: int = dtypes.BFLOAT16) -> Model:
    """A copy that computes in float32, and rounds each result as the narrow type would."""
    copy = copied(model)
    for graph in list(copy.graph.graphs()):
        _widen(graph, narrow)
    seal(copy)
    return copy


def _widen(graph: Graph, narrow: int) -> None:
    for value in graph.inputs:
        value.declared = value.declared and _widened_type(value.declared, narrow)
        _retype(value, narrow)
    for port in graph.declared_outputs:
        if port.HasField("type"):
            port.type.CopyFrom(_widened_type(port.type, narrow))
    for node in (*graph, graph.exit):
        for value in dict.fromkeys(node.inputs):
            held = value.tensor or value.stored
            if isinstance(held, Tensor) and held.dtype == narrow:
                node.replace_input(value, _cast(value, dtypes.FLOAT, node))
        for name, attribute in node.attributes.items():
            if name in _TYPE_ATTRIBUTES and attribute == narrow:
                node.attributes[name] = dtypes.FLOAT
            elif isinstance(attribute, Tensor) and attribute.dtype == narrow:
                node.attributes[name] = Tensor.of(attribute.array(), dtypes.FLOAT)
        for value in node.outputs:
            if _retype(value, narrow) and value.users and node.op not in _NEVER_ROUNDING:
                users, after = list(value.users), node.next
                rounded = _cast(_cast(value, narrow, after), dtypes.FLOAT, after)
                for user in users:
                    user.replace_input(value, rounded)


def _retype(value: Value, narrow: int) -> bool:
    if is_narrow := value.fact.dtype == narrow:
        value.fact = value.fact._replace(dtype=dtypes.FLOAT)
    return is_narrow


def _cast(value: Value, dtype: int, before: Node) -> Value:
    assert before.graph
    cast = before.graph.insert(Node("Cast", [value], 1, {"to": dtype}), before)
    cast.output.fact = value.fact._replace(dtype=dtype)
    return cast.output


def _widened_type(declared: TypeProto, narrow: int) -> TypeProto:
    twin = TypeProto.FromString(declared.SerializeToString())
    if twin.tensor_type.elem_type == narrow:
        twin.tensor_type.elem_type = dtypes.FLOAT
    return twin
