"""Finding the nodes for which a result fails. The runtime's message is never read for this."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._base.options import Options
from .._dims import Source
from .._graph import Array, Model, Node, Value, dtypes
from .._runtime import RunError
from .._targets.forms import form_of
from .._targets.traits import source
from .._verify.running.copies import node_outputs
from .._verify.running.runnable import Runnable
from .evidence import Evidence
from .parts import Part, connected, needs_of, side_by_side
from .trials import Trials, Verdict

_MAX_DEPTH, _MAX_NEIGHBOURS = 4, 10  # of the nodes that are tried in front of a suspect


class Tried(NamedTuple):
    part: Part
    verdict: Verdict


class Locator:
    """Tries parts of one result on the example that it failed on, and adds to the evidence."""

    def __init__(
        self, model: Model, failure: Verdict, trials: Trials, evidence: Evidence, options: Options
    ) -> None:
        assert failure.example
        self._model, self._failure, self._trials, self._evidence = model, failure, trials, evidence
        self._feed, self._has_reference = failure.example.feed, bool(failure.example.outputs)
        self._arrays: dict[Value, Any] = {value: self._feed[value.name] for value in model.inputs}
        self._runnable = Runnable(model.before_custom_ops or model, options.custom_ops)
        self._nodes = list(model.graph)

    def try_forms(self) -> None:
        """Try one node of each form on its own. Many share a run, until that is refused.

        Subgraphs come first, so that a Loop is not blamed for a node that can be lowered in it.
        """
        inner = [node for owner in self._nodes for node in owner.walk() if node is not owner]
        nodes = self._untried([node for node in (*inner, *self._nodes) if not node.subgraphs])
        self._try_alone(nodes)
        owners = (node for node in self._nodes if node.subgraphs)
        self._try_alone(
            self._untried([n for n in owners if not any(map(self._evidence.fault_of, n.walk()))])
        )

    def _untried(self, nodes: list[Node]) -> list[Node]:
        """Choose a node of each form that is worth trying: of the main graph if any, and small."""

        def cost(node: Node) -> tuple[bool, int]:
            sizes = (value.fact.size for value in node.inputs)
            return node.graph is not self._model.graph, sum(s for s in sizes if isinstance(s, int))

        computing = (node for node in nodes if node.outputs and not _is_about_sizes(node))
        by_form = {form_of(node): node for node in sorted(computing, key=cost, reverse=True)}
        chosen = (by_form[form] for form in sorted(by_form, key=str))
        return list(filter(self._evidence.is_worth_trying, chosen))

    def _try_alone(self, nodes: list[Node]) -> None:
        self._compute(value for node in nodes for value in needs_of([node]))
        self._sift([node for node in nodes if self._can_feed([node])])

    def _sift(self, nodes: list[Node], is_refused: bool = False) -> bool:
        """Find the failing ones, and say if there were any. `is_refused` saves one run."""
        nodes = [node for node in nodes if self._evidence.is_worth_trying(node)]
        if not nodes:
            return False
        tried = None
        if len(nodes) == 1 or not is_refused:
            tried = self._try(side_by_side(nodes, self._arrays, self._model.header), "single nodes")
        if tried and tried.verdict.kind != "fails":
            wrong = [node for node in nodes if node in tried.verdict.wrong]
            for node in set(nodes).difference(wrong):
                self._evidence.add_working(node)
            if len(nodes) > 1:
                return any([self._sift([node]) for node in wrong])  # noqa: C419, as all must run
        if len(nodes) > 1:
            middle = len(nodes) // 2
            found = self._sift(nodes[:middle])
            return self._sift(nodes[middle:], is_refused=not found) or found
        if tried is None:
            self._evidence.add_untestable(nodes[0])
        elif tried.verdict.failed:
            self._evidence.add_fault(nodes, *tried)
        return tried is None or tried.verdict.failed

    def try_starts(self) -> None:
        """Find the shortest start of the model that fails, and the fewest nodes that do."""
        if (found := self._shortest_start()) is None:
            return
        culprit, start = found
        # In a subgraph a node was tried on generated values, and may be right on the real ones.
        faults = ((node, self._evidence.fault_of(node)) for node in culprit.walk())
        if any(f and (node is culprit or f.verdict.kind == "fails") for node, f in faults):
            return
        nodes = [culprit]
        for _ in range(_MAX_DEPTH):
            if tried := self._failing(nodes):
                self._evidence.add_fault(*self._fewest(nodes, tried))
                return
            wider = self._with_makers(nodes)
            if not len(nodes) < len(wider) <= _MAX_NEIGHBOURS:
                break
            nodes = wider
        self._evidence.add_fault(self._with_makers([culprit]), *start)

    def _shortest_start(self) -> tuple[Node, Tried] | None:
        suspects, found = list(range(len(self._nodes))), None
        while suspects:
            middle = len(suspects) // 2
            nodes = self._nodes[: suspects[middle] + 1]
            part = connected(nodes, self._arrays, self._model.header)
            tried = self._try(part, "a start", self._failure.error) if part.feed else None
            if tried is None:
                del suspects[middle]
            elif tried.verdict.failed:
                suspects, found = suspects[:middle], (nodes[-1], tried)
            else:
                suspects = suspects[middle + 1 :]
        return found

    def _fewest(self, nodes: list[Node], tried: Tried) -> tuple[list[Node], Part, Verdict]:
        """Leave out each node, but the last, without which the rest still fail."""
        for node in nodes[:-1]:
            rest = [each for each in nodes if each is not node]
            if len(rest) > 1 and (smaller := self._failing(rest)):
                nodes, tried = rest, smaller
        return nodes, *tried

    def _failing(self, nodes: list[Node]) -> Tried | None:
        self._compute(needs_of(nodes))
        if not self._can_feed(nodes):
            return None
        tried = self._try(connected(nodes, self._arrays, self._model.header), "a few nodes")
        return tried if tried and tried.verdict.failed else None

    def _try(self, part: Part, what: str, error: float = 0.0) -> Tried | None:
        """Return None if the part tells nothing about the result."""
        if not part.makers or (not self._trials.expect(part) and self._has_reference):
            return None
        verdict = self._trials.of_part(part, what, error)
        if verdict.kind == "fails" and self._failure.kind == "differs":
            return None  # the result was not refused, so this comes of cutting it
        return Tried(part, verdict)

    def _with_makers(self, nodes: list[Node]) -> list[Node]:
        wanted = {*nodes, *(value.producer for value in needs_of(nodes))}
        return [node for node in self._nodes if node in wanted]

    def _compute(self, values: Iterable[Value]) -> None:
        """Have onnxruntime give these values, if it can. A subgraph gets generated floats."""
        wanted = []
        for value in dict.fromkeys(values):
            if value in self._arrays or value.fact.dtype not in dtypes.NATIVE:
                continue
            if value.producer and value.producer.graph is self._model.graph:
                wanted.append(value)
            elif self._has_reference and value.fact.dtype in dtypes.FLOATS and value.fact.shape:
                self._arrays[value] = _generated(value)
        twins = node_outputs(self._runnable.model.graph)
        if wanted := [value for value in wanted if value.name in twins]:
            with suppress(RunError):
                inner = [twins[value.name] for value in wanted]
                (arrays,) = self._runnable.inner_values(inner, [self._feed])
                self._arrays.update(zip(wanted, arrays, strict=True))

    def _can_feed(self, nodes: Sequence[Node]) -> bool:
        return all(isinstance(self._arrays.get(value), np.ndarray) for value in needs_of(nodes))


def _is_about_sizes(node: Node) -> bool:
    """Runtimes fold these as they load, and may well refuse them on their own."""
    return Source.CONSTANTS < source(node.output) < Source.DATA


def _generated(value: Value) -> Array:
    """Guess the dynamic sizes. A part whose sizes do not fit is left out, as onnxruntime tells."""
    shape = [size if isinstance(size, int) else 2 for size in value.fact.dims]
    return np.random.default_rng(0).uniform(-2, 2, shape).astype(dtypes.to_numpy(value.fact.dtype))
