"""Near misses and hits at the edges of the simplifications, one for each guard."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import constants, simplified
from rows import FIELDS, branches, row, spelled
from rule_checks import fires, spares, spares_unrun


def loop(body, trips="n", state="float[2] s", outputs="float[2] next"):
    return f"""Loop({trips}, "", x) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


NHWC, NCHW = "Transpose<perm = [0,2,3,1]>", "Transpose<perm = [0,3,1,2]>"
SWAP, X, X2, LOOPED = (
    "Transpose<perm = [1,0]>",
    "float[N,4] x",
    "float[2,3] x",
    "float[2] x, int64 n",
)
IMAGE, WIDE = "float[N,4,4,4] x", np.ones((80, 80), np.float32)
EMPTY = {"allow_empty": True, "sizes": [(2, 3, 2), (0, 3, 2), (2, 0, 2), (2, 3, 0), (0, 0, 0)]}
SEQUENCE = "q = SequenceConstruct(x, x)"

# fmt: off
NEAR_MISSES = [
    row("merge-casts", "float16[4] x", "a = Cast<to = 1>(x) b = Cast<to = 17>(a) y = Cast<to = 1>(b)", 19),
    row("merge-casts", "int16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 3>(a)"),
    row("drop-identity", X, "y = Neg(x) z = Identity(y)"),
    row("drop-idle-dropout", "float[4] x, bool train", "r = Constant<value = float {0}>() y = Dropout(x, r, train)"),
    row("drop-unit-pool", "int8[1,1,3] x", "y, z = MaxPool<kernel_shape = [1]>(x)"),
    row("drop-idle-resize", "float[1,1,4,4] x", 'y = Resize<mode = "linear", coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, e, e, [1,1,4,4])', 11, {"e": np.zeros(0, np.float32)}),
    row("drop-settled-where", "float[1] x, float[3] w", "c = Constant<value = bool {1}>() y = Where(c, x, w)"),
    row("drop-full-gather", "float[4] x", "r = Range(#3, #-1, #-1) y = Gather(x, r)", skip=["fold-shapes", "fold-constants"]),
    row("drop-full-slice", "float[1] x, float[N] w", "y = Slice(w, [0], [END], [0], [2])"),
    row("constant-slice-bounds", X, "n = Shape<end = 1>(x) y = Slice(x, n, [0], [0], [-1])"),
    row("merge-slices", "float[6] x", "t = Slice(x, [4], [0], [0], [-1]) y = Slice(t, [1], [3])"),
    row("merge-slices", X, "t = Slice(x, [1], [END], [0], [40000]) y = Slice(t, [0], [3], [0], [2])"),
    row("pick-from-concat", "float[1,4] x", "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0], [END], [1], [2])"),
    row("pick-from-concat", "float[2,2] x", "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0,0], [2,1], [1,0])"),
    row("pick-from-concat", "float[1,2] x", "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0], [3], [1])"),
    row("pick-from-concat", "float[2] x", "w = Neg(x) c = Concat<axis = 0>(x, w) y = Gather(c, [0,2])"),
    row("rejoin-parts", "float[4] x", "a = Gather(x, [-2]) b = Gather(x, [-1]) y = Concat<axis = 0>(a, b)"),
    row("rejoin-parts", "float[2,4] x", "a, b = Split<axis = 1>(x) y = Concat<axis = 0>(a, b)"),
    row("rejoin-parts", "float[4] x", "a = Slice(x, [0], [2]) y = Concat<axis = 0>(a, x)"),
    row("rejoin-parts", "float[4,4] x", "a = Slice(x, [0,0], [2,3]) b = Slice(x, [2,0], [4,3]) y = Concat<axis = 0>(a, b)"),
    row("merge-concats", "float[2] x", "c = Concat<axis = 0>(x, x) y = Concat<axis = 0>(c, c)"),
    row("squeeze-into-gather", "float[3,1] x", "t = Slice(x, [1], [2]) y = Squeeze(t, [0,1])"),
    row("squeeze-into-gather", X, "t = Slice<starts = [-1], ends = [99], axes = [0]>(x) y = Squeeze<axes = [0]>(t)", 9),
    row("squeeze-into-gather", X, "t = Slice(x, [-2], [END], [0], [2]) y = Squeeze(t, [0])"),
    row("squeeze-into-gather", X, "t = Slice(x, [-2], [-1]) y = Squeeze(t, [0])"),
    row("squeeze-into-gather", X, "t = Slice(x, [9], [-END], [0], [-99]) y = Squeeze(t, [0])"),
    row("squeeze-into-gather", "float[1,4] x", "t = Slice(x, [1], [2], [1]) y = Squeeze(t, [0])"),
    row("unsqueeze-into-gather", "float[3,4] x", "g = Gather(x, [2,1]) y = Unsqueeze(g, [2])"),
    row("unsqueeze-into-gather", "float[3] x", "g = Gather(x, i) y = Unsqueeze(g, [0]) n = Neg(x) z = Gather(n, i)", 17, {"i": np.ones(4000, np.int64)}),
    row("merge-gathers", "float[4] x", "g = Gather(x, i) y = Gather(g, [1])", 17, {"i": np.array([[3, 0], [1, 2]])}),
    row("sibling-slices", "float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [2], [4])"),
    row("sibling-slices", "float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [1], [4])"),
    row("reshape-weight", "float[1] x", "r = Reshape(w, [-1]) y = Add(x, r) z = Add(x, w)", 17, {"w": WIDE}),
    row("merge-views", X, "inner = Unsqueeze(x, [0]) y = Reshape(inner, [-1])", keep=["inner"]),
    row("merge-views", "float[N,M,K] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [0,0,-1,1])", **EMPTY),
    row("merge-views", "float[2,0] x", "a = Unsqueeze(x, [0]) y = Reshape<allowzero = 1>(a, [0,5])", **EMPTY),
    row("constant-reshape-target", "float[N,M] x", "s = Shape(x) t = Gather(s, [1,0]) y = Reshape<allowzero = 1>(x, t)", **EMPTY),
    row("stack-by-reshape", X, "u = Unsqueeze(x, [1]) y = Concat<axis = 1>(u, u)"),
    row("stack-by-reshape", X, "w = Neg(x) u = Unsqueeze(x, [2]) v = Unsqueeze(w, [2]) y = Concat<axis = 2>(u, v)"),
    row("cancel-layout-across-elementwise", X2, f"r = Relu(x) y = {SWAP}(r)"),
    row("cancel-layout-across-elementwise", X2, f"n = Softmax(x) r = Relu(n) y = {SWAP}(r)"),
    row("cancel-layout-across-elementwise", X2, f"t = {SWAP}(x) z = Relu(t) y = {SWAP}(z)"),
    row("cancel-layout-across-elementwise", X2 + ", float[2] b", f"t = {SWAP}(x) s = Softmax(b) r = Add(t, s) y = {SWAP}(r)"),
    row("cancel-layout-across-elementwise", X2 + ", float[2] b", f"t = {SWAP}(x) s = Relu(b) r = Add(t, s) y = {SWAP}(r)"),
    row("cancel-layout-across-elementwise", "float[80,80] x", f"t = {SWAP}(x) r = Add(t, w) y = {SWAP}(r) z = Add(x, w)", 17, {"w": WIDE * 2}),
    row("cancel-layout-across-elementwise", X2 + ", bool c", f"t = {SWAP}(x) r = Relu(t) y = If(c) " + branches(f"u = {SWAP}(r)", "u = Neg(x)", "u")),
    row("cancel-layout-across-elementwise", X2, "u = Unsqueeze(x, [0]) s = Softmax(u) r = Relu(s) y = Squeeze(r, [0])"),
    row("cancel-layout-across-elementwise", "float[2,3] x", f"t = {SWAP}(x) r = Relu(t) y = Unsqueeze(r, [0])"),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) m = ReduceMean<axes = [3]>(t) g = Mul(t, m) y = {NCHW}(g)", skip=["cancel-layout-across-elementwise"]),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)", keep=["c"]),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)", keep=["y"]),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c)", skip=["merge-transposes"]),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) a, z = Split<axis = 1>(t) y = {NCHW}(a)"),
    row("transposed-regions", IMAGE + ", float[4] b", f"t = {NHWC}(x) a = Add(t, b) y = {NCHW}(a)"),
    row("transposed-regions", IMAGE, f"t = {NHWC}(x) m = ReduceMean<axes = [1], keepdims = 0>(t) y = Transpose<perm = [0,2,1]>(m)"),
    row("transposed-regions", IMAGE + ", float[N,4,4,4] w", f"t = {NHWC}(x) c = Concat<axis = 1>(t, w) z = Softmax(c) y = {NCHW}(c)"),
    row("duplicate-nodes", X + ", bool c", "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)") + " z = If(c) " + branches("t = Abs(x)", "t = Sin(x)")),
    row("duplicate-nodes", X, "w = Exp(x) y = Sub(x, w) z = Sub(w, x)"),
    row("duplicate-nodes", X, "y = Softmax<axis = 0>(x) z = Softmax<axis = 1>(x)"),
    row("duplicate-nodes", X, "s = Shape(x) a, y = Split(s) z = Shape<end = 1>(x)", skip=["shape-chains", "fold-shapes"], keep=["z"]),
    row("duplicate-weights", "float[80] x", "y = MatMul(x, v) z = MatMul(w, x)", 17, {"v": WIDE, "w": WIDE}, skip=["duplicate-weights"]),
    row("dead-code", X, "idle = Exp(x) y = Neg(x)", keep=["idle"]),
    row("dead-code", X, "e = Exp(x) y = Neg(e)"),
    row("split-to-known-sequence", "float[4] x, int64 i", "q = SplitToSequence(x) y = SequenceAt(q, i)"),
    row("split-to-known-sequence", "float[2000] x", "q = SplitToSequence(x) j = ConcatFromSequence<axis = 0>(q) y = Reshape(j, [-1])"),
    row("split-to-known-sequence", "float[1100] x", "q = SplitToSequence(x, k) j = ConcatFromSequence<axis = 0>(q) y = Reshape(j, [-1])", 17, {"k": np.ones(1100, np.int64)}),
    row("edit-known-sequence", X, "q = SequenceConstruct(x) e = SequenceErase(q) y = SequenceLength(e)"),
    row("read-known-sequence", "float[4] x, int64[1] i", "q = SplitToSequence(x) a = SequenceAt(q, i) y = Reshape(a, [-1])"),
    row("trim-loop", LOOPED, "y, unread = " + loop("next = Sin(s) item = Exp(s)", outputs="float[2] next, float[2] item"), keep=["item"]),
    row("trim-loop", LOOPED, "w, y = " + loop("next = Identity(s) item = Exp(s)", outputs="float[2] next, float[2] item"), 10),
    row("hoist-invariants", LOOPED, "y = " + loop("e = Exp(x) next = Add(s, e)"), keep=["e"]),
    row("hoist-invariants", LOOPED, "y = " + loop("r = RandomUniformLike<low = 1.0, high = 1.0>(x) next = Add(s, r)", "#5")),
]

