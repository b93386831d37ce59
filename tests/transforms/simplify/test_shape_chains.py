import numpy as np
from cases import hit, miss
from helpers import branches, checked, graph, op_counts, ops, parse, simplified
from transforms.simplify.models import left_of, loop, result_of

X = "float[N,4] x"


def size_formula(formula):
    return graph(
        "float[N,M] x",
        f"""s = Shape(x) n = Gather(s, 0) m = Gather(s, 1) r = {formula}
        y = Unsqueeze(r, [0])""",
    )


def layer(index, data):
    """Rows back to [batch, length, width], with sizes read the way exporters read them."""
    return f"""
        s{index} = Shape({data})   b{index} = Gather(s{index}, zero)
        t{index} = Gather(s{index}, one)
        ub{index} = Unsqueeze(b{index}, front)   ut{index} = Unsqueeze(t{index}, front)
        back{index} = Concat<axis = 0>(ut{index}, ub{index}, width)
        r{index} = Reshape({data}, back{index})   n{index} = Softmax<axis = 0>(r{index})
        h{index} = Transpose<perm = [1, 0, 2]>(n{index})"""


CONSTANTS = "<int64 zero = {0}, int64 one = {1}, int64[1] front = {0}, int64[1] width = {4}>"

THROUGH_FLOAT = """(uint8[N] x) => (int64[1] y) <float two = {2}> {
    s = Shape(x)   f = Cast<to = 1>(s)   m = Mul(f, two)   d = Div(m, two)   r = Floor(d)
    y = Cast<to = 7>(r) }"""

YES = {"yes": np.array(True)}
SIZES = "s = Shape(x) n = Gather(s, 0) m = Gather(s, 1)"
SAVING = "s = Shape(x) n = Gather(s, 0) u = Unsqueeze(n, [0]) z = Concat<axis = 0>(u, [4])"


# fmt: off
CASES = [
    hit("shape-chains", "a difference of sizes",
        size_formula("Sub(n, m)"), left={"Sub": 1, "Unsqueeze": 0}),
    hit("shape-chains", "a sum of sizes",
        size_formula("Add(n, m)"), left={"Add": 1, "Unsqueeze": 0}),
    hit("shape-chains", "a product of two sizes",
        size_formula("Mul(n, m)"), left={"Mul": 1, "Unsqueeze": 0}),
    hit("shape-chains", "a multiple of a size",
        size_formula("Mul(n, 3)"), left={"Mul": 1, "Unsqueeze": 0}),
    hit("shape-chains", "half a size", size_formula("Div(n, 2)"), left={"Div": 1, "Unsqueeze": 0}),
    hit("shape-chains", "a minimum of sizes",
        size_formula("Min(n, m)"), left={"Min": 1, "Unsqueeze": 0}),
    hit("shape-chains", "a maximum of sizes",
        size_formula("Max(n, m)"), left={"Max": 1, "Unsqueeze": 0}),
    hit("shape-chains", "layers share one chain that reads the input",
        f"""(float[B,T,4] x)
            => (float[B,T,4] h2) {CONSTANTS} {{ {layer(1, 'x')} {layer(2, 'h1')} }}""",
        allow_empty=False,
        left="Shape Gather Reshape Softmax Transpose Reshape Softmax Transpose"),
    hit("shape-chains", "a product of sizes",
        graph("float[N,M] x", SIZES + " p = Mul(n, m) y = Unsqueeze(p, [0])"),
        left="Shape Shape Mul"),
    miss("shape-chains", "the rank is unknown",
        graph(X, "m = vendor.Mystery(x) y = Shape(m)"), runs=False),
    miss("shape-chains", "a chain that is minimal stays",
        "(float[N,M] x) => (float[N,M] y) { s = Shape(x) y = ConstantOfShape(s) }"),
    miss("shape-chains", "the measured node is kept",
        graph("float[N] x", "e = Exp(x) y = Shape(e)"), keep=["e"]),
    miss("shape-chains", "the last node of the chain is kept",
        graph("float[N,M] x", "s = Shape(x) y = Gather(s, [0])"), keep=["y"]),
    miss("shape-chains", "the measured node has subgraphs",
        graph("float[N] x, bool c",
            "e = If(c) " + branches("t = Neg(x)", "t = Abs(x)") + " y = Shape(e)")),
    miss("shape-chains", "a Split has two outputs",
        graph("float[N,M] x", "s = Shape(x) unread, y = Split(s)")),
    miss("shape-chains", "an If passes the sizes on",
        graph("float[N] x, bool c",
            "z = Shape(x) y = If(c) " + branches("t = Identity(z)", "t = Identity(z)")),
        skip=["trim-if"]),
]
# fmt: on


