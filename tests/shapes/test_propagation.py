"""Sizes that it is tempting, and wrong, to take for granted."""

import numpy as np
import onnx
import pytest
from facts import assert_true_facts, inferred
from helpers import checked, dims, ops, parse, random_feed, run

from onnxfold._dims import Source, source_of

CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3},
    int64 first = {0}, float half = {0.5}>"""


def zeros(**shapes):
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def test_a_cache_that_is_reshaped_before_its_concat_may_be_empty():
    text = f"""(float[B,P,H,2] past, float[B,S,W] new) => (float[?,?,?] y) {CONSTANTS} {{
        b = Shape<end = 2>(past)  h = Shape<start = 2, end = 3>(past)  w = Mul(h, two)
        t = Concat<axis = 0>(b, w)  f = Reshape(past, t)  y = Concat<axis = 1>(f, new) }}"""
    checked(parse(text), [zeros(past=(2, length, 3, 2), new=(2, 1, 6)) for length in (0, 2)])


@pytest.mark.parametrize(
    ("nodes", "grown"),
    [
        ("v = Identity(x)", "B"),
        ("v = Transpose<perm = [1, 0, 2]>(x)", "A"),
        ("m = Mul(half, x)  t = Transpose<perm = [0, 2, 1]>(m)  v = Cast<to = 1>(t)", "C"),
        ("v = Unsqueeze(x, zero)", "A"),
        ("v = Squeeze(x, one)", "C"),
        ("v = Gather(x, first)", "C"),
        ("v = Flatten(x)", "ABC"),
        ("v = MatMul(x, x)", ""),
    ],
)
def test_the_axis_of_a_cache_is_followed_to_its_concat(nodes, grown):
    text = f"(float[A,B,C] x) => (y) {CONSTANTS} {{ {nodes}  y = Concat<axis = 1>(v, v) }}"
    sizes = inferred(parse(text)).model.inputs[0].fact.dims
    assert "".join(str(s) for s in sizes if source_of([s]) == Source.CACHE_SIZES) == grown


@pytest.mark.parametrize(
    "cut",
    [
        "h = Div(n, two)  c = Slice(x, zero, h, zero)",
        "h = Sub(n, two)  c = Slice(x, one, h, zero)",
        "h = Div(n, two)  t = Concat<axis = 0>(h, one, one)  c = Tile(x, t)",
        "h = Div(n, two)  r = Sub(n, h)  p = Concat<axis = 0>(h, r)  c, rest = Split(x, p)",
    ],
)
def test_a_part_of_an_input_may_be_empty(cut):
    text = f"""(float[N,1,B] x) => (float[?,B,1] y) {CONSTANTS} {{
        n = Shape<end = 1>(x)  {cut}  a = Squeeze(c, one)  y = Unsqueeze(a, two) }}"""
    checked(parse(text), [zeros(x=(count, 1, 3)) for count in (1, 2, 3, 4)])


@pytest.mark.parametrize("divisor", ["three", "huge"])
def test_data_is_no_size_and_may_overflow(divisor):
    text = f"""(int64[1] a) => (int64[1] y) {CONSTANTS} {{
        m = Max(a, zero)  d = Div(m, two)  p = Add(d, one)  y = Div(p, {divisor}) }}"""
    model = parse(text, huge=np.int64([2**62]))
    checked(model, [{"a": np.int64([number])} for number in (10, 2**63 - 1)])


def assert_derived(model):
    model.graph.ClearField("output")
    names = model.graph.node[-1].output
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    facts, feed = inferred(model), random_feed(model, (2, 3, 5, 4))
    assert assert_true_facts(facts, feed, run(model, **feed))
    assert all(v.fact.dtype and "?" not in repr(v.fact) for v in facts.model.graph.outputs)


@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [
        ("float[B,4,S,2] q, float[B,2,L,2] k, float[B,2,L,6] v", ""),
        (
            "float[B,S,8] q, float[B,L,4] k, float[B,L,12] v",
            "<q_num_heads = 4, kv_num_heads = 2>",
        ),
    ],
)
def test_attention_counts_its_past(inputs, attributes):
    text = f"""({inputs}, float[B,2,P,2] keys, float[B,2,P,6] values) => (y) {{
        y, a, b, scores = Attention{attributes}(q, k, v, "", keys, values) }}"""
    assert_derived(parse(text, 23))


@pytest.mark.parametrize(
    "node",
    [
        "y = RMSNormalization(x, gain)",
        "y = GroupNormalization<num_groups = 2>(x, gain, gain)",
        "y, scale, zero = DynamicQuantizeLinear(x)",
        "q, s, z = DynamicQuantizeLinear(x)  y = QLinearMatMul(q, s, z, matrix, s, z, s, z)",
        "q, s, z = DynamicQuantizeLinear(x)  y = QLinearConv(q, s, z, kernel, s, z, s, z)",
    ],
)
def test_layers_keep_their_sizes(node):
    weights = {"matrix": np.ones((4, 3), np.uint8), "kernel": np.ones((5, 4, 2), np.uint8)}
    assert_derived(parse(f"(float[N,4,4] x) => (y) {{ {node} }}", 23, gain=(4,), **weights))


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller", "stretch"])
@pytest.mark.parametrize("axes", [[1, 2], [2, 1], [-2, -1], [-1, 1]])
def test_resize_in_proportion(policy, axes):
    text = f"""(float[N,4,6] x) => (y) <int64[2] sizes = {{7, 9}}> {{
        y = Resize<axes = {axes}, keep_aspect_ratio_policy = "{policy}">(x, "", "", sizes) }}"""
    model = parse(text, 19)
    if min(axes) >= 0:
        assert_derived(model)
    feed = random_feed(model, (2,))
    assert assert_true_facts(inferred(model), feed, run(model, **feed))


@pytest.mark.parametrize("indices", [[1], [2, 0, 7]])
@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot_of_sizes(indices, axis):
    text = f"""(float[N,M] x) => (y) <int64 depth = {{3}}> {{
        sizes = Shape(x)  y = OneHot<axis = {axis}>(indices, depth, sizes) }}"""
    model = parse(text, indices=np.int64(indices))
    feed = random_feed(model, (2, 5))
    assert assert_true_facts(inferred(model), feed, run(model, **feed)) == 2 + 3 * len(indices)


def test_repeat_interleave_keeps_its_sizes():
    text = f"""(float[1,1,4] x, float[N] p) => (float[?,?] y) {CONSTANTS} {{
        n = Shape(p)  pair = Concat<axis = 0>(one, n)  hot = OneHot(one, three, pair)
        repeats = Squeeze(hot, zero)  t = Tile(x, repeats)  y = Flatten<axis = 2>(t) }}"""
    model = checked(parse(text)).model
    assert dims(model.graph.output[0]) == ["N", 4]
    assert "OneHot" not in ops(model)


# Forms that onnx's node cases leave out.
LEFT_TO_ONNX = [
    "y = RandomNormal<shape = [2, 3]>()",
    "y = RandomUniform<shape = [0, 3]>()",
    "f = Flatten(x)  y = Multinomial<sample_size = 5>(f)",
    "s = SplitToSequence(x)  y = SequenceLength(s)",
    """i = Cast<to = 7>(x)
        y = ai.onnx.ml.CategoryMapper<cats_int64s = [0], cats_strings = ["a"]>(i)""",
    "y = CenterCropPad<axes = [-1, 0]>(x, pair)",
    "y, a, b, c = Unique<axis = -1>(x)",
    "c = Unsqueeze(x, three)  y = DFT<axis = -2, onesided = 1>(c)",
    "c = Unsqueeze(x, three)  y = DFT<axis = 1, onesided = 1>(c, length)",
    """p, i = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1]>(x)
        y = MaxUnpool<kernel_shape = [2], strides = [2], pads = [0, 0]>(p, i)""",
    "y = Col2Im<strides = [1]>(x, five, two)",
    "y, mean, spread = LayerNormalization<axis = -2>(x, gain)",
]


@pytest.mark.parametrize("nodes", LEFT_TO_ONNX)
@pytest.mark.parametrize("shape", ["N,4,4", "2,M,4", "2,4,K", "N,M,K"])
def test_sizes_that_are_left_to_onnx_hold(nodes, shape):
    weights = {"pair": np.int64([3, 5]), "five": np.int64([5]), "length": np.int64(6)}
    model = parse(f"(float[{shape}] x) => () {CONSTANTS} {{ {nodes} }}", 19, gain=(4, 4), **weights)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in model.graph.node[-1].output)
    feed, facts = {"x": np.ones((2, 4, 4), np.float32)}, inferred(model)
    assert_true_facts(facts, feed, run(model, **feed))
    assert facts.model.graph.outputs[0].fact.dtype


def test_sizes_of_an_untested_op_are_not_believed(monkeypatch):
    model = parse("(float[N,3,3] x) => (y) { y = Det(x) }")
    assert repr(inferred(model).model.graph.outputs[0].fact) == "float32[N]"
    monkeypatch.setattr("onnxfold._shapes.propagation.SIZED_BY_ONNX", ())
    assert repr(inferred(model).model.graph.outputs[0].fact) == "float32[?1]"


@pytest.mark.parametrize(
    ("bounds", "left"),
    [
        ("0.5, 4.0, 1.0", []),
        ("0.0, 1.0, 0.1", []),
        ("4.5, 0.5, -1.0", []),
        ("0.0, 0.3, 0.1", ["Range"]),
    ],
)
def test_a_constant_range_of_floats_folds_unless_rounding_decides_its_length(bounds, left):
    assert ops(checked(parse(f"() => (float[?] y) {{ y = Range({bounds}) }}")).model) == left


def test_a_negative_float_times_zero_keeps_its_sign():
    body = "s = Shape(x) f = Cast<to = 1>(s) n = Sub(0.0, f) z = Mul(n, 0.0) y = Reciprocal(z)"
    result = checked(parse(f"(float[N] x) => (float[1] y) {{ {body} }}"), max_dim=9)
    assert run(result.model, x=np.ones(2, np.float32))[0] == -np.inf


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_a_convolution_takes_an_input_of_unknown_rank(op):
    text = f"(float[N,2,L] x) => (float[?,?,?] y) {{ h = Squeeze(x)  y = {op}(h, kernel) }}"
    checked(parse(text, kernel=(2, 2, 1)), [{"x": np.ones((3, 2, 4), np.float32)}])
