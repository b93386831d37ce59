"""Simplifications at their edges: each near miss differs from a hit in one condition."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import pytest
from helpers import checked, constants, ops
from rows import FIELDS, branches, model_of, row
from rule_checks import fires, spares, spares_unrun

SWAP, LOOPED, YES = "Transpose<perm = [1,0]>", "float[2] x, int64 n", {"yes": np.array(True)}
JOINED = "w = Neg(x) c = Concat<axis = 0>(x, w)"
SIZES = "s = Shape(x) n = Gather(s, #0) m = Gather(s, #1)"
LENGTH = "s = Shape(x) n = Gather(s, #0) r = Range(#0, n, #1) i = Unsqueeze(r, [0])"
NO_CHAINS = {"skip": ["shape-chains"]}
LEAN = "Scan(x) <num_scan_inputs = 1, body = b (float[2] r) => (float[2] p) { p = Sin(r) }>"


def loop(body, trips="n", state="float[2] s", outputs="float[2] next", starts="x"):
    return f"""Loop({trips}, yes, {starts}) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


def windows(op, *spans):
    cuts = " ".join(f"p{n} = {op}(x, {span})" for n, span in enumerate(spans))
    return f"{cuts} y = Concat<axis = 0>({', '.join(f'p{n}' for n in range(len(spans)))})"


NHWC, NCHW = "Transpose<perm = [0,2,3,1]>", "Transpose<perm = [0,3,1,2]>"
RAISED = "s = Shape(x) k = Gather(s, [2]) m = Gather(s, [1]) a = Unsqueeze(x, [0])"
UNFOLDED = {"skip": ["fold-constants", "fold-shapes"]}
GUARDED = "p = Softmax(t) nan = IsNaN(p) y = Where(nan, #0.0, p)"
COUNTING = "s = Shape(x) n = Gather(s, #0) r = Range(#0, n, #1) g = GreaterOrEqual(r, #0)"
STACKED = {"body": "next = Sin(s) item = Cos(s)", "outputs": "float[2] next, float[2] item"}