def test_a_shared_chain_reads_the_input():
    text = (
        f"(float[B,T,4] x) => (float[B,T,4] h2) {CONSTANTS} {{ {layer(1, 'x')} {layer(2, 'h1')} }}"
    )
    assert simplified(text).graph.node[0].input == ["x"]


def test_a_tensor_that_is_only_measured_is_not_computed():
    model = simplified(
        """(float[1,1] a, float[N,3] b) => (int64[2] y) { m = Max(a, b)   y = Shape(m) }"""
    )
    assert ops(model) == ["Shape"]


def test_subgraphs_use_the_outer_chain():
    model = simplified("""(float[N,M] x, bool c) => (float[N,M] y, float[N,M] z) {
        s = Shape(x)   z = ConstantOfShape(s)
        y = If(c) <
            then_branch = a () => (p) {
            e = Exp(x)  t = Shape(e)  p = ConstantOfShape<value = float[1] {2}>(t) },
            else_branch = b () => (q) { q = Neg(x) }> }""")
    assert (op_counts(model)["Shape"], op_counts(model)["Exp"]) == (1, 0)


def test_comparisons_are_decided_by_interval():
    model = simplified("""(float[N,1] x, float[M] like) => (float[N,M] y)
        <int64[1] minus = {-1}, int64[2] ones = {1, 1}> {
        m = Shape(like)   s = Concat<axis = 0>(minus, m)   e = Equal(s, minus)
        t = Where(e, ones, s)   y = Expand(x, t) }""")
    assert ops(model) == ["Shape", "Concat", "Expand"]


def test_a_clamped_length_is_not_its_bound():
    text = """(float[N] x) => (int64[1] y) <int64[1] a = {0}, int64[1] b = {100}> {
        t = Slice(x, a, b)   y = Shape(t) }"""
    assert "Shape" in ops(simplified(text, sizes=[(3,), (100,), (150,)]))


def test_broadcasting_two_sizes_gives_neither():
    text = """(float[N] a, float[M] b) => (int64[1] y) {
        c = Add(a, b)   s = Shape(c)   n = Shape(a)   y = Sub(s, n) }"""
    assert "Sub" in ops(simplified(text, sizes=[(1, 3), (3, 1)]))


def test_stale_value_info_is_not_believed():
    model = parse("(float[N] x) => (int64[1] y) <float[1] r> { r = Relu(x) y = Shape(r) }")
    assert ops(checked(model).model) == ["Shape"]


def test_a_size_is_followed_through_floats_only_where_that_is_exact():
    rounded = simplified(THROUGH_FLOAT, feeds=[{"x": np.zeros(2**24 + 1, np.uint8)}])
    assert op_counts(rounded)["Cast"] == 2
    bounded = checked(parse(THROUGH_FLOAT), max_dim=4096)
    assert ops(bounded.model) == ["Shape"]
    assert "max-dimension" in bounded.report.assumptions


def test_a_region_count_may_be_zero():
    text = """(float[5] scores, float[5,2,2] boxes)
        => (float[R,4] y) <float zero = {0}, int64[1] a = {0}, int64[1] four = {4}> {
        m = Greater(scores, zero)   i = NonZero(m)   j = Squeeze(i, a)   g = Gather(boxes, j)
        n = Shape<end = 1>(g)   t = Concat<axis = 0>(n, four)   y = Reshape(g, t) }"""
    boxes = np.ones((5, 2, 2), np.float32)
    feeds = [{"scores": np.full(5, score, np.float32), "boxes": boxes} for score in (-1, 1)]
    assert ops(simplified(text, feeds=feeds)) == [
        "Greater",
        "NonZero",
        "Squeeze",
        "Gather",
        "Reshape",
    ]


