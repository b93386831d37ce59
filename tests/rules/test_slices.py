import numpy as np
from helpers import ops, simplified
from rule_checks import fires, spares

END = 2**63 - 1


def ints(**vectors):
    return {name: np.array(numbers, np.int64) for name, numbers in vectors.items()}


def test_full_slice():
    text = "(float[N] x) => (float[M] y) { t = Slice(x, s, e, a, k) y = Neg(t) }"
    assert fires("drop-full-slice", text, weights=ints(s=[0], e=[END], a=[0], k=[1])) == ["Neg"]
    spares(
        "drop-full-slice", text, weights=ints(s=[0], e=[100], a=[0], k=[1]), sizes=[(3,), (101,)]
    )
    spares("drop-full-slice", text, weights=ints(s=[-1], e=[-END], a=[0], k=[-1]))


def test_slice_bounds():
    text = """(float[N] x, float[%s] like) => (float[K] y) <int64[1] one = {1}> {
        n = Shape(like)   y = Slice(x, one, n) }"""
    assert fires("constant-slice-bounds", text % "M", rename={"M": "N"}) == ["Slice"]
    spares("constant-slice-bounds", text % "N")
    spares("constant-slice-bounds", text % "M")


def test_a_bound_that_may_turn_negative_is_not_counted_from_the_end():
    text = """(float[N] x) => (float[K] y) <int64[1] three = {3}, int64[1] zero = {0}> {
        n = Shape(x)   e = Sub(n, three)   y = Slice(x, zero, e) }"""
    spares("constant-slice-bounds", text)


def test_slices_merge():
    text = "(float[N,10] x) => (float[A,B] y) { t = Slice(x, s, e, a) y = Slice(t, p, q, b, k) }"
    outer = {"p": [1], "q": [6], "k": [2]}
    for a, b in (([1], [-1]), ([0], [1]), ([0], [0])):
        assert fires("merge-slices", text, weights=ints(s=[2], e=[9], a=a, b=b, **outer)) == [
            "Slice"
        ]
    spares("merge-slices", text, weights=ints(s=[-4], e=[9], a=[0], b=[0], **outer))


def test_pick_from_concat():
    text = """(float[4,2] a, float[4,3] b) => (float[4,3] y) {
        c = Concat<axis = 1>(a, b)   t = Slice(c, s, e, k)   y = Neg(t) }"""
    assert fires("pick-from-concat", text, weights=ints(s=[2], e=[5], k=[1])) == ["Neg"]
    spares("pick-from-concat", text, weights=ints(s=[1], e=[4], k=[1]))


def test_concats_merge():
    text = """(float[2,2] a, float[%s] b) => (float[A,B] y) {
        c = Concat<axis = %d>(a, a)   y = Concat<axis = 1>(c, b) }"""
    assert fires("merge-concats", text % ("2,3", -1)) == ["Concat"]
    spares("merge-concats", text % ("4,3", 0))


def test_parts_rejoin():
    text = """(float[N,4] x) => (float[N,4] y) {
        a, b = Split<axis = 1>(x)   c = Concat<axis = 1>(%s)   y = Neg(c) }"""
    assert fires("rejoin-parts", text % "a, b") == ["Neg"]
    spares("rejoin-parts", text % "b, a")


def test_squeeze_into_gather():
    text = "(float[N,1] x) => (float[1] y) { t = Slice(x, s, e) y = Squeeze(t, a) }"
    assert fires("squeeze-into-gather", text, weights=ints(s=[-1], e=[END], a=[0])) == ["Gather"]
    spares("squeeze-into-gather", text, weights=ints(s=[0], e=[1], a=[1]))


def test_unsqueeze_into_gather():
    text = "(float[N,4,3] x) => (float[A,B,C] y) { g = Gather<axis = 1>(x, i) y = Unsqueeze(g, a) }"
    assert fires("unsqueeze-into-gather", text, weights=ints(i=2, a=[1])) == ["Gather"]
    spares("unsqueeze-into-gather", text, weights=ints(i=2, a=[0]))