# fmt: off
NEAR_MISSES = [
    row("unroll-loop", "float[2] x", "y = " + loop("r = RandomUniform<shape = [2], low = 1.0, high = 1.0>() next = Add(s, r)", "#2"), 17, YES),
    row("unroll-loop", "float[2] x", "w, y = " + loop("next = Identity(s) item = Cos(s)", "#2", outputs="float[2] next, float[2] item"), 17, YES, skip=["trim-loop", "hoist-invariants"]),
    row("hoist-invariants", "float[2] x", "y = " + loop("r = RandomUniformLike<low = 1.0, high = 1.0>(x) next = Add(s, r)", "#50"), 17, YES),
    row("hoist-invariants", LOOPED + ", string[2] t", "y = " + loop("f = Cast<to = 1>(t) next = Add(s, f)"), 17, YES, feeds=[{"x": np.float32([1, 2]), "n": np.array(0), "t": np.array(["no", "number"], object)}]),
    row("duplicate-nodes", "float[2] x", "y = Identity(x) z = Identity(x)"),
    row("duplicate-nodes", "float[N,M] x, float[N,K] w", "s = Shape(x) t = Shape(w) a, y = Split(s) b, z = Split(t)", **NO_CHAINS),
    row("cancel-layout-across-elementwise", "float[2,3] x", f"t0 = {SWAP}(x) " + " ".join(f"t{n + 1} = Sin(t{n})" for n in range(30)) + f" y = {SWAP}(t30)", skip=["transposed-regions"], sizes=[()]),
    row("cancel-layout-across-elementwise", "float[2,1,2] x, float[2,1,2] w, float[2] v", "a = Squeeze(x, [1]) b = Squeeze(w, [1]) s = Softmax(v) r = Sum(a, b, s) y = Unsqueeze(r, [1])"),
    row("cancel-layout-across-elementwise", "float[2,3] x", f"t = Reshape(x, [3,2]) r = Relu(t) y = {SWAP}(r)"),
    row("cancel-layout-across-elementwise", "float[N,3,1] x", "t = Squeeze(x, [2]) r = Relu(t) y = Squeeze(r, [0])"),
    row("sum-into-mean", "float[2,1] x", "t = ReduceSum(x, [1]) y = Div(t, #1.0)", skip=["drop-unit-reduction", "drop-neutral-operand"]),
    row("drop-ordered-gather", "float[6] x", "y = Gather(x, [0,1,2])"),
    row("drop-ordered-gather", "float[N] x, float[K] w", LENGTH + " d = Reshape(w, [-1,2]) y = Gather(d, i)", sizes=[(2, 8)]),
    row("cut-within-part", "float[N,M] x, float[K,L] w", "s = Shape(x) t = Shape(w) c = Concat<axis = 0>(s, t) y = Gather(c, #1)", **NO_CHAINS),
    row("cut-within-part", "float[3] x", JOINED + " y = Gather(c, [1,2])"),
    row("windows-into-gather", "float[6] x", windows("Slice", "[0], [3]", "[1], [4]")),
    row("windows-into-gather", "float[6] x", windows("Gather", "[0,1]", "[1,2]", "[2,3]")),
    row("windows-into-gather", "float[N,M,K,L] w", "x = Shape(w) " + windows("Slice", "[0], [2]", "[1], [3]", "[2], [4]"), **NO_CHAINS),
    row("drop-nan-guard", "bool[1,2,2] i, bool[1,2,2] c", "x = Cast<to = 1>(i) m = MatMul(x, x) b = Where(c, top, #0.0) s = Add(m, b) p = Softmax(s) n = IsNaN(p) y = Where(n, #0.0, p)", 17, {"top": np.float32(np.inf)}),
    row("drop-nan-guard", "bool[2,2] i, bool[2,2] c", "x = Cast<to = 1>(i) m = MatMul(x, x) a = Where(c, #1.0, #0.0) b = Where(c, #1.0, #0.5) h = Mul(b, #0.5) d = Sub(a, h) e = Sub(d, #0.5) t = Div(m, e) " + GUARDED),
    row("drop-nan-guard", "bool[1,N,N] i, bool c", "x = Cast<to = 1>(i) m = MatMul(x, x) s = Shape(x) o = ConstantOfShape<value = bool[1] {1}>(s) k = Trilu<upper = 0>(o) w = Where(c, #0.0, low) b = Where(k, w, low) t = Add(m, b) " + GUARDED, 17, {"low": np.float32(-np.inf)}),
    row("drop-true-condition", "bool[8] x", "a = Add(r, top) g = GreaterOrEqual(a, zero) y = And(x, g)", 17, {"r": np.arange(8, dtype=np.int32), "top": np.int32(2**31 - 2), "zero": np.int32(0)}, **UNFOLDED),
    row("drop-ordered-gather-nd", "float[4,1] x", "i = Concat<axis = 0>(a, b) y = GatherND(x, i)", 17, {"a": np.array([[0], [1]]), "b": np.array([[0], [0]])}, **UNFOLDED),
    row("drop-ordered-gather", "float[4] x", "y = Gather(x, i)", 17, {"i": np.zeros((0, 2), np.int64)}, **UNFOLDED),
    row("shape-chains", "float[N] x", "e = Exp(x) y = Shape(e)", keep=["e"]),
    row("sibling-slices", "float[4] x", "y = Slice(x, [0], [4]) z = Slice(x, [4], [4])", skip=["fold-shapes", "drop-full-slice"]),
    row("sibling-slices", "float[N,M] x", "s = Shape(x) y = Slice(s, [0], [1]) z = Slice(s, [1], [2])", **NO_CHAINS),
    row("unbind-by-gathers", "float[3,2] x", "unread, b = Split(x, [2,1]) y = Squeeze(b, [0])", skip=["squeeze-into-gather"]),
    row("merge-views", "float[2,3] x", "e = Slice(x, [0], [0], [1]) a = Unsqueeze(e, [0]) y = Reshape<allowzero = 1>(a, [0,5])", skip=["fold-shapes"]),
    row("merge-views", "float[N,M,K] x", RAISED + " t = Concat<axis = 0>([1,0], k, m) y = Reshape(a, t)", **NO_CHAINS, allow_empty=False),
    row("constant-reshape-target", "float[2,3] x", "y = Reshape(x, t)", 17, {"t": np.array([3, 2])}, keep=["t"]),
    row("stack-by-reshape", "float[2,3] x, float[2,3] w, float[1,2,3] v", "a = Unsqueeze(x, [0]) b = Unsqueeze(w, [0]) y = Concat<axis = 0>(a, b, v)"),
    row("transpose-between-views", "float[1,1] x", "a = Squeeze(x) t = Transpose(a) y = Reshape(t, [1])", skip=["drop-idle-transpose", "merge-views", "drop-same-shape"]),
    row("transpose-between-views", "float[2,3,4] x", f"e = Slice(x, [0], [0], [1]) a = Flatten<axis = 2>(e) t = {SWAP}(a) y = Unsqueeze(t, [0])", skip=["fold-shapes", "merge-views"]),
    row("stack-by-reshape", "float[2,3] x", "w = Neg(x) a = Unsqueeze(x, [2]) b = Unsqueeze(w, [2]) y = Concat<axis = 2>(a, b)"),
    row("stack-by-reshape", "float[N,M] x, float[K,L] w", "s = Shape(x) t = Shape(w) a = Unsqueeze(s, [0]) b = Unsqueeze(t, [0]) y = Concat<axis = 0>(a, b)", **NO_CHAINS),
    row("drop-true-condition", "bool[N] x", COUNTING + " t0 = Not(g) " + " ".join(f"t{n + 1} = Not(t{n})" for n in range(11)) + " y = And(x, t11)", skip=["drop-double-negation"], sizes=[(2,)]),
]

