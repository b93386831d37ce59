"""Slices that part one axis between them, as a Split."""

import itertools

from .._graph import Graph, Node, Unknown, Value, replace, static
from .._rewrite.journal import Journal
from .._rules import Edit, run_of
from .catalogue import SIBLING_SLICES


def split_siblings(graph: Graph, edit: Edit, journal: Journal) -> None:
    for inner in list(graph.graphs()):
        families: dict[tuple[Value, int], dict[tuple[int, ...], Node]] = {}
        for node in inner:
            if node.op in ("Slice", "Gather") and node.output.fact.contents is None:
                try:
                    run = run_of(node.output, edit)
                except Unknown:
                    continue
                if run and (span := static((run.start, run.length))) and span[1]:
                    families.setdefault((run.data, run.axis), {}).setdefault(span, node)
        for (_, axis), family in families.items():
            if len(family) > 1:
                _split(family, axis, edit, journal)


def _split(family: dict[tuple[int, ...], Node], axis: int, edit: Edit, journal: Journal) -> None:
    first, spans = next(iter(family.values())), sorted(family)
    data, sizes = first.inputs[0], [length for _, length in spans]
    ends = list(itertools.accumulate(sizes, initial=0))
    if [start for start, _ in spans] != ends[:-1] or ends[-1] != data.fact.dims[axis]:
        return
    if data.tensor is None and journal.admit(SIBLING_SLICES, first):
        edit.anchor = first
        parts = edit.add_many("Split", len(sizes), data, split=sizes, axis=axis)
        for span, part in zip(spans, parts, strict=True):
            replace(family[span], [part])
        edit.discard()
