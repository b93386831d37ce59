"""Finding the branches, Loop bodies and selections that no input exercised."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from onnx import helper

from ..._base.options import Feed
from ..._dims import Source, bounds
from ..._graph import Array, Graph, If, Loop, Model, Node, Unknown, Value, copy_node, dtypes
from ..._graph.op_kinds import DATA_SIZED_OPS
from ..._rewrite.builder import Builder
from ..._runtime import RunError
from ..._shapes import trip_count
from .copies import copied, cut
from .runnable import Runnable

ITERATIONS = 3  # that a Loop should make, so that one of them is neither the first nor the last
_SELECTIONS = DATA_SIZED_OPS - {"Unique"}  # which is empty only if its input is


class Site(NamedTuple):
    """A subgraph of a node or, with no graph, what is computed from a node's selection."""

    node: Node
    graph: Graph | None = None

    def __str__(self) -> str:
        if self.graph is None:
            return f"what {self.node} selects"
        if self.node.op == "Loop":
            return f"repeated iterations of {self.node}"
        side = "then" if self.graph is self.node.attribute("then_branch") else "else"
        return f"the {side} branch of {self.node}"


def sites_of(model: Model, cannot_run: Container[Graph]) -> list[Site]:
    """List the sites that could be reached, as far as the facts know."""
    selections = filter(_selects_from_data, model.graph)
    return [*map(Site, selections), *_open_subgraphs(model.graph, cannot_run)]


def unreached(original: Runnable, feeds: Sequence[Feed], sites: Sequence[Site]) -> list[Site]:
    """Return those of the sites that no feed reaches."""
    model, sites = original.model, list(sites)
    if not (sites and feeds):
        return sites
    selections = [site.node for site in sites if site.graph is None]
    graphs = list(model.graph.graphs())

    def is_reached(site: Site, entries: Mapping[Graph | None, float], sizes: list[int]) -> bool:
        if site.graph is None:
            return sizes[selections.index(site.node)] > 0
        return entries[site.graph] > entries[site.node.graph] * (_wanted_entries(site.node) - 1)

    # What cannot be counted is taken to be unreached.
    with (
        suppress(RunError, Unknown),
        closing(original.with_model(_counting(model, selections))) as counting,
    ):
        for outcome in counting.outcomes(feeds):
            if not isinstance(outcome, RunError):
                entries = dict[Graph | None, float](zip(graphs, outcome[0], strict=True))
                sites = [site for site in sites if not is_reached(site, entries, outcome[1:])]
            if not sites:
                break
    return sites


def _selects_from_data(node: Node) -> bool:
    if node.op not in _SELECTIONS or node.output.source != Source.DATA:
        return False
    return 0 not in (node.inputs[0].fact.shape or ())


def _open_subgraphs(graph: Graph, cannot_run: Container[Graph]) -> Iterator[Site]:
    for node in graph:
        for inner in node.subgraphs:
            if inner not in cannot_run and not _is_ruled_out(node, inner):
                if node.op in ("If", "Loop"):
                    yield Site(node, inner)
                yield from _open_subgraphs(inner, cannot_run)


def _is_ruled_out(node: Node, inner: Graph) -> bool:
    if node.op == "If":
        return node.inputs[0].fact.known_elements == (int(inner is node.attribute("else_branch")),)
    return node.op == "Loop" and trip_count(node) == 0


def _wanted_entries(node: Node) -> int:
    """Say how often each run of a node should enter its subgraph, if its limit allows."""
    if node.op != "Loop":
        return 1
    limit = node.inputs[0].fact.known_elements
    return min(max(bounds(limit[0])[1], 1), ITERATIONS) if limit else ITERATIONS


def _counting(model: Model, selections: Container[Node]) -> Model:
    """Return a copy that gives how often each graph was entered, and each selection's size."""
    copy, graphs = copied(model), list(model.graph.graphs())
    one_hot = dict(zip(graphs, np.eye(len(graphs), dtype=np.float32), strict=True))
    b = Builder(copy.graph.exit, model.opset)
    outputs = {"entries": _count_entries(model.graph, copy.graph, one_hot, b)}
    for old, new in zip(model.graph, copy.graph, strict=False):
        if old in selections:
            outputs[f"size:{len(outputs)}"] = b.Size(new.output)
    return cut(copy, outputs)


def _count_entries(old: Graph, new: Graph, one_hot: Mapping[Graph, Array], b: Builder) -> Value:
    """Add nodes to the copy of a graph that sum the entries into it and into those within."""
    b = b.within(new)
    total = b.constant(one_hot[old])
    for node, copy in zip(old, new, strict=False):
        if node.op not in ("If", "Loop"):
            continue
        twin = b.insert(copy_node(copy, {}))  # of which only the counting has to run
        pairs = zip(node.subgraphs, twin.subgraphs, strict=True)
        counts = {inner: _count_entries(source, inner, one_hot, b) for source, inner in pairs}
        if node.op == "If":
            view = If(twin)
            count = view.add_output(counts[view.then_branch], counts[view.else_branch])
            view.drop_outputs(range(len(node.outputs)))
        else:
            loop, before = Loop(twin), Value()
            before.declared = helper.make_tensor_type_proto(dtypes.FLOAT, None)
            after = b.within(loop.body).Add(before, counts[loop.body])
            count = loop.add_state(b.constant(0 * one_hot[old]), before, after)
        total = b.Add(total, count)
    return total
