"""Verifying the parts of a model around ops that onnxruntime does not know."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from onnx import AttributeProto, defs

from ..._graph import Model, Node, Value, dtypes, node_proto, schema
from ..._report.results import Verification
from ..._runtime import RunError
from ..._shapes import SHAPE_RULES, declared_dims
from ..inputs.samples import Fallback, Sample, Sampler
from ..running.copies import by_name, cut
from ..running.runnable import Runnable
from .reference import Reference
from .tolerances import Tolerance
from .verdict import Judge

_SHAPES = ((2, 5), (2, 4), (4,), (2, 4, 8), (1, 3, 16, 16), (1, 16, 16, 3), (2, 4, 8, 8), ())
_MAX_GUESSED_ELEMENTS = 2**24


def unknown_ops(model: Model) -> list[str]:
    return list(dict.fromkeys(node.op_type for node in model.graph.walk() if not _is_known(node)))


def check_around_unknown_ops(
    original: Runnable, candidate: Model, sampler: Sampler, tolerance: Tolerance
) -> Verification:
    """Compare what comes before the unknown ops, and then all, with guesses for their results."""
    old, new = _KnownPart(original.model), _KnownPart(candidate)
    ops, advice = _obstacle(original.model)
    if not new.calls <= old.calls:
        return Verification("not verified", f"The two models differ in {ops}. {advice}")
    # What one unknown node gives straight to another, or to an output, needs no run.
    passed_on = {end for end, _ in old.passed_on.items() & new.passed_on.items()}
    early = sorted(old.early_ends & new.early_ends)
    gone = {end for end, result in old.passed_on.items() if result not in new.results}
    shared = sorted((old.ends.keys() & new.ends.keys()) - passed_on - gone)
    stages: list[tuple[list[str], dict[str, int]]] = [(early, {})] if early else []
    types = old.guessed_types(shared)
    if shared != early and new.guessed_types(shared).keys() <= types.keys():
        stages.append((shared, types))
    reference, found, covered = None, None, passed_on
    for names, guessed in stages:
        first, second = (original.with_model(each.model(names, guessed)) for each in (old, new))
        planned, fallbacks = sampler.planned, sampler.fallbacks()
        if guessed:
            planned, fallbacks = [], old.guesses(guessed, sampler, reference)
        try:
            reference = Reference(first, planned, fallbacks)
        except RunError:
            continue
        judged = Judge(reference, tolerance).verdict_on(second)
        if judged.verdict == "differs":
            return judged
        if judged.verdict == "verified":
            found, covered = judged, passed_on.union(names)
    if found is None or not old.nodes:
        return Verification("not verified", f"No part could be run without {ops}. {advice}")
    if old.has_gaps or not covered.issuperset(new.ends):
        reason = f"Some parts around {ops} agree, but others could not be run. {advice}"
        return replace(found, verdict="not verified", reason=reason)
    return replace(found, reason=f"The parts around {ops} agree. {advice}")


class _KnownPart:
    """A model without its unknown nodes. A Loop or an If that holds one is left out whole.

    What those nodes read is among the `ends`, like the outputs, and what they give is `results`.
    Both go by names that a model and its simplification share.
    """

    def __init__(self, model: Model) -> None:
        self._model, graph = model, model.graph
        self.nodes = {node for node in graph if all(map(_is_known, node.walk()))}
        unknown = [node for node in graph if node not in self.nodes]
        self.has_gaps = any(node.subgraphs for node in unknown)  # known nodes are left out too
        self.calls: set[tuple[int, bytes]] = set()
        self.results: dict[str, Value] = {}
        self.ends = by_name(graph.outputs)
        for node in unknown:
            if node.is_standard:  # rewrites may reorder its inputs and outputs
                self.results |= {f"{value.name}:given": value for value in node.outputs}
                continue
            self.calls.add((node.serial, _signature(node)))
            self.results |= {f"{node.serial}:out{i}": v for i, v in enumerate(node.outputs)}
            self.ends |= {
                f"{node.serial}:in{i}": v for i, v in enumerate(node.inputs) if not v.absent
            }
        names = {value: name for name, value in self.results.items()}
        self.passed_on = {end: names[value] for end, value in self.ends.items() if value in names}
        late = set(names)
        for node in graph:  # in order, as no walk leads out of a subgraph that reads a result
            if not late.isdisjoint(node.reads()):
                late.update(node.outputs)
        self.early_ends = {name for name, value in self.ends.items() if value not in late}

    def model(self, ends: Collection[str], types: Mapping[str, int]) -> Model:
        """Return a model that gives these ends. It also takes the results named in `types`."""
        results = {name: self.results.get(name) or Value(name) for name in types}
        model = cut(self._model, {name: self.ends[name] for name in ends}, results)
        for value in model.inputs:
            if value.name in types and value.declared and value.fact.container is None:
                value.declared.tensor_type.elem_type = types[value.name]
        return model

    def guessed_types(self, ends: Collection[str]) -> dict[str, int]:
        """Give a type to each result that a known node reads, or that is one of these ends."""
        read = {value for node in self.nodes for value in node.reads()}
        read.update(self.ends[name] for name in ends)
        return {name: _likely_type(value) for name, value in self.results.items() if value in read}

    def guesses(
        self, types: Mapping[str, int], sampler: Sampler, before: Reference | None
    ) -> Iterator[Fallback]:
        """A result may have its declared shape, that of an input of its node, or a common one."""
        known = before.examples[0] if before else sampler.planned[0]
        seen = dict(zip(before.names, before.examples[0].outputs, strict=True)) if before else {}
        random = np.random.default_rng(0)
        for guess in ("declared", "in0", "in1", *_SHAPES):
            feed = dict(known.feed)
            for name, dtype in types.items():
                shape = self._shape(name, guess, seen) if isinstance(guess, str) else guess
                feed[name] = np.asarray(random.uniform(-1, 1, shape)).astype(dtypes.to_numpy(dtype))
            yield Fallback(partial(Sample, feed, known.label))

    def _shape(self, name: str, guess: str, seen: Mapping[str, Any]) -> tuple[int, ...]:
        if guess == "declared" and (declared := declared_dims(self.results[name])) is not None:
            shape = tuple(size if isinstance(size, int) else 2 for size in declared)
            if np.prod(shape, dtype=float) < _MAX_GUESSED_ELEMENTS:
                return shape
        return tuple(getattr(seen.get(f"{name.partition(':')[0]}:{guess}"), "shape", ()))


def _is_known(node: Node) -> bool:
    """The other ops that have shape rules are onnxruntime's own, whose results need no guess."""
    return node.is_standard or node.op in SHAPE_RULES


