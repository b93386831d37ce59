"""Checking what no input reached, by forcing both models into it.

A branch or a Loop is forced in a copy of its node, which reads the true outer values. A selection
is made to select everything.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.options import Checks
from ..._graph import Graph, Model, Node, Tensor, Value, copy_node, dtypes
from ..._report.results import Verification
from ..._runtime import RunError
from ..inputs.forecast import ITERATIONS
from ..inputs.samples import Sample
from ..running.copies import copied, end_at
from ..running.coverage import Site
from .reference import Reference
from .verdict import Judge

_MAX_ATTEMPTS = 6


class Findings(NamedTuple):
    checked: list[Site]
    unchecked: list[Site]
    difference: Verification | None = None
    shows_outputs: bool = False  # with the selections forced, the outputs varied and agreed


def check_forced(
    reference: Reference, candidate: Model, sites: Sequence[Site], checks: Checks, precision: int
) -> Findings:
    """All at once if that runs, and otherwise in ever smaller groups."""
    twins = {site: _twin_of(site, candidate.graph) for site in sites}
    # Selections may have been merged, so they are only ever forced together.
    selections = [site for site in sites if site.graph is None]
    units = [[site] for site in sites if site.graph and twins[site]]
    units += [selections] if any(twins[site] for site in selections) else []
    pending, checked, shows_outputs = [units] if units else [], list[Site](), False
    for _ in range(_MAX_ATTEMPTS):
        if not pending:
            break
        group = pending.pop(0)
        forced = {site: twins[site] for unit in group for site in unit}
        compare = partial(_compare, reference, candidate, forced, checks, precision)
        found = compare(ITERATIONS)
        if found is None and any(site.node.op == "Loop" for site in forced):
            found = compare(ITERATIONS - 1)  # what the body indexes may be too short
        if found and found.outputs and all(output.agrees for output in found.outputs):
            # A branch may well give constants, but a selection is forced so that outputs vary.
            varied = found.verdict == "verified"
            checked += [site for site in forced if site.graph or varied]
            shows_outputs |= varied and group == [selections]
        elif len(group) > 1:
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]
        elif (
            found and found.verdict == "differs" and all(map(_acts_alike, forced, forced.values()))
        ):
            reason = f"No input reached {group[0][0]}, which differs when forced: {found.reason}"
            return Findings(checked, [], Verification("differs", reason, found.runs))
    return Findings(checked, [site for site in sites if site not in checked], None, shows_outputs)


def _compare(
    reference: Reference,
    candidate: Model,
    twins: dict[Site, Site | None],
    checks: Checks,
    precision: int,
    iterations: int,
) -> Verification | None:
    """None if the original does not run so."""
    subject = reference.subject
    old, old_ends = _forced(subject.model, list(twins), iterations)
    new, new_ends = _forced(candidate, list(twins.values()), iterations)
    names = [name for name in old_ends if name in new_ends]
    if not names:
        return None
    first = subject.like(end_at(old, {name: old_ends[name] for name in names}))
    second = subject.like(end_at(new, {name: new_ends[name] for name in names}))
    samples = [Sample(trial.feed, trial.label) for trial in reference.trials]
    with closing(second), suppress(RunError):
        second.preload()
        return Judge(Reference(first, samples), checks, precision).verdict_on(second)
    return None


def _forced(
    model: Model, sites: Sequence[Site | None], iterations: int
) -> tuple[Model, dict[str, Value]]:
    """A copy, and the values in which the sites show, by names that both models share."""
    copy, ends = copied(model), dict[str, Value]()
    copies = dict(zip(model.graph, copy.graph, strict=False))
    for number, site in enumerate(sites):
        if site is None:
            continue
        if site.graph is None:
            _select_all(copies[site.node])
            ends |= zip(
                (port.name for port in model.graph.declared_outputs),
                copy.graph.outputs,
                strict=True,
            )
            continue
        path = _path(site.graph)
        top = _owner(path[0])
        twin = copy.graph.insert(copy_node(copies[top], {}))
        inner = dict(zip(_graphs_of(top), _graphs_of(twin), strict=True))
        for graph in path:
            _enter(inner[graph], iterations)
        for old, new in zip(top.outputs, twin.outputs, strict=True):
            ends |= {} if old.absent else {f"{old.name} ({number + 1})": new}
    return copy, ends


def _enter(graph: Graph, iterations: int) -> None:
    node = _owner(graph)
    if node.op == "If":
        node.set_inputs([_filled(node.inputs[0], graph is node.attribute("then_branch"))])
    elif node.op == "Loop":
        trips, going = _filled(node.inputs[0], iterations), node.input(1)
        node.set_inputs(
            [trips, _filled(going, True) if going else node.inputs[1], *node.inputs[2:]]
        )


def _filled(like: Value, number: int) -> Value:
    dtype = dtypes.BOOL if isinstance(number, bool) else dtypes.INT64
    return Value(tensor=Tensor.of(np.full(like.fact.static_shape or (), number), dtype))


def _select_all(node: Node) -> None:
    assert node.graph
    if node.op == "NonMaxSuppression":
        node.set_inputs(node.inputs[:4])  # without its threshold for scores
        return
    shape = node.graph.insert(Node("Shape", node.inputs[-1:]), node).output
    true = node.graph.insert(
        Node("ConstantOfShape", [shape], 1, {"value": Tensor.of([True])}), node
    )
    node.set_inputs([*node.inputs[:-1], true.output])


def _twin_of(site: Site, main: Graph) -> Site | None:
    """The same site in the other model, found by the names of the nodes on the way."""
    if site.graph is None:
        twin = _namesake(site.node, main)
        return Site(twin) if twin else None
    graph = main
    for step in _path(site.graph):
        owner = _owner(step)
        if (twin := _namesake(owner, graph)) is None:
            return None
        graph = twin.attribute(next(k for k, held in owner.attributes.items() if held is step))
    return Site(_owner(graph), graph)


def _namesake(node: Node, graph: Graph) -> Node | None:
    return next((each for each in graph if each.op == node.op and each.label == node.label), None)


def _acts_alike(site: Site, twin: Site | None) -> bool:
    """Whether forcing means the same in both: no branches were swapped, no trips recounted."""
    if twin is None or site.graph is None or twin.graph is None:
        return twin is not None
    for ours, theirs in zip(_path(site.graph), _path(twin.graph), strict=True):
        old, new = _owner(ours), _owner(theirs)
        are_told_apart = len({graph.header.name for graph in old.subgraphs}) > 1
        if are_told_apart and ours.header.name == theirs.header.name:
            continue
        pairs = zip(old.inputs[:2], new.inputs[:2], strict=False)
        if any(
            a.name != b.name and a.fact.known_elements != b.fact.known_elements for a, b in pairs
        ):
            return False
    return True


def _path(graph: Graph) -> list[Graph]:
    return graph.ancestry()[1:]


def _owner(graph: Graph) -> Node:
    assert graph.owner
    return graph.owner


def _graphs_of(node: Node) -> Iterator[Graph]:
    return (graph for inner in node.subgraphs for graph in inner.graphs())
