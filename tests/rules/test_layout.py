import numpy as np
from helpers import constants, ops, simplified
from rule_checks import fires, spares

WITH_EMPTY = ((2, 3, 5), (0, 3, 2), (3, 0, 2), (1, 1, 1))


def test_a_weight_is_reshaped_in_place():
    text = (
        "(float[N,4] x) => (float[N,4] y) <int64[2] s = {1, 4}> { r = Reshape(w, s) y = Add(x, r) }"
    )
    assert fires("reshape-weight", text, weights={"w": (2, 2)}) == ["Add"]


def test_a_shared_weight_is_not_stored_twice():
    text = """(float[100,100] x) => (float[100,100] y, float[10000] z) <int64[1] s = {-1}> {
        y = Add(x, w)   r = Reshape(w, s)   f = Reshape(x, s)   z = Mul(f, r) }"""
    spares("reshape-weight", text, weights={"w": (100, 100)})


def test_views_merge():
    text = """(float[N,4,6] x) => (float[N,24] y) <int64[1] a = {1}, int64[2] s = {0, -1}> {
        u = Unsqueeze(x, a)   y = Reshape(u, s) }"""
    assert fires("merge-views", text) == ["Flatten"]


def test_a_copied_size_follows_the_view_that_it_is_copied_from():
    text = """(float[N,M,2] x) => (float[A,B] y) <int64[1] a = {0}, int64[2] s = {0, -1}> {
        u = Unsqueeze(x, a)   y = Reshape(u, s) }"""
    assert fires("merge-views", text) == ["Flatten"]


def test_a_transpose_that_moves_data_is_no_view():
    text = """(float[2,1,3] x) => (float[6] y) <int64[1] s = {6}> {
        t = Transpose<perm = [%s]>(x)   y = Reshape(t, s) }"""
    assert fires("merge-views", text % "1, 0, 2") == ["Reshape"]
    spares("merge-views", text % "2, 1, 0")


def test_flatten_by_batch_needs_no_shape_chain():
    text = """(float[N,8,1,1] x) => (float[N,8] y) <int64[1] rest = {-1}> {
        n = Shape<end = 1>(x)   target = Concat<axis = 0>(n, rest)   y = Reshape(x, target) }"""
    assert fires("constant-reshape-target", text) == ["Reshape"]


def test_sizes_that_stay_in_place_are_copied_even_when_empty():
    model = simplified(
        """(float[B,T,8] x) => (float[B,T,2,4] y) <int64[2] heads = {2, 4}> {
        n = Shape<end = 2>(x)   target = Concat<axis = 0>(n, heads)   y = Reshape(x, target) }""",
        allow_empty=True,
        sizes=WITH_EMPTY,
    )
    assert [array.tolist() for array in constants(model).values()] == [[0, 0, 2, 4]]


def test_minus_one_needs_the_other_sizes_to_be_non_empty():
    text = """(float[B,2,T] x) => (float[B,U] y) <int64[1] two = {2}> {
        b = Shape<end = 1>(x)   t = Shape<start = 2>(x)   u = Mul(t, two)   one = Div(two, two)
        target = Concat<axis = 0>(b, u, one)   r = Reshape<allowzero = 1>(x, target)
        y = Neg(r) }"""
    text = text.replace("float[B,U]", "float[B,U,1]")
    assert fires("constant-reshape-target", text, allow_empty=False) == ["Reshape", "Neg"]
    spares("constant-reshape-target", text, sizes=WITH_EMPTY)


def test_a_cache_may_be_empty_without_being_asked():
    text = """(float[P,2,T] past, float[1,2,T] new) => (float[Q,2,T] all, float[P,U,1] y)
        <int64[1] two = {2}, int64[1] one = {1}> {
        all = Concat<axis = 0>(past, new)
        p = Shape<end = 1>(past)   t = Shape<start = 2>(past)   u = Mul(t, two)
        target = Concat<axis = 0>(p, u, one)   y = Reshape<allowzero = 1>(past, target) }"""
    spares("constant-reshape-target", text, sizes=((0, 3), (2, 3)))


def test_allowzero():
    text = "(float[N,4] x) => (float[A,B] y) { y = Reshape<allowzero = 1>(x, s) }"
    assert fires("drop-allowzero", text, weights={"s": np.array([-1, 2])}) == ["Reshape"]
    spares("drop-allowzero", text, weights={"s": np.array([4, 0])}, sizes=[(0,)])


def test_stacking():
    text = """(float[N,3] a, float[N,3] b) => (float[A,B,C] y) <int64[1] k = {%d}> {
        p = Unsqueeze(a, k)   q = Unsqueeze(b, k)   y = Concat<axis = %d>(p, q) }"""
    assert fires("stack-by-reshape", text % (1, 1)) == ["Concat", "Reshape"]
    spares("stack-by-reshape", text % (2, 2))
    spares("stack-by-reshape", text % (1, 0))


def test_transposes_merge():
    text = """(float[3,3,3] x) => (float[3,3,3] y) {
        t = Transpose<perm = [1, 2, 0]>(x)   %s   y = Transpose<perm = [0, 2, 1]>(u) }"""
    assert fires("merge-transposes", text % "u = Identity(t)") == ["Transpose"]
    spares("merge-transposes", text % "u = Softmax(t)")


