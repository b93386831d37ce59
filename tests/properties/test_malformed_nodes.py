"""onnx's node test cases, each damaged in one way, give a result or a clear error."""

import os
import random
from contextlib import suppress

import numpy as np
import onnx
import pytest
from node_cases import all_cases, variant
from old_versions import IS_OLD
from onnx import AttributeProto, TensorProto, defs, helper, numpy_helper

import onnxfold
from onnxfold._rewrite import mistakes

COUNT = 20_000 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 400
TARGETS = ("tensorrt", "openvino", "opencv", "opencv4", "ncnn", "mnn", "tract", "tvm")
NUMBERS = (0, -1, 1, 2, 5, -7, 100)
TYPES = (TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING)


def drop_attribute(node, graph, draw):
    if node.attribute:
        del node.attribute[draw.randrange(len(node.attribute))]


def garble_attribute(node, graph, draw):
    """Any attribute of the op gets a value of the right kind, which need not make sense."""
    known = defs.get_schema(node.op_type, node.domain).attributes
    numbers = draw.choices(NUMBERS, k=draw.choice((0, 1, 1, 2, 3, 4, 7)))
    values = {
        AttributeProto.INT: draw.choice(NUMBERS),
        AttributeProto.INTS: numbers,
        AttributeProto.FLOAT: draw.choice((0.0, -1.0, np.nan, np.inf)),
        AttributeProto.FLOATS: list(map(float, numbers)),
        AttributeProto.STRING: draw.choice(("", "odd", "ij,->k", "...->...,")),
        AttributeProto.STRINGS: ["odd"] * len(numbers),
        AttributeProto.TENSOR: numpy_helper.from_array(np.array(numbers, np.int64)),
    }
    if names := sorted(name for name in known if int(known[name].type) in values):
        name = draw.choice(names)
        others = [each for each in node.attribute if each.name != name]
        kind = int(known[name].type)
        del node.attribute[:]
        node.attribute.extend([*others, helper.make_attribute(name, values[kind], attr_type=kind)])


def change_input(node, graph, draw):
    """An input gets another rank, size or type."""
    if not (tensors := [v.type.tensor_type for v in graph.input if v.type.HasField("tensor_type")]):
        return
    tensor = draw.choice(tensors)
    dims, change = tensor.shape.dim, draw.randrange(6)
    if change == 0:
        tensor.elem_type = draw.choice(TYPES)
    elif change == 1:
        tensor.ClearField("shape")
    elif change == 2 and dims:
        del dims[draw.randrange(len(dims)) :]
    elif change == 3 and dims:
        draw.choice(dims).dim_value = draw.choice((1, 2, 7))
    else:
        dims.add().dim_value = draw.choice((1, 2))


def change_constant(node, graph, draw):
    """A constant, such as an axis, gets other elements, another shape or another type."""
    if constants := [t for t in graph.initializer if t.data_type != TensorProto.STRING]:
        tensor = draw.choice(constants)
        shape, dtype = tuple(tensor.dims), numpy_helper.to_array(tensor).dtype
        shape = draw.choice((shape, shape, shape, shape[1:], (*shape, 2), (0,), (), (3,)))
        numbers = np.resize(draw.choices(NUMBERS, k=5), shape)
        array = numbers.astype(draw.choice((dtype, dtype, dtype, np.float32, np.int64)))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def drop_input(node, graph, draw):
    if node.input and draw.random() < 0.5:
        node.input[draw.randrange(len(node.input))] = ""
    elif node.input:
        del node.input[draw.randrange(len(node.input))]


def add_input_or_output(node, graph, draw):
    if node.input and draw.random() < 0.5:
        node.input.append(draw.choice(node.input))
    else:
        node.output.append("extra")


DAMAGES = (drop_attribute, drop_input, add_input_or_output)
DAMAGES += (garble_attribute, change_input, change_constant) * 3


def damaged(seed, cases_by_op):
    """A damaged model, and options for it."""
    draw = random.Random(seed)
    case = draw.choice(draw.choice(cases_by_op))
    constant = draw.choice((slice(0), slice(1, None), slice(1, None), slice(None)))
    model = variant(case, symbolic=draw.random() < 0.3, constant=constant)
    draw.choice(DAMAGES)(draw.choice(model.graph.node), model.graph, draw)
    options = {"verify": draw.random() < 0.05}
    if draw.random() < 0.6:
        options["target"] = draw.choice(TARGETS)
    if draw.random() < 0.4:
        options["opset"] = draw.choice((7, 9, 11, 13, 17, 23))
    return model, options


def cases_by_op():
    by_op = {}
    for case in all_cases():
        if "_expanded" not in case.name and case.model.ByteSize() < 10_000:
            by_op.setdefault(case.model.graph.node[-1].op_type, []).append(case)
    return [by_op[op] for op in sorted(by_op)]


def test_a_damaged_node_gives_a_result_or_a_clear_error(monkeypatch):
    monkeypatch.setattr(mistakes, "STRICT", False)  # as for users
    cases, written = cases_by_op(), 0
    for seed in range(COUNT):
        model, options = damaged(seed, cases)
        with suppress(onnxfold.OnnxfoldError):
            written += bool(onnxfold.simplify(model, **options).model.graph.output)
    assert written > COUNT / 2


@pytest.mark.parametrize("options", [{}, {"target": "tensorrt"}, {"opset": 11}])
def test_a_node_without_any_attribute_gives_a_result_or_a_clear_error(monkeypatch, options):
    monkeypatch.setattr(mistakes, "STRICT", False)
    tried = written = 0
    for case, *_ in cases_by_op():
        node = case.model.graph.node[-1]
        attributes = onnx.defs.get_schema(node.op_type, domain=node.domain).attributes
        if any(attribute.required for attribute in attributes.values()):
            model = variant(case, symbolic=False, constant=slice(0))
            model.graph.node[-1].ClearField("attribute")
            tried += 1
            with suppress(onnxfold.OnnxfoldError):
                written += bool(onnxfold.simplify(model, verify=False, **options).model.graph.node)
    assert tried > (15 if IS_OLD else 20)
    assert written
