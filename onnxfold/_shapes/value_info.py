"""Writing facts down as the types of a model's values."""

from collections.abc import Iterable

from onnx import TypeProto, ValueInfoProto

from .._dims import Dim, Expr, Symbol
from .._graph import Fact, Model, Value, dtypes
from .inputs import declared_dims, name_of


def declare_facts(model: Model, name_sizes: bool = True) -> None:
    """Replace every declared type by what is known. Two sizes share a name only if equal."""
    namer = _Namer(model, name_sizes)
    for graph in model.graph.graphs():
        for port, value in zip(graph.ports, graph.outputs, strict=True):
            _declare_output(port, value, namer, is_main=graph.owner is None)
        for node in graph:
            for value in node.outputs:
                value.declared = namer.type_of(value.fact)
        if graph.owner is not None:
            for value in graph.inputs:
                value.declared = namer.type_of(value.fact) or value.declared


class _Namer:
    def __init__(self, model: Model, name_sizes: bool) -> None:
        self._name_sizes = name_sizes
        self._names: dict[Dim, str] = {}
        self._types: dict[tuple[int, tuple[Dim, ...] | None], TypeProto] = {}
        for value in model.graph.inputs:
            self._suggest(value.fact, declared_dims(value) or ())
        self._of_inputs = set(self._names)
        self._taken = set(self._names.values())
        for port, value in zip(model.graph.ports, model.graph.outputs, strict=True):
            names = map(name_of, port.type.tensor_type.shape.dim)
            for size, name in zip(value.fact.shape or (), names, strict=False):
                is_free = size not in self._names and name not in self._taken
                if name and is_free and isinstance(size, Expr):
                    self._names[size] = name
                    self._taken.add(name)
        self._count = 0

    def _suggest(self, fact: Fact, names: Iterable[int | str | None]) -> None:
        for size, name in zip(fact.shape or (), names, strict=False):
            if isinstance(name, str):
                self._names[size] = name

    def type_of(self, fact: Fact) -> TypeProto | None:
        if fact.container is not None or not fact.dtype:
            return fact.container
        key = (fact.dtype, fact.shape)
        if key not in self._types:
            self._types[key] = proto = TypeProto()
            proto.tensor_type.elem_type = fact.dtype
            if fact.shape is not None:
                proto.tensor_type.shape.SetInParent()
            for size in fact.shape or ():
                dim = proto.tensor_type.shape.dim.add()
                if isinstance(size, int) and size < 2**63:
                    dim.dim_value = size
                elif self._name_sizes and isinstance(size, Expr):
                    dim.dim_param = self._name(size)
        return self._types[key]

    def _name(self, size: Expr) -> str:
        if size not in self._names:
            plain = all(
                isinstance(atom, Symbol)
                and atom.name.isidentifier()
                and atom.as_dim() in self._of_inputs
                for atom in size.atoms()
            )
            name = str(size) if plain else ""
            while not name or name in self._taken:
                # tf2onnx's spelling, which tract reads as "unknown" rather than as an expression.
                name, self._count = f"unk__{self._count}", self._count + 1
            self._names[size] = name
            self._taken.add(name)
        return self._names[size]


def _declare_output(port: ValueInfoProto, value: Value, namer: _Namer, is_main: bool) -> None:
    known = namer.type_of(value.fact)
    if value.fact.container is not None and port.HasField("type") and is_main:
        return  # we know no more of it than its kind, which cannot be stale
    tensor = port.type.tensor_type
    if value.fact.shape is not None and known is not None:
        denotations = [dim.denotation for dim in tensor.shape.dim]
        tensor.CopyFrom(known.tensor_type)
        for dim, denotation in zip(tensor.shape.dim, denotations, strict=False):
            if denotation:
                dim.denotation = denotation
    elif is_main and value.fact.container is None:
        # The checker demands a rank, so the declared one stays.
        for dim in tensor.shape.dim:
            dim.ClearField("value")
        if value.fact.dtype in dtypes.ALL:
            tensor.elem_type = value.fact.dtype
    elif known is not None:
        port.type.CopyFrom(known)
    elif port.type.HasField("tensor_type"):
        tensor.ClearField("shape")
        if not tensor.elem_type:
            port.ClearField("type")