CANNOT_RUN = [
    row("drop-idle-loop", LOOPED, "y = " + loop("next = Sin(s)", "#0", state="float[2] s, float extra"), 17, YES),
    row("drop-idle-loop", LOOPED, "y = " + loop(trips="#0", **STACKED), 17, YES),
    row("drop-idle-loop", LOOPED, "y = " + loop("next = Add(s, t)", "#0", "float[2] s, float[2] t", starts="x, x"), 17, YES),
    row("trim-scan", "float[3,2] x", "y, unread = " + LEAN),
    row("einsum-into-matmul", "float[2,2] x", 'y = Einsum<equation = "ij,jk,kl->il">(x, x)'),
    row("einsum-into-matmul", "float[2,2] x", 'y = Einsum<equation = "hi...j,jk->hi...k">(x, x)'),
    row("einsum-into-matmul", "float[2,2,2] x, float[2,2] w", 'y = Einsum<equation = "ij,jk->...ik">(x, w)'),
    row("drop-idle-resize", "int64[1,1,2,2] x", "y = Upsample<scales = [1.0, 1.0, 1.0, 1.2]>(x)", 8),
    row("drop-true-condition", "bool[N] x", COUNTING + " f = ConstantOfShape<value = float[1] {-1e5}>(s) t = Cast<to = 9>(f) w = Where(g, no, t) y = And(x, w)", 17, {"no": np.array(False)}),
    row("transposed-regions", "float[2,2,2,2] x", f"t = {NHWC}(x) m = vendor.Mystery(x) c = Concat<axis = 1>(t, m) y = {NCHW}(c)"),
    row("trim-scan", "float[1,3,2] x", 'y, unread = Scan("", x) <num_scan_inputs = 1, body = b (float[2] r) => (float[2] p, float[2] q) { p = Sin(r) q = Cos(r) }>', 8),
    row("cut-within-part", "float[3] x", JOINED + " y = Gather(c, #6)"),
    row("squeeze-into-gather", "float[N] x", "g = Gather(x, [1,2]) y = Squeeze(g, [0])"),
    row("edit-known-sequence", "float[2] x", f"q = SequenceConstruct({', '.join('x' * 1025)}) e = SequenceErase(q) y = SequenceLength(e)"),
]

