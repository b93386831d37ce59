"""One pass over the nodes in order, in which each is inferred, folded, merged or rewritten."""

from ..._graph import Graph, Node, Value, is_pure, is_training
from ..._rewrite.gate import Gate
from ..._rewrite.rules import RuleSet
from ..fold.folding import Folder
from ..passes import DUPLICATE_NODES, FOLD_SHAPES
from .redundancy import Duplicates

_CHAIN_OPS = frozenset({"Gather", "Unsqueeze", "Concat", "Slice", "Squeeze", "Reshape"})


class Sweep:
    """Everything before the current node is done, so its facts and rules need no second look."""

    def __init__(self, gate: Gate, rules: RuleSet, folder: Folder) -> None:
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
        """Shape arithmetic gets its rules last, since most of it loses its users before then."""
        for node in self._arithmetic:
            if node.graph:
                self._gate.apply(self._rules, node)

    def _visit(self, node: Node) -> list[Node] | None:
        """Returns the nodes that took this one's place, which are visited next."""
        gate = self._gate
        if node.subgraphs:
            self._folder.evaluate_sizes(node)
        gate.facts.infer(node, self.run)
        if not gate.may_touch(node):
            return None
        if not node.subgraphs and self._folder.evaluate_sizes(node):
            if node.graph is None:
                return None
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
        twins = self._duplicates.earlier_twin(node, self._scope)
        if not (twins and gate.replace(DUPLICATE_NODES, node, twins)):
            self._folder.enlist(node)
        return None


def _is_arithmetic(node: Node) -> bool:
    return node.op in _CHAIN_OPS and node.output.fact.known_elements is not None


def _known_outputs(node: Node) -> list[Value] | None:
    """The outputs as constants, if the facts tell every element."""
    constants = []
    for value in node.outputs:
        fact = value.fact
        if fact.known_elements is None and not (fact.shape and 0 in fact.shape):
            return None
        if (tensor := fact.as_tensor()) is None:
            return None
        constants.append(Value(tensor=tensor))
    return constants if is_pure(node) else None
