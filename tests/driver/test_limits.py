"""Hostile graphs come to an end quickly."""

import numpy as np
import onnx
import pytest
from facts import inferred
from helpers import ops, parse

import onnxfold
from onnxfold import ModelError
from onnxfold._base.limits import MAX_NESTING


def simplify(model):
    return onnxfold.simplify(model, verify=False)


def nested_loops(depth):
    """Each level carries a value that grows, so its first guess at a shape is wrong."""
    text = f"out{depth} = Concat<axis = 0>(in{depth}, x)"
    for k in range(depth, 0, -1):
        text = f"""out{k - 1} = Loop(n, "", in{k - 1}) <body = b (int64 i{k}, bool c{k},
            float[?] in{k}) => (bool d{k}, float[?] out{k}) {{ d{k} = Identity(c{k}) {text} }}>"""
    return parse(f"(float[N] in0, float[2] x, int64 n) => (float[?] out0) {{ {text} }}")


def test_nesting_is_taken_up_to_the_limit():
    assert ops(simplify(nested_loops(MAX_NESTING)).model).count("Loop") == MAX_NESTING
    with pytest.raises(ModelError, match=f"more than {MAX_NESTING} deep"):
        simplify(nested_loops(MAX_NESTING + 1))


@pytest.mark.parametrize("size", ["3", "N"])
def test_sizes_that_square_at_every_step_stay_small(size):
    step = "t{0} = Transpose(v{0})  s{0} = Add(v{0}, t{0})  v{1} = Flatten<axis = 0>(s{0}) "
    nodes = "".join(step.format(index, index + 1) for index in range(60))
    model = parse(f"(float[1,{size}] v0) => (float[1,?] v60) {{ {nodes} }}")
    assert len(repr(inferred(model).model.graph.outputs[0].fact)) < 500


def test_a_product_of_many_sums_gets_a_name():
    sizes = ",".join(f"N{axis}" for axis in range(32))
    text = f"(float[{sizes}] x) => (float[1,?] y) {{ p = Pad(x, pads)  y = Flatten<axis = 0>(p) }}"
    fact = inferred(parse(text, pads=np.ones(64, np.int64))).model.graph.outputs[0].fact
    assert fact.dims[1].atom is not None


@pytest.mark.parametrize("shape", [[2**40], [0, 2**62, 2**62]])
def test_a_huge_constant_is_not_made(shape):
    text = f"() => (float[{','.join('?' * len(shape))}] y) {{ y = ConstantOfShape(s) }}"
    assert ops(simplify(parse(text, s=np.array(shape))).model) == ["ConstantOfShape"]


def test_a_constant_of_very_high_rank_is_handled():
    text = "() => (int64 y) { t = Transpose(w)  y = ReduceSum<keepdims = 0>(t) }"
    model = parse(text)
    model.graph.initializer.add(name="w", data_type=7, dims=[1] * 40, int64_data=[5])
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        pytest.skip("numpy 1 has at most 32 axes")
    assert onnx.numpy_helper.to_array(simplify(model).model.graph.initializer[0]) == 5


@pytest.mark.parametrize(
    "node",
    [
        "y, z = Split(x, w)",
        "y = Reshape(x, w)",
        "y = Scan<num_scan_inputs = 1099511627776, body = b (float i) => (float i) {}>(x)",
    ],
)
def test_a_malformed_node_gets_no_shape(node):
    model = parse(f"(float[N] x) => (float[?] y) {{ {node} }}", w=(2,))
    assert inferred(model).model.graph.outputs[0].fact.static_shape is None