CANNOT_RUN = [
    row("split-to-known-sequence", "float[4] x", "q = SplitToSequence<keepdims = 0>(x, #2) j = ConcatFromSequence<axis = 0>(q) y = Reshape(j, [-1])"),
    row("drop-idle-cast", X, "a = Cast<to = 19>(x) b = Cast<to = 19>(a) y = Cast<to = 1>(b)", 19),
    row("cast-like-to-cast", X, "m = vendor.Mystery(x) y = CastLike(x, m)"),
    row("drop-unit-pool", "float[1,1,3] x", "y = AveragePool<kernel_shape = [1], pads = [1,1]>(x)"),
    row("merge-transposes", "float[2,3] x", f"t = {SWAP}(x) y = Transpose<perm = [2,0,1]>(t)"),
    row("merge-gathers", "float[4] x", "g = Gather(x, [3,1]) y = Gather(g, [2])"),
    row("reshape-weight", X, "y = Reshape(w, [5])", 17, {"w": np.ones(4, np.float32)}),
    row("split-to-known-sequence", "float[4] x", "q = SplitToSequence(x, #0) y = SequenceAt(q, #0)"),
    row("split-to-known-sequence", "float[4] x", "q = SplitToSequence(x, []) y = SequenceAt(q, #0)"),
    row("read-known-sequence", X, SEQUENCE + " y = SequenceAt(q, [0,1])"),
    row("join-known-sequence", X, "q = SequenceEmpty() y = ConcatFromSequence<axis = 0>(q)"),
    row("inline-if", X, "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)"), 17, {"c": np.array([True, False])}),
    row("inline-if", X, "y, z = If(c) " + branches("t = Neg(x)", "t = Exp(x)"), 17, {"c": np.array(True)}),
    row("inline-if", X, "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)").replace("a ()", "a (float p)"), 17, {"c": np.array(True)}),
    row("trim-if", X + ", bool c", "y, unread = If(c) " + branches("t = Neg(x)", "t = Exp(x)")),
    row("unroll-loop", LOOPED, "y = " + loop("next = Sin(s)", "#1", state="float[2] s, float extra")),
    row("unroll-loop", LOOPED, "y, z = " + loop("next = Sin(s)", "#1")),
    row("unroll-loop", LOOPED, "y = " + loop("next = vendor.Mystery(s)", "#2")),
    row("drop-idle-loop", LOOPED, "y, z = " + loop("next = Sin(s) item = vendor.Mystery(s)", "#0", outputs="float[2] next, item")),
    row("hoist-invariants", LOOPED, "m = vendor.Mystery(x) y = " + loop("e = Exp(m) next = Add(s, e)")),
    row("shape-chains", X, "m = vendor.Mystery(x) y = Shape(m)"),
]

