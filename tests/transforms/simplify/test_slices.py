import numpy as np
from cases import hit, miss
from helpers import END, branches, checked, graph, ints, ops, parse, simplified
from transforms.simplify.models import left_of, result_of

X = "float[N,4] x"
JOINED = "w = Neg(x) c = Concat<axis = 0>(x, w)"
FULL_SLICE = "(float[N] x) => (float[M] y) { t = Slice(x, s, e, a, k) y = Neg(t) }"

SLICE_BOUNDS = """(float[N] x, float[%s] like) => (float[K] y) <int64[1] one = {1}> {
    n = Shape(like)   y = Slice(x, one, n) }"""

TWO_SLICES = "(float[N,10] x) => (float[A,B] y) { t = Slice(x, s, e, a) y = Slice(t, p, q, b, k) }"

PICK_FROM_CONCAT = """(float[4,2] a, float[4,3] b) => (float[4,3] y) {
    c = Concat<axis = 1>(a, b)   t = Slice(c, s, e, k)   y = Neg(t) }"""

TWO_CONCATS = """(float[2,2] a, float[%s] b) => (float[A,B] y) {
    c = Concat<axis = %d>(a, a)   y = Concat<axis = 1>(c, b) }"""

SPLIT_AND_JOINED = """(float[N,4] x) => (float[N,4] y) {
    a, b = Split<axis = 1>(x)   c = Concat<axis = 1>(%s)   y = Neg(c) }"""

SQUEEZE_INTO_GATHER = "(float[N,1] x) => (float[1] y) { t = Slice(x, s, e) y = Squeeze(t, a) }"

UNSQUEEZE_INTO_GATHER = """(float[N,4,3] x) => (float[A,B,C] y) { g = Gather<axis = 1>(x, i)
    y = Unsqueeze(g, a) }"""

TWO_GATHERS = "(float[4,4] x) => (float[A,B] y) { g = Gather(x, i) y = Gather<axis = %d>(g, j) }"

UNBIND = """(float[N,2] x) => (float[N] y, float[%s] z) <int64[1] k = {1}> {
    a, b = Split<axis = 1>(x)   y = Squeeze(a, k)   z = %s }"""


NO_CHAINS = {"skip": ["shape-chains"]}

SIBLING_SLICES = """(float[N,5] x) => (float[N,A] y, float[N,B] z) {
    y = Slice(x, m, e, k) z = Slice(x, s, n, k) }"""


# fmt: off

HALVES = "a, b = Split<axis = 1>(x)"
ITEMS = "a = Gather<axis = -2>(x, 0) b = Gather<axis = -2>(x, 2)"


