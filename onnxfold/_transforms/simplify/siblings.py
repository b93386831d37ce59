"""Slices that part one axis between them, as a Split."""

import itertools

from ..._graph import Node, Unknown, Value, static
from ..._rewrite.gate import Gate
from ..passes import SIBLING_SLICES
from .slices import run_of


def split_siblings(gate: Gate) -> None:
    for inner in list(gate.model.graph.graphs()):
        families: dict[tuple[Value, int], dict[tuple[int, ...], Node]] = {}
        for node in inner:
            if node.op in ("Slice", "Gather") and node.output.fact.known_elements is None:
                try:
                    run = run_of(gate.patch(node), node.output)
                except Unknown:
                    continue
                if run and (span := static((run.start, run.length))) and span[1]:
                    families.setdefault((run.data, run.axis), {}).setdefault(span, node)
        for (_, axis), family in families.items():
            if len(family) > 1:
                _split(family, axis, gate)


def _split(family: dict[tuple[int, ...], Node], axis: int, gate: Gate) -> None:
    first, spans = next(iter(family.values())), sorted(family)
    data, sizes = first.inputs[0], [length for _, length in spans]
    ends = list(itertools.accumulate(sizes, initial=0))
    if [start for start, _ in spans] != ends[:-1] or ends[-1] != data.fact.dims[axis]:
        return
    if data.tensor is None:
        patch = gate.patch(first)
        parts = patch.add_many("Split", len(sizes), data, split=sizes, axis=axis)
        for span, part in zip(spans, parts, strict=True):
            patch.replace(family[span], [part])
        gate.commit(SIBLING_SLICES, patch)