HITS = [
    (row("merge-casts", "float16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 3>(a)"), "Cast"),
    (row("merge-casts", "int16[4] x", "a = Cast<to = 6>(x) y = Cast<to = 3>(a)"), "Cast"),
    (row("merge-casts", "int16[4] x", "a = Cast<to = 1>(x) y = Cast<to = 10>(a)"), "Cast"),
    (row("merge-slices", X, "t = Slice(x, [1], [9]) y = Slice(t, [1], [3])"), "Slice"),
    (row("merge-slices", X, "t = Slice(x, [1], [END]) y = Slice(t, [1], [END])"), "Slice"),
    (row("merge-slices", X, "t = Slice<starts = [1], ends = [3]>(x) y = Slice<starts = [1], ends = [3], axes = [1]>(t)", 9), "Slice"),
    (row("merge-concats", X + ", bool c", "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) y = If(c) " + branches("t = Concat<axis = 0>(b, x)", "t = Neg(x)")), "Concat If Concat Neg"),
    (row("merge-concats", X, "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) y = Concat<axis = 0>(b, b)"), "Concat Concat"),
    (row("merge-concats", X, "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) e = Concat<axis = 0>(x, x, x) y = Concat<axis = 1>(b, e)"), "Concat Concat"),
    (row("rejoin-parts", "float[6] x", "a = Slice(x, [1], [2]) b = Slice(x, [2], [4]) y = Concat<axis = 0>(a, b)"), "Slice"),
    (row("squeeze-into-gather", X, "t = Slice(x, [1], [2]) y = Squeeze(t, [0])"), "Gather"),
    (row("squeeze-into-gather", "float[4,4] x", "t = Slice(x, [-3], [-2]) y = Squeeze(t, [0])"), "Gather"),
    (row("merge-views", X, "a = Unsqueeze(x, [0]) y = Unsqueeze(a, [3])"), "Unsqueeze"),
    (row("merge-views", "float[2,3] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [6,1])"), "Reshape"),
    (row("merge-views", "float[2,1,3] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [3,1,2,1])"), "Reshape"),
    (row("merge-views", "float[N,M,K] x", "a = Unsqueeze(x, [0]) y = Flatten<axis = 3>(a)", **EMPTY), "Flatten"),
    (row("merge-views", "float[N,M] x", "s = Shape(x) t = Gather(s, [1,0,0]) u = Mul(t, [1,1,0]) v = Add(u, [0,0,1]) a = Unsqueeze(x, [0]) y = Reshape(a, v)", allow_empty=False), "Shape Concat Reshape"),
    (row("cancel-layout-across-elementwise", X2 + ", float low", f't = {SWAP}(x) l = Neg(low) r = Clip(t, "", l) y = {SWAP}(r)'), "Neg Clip"),
    (row("cancel-layout-across-elementwise", X2, f"t = {SWAP}(x) r = Add(t, w) q = Mul(r, r) y = {SWAP}(q)", 17, {"w": (3, 2)}), "Add Mul"),
    (row("cancel-layout-across-elementwise", X2, "u = Unsqueeze(x, [0]) r = Add(u, w) y = Squeeze(r, [0])", 17, {"w": (3,)}), "Add"),
    (row("duplicate-nodes", X, "w = Exp(x) a = Add(x, w) b = Add(w, x) y = Sub(a, b)"), "Exp Add Sub"),
    (row("duplicate-nodes", X, "a = Softmax<axis = -1>(x) b = Softmax(x) y = Sub(a, b)"), "Softmax Sub"),
    (row("duplicate-nodes", X + ", float h", 'a = Clip(x, "", h) b = Clip(x, "", h) y = Sub(a, b)'), "Clip Sub"),
    (row("duplicate-nodes", X, "s = Shape(x) a = ConstantOfShape<value = float[1] {2}>(s) b = ConstantOfShape<value = float[1] {2}>(s) y = Concat<axis = 0>(a, b)"), "Shape ConstantOfShape Concat"),
    (row("dead-code", X + ", bool c", "idle = If(c) " + branches("t = Neg(x) u = Abs(x)", "t = Exp(x)") + " y = Neg(x)"), "Neg"),
    (row("split-to-known-sequence", "float[5] x", "q = SplitToSequence(x, k) y = SequenceAt(q, #1)", 17, {"k": np.array([2, 3], np.int32)}), "Split"),
    (row("split-to-known-sequence", "float[2,3] x", "q = SplitToSequence<keepdims = 0>(x) y = SequenceAt(q, #1)"), "Gather"),
    (row("split-to-known-sequence", "float[2,3] x", "q = SplitToSequence(x) y = SequenceAt(q, #1)"), "Split"),
    (row("read-known-sequence", "float[3,3] x, int64 i", "q = SplitToSequence<keepdims = 0>(x) y = SequenceAt(q, i)"), "Gather"),
    (row("read-known-sequence", "float[3,3] x, int64 i", "q = SplitToSequence(x) y = SequenceAt(q, i)"), "Unsqueeze Gather"),
    (row("edit-known-sequence", X, "w = Neg(x) q = SequenceConstruct(x, w, x) e = SequenceErase(q, #0) f = SequenceErase(e) y = SequenceAt(f, #0)"), "Neg"),
    (row("edit-known-sequence", X + ", int64 i", SEQUENCE + " e = SequenceInsert(q, x) f = SequenceErase(e, i) g = SequenceErase(f) y = SequenceLength(g)"), "SequenceConstruct SequenceErase SequenceErase SequenceLength"),
    (row("trim-if", X + ", bool c", "e = Exp(x) w, z = If(c) " + branches("t = Identity(e) u = Neg(x)", "t = Identity(e) u = Abs(x)", "t, u") + " y = Sin(w)"), "Exp If Neg Abs Sin"),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, NEAR_MISSES)
