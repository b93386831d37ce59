"""Where a lowering must stop or take another way, even if its result would be legal."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import random_feed
from rows import FIELDS, branches, model_of, row, spelled
from rule_checks import Example, keeps, lowers

from onnxfold._graph import dtypes

X, TOKENS = "float[2,4] x", "float[1,2,4] x"
HEADS = "float[1,1,2,4] x, float[1,1,4,4] k"
ZEROS = {"o": np.uint8(9), "p": np.uint8(3)}
INFINITY = {"shut": np.float32(-np.inf)}
# Whatever a rule writes is legal, so only its own guards can stop it.
AS_GIVEN = {"illegal": lambda node: any(value.name == "y" for value in node.outputs)}


def fed(inputs, **given):
    feed = random_feed(model_of(inputs, "y = Identity(x)"), (3, 2))
    return [feed | {name: np.asarray(each) for name, each in given.items()}]


def given(rule, inputs, body, opset=17, weights=None, feed=None, **options):
    """A row that runs with some of its inputs given."""
    return row(rule, inputs, body, opset, weights, feeds=fed(inputs, **feed), **options)


def loop(state, start, body, outputs, condition='""'):
    return f"""Loop(n, {condition}, {start}) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


def reads_or_makes_booleans(node):
    return any(value.fact.dtype == dtypes.BOOL for value in (*node.inputs, *node.outputs))


def reads_a_constant(node):
    return any(value.tensor is not None for value in node.inputs)


def is_the_only_loop(node):
    """Like AS_GIVEN, for the rules that put a copy of a Loop beside it."""
    return node.op == "Loop" and sum(other.op == "Loop" for other in node.graph) == 1


def appends(node):
    joins = (inner for inner in node.walk() if inner.op == "Concat")
    return node.op == "Loop" and any(join.inputs[0] in join.graph.inputs for join in joins)


def untaken(inputs, work, opset=17, **weights):
    """The work gives w, in the branch that is not taken."""
    choice = branches(f"{work} t = ReduceSum<keepdims = 0>(w)", "t = Cast<to = 1>(c)")
    body = f"y = If(c) {choice}"
    return given("run-both-branches", f"{inputs}, bool c", body, opset, weights, {"c": False})


SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")
TWO_TRIPS = {"n": 2}
LONGER_ITEMS = "e = Unsqueeze(i, [0]) item = Slice(x, [0], e) next = SequenceInsert(s, item)"
DOUBLING = " ".join(f"a{i + 1} = Concat<axis = 0>(a{i}, a{i})" for i in range(8))
RNN = {"w": (1, 2, 2), "r": (1, 2, 2)}
UNLIKE = 'direction = "bidirectional", activations = ["Tanh", "LeakyRelu"]'

