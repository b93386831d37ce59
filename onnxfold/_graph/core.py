"""Values, nodes and graphs, with use-def links.

A subgraph reads outer values directly, so a capture is a use like any other. A graph's outputs
are the inputs of its `exit` node, so they are uses too. Constants belong to no graph until `seal`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from onnx import FunctionProto, GraphProto, ModelProto, SparseTensorProto, TypeProto, ValueInfoProto

from .._dims import Source
from . import dtypes
from .fact import Fact, Shape, Unknown
from .schemas import constant_defaults
from .tensor import Tensor

EXIT = "<exit>"
_NOTHING_KNOWN = Fact()
_WIDE = 32  # inputs; with more, searching them for each replacement would take quadratic time


class Value:
    """One tensor, sequence or optional in a graph."""

    __slots__ = (
        "absent",
        "declared",
        "fact",
        "metadata",
        "name",
        "producer",
        "source",
        "stored",
        "tensor",
        "users",
    )

    def __init__(self, name: str = "", tensor: Tensor | None = None) -> None:
        self.name = name
        self.absent = False  # an optional input or output that is left out
        self.producer: Node | None = None
        self.users: dict[Node, None] = {}  # an ordered set, for repeatable output
        self.tensor = tensor  # set for constants only
        # An initializer that is no constant to us: sparse, overridable or kept by name.
        self.stored: Tensor | SparseTensorProto | None = None
        self.fact = _NOTHING_KNOWN if tensor is None else Fact.of(tensor)
        self.source = Source.DATA if tensor is None else Source.CONSTANTS
        self.declared: TypeProto | None = None  # what the file says, which may be stale
        self.metadata = b""  # the doc string and metadata of its value_info, serialised

    @classmethod
    def omitted(cls) -> Value:
        """Make a stand-in for an optional input or output that is left out."""
        value = cls()
        value.absent, value.source = True, Source.CONSTANTS
        return value

    @property
    def constant(self) -> Tensor:
        """The tensor of a constant. For any other value it raises Unknown."""
        if self.tensor is None:
            raise Unknown
        return self.tensor

    @property
    def number(self) -> float:
        """The element of a constant that has just one. For any other value it raises Unknown."""
        if self.constant.size != 1:
            raise Unknown
        number = self.constant.array().item()
        return number if isinstance(number, int) else float(number)  # a float would round it

    @property
    def array(self) -> dtypes.Array:
        """The read-only elements of a constant. For any other value it raises Unknown."""
        return self.constant.array()

    @property
    def dtype(self) -> str:
        """The name of the element type, such as "float32". If none is known it raises Unknown."""
        if not self.fact.dtype:
            raise Unknown
        return dtypes.name(self.fact.dtype)

    @property
    def shape(self) -> Shape:
        """The sizes, each an int or an expression. If the rank is not known it raises Unknown."""
        return self.fact.dims

    @property
    def node(self) -> Node:
        """The producer. For an input or a constant it raises Unknown."""
        if self.producer is None:
            raise Unknown
        return self.producer

    def made_by(self, *ops: str) -> Node | None:
        """Return the producer, if it is one of `ops` and rules may look through it."""
        node = self.producer
        return node if node and node.op in ops and not node.kept else None

    def made_only_by(self, *ops: str) -> Node | None:
        """Do as `made_by`, but only if the value has one user, in the producer's own graph."""
        node = self.made_by(*ops) if len(self.users) == 1 else None
        return node if node and next(iter(self.users)).graph is node.graph else None

    def replace_with(self, other: Value) -> None:
        """Have every user read another value."""
        for user in list(self.users):
            user.replace_input(self, other)

    def __repr__(self) -> str:
        return f"{self.name}: {self.fact}"