def test_a_near_miss(rule, text, opset, weights, options):
    spares(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, CANNOT_RUN)
def test_what_cannot_run_here_is_left_alone(rule, text, opset, weights, options):
    spares_unrun(rule, text, opset, weights, **options)


@pytest.mark.parametrize(
    (*FIELDS, "left"),
    [pytest.param(*case.values, left, id=case.id) for case, left in HITS],
)
def test_a_hit(rule, text, opset, weights, options, left):
    assert fires(rule, text, opset, weights, **options) == left.split()


def test_an_expand_keeps_the_sizes_that_are_known():
    text, weights = spelled(
        "float[N,3,1] x", "n = Shape<end = 2>(x) t = Concat<axis = 0>(n, [4]) y = Expand(x, t)"
    )
    (target,) = constants(simplified(text, weights=weights)).values()
    assert target.tolist() == [1, 3, 4]


ARITHMETIC = {
    "Sub(n, m)": "Sub",
    "Add(n, m)": "Add",
    "Mul(n, m)": "Mul",
    "Mul(n, #3)": "Mul",
    "Div(n, #2)": "Div",
    "Min(n, m)": "Min",
    "Max(n, m)": "Max",
}


@pytest.mark.parametrize("formula", ARITHMETIC)
def test_arithmetic_on_sizes_is_rebuilt_on_vectors(formula):
    text, weights = spelled(
        "float[N,M] x",
        f"""s = Shape(x) n = Gather(s, #0) m = Gather(s, #1) r = {formula}
        y = Unsqueeze(r, [0])""",
    )
    left = fires("shape-chains", text, weights=weights)
    assert (ARITHMETIC[formula] in left, "Unsqueeze" in left) == (True, False)