CASES = [
    hit("drop-full-slice", "from 0 to the largest end",
        FULL_SLICE, weights=ints(s=[0], e=[END], a=[0], k=[1]), left="Neg"),
    miss("drop-full-slice", "a step of 2",
        graph("float[1] x, float[N] w", "y = Slice(w, [0], [END], [0], [2])")),
    miss("drop-full-slice", "the axis may be longer than the end",
        FULL_SLICE, weights=ints(s=[0], e=[100], a=[0], k=[1]), sizes=[(3,), (101,)]),
    miss("drop-full-slice", "it runs backwards",
        FULL_SLICE, weights=ints(s=[-1], e=[-END], a=[0], k=[-1])),

    hit("constant-slice-bounds", "the end is the data's own size",
        SLICE_BOUNDS % "M", rename={"M": "N"}, left="Slice"),
    miss("constant-slice-bounds", "a negative step",
        graph(X, "n = Shape<end = 1>(x) y = Slice(x, n, [0], [0], [-1])")),
    miss("constant-slice-bounds", "two inputs only share the name of a size", SLICE_BOUNDS % "N"),
    miss("constant-slice-bounds", "the end is another dynamic size", SLICE_BOUNDS % "M"),
    miss("constant-slice-bounds", "a bound that may turn negative is not counted from the end",
        """(float[N] x) => (float[K] y) <int64[1] three = {3}, int64[1] zero = {0}> {
            n = Shape(x) e = Sub(n, three) y = Slice(x, zero, e) }"""),
    miss("constant-slice-bounds", "the Slice keeps everything",
        graph(X, "n = Shape<end = 1>(x) y = Slice(x, [0], n)"), skip=["drop-full-slice"]),

    hit("merge-slices", "two Slices of a dynamic axis",
        graph(X, "t = Slice(x, [1], [9]) y = Slice(t, [1], [3])"), left="Slice"),
    hit("merge-slices", "both run to the end",
        graph(X, "t = Slice(x, [1], [END]) y = Slice(t, [1], [END])"), left="Slice"),
    hit("merge-slices", "attributes before opset 10",
        graph(X,
            """t = Slice<starts = [1], ends = [3]>(x)
                y = Slice<starts = [1], ends = [3], axes = [1]>(t)"""), 9, left="Slice"),
    hit("merge-slices", "one known axis",
        TWO_SLICES, weights=ints(s=[2], e=[9], a=[1], b=[-1], p=[1], q=[6], k=[2]), left="Slice"),
    hit("merge-slices", "two axes",
        TWO_SLICES, weights=ints(s=[2], e=[9], a=[0], b=[1], p=[1], q=[6], k=[2]), left="Slice"),
    hit("merge-slices", "one dynamic axis with a step",
        TWO_SLICES, weights=ints(s=[2], e=[9], a=[0], b=[0], p=[1], q=[6], k=[2]), left="Slice"),
    miss("merge-slices", "the first runs backwards",
        graph("float[6] x", "t = Slice(x, [4], [0], [0], [-1]) y = Slice(t, [1], [3])")),
    miss("merge-slices", "the steps are too long to multiply",
        graph(X, "t = Slice(x, [1], [END], [0], [40000]) y = Slice(t, [0], [3], [0], [2])")),
    miss("merge-slices", "a negative start on a dynamic axis",
        TWO_SLICES, weights=ints(s=[-4], e=[9], a=[0], b=[0], p=[1], q=[6], k=[2])),

    hit("pick-from-concat", "exactly one part",
        PICK_FROM_CONCAT, weights=ints(s=[2], e=[5], k=[1]), left="Neg"),
    hit("pick-from-concat", "another Slice of the Concat is along another axis",
        graph("float[1,2] x", JOINED + " z = Slice(c, [0], [1], [1]) y = Slice(c, [1], [2], [0])")),
    miss("pick-from-concat", "a step of 2",
        graph("float[1,4] x",
            "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0], [END], [1], [2])")),
    miss("pick-from-concat", "two axes are cut",
        graph("float[2,2] x",
            "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0,0], [2,1], [1,0])")),
    miss("pick-from-concat", "the Slice is longer than the part",
        graph("float[1,2] x", "w = Neg(x) c = Concat<axis = 1>(x, w) y = Slice(c, [0], [3], [1])")),
    miss("pick-from-concat", "the indices are not in a row",
        graph("float[2] x", "w = Neg(x) c = Concat<axis = 0>(x, w) y = Gather(c, [0,2])")),
    miss("pick-from-concat", "the Slice starts within a part",
        PICK_FROM_CONCAT, weights=ints(s=[1], e=[4], k=[1])),

    hit("merge-concats", "the last reader is in a branch",
        graph(X + ", bool c",
            "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) y = If(c) "
            + branches("t = Concat<axis = 0>(b, x)", "t = Neg(x)")), left="Concat If Concat Neg"),
    hit("merge-concats", "the outer one reads a part twice",
        graph(X,
            "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) y = Concat<axis = 0>(b, b)"),
        left="Concat Concat"),
    hit("merge-concats", "two chains under a Concat of another axis",
        graph(X,
            """a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x)
                e = Concat<axis = 0>(x, x, x) y = Concat<axis = 1>(b, e)"""),
        left="Concat Concat"),
    hit("merge-concats", "one axis, counted from either end",
        TWO_CONCATS % ("2,3", -1), left="Concat"),
    miss("merge-concats", "the inner one is read twice",
        graph("float[2] x", "c = Concat<axis = 0>(x, x) y = Concat<axis = 0>(c, c)")),
    miss("merge-concats", "two axes", TWO_CONCATS % ("4,3", 0)),

    hit("rejoin-parts", "two Slices in a row",
        graph("float[6] x",
            "a = Slice(x, [1], [2]) b = Slice(x, [2], [4]) y = Concat<axis = 0>(a, b)"),
        left="Slice"),
    hit("rejoin-parts", "the parts of a Split in order", SPLIT_AND_JOINED % "a, b", left="Neg"),
    hit("rejoin-parts", "a single Slice stays a Slice",
        graph("float[4] x", "a = Slice(x, [0], [2]) y = Concat<axis = 0>(a)"),
        skip=["drop-single-part"], left="Slice"),
    miss("rejoin-parts", "negative indices",
        graph("float[4] x", "a = Gather(x, [-2]) b = Gather(x, [-1]) y = Concat<axis = 0>(a, b)")),
    miss("rejoin-parts", "they are joined along another axis",
        graph("float[2,4] x", "a, b = Split<axis = 1>(x) y = Concat<axis = 0>(a, b)")),
    miss("rejoin-parts", "one part is the whole",
        graph("float[4] x", "a = Slice(x, [0], [2]) y = Concat<axis = 0>(a, x)")),
    miss("rejoin-parts", "the parts are cut along two axes",
        graph("float[4,4] x",
            "a = Slice(x, [0,0], [2,3]) b = Slice(x, [2,0], [4,3]) y = Concat<axis = 0>(a, b)")),
    miss("rejoin-parts", "the parts are swapped", SPLIT_AND_JOINED % "b, a"),

    hit("squeeze-into-gather", "one row of a dynamic axis",
        graph(X, "t = Slice(x, [1], [2]) y = Squeeze(t, [0])"), left="Gather"),
    hit("squeeze-into-gather", "negative bounds on a known axis",
        graph("float[4,4] x", "t = Slice(x, [-3], [-2]) y = Squeeze(t, [0])"), left="Gather"),
    hit("squeeze-into-gather", "the last row",
        SQUEEZE_INTO_GATHER, weights=ints(s=[-1], e=[END], a=[0]), left="Gather"),
    miss("squeeze-into-gather", "two axes are squeezed",
        graph("float[3,1] x", "t = Slice(x, [1], [2]) y = Squeeze(t, [0,1])")),
    miss("squeeze-into-gather", "the end may come before the start",
        graph(X,
            "t = Slice<starts = [-1], ends = [99], axes = [0]>(x) y = Squeeze<axes = [0]>(t)"), 9),
    miss("squeeze-into-gather", "a step of 2",
        graph(X, "t = Slice(x, [-2], [END], [0], [2]) y = Squeeze(t, [0])")),
    miss("squeeze-into-gather", "the axis may be too short",
        graph(X, "t = Slice(x, [-2], [-1]) y = Squeeze(t, [0])")),
    miss("squeeze-into-gather", "a backward Slice",
        graph(X, "t = Slice(x, [9], [-END], [0], [-99]) y = Squeeze(t, [0])")),
    miss("squeeze-into-gather", "another axis is squeezed",
        graph("float[1,4] x", "t = Slice(x, [1], [2], [1]) y = Squeeze(t, [0])")),
    miss("squeeze-into-gather", "a Gather of two rows",
        graph("float[N] x", "g = Gather(x, [1,2]) y = Squeeze(g, [0])"), runs=False),
    miss("squeeze-into-gather", "the Squeeze is of an axis that was not cut",
        SQUEEZE_INTO_GATHER, weights=ints(s=[0], e=[1], a=[1])),

    hit("unsqueeze-into-gather", "the axis that the index removed",
        UNSQUEEZE_INTO_GATHER, weights=ints(i=2, a=[1]), left="Gather"),
    miss("unsqueeze-into-gather", "the new axis is not among the indices' axes",
        graph("float[3,4] x", "g = Gather(x, [2,1]) y = Unsqueeze(g, [2])")),
    miss("unsqueeze-into-gather", "the indices are large and shared",
        graph("float[3] x", "g = Gather(x, i) y = Unsqueeze(g, [0]) n = Neg(x) z = Gather(n, i)"),
        weights={"i": np.ones(4000, np.int64)}),
    miss("unsqueeze-into-gather", "a new first axis",
        UNSQUEEZE_INTO_GATHER, weights=ints(i=2, a=[0])),
    miss("unsqueeze-into-gather", "no Gather comes before", graph(X, "y = Unsqueeze(x, [0])")),

    hit("merge-gathers", "one axis",
        TWO_GATHERS % 0, weights=ints(i=[3, 0, 2], j=[-1, 0]), left="Gather"),
    miss("merge-gathers", "the first indices are a matrix",
        graph("float[4] x", "g = Gather(x, i) y = Gather(g, [1])"),
        weights={"i": np.array([[3, 0], [1, 2]])}),
    miss("merge-gathers", "an index is out of range",
        graph("float[4] x", "g = Gather(x, [3,1]) y = Gather(g, [2])"), runs=False),
    miss("merge-gathers", "two axes", TWO_GATHERS % 1, weights=ints(i=[3, 0, 2], j=[-1, 0])),

    hit("unbind-by-gathers", "every part is squeezed",
        UNBIND % ("N", "Squeeze(b, k)"), left="Gather Gather"),
    miss("unbind-by-gathers", "the Split has an unread wider part",
        graph("float[N,2] x, int64[2] k", "unread, b = Split(x, k) y = Squeeze(b, [0])"),
        feeds=[{"x": np.eye(3, 2, -1, np.float32), "k": np.array([2, 1])}],
        skip=["squeeze-into-gather"]),
    miss("unbind-by-gathers", "one part is not squeezed", UNBIND % ("N,1", "Neg(b)")),

    hit("sibling-slices", "two Slices part an axis",
        SIBLING_SLICES, weights=ints(m=[2], n=[2], s=[0], e=[END], k=[1]), left="Split"),
    miss("sibling-slices", "the end is left over",
        graph("float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [2], [4])")),
    miss("sibling-slices", "the Slices overlap",
        graph("float[5] x", "y = Slice(x, [0], [2]) z = Slice(x, [1], [4])")),
    miss("sibling-slices", "one Slice is empty",
        graph("float[4] x", "y = Slice(x, [0], [4]) z = Slice(x, [4], [4])"),
        skip=["fold-shapes", "drop-full-slice"]),
    miss("sibling-slices", "it is a shape chain",
        graph("float[N,M] x", "s = Shape(x) y = Slice(s, [0], [1]) z = Slice(s, [1], [2])"),
        **NO_CHAINS),
    miss("sibling-slices", "the Slices overlap in one column",
        SIBLING_SLICES, weights=ints(m=[2], n=[3], s=[0], e=[END], k=[1])),
    hit("unsqueeze-before-split", "a scale and a shift",
        graph("float[N,4] x", f"{HALVES} y = Unsqueeze(a, [1]) z = Unsqueeze(b, [-2])"),
        left="Unsqueeze Split"),
    miss("unsqueeze-before-split", "the parts get other axes",
         graph("float[N,4] x", f"{HALVES} y = Unsqueeze(a, [1]) z = Unsqueeze(b, [0])")),
    miss("unsqueeze-before-split", "a part gets none",
         graph("float[N,4] x", f"{HALVES} y = Unsqueeze(a, [1]) z = Neg(b)")),
    hit("unsqueeze-before-gathers", "the steps of an unrolled loop",
        graph("float[N,3,4] x", f"{ITEMS} y = Unsqueeze(a, [-1]) z = Unsqueeze(b, [2])"),
        left="Unsqueeze Gather Gather"),
    miss("unsqueeze-before-gathers", "only one gets the axis",
         graph("float[N,3,4] x", f"{ITEMS} y = Unsqueeze(a, [-1]) z = Neg(b)")),
    miss("unsqueeze-before-gathers", "they get a first axis",
         graph("float[N,3,4] x", f"{ITEMS} y = Unsqueeze(a, [0]) z = Unsqueeze(b, [0])")),
]
# fmt: on


