"""Rebuilding shape arithmetic with fewer nodes.

Each tensor of sizes that real work reads is planned afresh, in order, from whatever earlier plans
have made. The plans replace the old nodes only if they are fewer.
"""

from ..._dims import symbols_of
from ..._graph import (
    Graph,
    Model,
    Node,
    Unknown,
    Value,
    ancestors,
    inherit,
    is_pure,
    make_node,
)
from ..._graph.op_kinds import SHAPE_OPS
from ..._rewrite.gate import Gate
from ..._rewrite.patch import Patch
from ..._rewrite.reshaping import expand_target, reshape_target
from ..._shapes import Context
from ..passes import SHAPE_CHAINS
from .chain_plans import Planner, Sizes, Term, cheapest

# Nodes further back are kept as they are. Unlike a bounded walk, the pass then goes on.
_MAX_DEPTH = 48


def rebuild_shape_chains(gate: Gate) -> None:
    """Replace all the shape arithmetic of a model, if that takes fewer nodes."""
    model, context = gate.model, gate.facts.context
    chain = {node: None for node in model.graph.walk() if _is_shape_arithmetic(node)}
    if not chain or not gate.journal.allows(SHAPE_CHAINS):  # untestable: only a shortcut
        return
    assumed = set(context.assumptions)
    rebuild = _Rebuild(model, chain, context)
    rebuild.plan_graph(model.graph)
    if rebuild.saves_nodes():
        patch = gate.patch(next(iter(chain)))
        rebuild.fill(patch)
        if gate.commit(SHAPE_CHAINS, patch):
            return
    context.assumptions = assumed


def _is_shape_arithmetic(node: Node) -> bool:
    """Say whether the node's elements are known in terms of sizes that came before it."""
    if len(node.outputs) != 1 or not node.output.fact.known_elements or node.subgraphs:
        return False
    symbols = symbols_of(node.output.fact.known_elements)
    if any(symbol.origin is node for symbol in symbols):  # untestable: it would only be copied
        return False
    return is_pure(node)


class _Rebuild:
    """One attempt to replace the nodes of `chain`, which are all the shape arithmetic."""

    def __init__(self, model: Model, chain: dict[Node, None], context: Context) -> None:
        self._model, self._chain, self._context = model, chain, context
        self._planner = Planner(model.opset)
        self._only_measured = _only_measured(model.graph, chain)
        self._additions: list[tuple[Term, Node]] = []
        self._rewiring: list[tuple[Node, Value, Term]] = []
        self._retained: list[Value] = []  # old values that the plans still read

    def plan_graph(self, graph: Graph) -> None:
        """Plan each tensor of sizes that a node outside the chain reads."""
        planner = self._planner
        planner.scope.append(graph)
        for value in graph.inputs:
            self._offer(value)
        for node in (*graph, graph.exit):
            if node in self._chain:
                continue
            for value in dict.fromkeys(node.inputs):
                if value.producer in self._chain:
                    term = self._adopt(self._plan_input(node, value), node)
                    self._rewiring.append((node, value, term))
            # What a subgraph reads from outside stays outside, where it is computed once.
            for value in node.captures() if node.subgraphs else ():
                if not all(user in self._chain for user in value.users):
                    self._adopt(self._plan(value, {}), node)
            for inner in node.subgraphs:
                self.plan_graph(inner)
            if node not in self._only_measured:
                for value in node.outputs:
                    self._offer(value)
        planner.leave_graph()

    def _offer(self, value: Value) -> None:
        self._planner.offer_tensor(value)
        if value.fact.known_elements:
            self._planner.offer(Term(Sizes.of(value.fact), value=value))

    def _plan_input(self, user: Node, value: Value) -> Term:
        """Plan an input. A Reshape or an Expand may get a target with fewer dynamic sizes."""
        plan, data = self._plan(value, {}), user.inputs[0].fact
        if user.kept or user.inputs[0] is value or not plan.cost():
            return plan
        try:
            if user.op == "Reshape" and not user.attribute("allowzero"):
                target = reshape_target(data.dims, user.output.fact.dims, self._context)
            elif user.op == "Expand":
                target = expand_target(data.dims, value.fact.elements)
            else:
                return plan
        except Unknown:
            return plan
        return cheapest(plan, self._planner.plan(Sizes.vector(target))) or plan

    def _plan(self, value: Value, seen: dict[Value, Term], depth: int = 0) -> Term:
        """Return the cheaper of a new plan and a copy of the node that computes `value` now."""
        node = value.producer
        if node is None or node not in self._chain or depth > _MAX_DEPTH:
            return Term(None, value=value)
        if value not in seen:
            sizes = Sizes.of(value.fact)
            fresh, copy = self._planner.plan(sizes), None
            if fresh is None or fresh.cost() > 1:
                inputs = [self._plan(each, seen, depth + 1) for each in node.inputs]
                kept_alive = sum(each.producer in self._only_measured for each in node.inputs)
                copy = Term(sizes, node.op, inputs, like=node, extra_cost=kept_alive)
            best = cheapest(fresh, copy)
            assert best
            seen[value] = best
        return seen[value]

    def _adopt(self, plan: Term, user: Node) -> Term:
        """Decide to add what a plan lacks, just before its first user."""
        for term in plan.missing():
            term.inputs = [self._adopted(part) for part in term.inputs]
            assert term.sizes
            if not self._planner.available(term.sizes):
                self._planner.offer(term)
                self._additions.append((term, user))
                self._retained += [part.value for part in term.inputs if part.value]
        return self._adopted(plan)

    def _adopted(self, term: Term) -> Term:
        """Return the term itself if it exists, or else the one that was adopted for its sizes."""
        if term.value:
            return term
        assert term.sizes
        return self._planner.available(term.sizes) or term

    def saves_nodes(self) -> bool:
        replaceable = self._chain.keys() | self._only_measured
        staying = ancestors(self._retained, replaceable)
        return len(self._additions) + len(staying) < len(replaceable)

    def fill(self, b: Patch) -> None:
        """Put the adopted plans into a patch."""
        former = {Sizes.of(node.output.fact): node for node in reversed(self._chain)}
        for term, user in self._additions:
            assert term.sizes
            inputs = [part.value for part in term.inputs if part.value]
            if term.like:
                node = Node(term.op, inputs, 1, term.like.attributes)
            else:
                node = make_node(term.op, inputs, term.parameters, self._model.opset)
            b.anchor = user
            term.value = b.insert(node).output
            if old := former.get(term.sizes):
                inherit(term.value, old.output)
                node.name = old.name if old.op == node.op else ""
        for user, old_value, term in self._rewiring:
            assert term.value
            b.rewire(user, old_value, term.value)


def _only_measured(graph: Graph, chain: dict[Node, None]) -> set[Node]:
    """Return the nodes whose results are read only for their shapes."""
    measured: set[Node] = set()
    for node in reversed(list(graph.walk())):
        users = (user for value in node.outputs for user in value.users)
        if node in chain or node.kept or node.subgraphs:
            continue
        if all(user in measured or (user in chain and user.op in SHAPE_OPS) for user in users):
            measured.add(node)
    return measured
