"""One pass over the nodes in order, in which each is inferred, folded, merged or rewritten."""

from .._graph import Graph, Node, Value, is_pure, is_training, replace
from .._rewrite.journal import Journal
from .._rules import Edit, rewrite
from .._shapes import Propagator
from .catalogue import DUPLICATE_NODES, FOLD_SHAPES
from .duplicates import Duplicates
from .folding import Folder


class Sweep:
    """Everything before the current node is settled, so its facts and rules need no second look."""

    def __init__(self, facts: Propagator, folder: Folder, edit: Edit, journal: Journal) -> None:
        self._facts, self._folder, self._edit, self._journal = facts, folder, edit, journal
        self._duplicates = Duplicates(facts.model.opset, journal)
        self._scope: list[Graph] = []

    def run(self, graph: Graph) -> None:
        self._scope.append(graph)
        node = graph.exit.next
        while node is not graph.exit:
            added = self._visit(node)
            node = added[0] if added else node.next
            while node.graph is not graph:  # a removed node still points onwards
                node = node.next
        self._scope.pop()

    def _visit(self, node: Node) -> list[Node] | None:
        """Returns the nodes that took this one's place, which are visited next."""
        if node.subgraphs:
            self._folder.settle_sizes(node)
        self._facts.infer(node, self.run)
        if node.kept or any(map(self._edit.must_stay, node.outputs)):
            return None
        if not node.subgraphs and self._folder.settle_sizes(node):
            if node.graph is None:
                return None
            self._facts.infer(node)
        if (known := _known_outputs(node)) and self._journal.admit(FOLD_SHAPES, node):
            replace(node, known)
            return None
        if node.is_standard and not is_training(node):
            self._duplicates.share_constants(node)
        if (added := rewrite(node, self._edit, self._journal)) is not None:
            return added
        twins = self._duplicates.earlier_twin(node, self._scope)
        if twins and self._journal.admit(DUPLICATE_NODES, node):
            replace(node, twins)
        else:
            self._folder.enlist(node)
        return None


def _known_outputs(node: Node) -> list[Value] | None:
    """The outputs as constants, if the facts tell every element."""
    constants = []
    for value in node.outputs:
        fact = value.fact
        if fact.contents is None and not (fact.shape and 0 in fact.shape):
            return None
        if (tensor := fact.as_tensor()) is None:
            return None
        constants.append(Value(tensor=tensor))
    return constants if is_pure(node) else None
