import numpy as np
from helpers import checked, dims, op_counts, ops, parse, simplified
from rule_checks import fires, spares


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


def test_layers_share_one_chain_that_reads_the_input():
    text = (
        f"(float[B,T,4] x) => (float[B,T,4] h2) {CONSTANTS} {{ {layer(1, 'x')} {layer(2, 'h1')} }}"
    )
    left = fires("shape-chains", text, allow_empty=False)
    assert left == ["Shape", "Gather", *["Reshape", "Softmax", "Transpose"] * 2]
    assert simplified(text).graph.node[0].input == ["x"]


def test_a_chain_that_is_minimal_stays():
    spares(
        "shape-chains", "(float[N,M] x) => (float[N,M] y) { s = Shape(x) y = ConstantOfShape(s) }"
    )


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


THROUGH_FLOAT = """(uint8[N] x) => (int64[1] y) <float two = {2}> {
    s = Shape(x)   f = Cast<to = 1>(s)   m = Mul(f, two)   d = Div(m, two)   r = Floor(d)
    y = Cast<to = 7>(r) }"""


def test_a_size_is_followed_through_floats_only_where_that_is_exact():
    rounded = simplified(THROUGH_FLOAT, feeds=[{"x": np.zeros(2**24 + 1, np.uint8)}])
    assert op_counts(rounded)["Cast"] == 2
    bounded = checked(parse(THROUGH_FLOAT), max_dim=4096)
    assert ops(bounded.model) == ["Shape"]
    assert "max-dimension" in bounded.report.assumptions


def test_value_info_spells_sizes_out():
    model = simplified("""(float[P,2] past, float[S,2] new) => (float[T] y) <int64[1] flat = {-1}> {
        all = Concat<axis = 0>(past, new)   y = Reshape(all, flat) }""")
    assert [dims(value) for value in (*model.graph.value_info, *model.graph.output)] == [
        ["P + S", 2],
        ["T"],
    ]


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