def test_a_size_that_may_be_negative_is_rounded_down_and_not_towards_zero():
    body = """d = Sub(n, m) f = Cast<to = 1>(d) h = Div(f, 2.0) r = Floor(h) k = Cast<to = 7>(r)
        y = Unsqueeze(k, [0])"""
    assert "Floor" in left_of("float[N,M] x", f"{SIZES} {body}", max_dim=4096)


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
    read = """e{0} = {1}(x) s{0} = Shape(e{0}) n{0} = Gather(s{0}, 0) u{0} = Unsqueeze(n{0},
        [0]) t = Expand(e{0}, u{0})"""
    body = "y = If(c) " + branches(read.format(1, "Sin"), read.format(2, "Cos"))
    assert "Unsqueeze" not in left_of("float[N,1] x, bool c", body, sizes=[(2,), (3,), (1,)])


def test_sizes_that_stand_in_no_one_shape_are_read_in_runs():
    body = """s = Shape(x) t = Shape(w) a = Gather(s, [0]) b = Gather(s, [1]) c = Gather(t, [0])
        y = Concat<axis = 0>(a, b, c, [7])"""
    assert left_of("float[N,M] x, float[K] w", body) == "Shape Shape Concat"


def test_a_reshape_that_allows_zero_is_given_no_zero_to_copy_a_size():
    body = """s = Shape(x) n = Gather(s, 0) u = Unsqueeze(n, [0]) t = Concat<axis = 0>(u, [2,2])
        y = Reshape<allowzero = 1>(x, t)"""
    assert left_of("float[N,4] x", body, skip=["constant-reshape-target"]) == "Shape Concat Reshape"


def test_a_rebuilt_target_needs_only_the_sizes_that_change():
    body = SIZES + " u = Unsqueeze(n, [0]) v = Shape(w) t = Concat<axis = 0>(u, v) y = Expand(x, t)"
    model = result_of("float[N,1] x, float[K] w", body).model
    assert [node.input for node in model.graph.node if node.op_type == "Shape"] == [["w"]]


def test_only_a_node_of_the_same_op_inherits_a_name():
    body = """s = Shape(x) n = Gather(s, 0) [raise] u = Unsqueeze(n, [0]) [join]
        y = Concat<axis = 0>(u, [4])"""
    nodes = result_of("float[N,M] x", body).model.graph.node
    assert [(node.op_type, node.name) for node in nodes] == [("Shape", ""), ("Concat", "join")]


def test_a_size_that_a_loop_reads_is_still_computed_before_it():
    body = "d = Shape(w) k = Gather(d, 0) h = Add(k, 1) u = Unsqueeze(h, [0]) y = " + loop(
        "e = Expand(s, u) next = ReduceSum(e)", state="float[1] s", outputs="float[1] next"
    )
    left = left_of("float[1] x, int64 n, float[K] w", body, 17, YES, skip=["hoist-invariants"])
    assert left.startswith("Shape Add Loop")


def test_a_size_that_only_a_branch_works_on_is_read_there():
    body = "s = Shape(x) y = If(c) " + branches(
        "n = Gather(s, 0) t = Unsqueeze(n, [0])", "t = Identity(w)"
    )
    assert left_of("float[N,M] x, bool c, int64[1] w", body).startswith("If Shape")


def test_what_is_only_measured_is_no_source_of_sizes():
    body = "e = Concat<axis = 0>(x, x) f = Exp(e) g = Sin(f) y = Shape(g)"
    assert left_of("float[N] x", body) == "Shape Mul"


def test_a_split_of_sizes_gives_both_its_parts():
    body = "s = Shape(x) a, z = Split(s) b = Squeeze(a) c = Mul(b, 3) y = Unsqueeze(c, [0])"
    assert "Unsqueeze" not in left_of("float[N,M] x", body)


def test_a_long_formula_for_a_size_is_left_to_its_own_nodes():
    powers = " ".join(f"p{n + 1} = Mul(p{n}, p{n})" for n in range(2))
    body = f"{SIZES} p0 = Add(n, m) {powers} y = Unsqueeze(p2, [0])"
    assert left_of("float[N,M] x", body).count("Mul") == 2


def test_a_size_that_data_decides_is_not_planned_from_itself():
    body = "i = NonZero(x) s = Shape(i) n = Gather(s, 1) y = Unsqueeze(n, [0])"
    assert "Unsqueeze" not in left_of("float[N] x", body)