class Node:
    """One operation.

    `op` equals `op_type` for a well-formed standard op and is "domain::op_type" for any other, so
    that no rule mistakes it. Attributes are ints, floats, strs, Tensors, Graphs, tuples of one of
    those, or else the untouched AttributeProto.
    """

    __slots__ = (
        "_positions",
        "attributes",
        "domain",
        "graph",
        "inputs",
        "kept",
        "metadata",
        "name",
        "next",
        "op",
        "op_type",
        "outputs",
        "previous",
        "serial",
        "subgraphs",
    )
    previous: Node
    next: Node

    def __init__(
        self,
        op: str,
        inputs: Iterable[Value],
        outputs: Sequence[Value] | int = 1,
        attributes: dict[str, Any] | None = None,
        name: str = "",
    ) -> None:
        self.op, self.name = op, name
        self.domain, _, self.op_type = op.rpartition("::")
        self.inputs = list(inputs)
        self._positions: dict[Value, list[int]] | None = None  # of the inputs of a wide node
        self.outputs = [Value() for _ in range(outputs)] if isinstance(outputs, int) else [*outputs]
        self.attributes = attributes or {}
        self.graph: Graph | None = None  # None once removed
        self.kept = False
        self.serial = 0  # tells the same node in two readings of one file; 0 for new nodes
        self.metadata = b""  # the doc string, overload and metadata, serialised
        self.subgraphs = _graphs_among(self.attributes.values()) if attributes else ()
        for value in self.inputs:
            value.users[self] = None
        for value in self.outputs:
            value.producer = self
        for graph in self.subgraphs:
            graph.owner = self

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def is_standard(self) -> bool:
        return self.op == self.op_type

    @property
    def label(self) -> str:
        """The name by which messages call this node."""
        return self.name or next((v.name for v in self.outputs if v.name), self.op_type)

    def input(self, index: int) -> Value | None:
        """Return an optional input, or None if it is left out."""
        given = index < len(self.inputs) and not self.inputs[index].absent
        return self.inputs[index] if given else None

    def attribute(self, name: str, default: Any = None) -> Any:
        """Return the attribute as it is written, or else `default`, or else the schema's default.

        A default that depends on the opset, as a Softmax's axis does, counts as none, and so does
        a list. `attributes` holds only what is written.
        """
        if (given := self.attributes.get(name, default)) is None and self.is_standard:
            return constant_defaults(self.op).get(name)
        return given

    def set_inputs(self, inputs: Iterable[Value]) -> None:
        inputs = list(inputs)
        for value in self.inputs:
            value.users.pop(self, None)
        self.inputs, self._positions = inputs, None
        for value in inputs:
            value.users[self] = None

    def replace_input(self, old: Value, new: Value) -> None:
        if self not in old.users or new is old:
            return
        del old.users[self]
        new.users[self] = None
        if len(self.inputs) <= _WIDE:
            self.inputs = [new if value is old else value for value in self.inputs]
            return
        if self._positions is None:
            self._positions = defaultdict(list)
            for position, value in enumerate(self.inputs):
                self._positions[value].append(position)
        for position in self._positions.pop(old):
            self.inputs[position] = new
            self._positions[new].append(position)

    def captures(self) -> list[Value]:
        """Return the outer values and constants that its subgraphs read."""
        read: dict[Value, None] = {}
        for graph in self.subgraphs:
            own = {*graph.inputs, *graph.stored}
            for node in (*graph, graph.exit):
                read.update((value, None) for value in node.reads() if value not in own)
                own.update(node.outputs)
        return list(read)

    def reads(self) -> list[Value]:
        """Return its inputs and its captures."""
        return self.inputs + self.captures() if self.subgraphs else self.inputs

    def walk(self) -> Iterator[Node]:
        """Yield this node and all that are nested in it."""
        yield self
        for graph in self.subgraphs:
            yield from graph.walk()

    def __repr__(self) -> str:
        return f"{self.op_type} '{self.label}'"


InputAxis: TypeAlias = tuple[Value, int]


@dataclass
class Ties:
    """What a graph demands of the dynamic dimensions of the model's inputs, if it is to run."""

    # For an axis that equals others, the one that stands for them all.
    equal: dict[InputAxis, InputAxis] = field(default_factory=dict)
    # Pairs whose second is 1 or equals the first, so that they broadcast to the first.
    absorbs: set[tuple[InputAxis, InputAxis]] = field(default_factory=set)
    # Axes of which at least one is not empty, such as a cache's length and the new tokens'.
    not_all_empty: set[frozenset[InputAxis]] = field(default_factory=set)

    def first(self, axis: InputAxis) -> InputAxis:
        """Return the axis that stands for all that equal this one."""
        return self.equal.get(axis, axis)

    def join(self, one: InputAxis, other: InputAxis) -> bool:
        """Note that two axes are equal, and say whether that is new."""
        kept, gone = self.first(one), self.first(other)
        if kept != gone:
            followers = [axis for axis, first in self.equal.items() if first == gone]
            self.equal |= dict.fromkeys([gone, *followers], kept)
        return kept != gone


