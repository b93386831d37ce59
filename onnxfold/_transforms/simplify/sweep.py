"""One pass over the nodes in order, in which each is inferred, folded, merged or rewritten."""

from ..._graph import Graph, Node, Value, is_pure, is_training
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.gate import Gate
from ..._rewrite.rules import RuleSet
from ..fold.folding import ConstantFolder
from ..passes import DUPLICATE_NODES, FOLD_SHAPES
from .redundancy import Duplicates

_CHAIN_OPS = VIEW_OPS | {"Concat", "Gather", "Slice"}  # they pick and join sizes


class Sweep:
    """Visits each node once. All that comes before it is done, and needs no second look."""

    def __init__(self, gate: Gate, rules: RuleSet, folder: ConstantFolder) -> None:
        self._gate, self._rules, self._folder = gate, rules, folder
        self._duplicates = Duplicates(gate)
        self._scope: list[Graph] = []
        self._arithmetic: list[Node] = []

    def run(self, graph: Graph) -> None:
        self._scope.append(graph)
        node = graph.exit.next
        while node is not graph.exit:
            added = self._visit(node)
            node = added[0] if added else node.next
            while node.graph is not graph:  # a removed node still points onwards
                node = node.next
        self._scope.pop()

    def finish(self) -> None:
        """Try the rules on shape arithmetic, which waited because most of it loses its users."""
        for node in self._arithmetic:
            if node.graph:
                self._gate.apply(self._rules, node)

    def _visit(self, node: Node) -> list[Node] | None:
        """Work on one node, and return the nodes that took its place, which are visited next."""
        gate = self._gate
        if node.subgraphs:
            self._folder.evaluate_sizes(node)
        gate.facts.infer(node, self.run)
        if not gate.may_touch(node):
            return None
        # untestable: a node with subgraphs has had its turn, so the first is only a shortcut
        if not node.subgraphs and self._folder.evaluate_sizes(node):
            gate.facts.infer(node)
        if (known := _known_outputs(node)) and gate.replace(FOLD_SHAPES, node, known):
            return None
        if node.is_standard and not is_training(node):
            self._duplicates.share_constants(node)
        # What is learned in a subgraph holds only while it is swept, so its nodes cannot wait.
        if len(self._scope) == 1 and _is_arithmetic(node):
            self._arithmetic.append(node)
        elif (added := gate.apply(self._rules, node)) is not None:
            return added
        equal = self._duplicates.earlier_outputs(node, self._scope)
        if not (equal and gate.replace(DUPLICATE_NODES, node, equal)):
            self._folder.consider(node)
        return None


def _is_arithmetic(node: Node) -> bool:
    # untestable: this only decides when in a round the rules are tried
    return node.op in _CHAIN_OPS and node.output.fact.known_elements is not None


def _known_outputs(node: Node) -> list[Value] | None:
    """Return the outputs as constants, if the facts tell every element."""
    constants = []
    for value in node.outputs:
        fact = value.fact
        # untestable: only a shortcut
        if fact.known_elements is None and not (fact.shape and 0 in fact.shape):
            return None
        if (tensor := fact.as_tensor()) is None:
            return None
        constants.append(Value(tensor=tensor))
    return constants if is_pure(node) else None