HITS = [
    (row("unroll-loop", "float[2] x", "z, y = " + loop(trips="#1", **STACKED), 17, YES), "Sin Cos Unsqueeze"),
    (row("einsum-into-matmul", "float[2,3] x, float[3,4] w", 'y = Einsum<equation = "ij,jk">(x, w)'), "MatMul"),
    (row("cancel-layout-across-elementwise", "float[2,3] x", f"t = {SWAP}(x) a = Sin(t) b = Cos(t) r = Add(a, b) y = {SWAP}(r)", skip=["transposed-regions"]), "Sin Cos Add"),
    (row("drop-ordered-gather", "float[N] x", f"{LENGTH} {JOINED} y = Gather(c, i)"), "Shape Gather Range Neg Concat Gather Unsqueeze"),
    (row("shape-chains", "float[N,M] x", SIZES + " p = Mul(n, m) y = Unsqueeze(p, [0])"), "Shape Shape Mul"),
    (row("drop-true-condition", "bool[N] x", COUNTING + " a = And(x, g) y = Not(a)"), "Not"),
    (row("drop-nan-guard", "bool[1,2,2] i", "x = Cast<to = 1>(i) m = MatMul(x, x) t = Div(m, #8.0) " + GUARDED), "Cast MatMul Div Softmax"),
    (row("merge-views", "float[N,M,K] x", RAISED + " t = Concat<axis = 0>(k, [-1], m) y = Reshape(a, t)", **NO_CHAINS, allow_empty=False), "Shape Gather Gather Concat Reshape"),
]
# fmt: on


@pytest.mark.parametrize(FIELDS, NEAR_MISSES)
def test_a_near_miss_is_spared(rule, text, opset, weights, options):
    spares(rule, text, opset, weights, **options)


@pytest.mark.parametrize(FIELDS, CANNOT_RUN)
def test_what_cannot_run_is_spared(rule, text, opset, weights, options):
    spares_unrun(rule, text, opset, weights, **options)


@pytest.mark.parametrize(
    (*FIELDS, "left"),
    [pytest.param(*case.values, left, id=case.id) for case, left in HITS],
)
def test_a_hit_at_the_edge(rule, text, opset, weights, options, left):
    assert fires(rule, text, opset, weights, **options) == left.split()


def result_of(inputs, body, opset=17, weights=None, sizes=((2, 3, 5),), **options):
    return checked(model_of(inputs, body, opset, **(weights or {})), sizes=sizes, **options)


def left_of(*arguments, **options):
    return " ".join(ops(result_of(*arguments, **options).model))


def test_live_nodes_of_one_shape_are_neither_dead_nor_duplicates():
    assert not result_of("float[2] x", "y = Neg(x) z = Exp(x)").report.rewrites


def test_the_order_of_a_difference_matters():
    assert left_of("float x, float w", "y = Sub(x, w) z = Sub(w, x)") == "Sub Sub"


def test_attributes_tell_nodes_apart():
    body = "y = Elu<alpha = 2.0>(x) z = Elu<alpha = 3.0>(x)"
    assert left_of("float[4] x", body) == "Elu Elu"


def test_equal_weights_are_stored_once():
    weights = dict.fromkeys("vw", np.arange(4000, dtype=np.float32))
    result = result_of("float x", "y = Add(x, v) z = Mul(x, w)", weights=weights)
    assert (len(result.model.graph.initializer), result.report.rewrites["duplicate-weights"]) == (
        1,
        1,
    )


def test_weights_that_differ_in_one_element_tell_nodes_apart():
    weights = {name: np.full(50000, 2, np.float32) for name in "vw"}
    weights["w"][17321] = 3
    assert left_of("float x", "y = Add(x, v) z = Add(x, w)", weights=weights) == "Add Add"


def test_a_multiple_of_a_size_is_rebuilt():
    assert left_of("float[N,M] x", SIZES + " p = Mul(n, #3) y = Unsqueeze(p, [0])") == "Shape Mul"


def test_a_size_that_may_be_negative_is_rounded_down_and_not_towards_zero():
    body = """d = Sub(n, m) f = Cast<to = 1>(d) h = Div(f, #2.0) r = Floor(h) k = Cast<to = 7>(r)
        y = Unsqueeze(k, [0])"""
    assert "Floor" in left_of("float[N,M] x", f"{SIZES} {body}", max_dim=4096)


SAVING = "s = Shape(x) n = Gather(s, #0) u = Unsqueeze(n, [0]) z = Concat<axis = 0>(u, [4])"