def test_transpose_between_views():
    text = """(float[2,3,4,6] x) => (float[2,3,6,4] y) <int64[4] back = {2, 3, 6, 4}> {
        r = Reshape(x, s)   t = Transpose<perm = [0, 2, 1]>(r)   y = Reshape(t, back) }"""
    assert fires("transpose-between-views", text, weights={"s": np.array([6, 4, 6])}) == [
        "Transpose"
    ]
    spares("transpose-between-views", text, weights={"s": np.array([4, 4, 9])})


def test_transposes_around_a_view():
    text = """(float[2,6,4] x) => (float[A,B,C,D] y) {
        t = Transpose<perm = [0, 2, 1]>(x)   r = Reshape(t, s)
        y = Transpose<perm = [0, 3, 1, 2]>(r) }"""
    left = fires("transposes-around-view", text, weights={"s": np.array([2, 4, 2, 3])})
    assert left == ["Reshape", "Transpose"]
    spares("transposes-around-view", text, weights={"s": np.array([2, 3, 4, 2])})


def test_transposes_cancel_across_elementwise_ops():
    text = """(float[N,3,4] x) => (float[N,3,4] y) {
        t = Transpose<perm = [0, 2, 1]>(x)   m = Mul(t, w)   r = %s(m)
        y = Transpose<perm = [0, 2, 1]>(r) }"""
    left = fires("cancel-layout-across-elementwise", text % "Relu", weights={"w": (3,)})
    assert left == ["Mul", "Relu"]
    spares("cancel-layout-across-elementwise", text % "Softmax", weights={"w": (3,)})


def test_a_squeeze_and_an_unsqueeze_cancel_across_elementwise_ops():
    text = """(float[N,1] x) => (float[N,1] y) <int64[1] a = {1}, float c = {3}> {
        s = Squeeze(x, a)   m = Mul(s, c)   y = Unsqueeze(m, a) }"""
    assert fires("cancel-layout-across-elementwise", text) == ["Mul"]


def test_expand_target():
    text = """(float[N,1] x, float[%s,5] like) => (float[A,5] y) {
        s = Shape(like) y = Expand(x, s) }"""
    assert fires("constant-expand-target", text % "M", rename={"M": "N"}) == ["Expand"]
    spares("constant-expand-target", text % "M", sizes=[(1, 3), (3, 1)])


def test_expand_before_broadcast():
    text = """(float[1,4] x, float[N,4] like, float[%s,4] z) => (float[A,4] y) {
        s = Shape(like)   e = Expand(x, s)   y = Add(e, z) }"""
    assert fires("drop-expand-before-broadcast", text % "M", rename={"M": "N"}) == ["Add"]
    spares("drop-expand-before-broadcast", text % "M", sizes=[(1, 3), (3, 1)])


def test_expands_merge():
    text = """(float[1,1] x) => (float[3,4] y)
        <int64[2] s = {3, 1}> { e = Expand(x, s) y = Expand(e, t) }"""
    assert fires("merge-expands", text, weights={"t": np.array([3, 4])}) == ["Expand"]
    spares("merge-expands", text, weights={"t": np.array([1, 4])})


def test_squeeze_without_axes_may_drop_a_dynamic_axis():
    model = simplified("(float[N,1,4] x) => (int64[R] y) { s = Squeeze(x) y = Shape(s) }")
    assert ops(model) == ["Squeeze", "Shape"]


SQUEEZE_AND_EXCITE = """(float[N,3,4,5] x) => (float[N,3,1,1] y, float[N,A,B,C] z)
    <int64[8] widths = {0, 0, 1, 0, 0, 2, 0, 0}> {
    t = Transpose<perm = [0, 2, 3, 1]>(x)   m = Mul(t, w)   r = ReduceMean<axes = [1, 2]>(m)
    y = Transpose<perm = [0, 3, 1, 2]>(r)   p = Pad(m, widths)   c = Concat<axis = -1>(p, p)
    z = Transpose<perm = [0, 3, 1, 2]>(c) }"""


def test_a_region_between_transposes():
    left = fires("transposed-regions", SQUEEZE_AND_EXCITE, weights={"w": (3,)})
    assert left == ["Mul", "ReduceMean", "Pad", "Concat"]


def test_a_region_that_would_need_as_many_transposes_stays():
    text = "(float[N,3] x) => (float[3,N] y) { t = Transpose(x) y = Tanh(t) }"
    spares("transposed-regions", text)


def test_squeeze_without_axes_is_not_copied_to_operands_with_more_ones():
    simplified("""(float[3,3] a, float[3] b) => (float[3,3] y)
        <int64[1] z = {0}, int64[2] k = {0,2}> {
        p = Unsqueeze(a, z)  q = Unsqueeze(b, k)  s = Add(p, q)  y = Squeeze(s) }""")


def test_clip_limits_of_rank_1_survive_cancelled_transposes():
    simplified("""(float[2,3] x) => (float[2,3] y) <float[1] low = {0}, float[1] high = {1}> {
        t = Transpose(x)  c = Clip(t, low, high)  y = Transpose(c) }""")


def test_a_transpose_gets_a_rank_above_4_only_on_request():
    text = """(float[2,3,4,5,6] x) => (float[2,5,6,3,4] y) {
        a = Reshape(x, s)   t = Transpose<perm = [0,2,1]>(a)   y = Reshape(t, u) }"""
    weights = {"s": np.array([2, 12, 30]), "u": np.array([2, 5, 6, 3, 4])}
    assert fires("raise-transpose-rank", text, weights=weights) == ["Transpose"]
    assert ops(simplified(text, weights=weights)) == ["Reshape", "Transpose", "Reshape"]
    spares("raise-transpose-rank", text, weights=weights | {"s": np.array([2, 30, 12])})