class Graph:
    """A list of nodes in topological order, kept as a ring that passes through `exit`."""

    def __init__(self, header: GraphProto | None = None) -> None:
        self.header = GraphProto(name="graph") if header is None else header  # name and metadata
        self.owner: Node | None = None
        self.inputs: list[Value] = []
        self.stored: list[Value] = []  # the values whose `stored` is set
        self.constants: list[Value] = []  # those of the file, until `seal` places them anew
        self.constant_nodes: dict[Value, str] = {}  # the names of the file's Constant nodes
        self.declared_outputs: list[ValueInfoProto] = []  # each output's name and declared type
        self.ties = Ties()
        self.exit = Node(EXIT, [], 0)
        self.exit.graph = self
        self.exit.next = self.exit.previous = self.exit

    @property
    def outputs(self) -> list[Value]:
        return self.exit.inputs

    @property
    def parent(self) -> Graph | None:
        return self.owner.graph if self.owner else None

    def ancestry(self) -> list[Graph]:
        """Return the enclosing graphs from the outermost, and this one."""
        parent = self.parent
        return [*parent.ancestry(), self] if parent else [self]

    def set_outputs(self, values: Sequence[Value], declared: Sequence[ValueInfoProto] = ()) -> None:
        """Set the outputs, and the name and type that are declared for each."""
        self.exit.set_inputs(values)
        self.declared_outputs = list(declared) or [
            ValueInfoProto(name=value.name) for value in values
        ]

    def insert(self, node: Node, before: Node | None = None) -> Node:
        """Add a node, or move one here; by default at the end."""
        if node.graph is not None:
            node.graph.unlink(node)
        after = before or self.exit
        node.graph, node.previous, node.next = self, after.previous, after
        after.previous.next = node
        after.previous = node
        return node

    def unlink(self, node: Node) -> None:
        node.previous.next, node.next.previous = node.next, node.previous
        node.graph = None

    def __iter__(self) -> Iterator[Node]:
        """Yield the nodes that are here now, but for those that are removed before their turn."""
        nodes, node = [], self.exit.next
        while node is not self.exit:
            nodes.append(node)
            node = node.next
        return (node for node in nodes if node.graph is self)

    def walk(self) -> Iterator[Node]:
        """Yield every node, each followed by those of its subgraphs."""
        for node in self:
            yield node
            for graph in node.subgraphs:
                yield from graph.walk()

    def graphs(self) -> Iterator[Graph]:
        """Yield this graph and all that are nested in it, outer ones first."""
        yield self
        owners, node = [], self.exit.next
        while node is not self.exit:
            if node.subgraphs:
                owners.append(node)
            node = node.next
        for graph in (graph for owner in owners if owner.graph for graph in owner.subgraphs):
            yield from graph.graphs()


@dataclass
class Model:
    """A graph with its `header`: the rest of the ModelProto, such as opsets and functions."""

    header: ModelProto
    graph: Graph
    has_external_data: bool = False
    repairs: list[str] = field(default_factory=list)  # a sentence for each defect put right
    never_empty: set[InputAxis] = field(default_factory=set)  # the result need not take a 0 there
    former_types: dict[str, int] = field(default_factory=dict)  # of the inputs that have a new one
    custom_ops: set[str] = field(default_factory=set)  # from users' rules, with true value_info
    before_custom_ops: Model | None = None  # a copy that can be run, with the same names

    @property
    def opset(self) -> int:
        return standard_opset(self.header)

    @property
    def inputs(self) -> list[Value]:
        """The inputs that a caller must feed."""
        return [value for value in self.graph.inputs if value.stored is None]


def standard_opset(header: ModelProto | FunctionProto) -> int:
    versions = (entry.version for entry in header.opset_import if entry.domain in ("", "ai.onnx"))
    return int(max(versions, default=0))


def _graphs_among(attributes: Iterable[Any]) -> tuple[Graph, ...]:
    graphs: tuple[Graph, ...] = ()
    for attribute in attributes:
        if type(attribute) is Graph:
            graphs += (attribute,)
        elif type(attribute) is tuple and attribute and type(attribute[0]) is Graph:
            graphs += attribute
    return graphs
