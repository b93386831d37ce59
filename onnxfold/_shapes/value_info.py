"""Writing facts down as the types of a model's values."""

import re

from onnx import TypeProto, ValueInfoProto

from .._dims import Atom, Dim, Expr, Symbol, substitute, symbols_of
from .._graph import Fact, Model, Value, dtypes, with_denotations
from .inputs import name_of, named_axes


def declare_facts(model: Model, name_sizes: bool = True, name_inner_sizes: bool = False) -> None:
    """Replace every declared type by what is known. Inner sizes share a name only if equal.

    By default they have none. onnxruntime picks its fusions by such names, and with more of them
    than the original had it picks other ones, of which SkipLayerNormalization is slower.
    """
    namer = _Namer(model, name_sizes)
    for info, value in zip(model.graph.declared_outputs, model.graph.outputs, strict=True):
        _declare_model_output(info, namer.by_names(value.fact), namer)
    if not name_inner_sizes:
        namer.stop_naming()
    for graph in model.graph.graphs():
        for node in graph:
            for value in node.outputs:
                value.declared = with_denotations(namer.type_of(value.fact), value.declared)
        if graph.owner is None:
            continue
        for value in graph.inputs:
            known = with_denotations(namer.type_of(value.fact), value.declared)
            value.declared = known or value.declared
        for info, value in zip(graph.declared_outputs, graph.outputs, strict=True):
            _declare_subgraph_output(info, value, namer)


class _Namer:
    """Names a size as an input does, or else as an output does, or else by its formula."""

    def __init__(self, model: Model, name_sizes: bool) -> None:
        self._name_sizes = name_sizes
        self._names: dict[Dim, str] = {}
        self._types: dict[tuple[int, tuple[Dim, ...] | None], TypeProto] = {}
        self._count = 0
        self._namesakes: dict[Atom, Dim] = {}  # for an input's size, the first of its name
        for name, axes in named_axes(model).items():
            first, *others = (value.fact.dims[axis] for value, axis in axes)
            self._names[first] = name
            self._namesakes |= dict.fromkeys(symbols_of(others), first)
        self._of_inputs = set(self._names)
        self._taken = set(self._names.values())
        for info, value in zip(model.graph.declared_outputs, model.graph.outputs, strict=True):
            names = map(name_of, info.type.tensor_type.shape.dim)
            for size, wish in zip(self.by_names(value.fact).shape or (), names, strict=False):
                if wish and isinstance(size, Expr) and size not in self._names:
                    needs_no_variant = wish in self._taken and self._formula(size)
                    if not needs_no_variant:
                        self._names[size] = self.reserve(wish)

    def by_names(self, fact: Fact) -> Fact:
        """Take input sizes of one name to be equal, as the model's own interface says.

        That is only for the outputs. Inside, onnxruntime would reuse buffers on the strength of it.
        """
        if fact.shape is None:
            return fact
        return fact._replace(shape=tuple(substitute(size, self._namesakes) for size in fact.shape))

    def stop_naming(self) -> None:
        self._name_sizes, self._types = False, {}

    def reserve(self, name: str) -> str:
        """Take the name, or a numbered variant if a size that may differ already has it."""
        stem, number = re.sub(r"\W+", "_", name), 1
        while name in self._taken:
            name, number = f"{stem}_{number}", number + 1
        self._taken.add(name)
        return name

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
            name = self._formula(size)
            while not name or name in self._taken:
                # tf2onnx's spelling, which tract reads as "unknown" rather than as an expression.
                name, self._count = f"unk__{self._count}", self._count + 1
            self._names[size] = self.reserve(name)
        return self._names[size]

    def _formula(self, size: Expr) -> str:
        """Spell the size in the inputs' names, if it is a plain sum of their products."""
        for atom in size.atoms():
            if not isinstance(atom, Symbol) or atom.as_dim() not in self._of_inputs:
                return ""
            if not atom.name.isidentifier():
                return ""
        return str(size)


def _declare_model_output(info: ValueInfoProto, fact: Fact, namer: _Namer) -> None:
    if fact.container is not None:
        if not info.HasField("type"):  # we know only its kind, which cannot be stale
            info.type.CopyFrom(fact.container)
        return
    known = with_denotations(namer.type_of(fact), info.type)
    if known is not None and fact.shape is not None:
        info.type.CopyFrom(known)
        return
    # The checker demands a rank, so the declared one stays, with names that equal no other.
    tensor = info.type.tensor_type
    for dim in tensor.shape.dim:
        if name := name_of(dim):
            dim.dim_param = namer.reserve(name)
        else:
            dim.ClearField("value")
    if fact.dtype in dtypes.ALL:
        tensor.elem_type = fact.dtype


def _declare_subgraph_output(info: ValueInfoProto, value: Value, namer: _Namer) -> None:
    if (known := with_denotations(namer.type_of(value.fact), info.type)) is not None:
        info.type.CopyFrom(known)
    elif info.type.HasField("tensor_type"):
        info.type.tensor_type.ClearField("shape")
        if not info.type.tensor_type.elem_type:
            info.ClearField("type")