def test_a_clamped_size_takes_no_min_before_that_takes_integers():
    body = SAVING + " e = Exp(x) t = Slice(e, [0], [3]) y = Shape(t)"
    result = result_of("float[N] x", body, 13)
    assert "Min" in ops(result.model)
    body = body.replace("Unsqueeze(n, [0])", "Unsqueeze<axes = [0]>(n)")
    assert not {"Min", "Unsqueeze"} & set(ops(result_of("float[N] x", body, 11).model))


def test_a_broadcast_size_is_measured_while_the_rest_is_rebuilt():
    body = SAVING + " e = Exp(x) t = Add(e, w) y = Shape(t)"
    left = left_of("float[N] x, float[M] w", body, sizes=[(1, 3), (3, 1)])
    assert ("Add" in left, "Unsqueeze" in left) == (True, False)


def test_a_size_that_is_read_in_one_branch_is_read_anew_in_the_other():
    read = "e{0} = {1}(x) s{0} = Shape(e{0}) n{0} = Gather(s{0}, #0) u{0} = Unsqueeze(n{0}, [0]) t = Expand(e{0}, u{0})"
    body = "y = If(c) " + branches(read.format(1, "Sin"), read.format(2, "Cos"))
    assert "Unsqueeze" not in left_of("float[N,1] x, bool c", body, sizes=[(2,), (3,), (1,)])


def test_sizes_that_stand_in_no_one_shape_are_read_in_runs():
    body = """s = Shape(x) t = Shape(w) a = Gather(s, [0]) b = Gather(s, [1]) c = Gather(t, [0])
        y = Concat<axis = 0>(a, b, c, [7])"""
    assert left_of("float[N,M] x, float[K] w", body) == "Shape Shape Concat"


def test_a_reshape_that_allows_zero_is_given_no_zero_to_copy_a_size():
    body = "s = Shape(x) n = Gather(s, #0) u = Unsqueeze(n, [0]) t = Concat<axis = 0>(u, [2,2]) y = Reshape<allowzero = 1>(x, t)"
    assert left_of("float[N,4] x", body, skip=["constant-reshape-target"]) == "Shape Concat Reshape"


def test_a_rebuilt_target_needs_only_the_sizes_that_change():
    body = SIZES + " u = Unsqueeze(n, [0]) v = Shape(w) t = Concat<axis = 0>(u, v) y = Expand(x, t)"
    model = result_of("float[N,1] x, float[K] w", body).model
    assert [node.input for node in model.graph.node if node.op_type == "Shape"] == [["w"]]


def test_only_a_node_of_the_same_op_inherits_a_name():
    body = "s = Shape(x) n = Gather(s, #0) [raise] u = Unsqueeze(n, [0]) [join] y = Concat<axis = 0>(u, [4])"
    nodes = result_of("float[N,M] x", body).model.graph.node
    assert [(node.op_type, node.name) for node in nodes] == [("Shape", ""), ("Concat", "join")]


def test_a_size_that_a_loop_reads_is_still_computed_before_it():
    body = "d = Shape(w) k = Gather(d, #0) u = Unsqueeze(k, [0]) y = " + loop(
        "e = Expand(s, u) next = ReduceSum(e)", state="float[1] s", outputs="float[1] next"
    )
    left = left_of("float[1] x, int64 n, float[K] w", body, 17, YES, skip=["hoist-invariants"])
    assert left.startswith("Shape Loop")


def test_a_size_that_only_a_branch_works_on_is_read_there():
    body = "s = Shape(x) y = If(c) " + branches(
        "n = Gather(s, #0) t = Unsqueeze(n, [0])", "t = Identity(w)"
    )
    assert left_of("float[N,M] x, bool c, int64[1] w", body).startswith("If Shape")


def test_what_is_only_measured_is_no_source_of_sizes():
    body = "e = Concat<axis = 0>(x, x) f = Exp(e) g = Sin(f) y = Shape(g)"
    assert left_of("float[N] x", body) == "Shape Mul"


def test_a_split_of_sizes_gives_both_its_parts():
    body = "s = Shape(x) a, z = Split(s) b = Squeeze(a) c = Mul(b, #3) y = Unsqueeze(c, [0])"
    assert "Unsqueeze" not in left_of("float[N,M] x", body)