# fmt: off
NEAR_MISSES = [
    row("pad-then-trim", X, "y = Pad(x, [0,1,0,1])", **AS_GIVEN),
    given("trace-back-varying-sizes", f"{X}, int64 n", "y = " + loop(*SQUARING), feed=TWO_TRIPS, illegal=is_the_only_loop),
    given("stack-growing-state", f"{X}, int64 n", "y = " + loop(*SQUARING), feed=TWO_TRIPS, illegal=is_the_only_loop),
    given("spell-out-condition", f"{X}, int64 n, bool c", "y = " + loop(*SQUARING, "c"), feed={"n": 2, "c": False}, illegal=is_the_only_loop),
    row("guard-rows-before-softmax", X, "p = Sqrt(x) n = IsNaN(p) y = Where(n, #0.0, p)"),
    row("guard-rows-before-softmax", f"{X}, float[2,4] k", "p = Softmax(x) m = ReduceMax<axes = [1]>(k) n = Equal(m, shut) y = Where(n, #0.0, p)", 17, INFINITY),
    given("cast-at-source", "double[2] x, double[2] k", "g = Greater(x, k) y = Cast<to = 1>(g)", feed={"x": [1 + 1e-12, 0], "k": [1.0, 1.0]}, illegal=reads_or_makes_booleans),
    row("cast-by-table", "float16[2,4] x", "y = Cast<to = 1>(x)"),
    row("steps-as-gather", "float[N] x", "y = Slice(x, [1], [END])"),
    given("reshape-without-allowzero", f"{X}, int64[3] s", "y = Reshape(x, s)", feed={"s": [0, 2, 2]}, **AS_GIVEN),
    given("measure-sequence", f"{X}, int64 n", "none = SequenceEmpty() all = " + loop("seq(float) s", "none", LONGER_ITEMS, "seq(float) next") + " y = SequenceLength(all)", feed=TWO_TRIPS),
    given("trace-back-varying-sizes", "float[4] x, int64[1] k, int64 n", "y = " + loop("float[4] s", "x", f"a0 = Slice(s, [0], k) {DOUBLING} all = Concat<axis = 0>(a8, x) next = Slice(all, [0], [4])", "float[4] next"), feed={"n": 1, "k": [2]}, illegal=is_the_only_loop),
    row("join-other-axes", X, "y = Softmax(x)", **AS_GIVEN),
    row("constant-as-cast", X, "y = Add(x, #0.5)", illegal=reads_a_constant),
    row("constant-as-cast", "float[1] x", "c = Cast<to = 1>(w) y = Add(x, c)", 17, {"w": np.arange(20_000).astype(np.int8)}, illegal=reads_a_constant),
    row("widen-integers", X, "y = Add(x, x)", **AS_GIVEN),
    row("widen-integers", "uint8[4] x, uint8[4] k", "a = Add(x, k) y = Cast<to = 1>(a)", illegal=lambda node: node.op == "Add" and node.output.fact.dtype == dtypes.UINT8),
    row("compute-in-float32", "double[2,4] x", "y = LpNormalization(x)", **AS_GIVEN),
    row("recount-boxes", "float[1,3,4] x, float[1,1,3] s", "y = NonMaxSuppression(x, s)", **AS_GIVEN),
    row("drop-unused-outputs", TOKENS, "y = MaxPool<kernel_shape = [2]>(x)", **AS_GIVEN),
    row("time-axis-first", "float[2,2,2] x", "y = RNN<hidden_size = 2>(x, w, r)", 17, RNN, **AS_GIVEN),
    row("spell-out-hidden-size", "float[2,2,2] x", "y = RNN<hidden_size = 2>(x, w, r)", 17, RNN, **AS_GIVEN),
    row("split-directions", "float[2,2,2] x", f"y = RNN<hidden_size = 2, {UNLIKE}, activation_alpha = [0.3]>(x, w, r)", 17, {"w": (2, 2, 2), "r": (2, 2, 2)}, **AS_GIVEN),
    row("first-axis-in-a-row", X, "y, z = Split(x, [0,2])"),
    row("pad-before-average", "float[1,1,6] x", "y = AveragePool<kernel_shape = [2], dilations = [2], pads = [1,1]>(x)", 19, **AS_GIVEN),
    untaken(X, "w, mean, variance = BatchNormalization<training_mode = 1>(x, k, k, k, k)", k=(4,)),
    row("strided-gather-by-reshape", "float[5] x", "y = Gather(x, [0,2,4])"),
    given("counter-as-scalar", "int64[1] x, int64 n", "y = " + loop("int64[1] s", "x", "next = Add(s, i)", "int64[1] next").replace("int64 i", "int64[1] i"), feed=TWO_TRIPS, illegal=lambda node: node.op == "Add" and node.graph.inputs[0] in node.inputs),
    row("dequantize-before-gather", "int64[2] x", "y = Gather(w, x)", 17, {"w": np.int8([[1, 2], [3, 4]])}),
    row("show-demanded-size", TOKENS, "y = ConvTranspose(x, w)", 17, {"w": (2, 1, 2)}, **AS_GIVEN),
    row("write-out-loop", "float[N] x", "z, y = " + loop("float[N] s", "x", "next = Mul(s, s) item = Neg(s)", "float[N] next, float[N] item", "never"), 17, {"n": np.int64(3), "never": np.array(False)}),
]

CANNOT_RUN = [
    row("write-out-scan", "float[1,4] s, float[1,2,4] x", 'y = Scan<num_scan_inputs = 1, body = b (float[4] a, float[4] e) => (float[4] t) { t = Add(a, e) }>("", s, x)', 8),
    row("drop-no-boxes-branch", "float[1,N,4] x, float[1,1,N] s", "n = Size(x) c = Equal(n, #0) y = If(c) " + branches("t = Identity(none)", "p = NonMaxSuppression(x, s, [3]) t = Gather<axis = 1>(p, [2])"), 17, {"none": np.zeros(0, np.int64)}),
    row("constant-as-cast", X, "y = vendor.Op(x, o)", 17, ZEROS, illegal=reads_a_constant),
    row("expand-batch-normalization", X, "y = BatchNormalization<training_mode = 1>(x, w, w, w, w)", 17, {"w": (4,)}),
    row("spell-out-padding", "float[1,1,6] x", 'y = Conv<auto_pad = "SAME_UPPER", dilations = [2]>(x, w)', 17, {"w": (1, 1, 3)}, **AS_GIVEN),
    row("run-both-branches", f"{X}, bool c", "y = If(c) " + branches("t = RandomUniformLike<seed = 1.0>(x)", "r = RandomUniformLike<seed = 1.0>(x) t = Neg(r)")),
    row("where-as-logic", f"{X}, bool[2,4] c", "a, b = vendor.Op(x) y = Where(c, a, b)"),
]