def test_as_many_from_the_end_as_there_are():
    text = """(float[N] x) => (float[M] y) <int64[1] end = {9223372036854775807}> {
        n = Shape(x)   start = Neg(n)   y = Slice(x, start, end) }"""
    assert ops(checked(parse(text), sizes=[(0,), (3,)]).model) == ["Identity"]


def test_scattered_indices_pick_no_part_of_a_concat():
    assert left_of("float[2] x", JOINED + " y = Gather(c, [0,2])") == "Neg Concat Gather"


def test_a_cut_across_a_concat_picks_no_part():
    body = "c = Concat<axis = 0>(x, w) y = Slice(c, [1], [2], [1])"
    assert "pick-from-concat" not in result_of("float[1,2] x, float[1,2] w", body).report.rewrites


def test_every_other_element_is_no_run():
    body = "a = Slice(x, [0], [4], [0], [2]) b = Slice(x, [2], [4]) y = Concat<axis = 0>(a, b)"
    assert left_of("float[4] x", body) == "Slice Slice Concat"


def test_old_opsets_take_attributes():
    model = simplified(
        """(float[N,6] x) => (float[A,B] y, float[C,D] z) {
        a = Slice<starts = [1], ends = [5], axes = [1]>(x)
        y = Slice<starts = [0], ends = [1], axes = [1]>(a)
        z = Slice<starts = [1], ends = [9], axes = [1]>(a) }""",
        opset=9,
    )
    assert ops(model) == ["Slice", "Split"]


def test_merged_slices_with_a_huge_step_do_not_overflow():
    simplified("""(float[8] x) => (float[?] y)
        <int64[1] z = {0}, int64[1] most = {9223372036854775807}, int64[1] two = {2}> {
        a = Slice(x, z, most, z, two)  y = Slice(a, z, most, z, most) }""")


def test_a_slice_behind_the_longest_step():
    text = """(float[4,N] x) => (float[?,N] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] end = {9223372036854775807}> {
        a = Slice(x, one, end, zero, end)  y = Slice(a, one, end, zero) }"""
    assert len(simplified(text).graph.node) == 1


def test_a_split_is_no_sibling_of_a_slice():
    assert left_of("float[4] x", "y, unread = Split(x) z = Slice(x, [2], [4])") == "Split Slice"


def test_a_chain_of_concats_is_merged_at_once():
    body = "a = Concat<axis = 0>(x, x) b = Concat<axis = 0>(a, x) y = Concat<axis = 0>(b, x)"
    assert result_of("float[2] x", body).report.rewrites["merge-concats"] == 1