def test_a_split_is_no_sibling_of_a_slice():
    assert left_of("float[4] x", "y, unread = Split(x) z = Slice(x, [2], [4])") == "Split Slice"


def test_scattered_indices_pick_no_part_of_a_concat():
    assert left_of("float[2] x", JOINED + " y = Gather(c, [0,2])") == "Neg Concat Gather"


def test_a_cut_across_a_concat_picks_no_part():
    body = "c = Concat<axis = 0>(x, w) y = Slice(c, [1], [2], [1])"
    assert "pick-from-concat" not in result_of("float[1,2] x, float[1,2] w", body).report.rewrites


def test_twins_are_merged():
    assert left_of("float x", "a = Exp(x) b = Exp(x) y = Add(a, b)") == "Exp Add"


def test_a_softmax_is_not_computed_in_another_layout():
    body = f"t = {NHWC}(x) s = Softmax(t) y = {NCHW}(s)"
    assert "transposed-regions" not in result_of("float[2,2,2,2] x", body).report.rewrites


def test_a_reduction_that_drops_its_axis_ends_a_region():
    body = f"t = {NHWC}(x) c = Concat<axis = 1>(t, t) y = {NCHW}(c) z = ReduceMax<axes = [1], keepdims = 0>(t)"
    assert "transposed-regions" in result_of("float[2,2,2,2] x", body).report.rewrites


def test_a_region_ends_at_a_branch():
    body = f"r = {NHWC}(x) k = Concat<axis = 1>(r, r) y = {NCHW}(k) z = If(c) " + branches(
        "t = Neg(r)", "t = Abs(r)"
    )
    assert "transposed-regions" in result_of("float[2,2,2,2] x, bool c", body).report.rewrites


def test_every_other_element_is_no_run():
    body = "a = Slice(x, [0], [4], [0], [2]) b = Slice(x, [2], [4]) y = Concat<axis = 0>(a, b)"
    assert left_of("float[4] x", body) == "Slice Slice Concat"


def test_a_target_spells_out_the_sizes_that_are_known():
    model = result_of("float[2,6,2] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [2,3,4])").model
    assert [each.tolist() for each in constants(model).values()] == [[2, 3, 4]]


def test_a_constant_that_has_no_twin_is_folded():
    assert left_of("float[2] x", "e = Exp(w) y = Add(x, e)", weights={"w": (2,)}) == "Add"


def test_a_long_formula_for_a_size_is_left_to_its_own_nodes():
    powers = " ".join(f"p{n + 1} = Mul(p{n}, p{n})" for n in range(2))
    body = f"{SIZES} p0 = Add(n, m) {powers} y = Unsqueeze(p2, [0])"
    assert left_of("float[N,M] x", body).count("Mul") == 2


def test_a_rebuilt_size_is_halved_by_a_div():
    body = SIZES + " h = Div(n, #2) y = Unsqueeze(h, [0])"
    assert left_of("float[N,M] x", body) == "Shape Div"


def test_a_stack_with_a_part_that_is_raised_already_keeps_that_part():
    body = "a = Unsqueeze(x, [0]) b = Unsqueeze(w, [0]) y = Concat<axis = 0>(a, b, v)"
    left = left_of("float[N,3] x, float[N,3] w, float[K,N,3] v", body)
    assert left == "Unsqueeze Unsqueeze Concat"


def test_a_size_that_data_decides_is_not_planned_from_itself():
    body = "i = NonZero(x) s = Shape(i) n = Gather(s, #1) y = Unsqueeze(n, [0])"
    assert "Unsqueeze" not in left_of("float[N] x", body)


def test_a_chain_of_edits_is_made_at_once():
    body = "q = SequenceConstruct(x) a = SequenceInsert(q, x) b = SequenceInsert(a, x) y = ConcatFromSequence<axis = 0>(b)"
    assert result_of("float[2] x", body).report.rewrites["edit-known-sequence"] == 1


def test_a_dead_chain_is_removed_without_counting_its_links_twice():
    body = "idle = If(c) " + branches("t = Neg(x) u = Abs(x)", "t = Exp(x)") + " y = Neg(x)"
    assert result_of("float x, bool c", body).report.rewrites == {"dead-code": 1}
