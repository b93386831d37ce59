"""Which branches, Loop bodies and selections some inputs did not exercise."""

from collections.abc import Container, Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from onnx import ValueInfoProto, helper

from ..._base.options import Feed
from ..._dims import Source, bounds
from ..._graph import Graph, Model, Node, Tensor, Value, copy_node, dtypes, prune
from ..._runtime import RunError
from ..._shapes import trip_count
from ..inputs.forecast import ITERATIONS
from .copies import copied, end_at
from .runnable import Subject

SELECTIONS = ("Compress", "NonMaxSuppression", "NonZero")  # their results may be empty


class Site(NamedTuple):
    """A subgraph of a node, or with none, what is computed from the node's selection."""

    node: Node
    graph: Graph | None = None

    def __str__(self) -> str:
        if self.graph is None:
            return f"what {self.node} selects"
        if self.node.op == "Loop":
            return f"repeated trips of {self.node}"
        side = "then" if self.graph is self.node.attribute("then_branch") else "else"
        return f"the {side} branch of {self.node}"


def unreached(subject: Subject, feeds: Sequence[Feed], cannot_run: Container[Graph]) -> list[Site]:
    """Those that could be reached, as far as the facts know, but that no feed did reach."""
    model = subject.model
    sites = list(_open_sites(model.graph, cannot_run))
    if not sites:
        return []
    graphs = {graph: place for place, graph in enumerate(model.graph.graphs())}
    selections = list(_selections(model.graph))

    def is_reached(site: Site, entries: Sequence[float], sizes: Sequence[int]) -> bool:
        if site.graph is None:
            return sizes[selections.index(site.node)] > 0
        assert site.node.graph
        starts = entries[graphs[site.node.graph]]
        return entries[graphs[site.graph]] > starts * (_wanted_entries(site.node) - 1)

    with suppress(RunError), closing(subject.like(_counting(model))) as counting:
        for outcome in counting.outcomes(feeds):
            if not isinstance(outcome, RunError):
                sites = [site for site in sites if not is_reached(site, outcome[0], outcome[1:])]
            if not sites:
                break
    return sites


def _open_sites(graph: Graph, cannot_run: Container[Graph]) -> Iterator[Site]:
    if graph.owner is None:
        yield from map(Site, _selections(graph))
    for node in graph:
        for inner in node.subgraphs:
            if inner not in cannot_run and not _is_ruled_out(node, inner):
                if node.op in ("If", "Loop"):
                    yield Site(node, inner)
                yield from _open_sites(inner, cannot_run)


def _selections(graph: Graph) -> Iterator[Node]:
    """Those that have data to choose from."""
    for node in (node for node in graph if node.op in SELECTIONS):
        if node.output.source == Source.DATA and 0 not in (node.inputs[0].fact.shape or ()):
            yield node


def _is_ruled_out(node: Node, inner: Graph) -> bool:
    if node.op == "If":
        return node.inputs[0].fact.known_elements == (int(inner is node.attribute("else_branch")),)
    return node.op == "Loop" and trip_count(node) == 0


def _wanted_entries(node: Node) -> int:
    """For each run of the node. A Loop is not asked for more iterations than it can make."""
    if node.op != "Loop":
        return 1
    limit = node.inputs[0].fact.known_elements
    return min(max(bounds(limit[0])[1], 1), ITERATIONS) if limit else ITERATIONS


def _counting(model: Model) -> Model:
    """Its outputs are how often each graph was entered, and then the size of each selection."""
    copy = copied(model)
    main = copy.graph
    units = np.eye(len(list(main.graphs())), dtype=np.float32)
    ends = {"entries": _count_entries(main, list(units))}
    chosen = set(_selections(model.graph))
    for old, new in zip(model.graph, main, strict=False):
        if old in chosen:
            ends[f"size:{len(ends)}"] = main.insert(Node("Size", [new.output])).output
    return end_at(copy, ends)


def _count_entries(graph: Graph, units: list[dtypes.Array]) -> Value:
    """Add nodes that sum the entries of this graph and those within. Each takes the next unit."""
    unit = units.pop(0)
    total = Value(tensor=Tensor.of(unit))
    for node in graph:
        if node.op not in ("If", "Loop"):
            del units[: sum(len(inner.subgraphs) for inner in node.walk())]
            continue
        twin = graph.insert(copy_node(node, {}))
        if node.op == "If":
            count = _count_branches(twin, units)
        else:
            count = _count_trips(twin, units, Value(tensor=Tensor.of(0 * unit)))
        total = graph.insert(Node("Add", [total, count])).output
    return total


def _count_branches(node: Node, units: list[dtypes.Array]) -> Value:
    """The If is left with nothing but the counting."""
    for branch in node.subgraphs:
        branch.set_outputs([_count_entries(branch, units)])
        prune(branch)
    node.outputs = [Value()]
    node.output.producer = node
    return node.output


def _count_trips(loop: Node, units: list[dtypes.Array], zero: Value) -> Value:
    """The count is one more value that the Loop carries."""
    body, carried = loop.subgraphs[0], len(loop.inputs) - 2
    before, count = Value(), Value()
    before.declared, count.producer = helper.make_tensor_type_proto(dtypes.FLOAT, None), loop
    after = body.insert(Node("Add", [before, _count_entries(body, units)])).output
    outputs, ports = list(body.outputs), list(body.declared_outputs)
    outputs.insert(carried + 1, after)
    ports.insert(carried + 1, ValueInfoProto())
    body.inputs.append(before)
    body.set_outputs(outputs, ports)
    loop.set_inputs([*loop.inputs, zero])
    loop.outputs.insert(carried, count)
    return count