def _signature(node: Node) -> bytes:
    attributes = sorted(each.SerializeToString() for each in node_proto(node, [], []).attribute)
    return b"".join([node.op.encode(), *attributes])


def _likely_type(value: Value) -> int:
    is_index = any(node.op == "Gather" and node.inputs[1] is value for node in value.users)
    return value.fact.dtype or (dtypes.INT64 if is_index else dtypes.FLOAT)


def _obstacle(model: Model) -> tuple[str, str]:
    """Say what keeps the whole model from running, and what to do about it."""
    for node in model.graph.walk():
        claims_to_be_standard = not node.is_standard and node.domain in ("", "ai.onnx")
        if claims_to_be_standard and (found := schema(node.op_type, model.opset)):
            defect = f"In opset {model.opset}, {node} {_defect(node, found)}."
            return "the malformed nodes", f"{defect} Correct it, or export the model again."
    advice = "Load their kernels as custom ops to verify the whole."
    return f"the unknown ops ({', '.join(unknown_ops(model))})", advice


def _defect(node: Node, found: defs.OpSchema) -> str:
    known = found.attributes
    if surplus := [name for name in node.attributes if name not in known]:
        return f"may not have the attribute '{surplus[0]}'"
    if missing := [name for name in known if known[name].required and name not in node.attributes]:
        return f"lacks the attribute '{missing[0]}'"
    for given in node_proto(node, [], []).attribute:
        if given.type != (wanted := int(cast("int", known[given.name].type))):
            kind = AttributeProto.AttributeType.Name(wanted).lower()
            return f"must have its attribute '{given.name}' as {kind}"
    if not found.min_input <= len(node.inputs) <= found.max_input:
        return f"may not have {len(node.inputs)} inputs"
    if not found.min_output <= len(node.outputs) <= found.max_output:
        return f"may not have {len(node.outputs)} outputs"
    return "leaves out an input or an output that it must have"
