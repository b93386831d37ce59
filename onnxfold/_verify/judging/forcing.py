"""Checking what no input reached, by forcing both models into it.

A branch or a Loop is forced in a copy of its node, which reads the true outer values. A selection
is made to select everything.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._graph import Graph, Model, Node, Tensor, Value, copy_node, dtypes
from ..._report.results import Verification
from ..._rewrite.builder import Builder
from ..._runtime import RunError
from ..inputs.samples import Sample
from ..running.copies import copied, cut
from ..running.coverage import ITERATIONS, Site
from .reference import Reference
from .tolerances import Tolerance
from .verdict import Judge

_MAX_ATTEMPTS = 6


class Findings(NamedTuple):
    checked: list[Site]
    difference: Verification | None = None
    shows_outputs: bool = False  # with the selections forced, the outputs varied and agreed


def check_forced(
    reference: Reference, candidate: Model, sites: Sequence[Site], tolerance: Tolerance
) -> Findings:
    """Force all sites at once if that runs and agrees, and otherwise ever smaller groups."""
    twins = {site: _twin_of(site, candidate.graph) for site in sites}
    # Selections may have been merged, so they are only ever forced together.
    selections = [site for site in sites if site.graph is None]
    units = [[site] for site in sites if site.graph and twins[site]]
    if any(twins[site] for site in selections):
        units.append(selections)
    checked, shows_outputs, attempts = list[Site](), False, 0
    pending = [units] if units else []
    suspects: list[list[list[Site]]] = []  # a difference is followed to its end, however far
    while suspects or (pending and attempts < _MAX_ATTEMPTS):
        if suspects:
            group = suspects.pop(0)
        else:
            group, attempts = pending.pop(0), attempts + 1
        forced = {site: twins[site] for unit in group for site in unit}
        compare = partial(_compare, reference, candidate, forced, tolerance)
        found = compare(ITERATIONS)
        if found is None and any(site.node.op == "Loop" for site in forced):
            found = compare(ITERATIONS - 1)  # what the body indexes may be too short
        differs = found is not None and found.verdict == "differs"
        if found and found.outputs and all(output.agrees for output in found.outputs):
            # A branch may well give constants, but a selection is forced so that outputs vary.
            varied = found.verdict == "verified"
            checked += [site for site in forced if site.graph or varied]
            shows_outputs |= varied and group == [selections]
        elif len(group) > 1:
            halves = group[: len(group) // 2], group[len(group) // 2 :]
            (suspects if differs else pending).extend(halves)
        elif found and differs and all(map(_acts_alike, forced, forced.values())):
            reason = f"No input reached {group[0][0]}, which differs when forced: {found.reason}"
            return Findings(checked, Verification("differs", reason, found.runs))
    return Findings(checked, None, shows_outputs)


def _compare(
    reference: Reference,
    candidate: Model,
    twins: Mapping[Site, Site | None],
    tolerance: Tolerance,
    iterations: int,
) -> Verification | None:
    """Return None if the original does not run when it is forced so."""
    original = reference.original
    old, old_ends = _forced(original.model, list(twins), iterations)
    new, new_ends = _forced(candidate, list(twins.values()), iterations)
    names = [name for name in old_ends if name in new_ends]
    if not names:
        return None
    first = original.with_model(cut(old, {name: old_ends[name] for name in names}))
    second = original.with_model(cut(new, {name: new_ends[name] for name in names}))
    samples = [Sample(example.feed, example.label) for example in reference.examples]
    with closing(second), suppress(RunError):
        second.preload()
        return Judge(Reference(first, samples), tolerance).verdict_on(second)
    return None


def _forced(
    model: Model, sites: Sequence[Site | None], iterations: int
) -> tuple[Model, dict[str, Value]]:
    """Return a copy, and the values in which the sites show, by names that both models share."""
    copy, ends = copied(model), dict[str, Value]()
    copies = dict(zip(model.graph, copy.graph, strict=False))
    for number, site in enumerate(sites, 1):
        if site is None:
            continue
        if site.graph is None:
            _select_all(copies[site.node], model.opset)
            pairs = zip(model.graph.outputs, copy.graph.outputs, strict=True)
            ends |= {old.name: new for old, new in pairs}
            continue
        path = _path_to(site.graph)
        top = path[0][0]
        twin = copy.graph.insert(copy_node(copies[top], {}))
        owners = ((node for node in each.walk() if node.subgraphs) for each in (top, twin))
        twins = dict(zip(*owners, strict=True))
        for node, attribute in path:
            _enter(twins[node], attribute, iterations)
        pairs = zip(top.outputs, twin.outputs, strict=True)
        ends |= {f"{old.name} ({number})": new for old, new in pairs if not old.absent}
    return copy, ends


def _enter(node: Node, attribute: str, iterations: int) -> None:
    """Make a node run the subgraph in this attribute."""

    def filled(like: Value, number: int, dtype: int) -> Value:
        return Value(tensor=Tensor.of(np.full(like.fact.static_shape or (), number), dtype))

    if node.op == "If":
        node.set_inputs([filled(node.inputs[0], attribute == "then_branch", dtypes.BOOL)])
    elif node.op == "Loop":
        limit, condition, *states = node.inputs
        condition = condition if condition.absent else filled(condition, True, dtypes.BOOL)
        node.set_inputs([filled(limit, iterations, dtypes.INT64), condition, *states])


def _select_all(node: Node, opset: int) -> None:
    if node.op == "NonMaxSuppression":
        node.set_inputs(node.inputs[:4])  # without its threshold for scores
        return
    b = Builder(node, opset)
    everywhere = b.ConstantOfShape(b.Shape(node.inputs[-1]), value=Tensor.of([True]))
    node.set_inputs([*node.inputs[:-1], everywhere])


def _twin_of(site: Site, graph: Graph) -> Site | None:
    """Find the same site in the other model, by the names of the nodes on the way."""
    if site.graph is None:
        twin = _same_name(site.node, graph)
        return Site(twin) if twin else None
    found = None
    for node, attribute in _path_to(site.graph):
        if (twin := _same_name(node, graph)) is None:
            return None
        found = Site(twin, graph := twin.attribute(attribute))
    return found


def _same_name(node: Node, graph: Graph) -> Node | None:
    return next((each for each in graph if each.op == node.op and each.label == node.label), None)


def _acts_alike(site: Site, twin: Site | None) -> bool:
    """Say whether forcing means the same in both: no swapped branches, no recounted iterations."""
    if twin is None or site.graph is None or twin.graph is None:
        return twin is not None
    for (old, side), (new, _) in zip(_path_to(site.graph), _path_to(twin.graph), strict=True):
        are_told_apart = len({graph.header.name for graph in old.subgraphs}) > 1
        if are_told_apart and old.attribute(side).header.name == new.attribute(side).header.name:
            continue
        for a, b in zip(old.inputs[:2], new.inputs[:2], strict=False):
            if a.name != b.name and a.fact.known_elements != b.fact.known_elements:
                return False
    return True


def _path_to(graph: Graph) -> list[tuple[Node, str]]:
    """List the nodes that hold a subgraph, the outermost first, each with its attribute's name."""
    if graph.owner is None or graph.parent is None:
        return []
    attribute = next(name for name, held in graph.owner.attributes.items() if held is graph)
    return [*_path_to(graph.parent), (graph.owner, attribute)]
