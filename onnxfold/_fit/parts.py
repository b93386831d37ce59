"""Tiny models, made of some nodes of a result and fed the values that those really get."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnx import ModelProto, ValueInfoProto, helper

from .._base.options import Feed
from .._graph import Graph, Model, Node, Tensor, Value, copy_node, dtypes, seal, without
from .._shapes import Propagator, declare_facts
from .._storage import Layout, write_file
from .._storage.atomic import explained
from .._targets.own_runners import npz_bytes
from .._targets.traits import is_data, is_stored


@dataclass(eq=False)
class Part:
    model: Model
    feed: Feed
    makers: list[Node]  # for each output, the node of the result that it comes from
    expected: list[Any] = field(default_factory=list)  # onnxruntime's outputs, if they are known

    def save(self, path: Path) -> None:
        """Write the model, and beside it its inputs and the outputs to expect."""
        with explained(path):
            path.parent.mkdir(exist_ok=True)
        Layout(self.model).save(path)
        write_file(path.with_suffix(".inputs.npz"), npz_bytes(self.feed))
        if self.expected:
            names = (output.name for output in self.model.graph.declared_outputs)
            outputs = dict(zip(names, self.expected, strict=True))
            write_file(path.with_suffix(".expected.npz"), npz_bytes(outputs))


def needs_of(nodes: Sequence[Node]) -> list[Value]:
    """List the computed values that these nodes take from outside."""
    made = {value for node in nodes for value in node.outputs}
    read = dict.fromkeys(value for node in nodes for value in node.reads())
    return [value for value in read if not (value in made or value.absent or is_stored(value))]


def side_by_side(nodes: Sequence[Node], arrays: Mapping[Value, Any], header: ModelProto) -> Part:
    """Make one model in which each node stands alone, at static sizes.

    What depends on sizes alone becomes a constant, since a runtime would have folded it.
    """
    maker = _Maker()
    for node in nodes:
        twins: dict[Value, Value] = {}
        for value in needs_of([node]):
            array = arrays[value]
            is_fed = is_data(value)
            twins[value] = maker.input(array) if is_fed else Value(tensor=Tensor.of(array))
        if node.inputs and not any(map(is_data, twins)) and node.inputs[0].tensor:
            twins[node.inputs[0]] = maker.input(node.inputs[0].constant.array())
        maker.copy([node], twins, [value for value in node.outputs if _is_array(value)])
    return maker.finished(header)


def connected(nodes: Sequence[Node], arrays: Mapping[Value, Any], header: ModelProto) -> Part:
    """Make a model of nodes as they are in the result. It gives the data that the rest reads.

    Giving out all values would change what a runtime fuses.
    """
    maker = _Maker()
    twins = {value: maker.input(arrays[value], value) for value in needs_of(nodes)}
    inside = {inner for node in nodes for inner in node.walk()}
    inside |= {graph.exit for node in list(inside) for graph in node.subgraphs}
    made = [value for node in nodes for value in node.outputs if _is_array(value)]
    leaving = [value for value in made if is_data(value) and not inside.issuperset(value.users)]
    maker.copy(nodes, twins, leaving or made[-1:])
    return maker.finished(header)


def _is_array(value: Value) -> bool:
    return not value.absent and value.fact.container is None and value.fact.dtype in dtypes.NATIVE


class _Maker:
    """Builds a part. Its inputs and outputs get plain names, which any runtime takes."""

    def __init__(self) -> None:
        self._graph, self._feed = Graph(), dict[str, Any]()
        self._outputs: list[Value] = []
        self._makers: list[Node] = []

    def input(self, array: Any, like: Value | None = None) -> Value:
        """Add an input with the type and the dynamic sizes of `like`, or else the array's."""
        value = Value(f"input{len(self._feed)}")
        if like and like.declared:
            value.declared = like.declared
        else:
            dtype = dtypes.from_numpy(array.dtype)
            value.declared = helper.make_tensor_type_proto(dtype, array.shape)
        self._graph.inputs.append(value)
        self._feed[value.name] = array
        return value

    def copy(self, nodes: Iterable[Node], twins: dict[Value, Value], outputs: list[Value]) -> None:
        for node in nodes:
            for value in (value for value in node.reads() if value not in twins):
                twins[value] = twin = Value(value.name, value.tensor)
                twin.absent, twin.stored = value.absent, value.stored
                if twin.stored is not None:
                    self._graph.stored.append(twin)
            self._graph.insert(copy_node(node, twins))
        self._outputs += [twins[value] for value in outputs]
        self._makers += [value.node for value in outputs]

    def finished(self, header: ModelProto) -> Part:
        names = (f"output{index}" for index in range(len(self._outputs)))
        self._graph.set_outputs(self._outputs, [ValueInfoProto(name=name) for name in names])
        model = Model(_header_for(self._graph, header), self._graph)
        for node in self._graph.walk():
            node.metadata = b""
            for value in node.outputs:
                value.declared, value.metadata = None, b""
        seal(model)
        Propagator(model).infer_graph(model.graph)
        declare_facts(model, name_sizes=False)
        return Part(model, self._feed, self._makers)


def _header_for(graph: Graph, header: ModelProto) -> ModelProto:
    """Keep only the domains in use, or one that a runtime refuses would condemn every node."""
    domains = {"", "ai.onnx", *(node.domain for node in graph.walk())}
    if any(function.domain in domains for function in header.functions):
        return without(header)
    imports = [entry for entry in header.opset_import if entry.domain in domains]
    return ModelProto(ir_version=header.ir_version, opset_import=imports)
