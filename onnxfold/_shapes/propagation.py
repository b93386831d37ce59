"""Giving each value its fact, one node at a time."""

from collections.abc import Hashable, Sequence

from .._base.limits import MAX_RANK
from .._dims import Source, Symbol, symbols_of
from .._graph import STAND_IN, Fact, Graph, Model, Node, Unknown, Value, dtypes, meaning_of
from . import control_flow, ops  # noqa: F401  (ops registers the rules)
from .context import SHAPE_RULES, Assumption, Context, Contradiction, LeftToOnnx
from .control_flow import Visit
from .fallback import SIZED_BY_ONNX, fact_from_type, infer_with_onnx, type_only
from .inputs import seed_inputs, stored_fact, tied_within

_NAMED_ELEMENTS = 16  # up to here, the unknown elements of an integer tensor get symbols
_INDEX_TYPES = (dtypes.INT32, dtypes.INT64, dtypes.BOOL)
# The costly rules that read nothing but their attributes and their inputs' facts.
_RECALLED = frozenset({"Reshape", "Concat", "Gather", "Transpose", "MatMul"})


class Propagator:
    """Infers the facts of one sweep. Symbols are not shared between sweeps."""

    def __init__(
        self,
        model: Model,
        *,
        allow_empty: bool = True,
        trust_shapes: bool = False,
        trust_names: bool = False,
        max_dim: int | None = None,
    ) -> None:
        """`trust_names` takes dimensions of one name to be equal: for forecasts, not for proofs."""
        self.model, self.trust_shapes = model, trust_shapes
        self.context = Context(model.opset, allow_empty)
        self.contradiction: Contradiction | None = None  # the first in a node that always runs
        self.cannot_run: set[Graph] = set()  # subgraphs that are sure to fail if they run
        self._versions = {entry.domain: entry.version for entry in model.header.opset_import}
        self._versions[""] = model.opset
        self._results: dict[Hashable, Fact | Sequence[Fact]] = {}
        for graph in model.graph.graphs():
            for value in graph.stored:
                value.fact = stored_fact(value)
        seed_inputs(model, self.context, max_dim, trust_names)
        self.context.node = model.graph.exit
        for value in model.graph.inputs:
            self._name_elements(value)

    def infer_graph(self, graph: Graph) -> None:
        for node in graph:
            self.infer(node)

    def infer(self, node: Node, visit: Visit | None = None) -> None:
        """Set the facts of a node's outputs. `visit` is called once on each of its subgraphs."""
        context = self.context
        context.node = node
        try:
            if node.subgraphs:
                facts = self._through_subgraphs(node, visit or self.infer_graph)
                if self.cannot_run and control_flow.must_enter(node, self.cannot_run):
                    self._note_failure(node, Contradiction("no subgraph fits the shapes it gets"))
            else:
                rule = self._recalled if node.op in _RECALLED else SHAPE_RULES.get(node.op)
                found = (rule or self._without_a_rule)(node, context)
                facts = [found] if isinstance(found, Fact) else found
        except LeftToOnnx:
            facts = self._by_onnx(node, context)
        except Unknown:
            facts = self._types_and_ranks(node)
        except Contradiction as contradiction:
            self._note_failure(node, contradiction)
            facts = [Fact(fact.dtype) for fact in self._types_and_ranks(node)]
        source = context.source_of_inputs()
        for index, value in enumerate(node.outputs):
            fact = facts[index] if index < len(facts) else Fact()
            if fact.shape is not None and len(fact.shape) > MAX_RANK:
                fact = Fact(fact.dtype)
            value.fact, value.source = fact, source
            if not fact.dtype and fact.container is None:
                self._believe_declaration(value)
            if fact.known_elements is None and fact.dtype in _INDEX_TYPES:
                self._name_elements(value)

    def infer_proposal(self, node: Node) -> None:
        """Infer a node that the model may never get, and learn nothing from its running."""
        graph, node.graph = node.graph, None
        always_runs, self.context.always_runs = self.context.always_runs, False
        self.infer(node)
        node.graph, self.context.always_runs = graph, always_runs

    def _recalled(self, node: Node, context: Context) -> Fact | Sequence[Fact]:
        """Reuse the result for a like node, if that took no new symbol. Layers repeat."""
        key = (node.op, *node.attributes.items(), *[value.fact[:3] for value in node.inputs])
        if (found := self._results.get(key)) is None:
            symbols = context.symbols_made
            found = SHAPE_RULES[node.op](node, context)
            if context.always_runs and context.symbols_made == symbols:
                self._results[key] = found
        return found

    def _note_failure(self, node: Node, contradiction: Contradiction) -> None:
        if node.graph:
            self.cannot_run.add(node.graph)
        if self.context.always_runs and self.contradiction is None:
            contradiction.node, self.contradiction = node, contradiction

    def _through_subgraphs(self, node: Node, visit: Visit) -> Sequence[Fact]:
        def visit_branch(branch: Graph) -> None:
            with tied_within(branch, self.model, context):
                visit(branch)

        context = self.context
        self.cannot_run.difference_update(node.subgraphs)
        always_runs, context.always_runs = context.always_runs, False
        try:
            if node.op == "If":
                return control_flow.infer_if(node, context, visit_branch)
            if node.op == "Loop":
                return control_flow.infer_loop(node, context, visit, self.infer_graph)
            if node.op == "Scan":
                return control_flow.infer_scan(node, context, visit, self.infer_graph)
            return control_flow.infer_other(node, visit)
        finally:
            context.node, context.always_runs = node, always_runs

    def _without_a_rule(self, node: Node, context: Context) -> list[Fact]:
        if node.op in SIZED_BY_ONNX:
            return self._by_onnx(node, context)
        if node.op == STAND_IN:
            return self._by_replaced_nodes(node, context)
        raise Unknown

    def _by_replaced_nodes(self, node: Node, context: Context) -> list[Fact]:
        """Infer the nodes that a custom node stands in for, which may be of an earlier opset."""
        (meaning, inputs), first, opset = meaning_of(node), Symbol("").serial, context.opset
        for inner, outer in zip(meaning.graph.inputs, inputs, strict=True):
            inner.fact, inner.source = outer.fact, outer.source
        context.opset = self._versions[""] = meaning.opset
        for each in meaning.graph:
            self.infer_proposal(each)
        context.opset = self._versions[""] = opset
        context.node = node
        facts = [value.fact._replace(known_elements=None) for value in meaning.graph.outputs]
        sizes = dict.fromkeys(size for fact in facts for size in fact.shape or ())
        new = {n: context.fresh() for n in sizes if any(s.serial > first for s in symbols_of([n]))}
        return [f.with_shape(new.get(n, n) for n in f.shape) if f.shape else f for f in facts]

    def _by_onnx(self, node: Node, context: Context) -> list[Fact]:
        if not node.is_standard and node.domain in ("", "ai.onnx"):
            return []
        return infer_with_onnx(node, context, self._versions.get(node.domain, 0))

    def _types_and_ranks(self, node: Node) -> list[Fact]:
        """Take only types and ranks from onnx: its sizes are no safer where ours give up."""
        return [
            fact.with_shape(self.context.fresh_shape(fact.rank))
            if fact.shape is not None and node.op != "Squeeze"
            else fact._replace(shape=None)
            for fact in self._by_onnx(node, self.context)
        ]

    def _believe_declaration(self, value: Value) -> None:
        declared = type_only(value.declared)
        if not declared.dtype and declared.container is None:
            return
        self.context.assumptions.add(Assumption.DECLARED_TYPES)
        is_ours = value.node.op in self.model.custom_ops
        if (self.trust_shapes or is_ours) and value.fact.shape is None:
            inputs = (dim for each in self.model.inputs for dim in each.fact.shape or ())
            declared = fact_from_type(value.declared, self.context, {str(d): d for d in inputs})
            if declared.shape is not None:
                self.context.assumptions.add(Assumption.DECLARED_SHAPES)
        value.fact = declared if value.fact.shape is None else declared.with_shape(value.fact.dims)

    def _name_elements(self, value: Value) -> None:
        """Give unknown integers symbols, so that each is at least known to equal itself."""
        fact = value.fact
        if fact.dtype not in _INDEX_TYPES or value.source == Source.CONSTANTS:
            return
        size = fact.size
        if not size or size > _NAMED_ELEMENTS or fact.rank > 1:
            return
        names = (self.context.fresh_element(fact.dtype, value.source) for _ in range(size))
        value.fact = fact._replace(known_elements=tuple(names))
