"""onnx's node cases, as models write them: at a common opset, and with constant parameters."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxfold._graph import Array, attribute_defaults, dtypes, schema
from onnxfold._runtime import RunError, Session
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel
from onnxfold._targets.traits import attribute_trait, traits_of

COMMON_OPSET = 17
# Later forms of an old op are left out: they fail for their opset, and a trait would be blamed.
MEASURED_OPSETS = range(7, 26)


@dataclass(frozen=True)
class Case:
    """A case is one node, whose inputs are constants except at the positions in `computed`."""

    name: str
    node: onnx.NodeProto
    opset: int
    arrays: dict[str, Array]
    outputs: Sequence[Array]
    computed: Collection[int] = (0,)

    @property
    def op(self) -> str:
        return self.node.op_type

    @property
    def positions(self) -> list[int]:
        return [position for position, name in enumerate(self.node.input) if name]

    @property
    def feed(self) -> dict[str, Array]:
        names = (
            self.node.input[position] for position in self.positions if position in self.computed
        )
        return {name: self.arrays[name] for name in names} or {"unused": np.ones(2, np.float32)}

    @property
    def output_names(self) -> list[str]:
        return [name for name in self.node.output if name]

    @cached_property
    def model(self) -> onnx.ModelProto:
        feed, nodes = self.feed, [self.node]
        outputs = list(map(_declared, self.output_names, self.outputs))
        if "unused" in feed:  # few runtimes take a model without inputs
            nodes.append(helper.make_node("Relu", ["unused"], ["used"]))
            outputs.append(_declared("used", feed["unused"]))
        weights = [numpy_helper.from_array(a, n) for n, a in self.arrays.items() if n not in feed]
        graph = helper.make_graph(
            nodes, "case", [*map(_declared, feed, feed.values())], outputs, weights
        )
        versions = {"": COMMON_OPSET, self.node.domain: self.opset}
        opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
        ir_version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=opsets, ir_version=max(ir_version, 7))

    @cached_property
    def traits(self) -> frozenset[str]:
        model = StoredModel(self.model).read()
        Propagator(model).infer_graph(model.graph)
        node = next(iter(model.graph), None)
        defaults = attribute_defaults(self.op, self.opset).items()
        spelled_out = {attribute_trait(name, default) for name, default in defaults}
        meaningless = {trait for trait in spelled_out if trait and "=" in trait}
        return frozenset(traits_of(node) if node and node.op_type == self.op else ()) - meaningless

    def computing(self, *positions: int) -> "Case":
        return replace(self, name=f"{self.name}/computed{positions}", computed=positions)

    def retyped(self, dtype: str) -> "Case | None":
        """Give the first input another type, if onnxruntime can say what to expect then."""
        formals = onnx.defs.get_schema(self.op, self.opset, self.node.domain).inputs
        position = 1 if self.op == "Where" else 0
        old, kind = self.arrays[self.node.input[position]].dtype, formals[position].type_str
        alike = [
            name
            for index, name in enumerate(self.node.input)
            if name and formals[min(index, len(formals) - 1)].type_str == kind
        ]
        arrays = self.arrays | {name: _converted(self.arrays[name], dtype) for name in alike}
        if self.op == "ReduceProd":  # or else the product overflows
            arrays |= {name: arrays[name].clip(-2, 2).astype(dtype) for name in alike}
        changed = replace(self, name=f"{self.name}/{dtype}", arrays=arrays)
        return None if old == dtype else with_outputs(changed)


def with_outputs(case: Case) -> Case | None:
    """Give a case the outputs of onnxruntime, or return None if that cannot run it."""
    outputs = _in_onnxruntime(case)
    return None if outputs is None else replace(case, outputs=outputs)


def node_cases() -> Iterator[Case]:
    """Yield those of onnx's cases that have one node, and only tensors of plain numbers."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        generated = collect_testcases(None)  # type: ignore[arg-type]
    for each in generated:
        assert each.model
        assert each.data_sets
        graph = each.model.graph
        inputs, outputs = (list(map(_as_array, side)) for side in each.data_sets[0])
        is_plain = len(graph.node) == 1 and "_expanded" not in each.name
        if is_plain and all(map(_is_native, (*inputs, *outputs))):
            node = graph.node[0]
            opset = max(e.version for e in each.model.opset_import if e.domain == node.domain)
            arrays = dict(zip((value.name for value in graph.input), inputs, strict=True))
            _spell_out_strides(node)
            case = Case(each.name, node, opset, arrays, outputs)
            case = case if node.domain else _at_common_opset(case)
            if case.opset in MEASURED_OPSETS or schema(case.op, COMMON_OPSET) is None:
                yield case


def _spell_out_strides(node: onnx.NodeProto) -> None:
    """Write the strides as exporters do, or a runtime that needs them would seem to lack much."""
    given = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type.endswith("Pool") and "kernel_shape" in given and "strides" not in given:
        ones = [1] * len(given["kernel_shape"].ints)
        node.attribute.append(helper.make_attribute("strides", ones))


def _at_common_opset(case: Case) -> Case:
    """Move a case to the first opset, from the common one on, in which it means the same."""
    for opset in range(COMMON_OPSET, case.opset):
        found = schema(case.op, opset)
        if found is not None and not found.deprecated:
            older = replace(case, opset=opset)
            same_schema = found is schema(case.op, case.opset)
            if same_schema or _same(_in_onnxruntime(older), case.outputs):
                return older
    return case


def _in_onnxruntime(case: Case) -> list[Array] | None:
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for output in model.graph.output:
        output.ClearField("type")
    try:
        outputs = Session(model.SerializeToString(), threads=1).run(case.feed)
    except RunError:
        return None
    return outputs[: len(case.outputs)]


def _same(outputs: list[Array] | None, expected: Sequence[Array]) -> bool:
    return outputs is not None and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True)
        for a, b in zip(outputs, expected, strict=True)
    )


def _converted(array: Array, dtype: str) -> Array:
    """Convert an array. Integers are spread out, and none is 0, which some ops divide by."""
    if dtype == "bool":
        return np.asarray(array > array.sum() / max(array.size, 1))
    if np.dtype(dtype).kind == "f":
        return np.asarray(array.clip(-1e4, 1e4), dtype)
    numbers = np.rint(np.nan_to_num(array).clip(-1e4, 1e4) * 3)
    return np.where(numbers == 0, 1, numbers).astype(dtype)


def _as_array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic | float | int) else value


def _is_native(value: Any) -> bool:
    return isinstance(value, np.ndarray) and dtypes.from_numpy(value.dtype) in dtypes.NATIVE


def _declared(name: str, array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtypes.from_numpy(array.dtype), array.shape)