HITS = [
    row("standardize-rotary-embedding", "float[1,2,16] x", "y = com.microsoft.RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4>(x, [1], c, s)", 23, {"c": (5, 2), "s": (5, 2)}),
    row("dequantize-in-floats", X, "q = QuantizeLinear(x, #0.1, o) y = DequantizeLinear(q, #0.1, p)", 17, ZEROS),
    given("stack-growing-state", "float[N,1] x, int64 n", "y = " + loop("float[N,?] s", "x", "next = Concat<axis = 1>(s, x)", "float[N,?] next"), feed=TWO_TRIPS, illegal=appends),
    given("stack-growing-state", f"{X}, int64 n", "y, z = " + loop("float[?,4] s, float[?,4] r", "x, x", "m = Neg(x) after = Concat<axis = 0>(s, m) before = Concat<axis = 0>(m, r)", "float[?,4] after, float[?,4] before"), feed=TWO_TRIPS, illegal=appends),
    row("expand-rotary-embedding", "float[1,1,2,4] x", "y = RotaryEmbedding(x, c, s)", 23, {"c": (1, 2, 2), "s": (1, 2, 2)}, illegal=lambda node: node.op == "RotaryEmbedding" or node.output.fact.size == 0),
    given("spell-out-axes", f"{X}, int64[2] sizes", "y, z = Split(x, sizes)", feed={"sizes": [1, 1]}, illegal=lambda node: node.op == "Split" and "axis" not in node.attributes),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, NEAR_MISSES)
def test_the_lowering_declines(rule, text, opset, weights, options):
    keeps(rule, text, opset, weights, **{"sizes": [(3, 2)]} | options)


@pytest.mark.parametrize(FIELDS, CANNOT_RUN)
def test_the_lowering_declines_what_cannot_run_here(rule, text, opset, weights, options):
    options = dict(options)
    example = Example(rule, False, text, opset, weights, options, options.pop("illegal", None))
    assert rule not in example.simplify(run=False).report.rewrites


@pytest.mark.parametrize(FIELDS, HITS)
def test_the_lowering_keeps_the_result(rule, text, opset, weights, options):
    lowers(rule, text, opset, weights, **{"sizes": [(3, 2)]} | options)


def lowered(rule, inputs, body, opset=17, weights=None, illegal=None, **feed):
    text, made = spelled(inputs, body)
    return lowers(rule, text, opset, made | (weights or {}), illegal, feeds=fed(inputs, **feed))


def test_a_mask_as_long_as_the_keys_is_not_padded():
    inputs = "float[1,1,2,4] x, float[1,1,N,4] k, float[2,M] m"
    mask = np.float32([[0, -1, 2], [1, 0, 0]])
    assert "Pad" not in lowered("expand-attention", inputs, "y = Attention(x, k, k, m)", 23, m=mask)


def test_causal_queries_come_at_the_end_of_the_keys_in_use():
    body = "y = Attention<is_causal = 1>(x, k, k, , , , used)"
    lowered("expand-attention", f"{HEADS}, int64[1] used", body, 24, used=[3])


def test_a_cache_with_room_to_spare_keeps_its_size():
    inputs = "float[1,1,8] x, float[1,1,4,8] past"
    body = """y, keys, v = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>
        (x, x, x, past, past, last, total) z = Neg(keys)"""
    lengths = {"last": np.int32([1]), "total": np.int32(2)}
    lowered("expand-group-query-attention", inputs, body, 17, lengths)


def test_a_scale_of_one_element_adds_no_axis_to_a_scalar():
    lowered("dequantize-in-floats", "uint8 x", "y = DequantizeLinear(x, [0.5])", x=np.uint8(7))


def test_a_loop_that_may_not_start_stacks_an_unknown_number_of_rows():
    growing = loop("float[?,4] s", "x", "next = Concat<axis = 0>(s, x)", "float[?,4] next", "c")
    inputs = f"{X}, int64 n, bool c"
    lowered("stack-growing-state", inputs, f"y = {growing}", illegal=appends, n=2, c=True)


def test_doubles_are_squared_as_doubles():
    lowered("expand-reduction", "double[2] x", "y = ReduceL2(x)", x=[3e30, 4e30])


def test_one_block_of_axes_moves_in_one_step():
    def is_wide_or_idle(node):
        sizes = node.inputs[0].fact.dims
        return node.op == "Transpose" and (len(sizes) > 4 or 1 in sizes[1:3])

    inputs, body = "float[2,3,2,3,2,3] x", "y = Transpose<perm = [0,2,3,1,4,5]>(x)"
    left = lowered("transpose-in-steps", inputs, body, illegal=is_wide_or_idle)
    assert left.count("Transpose") == 1


def test_an_int64_wraps_around_before_it_is_narrowed():
    def is_narrow(node):
        if node.op == "Cast":
            return node.inputs[0].producer is None and node.output.fact.dtype != dtypes.INT64
        return node.op == "Add" and node.output.fact.dtype == dtypes.UINT8

    body = "b = Cast<to = 2>(x) y = Add(b, b)"
    lowered("widen-integers", "int64[2] x", body, illegal=is_narrow, x=[2**40 + 200, 7])