def test_gathers_merge():
    text = "(float[4,4] x) => (float[A,B] y) { g = Gather(x, i) y = Gather<axis = %d>(g, j) }"
    weights = ints(i=[3, 0, 2], j=[-1, 0])
    assert fires("merge-gathers", text % 0, weights=weights) == ["Gather"]
    spares("merge-gathers", text % 1, weights=weights)


def test_unbind():
    text = """(float[N,2] x) => (float[N] y, float[%s] z) <int64[1] k = {1}> {
        a, b = Split<axis = 1>(x)   y = Squeeze(a, k)   z = %s }"""
    assert fires("unbind-by-gathers", text % ("N", "Squeeze(b, k)")) == ["Gather", "Gather"]
    spares("unbind-by-gathers", text % ("N,1", "Neg(b)"))


def test_sibling_slices():
    text = """(float[N,5] x) => (float[N,A] y, float[N,B] z) {
        y = Slice(x, m, e, k) z = Slice(x, s, n, k) }"""
    bounds = {"s": [0], "e": [END], "k": [1]}
    assert fires("sibling-slices", text, weights=ints(m=[2], n=[2], **bounds)) == ["Split"]
    spares("sibling-slices", text, weights=ints(m=[2], n=[3], **bounds))


def test_old_opsets_take_attributes():
    model = simplified(
        """(float[N,6] x) => (float[A,B] y, float[C,D] z) {
        a = Slice<starts = [1], ends = [5], axes = [1]>(x)
        y = Slice<starts = [0], ends = [1], axes = [1]>(a)
        z = Slice<starts = [1], ends = [9], axes = [1]>(a) }""",
        opset=9,
    )
    assert ops(model) == ["Slice", "Split"]


SPLIT = """(float[%s] x, int64 i) => (float[A,B] y) <int64 step = {3}, int64 last = {-1}> {
    parts = SplitToSequence<axis = 1>(x, step)   y = SequenceAt(parts, %s) }"""


def test_a_known_split():
    assert fires("split-to-known-sequence", SPLIT % ("N,7", "last")) == ["Split"]
    spares("split-to-known-sequence", SPLIT % ("N,M", "last"))


def test_reading_a_sequence():
    assert fires("read-known-sequence", SPLIT % ("N,6", "last")) == ["Split"]
    spares("read-known-sequence", SPLIT % ("N,7", "i"))


BUILT = """(float[N] a, float[N] b, int64 i) => (float[A,B] y, int64 n) <int64 first = {0}> {
    none = SequenceEmpty()   one = SequenceInsert(none, a)   two = SequenceInsert(one, b, %s)
    n = SequenceLength(two)   y = ConcatFromSequence<axis = 1, new_axis = 1>(two) }"""


def test_a_sequence_built_at_known_positions():
    stacked = ["Unsqueeze", "Unsqueeze", "Concat"]
    assert fires("edit-known-sequence", BUILT % "first") == stacked
    assert fires("count-known-sequence", BUILT % "first") == stacked
    assert fires("join-known-sequence", BUILT % "first") == stacked


def test_a_sequence_built_at_unknown_positions():
    spares("count-known-sequence", BUILT % "i")
    spares("join-known-sequence", BUILT % "i")
    direct = (BUILT % "i").replace("SequenceInsert(none, a)", "SequenceConstruct(a)")
    spares("edit-known-sequence", direct)


def test_merged_slices_with_a_huge_step_do_not_overflow():
    simplified("""(float[8] x) => (float[?] y)
        <int64[1] z = {0}, int64[1] most = {9223372036854775807}, int64[1] two = {2}> {
        a = Slice(x, z, most, z, two)  y = Slice(a, z, most, z, most) }""")


def test_a_slice_behind_the_longest_step():
    text = """(float[4,N] x) => (float[?,N] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] end = {9223372036854775807}> {
        a = Slice(x, one, end, zero, end)  y = Slice(a, one, end, zero) }"""
    assert len(simplified(text).graph.node) == 1
