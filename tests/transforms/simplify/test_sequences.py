import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.simplify.models import result_of

X = "float[N,4] x"
SEQUENCE = "q = SequenceConstruct(x, x)"

SPLIT = """(float[%s] x, int64 i) => (float[A,B] y) <int64 step = {3}, int64 last = {-1}> {
    parts = SplitToSequence<axis = 1>(x, step)   y = SequenceAt(parts, %s) }"""

BUILT = """(float[N] a, float[N] b, int64 i) => (float[A,B] y, int64 n) <int64 first = {0}> {
    none = SequenceEmpty()   one = SequenceInsert(none, a)   two = SequenceInsert(one, b, %s)
    n = SequenceLength(two)   y = ConcatFromSequence<axis = 1, new_axis = 1>(two) }"""


# fmt: off
CASES = [
    hit("split-to-known-sequence", "int32 sizes",
        graph("float[5] x", "q = SplitToSequence(x, k) y = SequenceAt(q, 1)"),
        weights={"k": np.array([2, 3], np.int32)}, left="Split"),
    hit("split-to-known-sequence", "keepdims = 0",
        graph("float[2,3] x", "q = SplitToSequence<keepdims = 0>(x) y = SequenceAt(q, 1)"),
        left="Gather"),
    hit("split-to-known-sequence", "parts of one row",
        graph("float[2,3] x", "q = SplitToSequence(x) y = SequenceAt(q, 1)"), left="Split"),
    hit("split-to-known-sequence", "a shorter last part", SPLIT % ("N,7", "last"), left="Split"),
    miss("split-to-known-sequence", "the position is computed",
        graph("float[4] x, int64 i", "q = SplitToSequence(x) y = SequenceAt(q, i)")),
    miss("split-to-known-sequence", "too many parts of one row",
        graph("float[2000] x",
            "q = SplitToSequence(x) j = ConcatFromSequence<axis = 0>(q) y = Reshape(j, [-1])")),
    miss("split-to-known-sequence", "too many parts of given sizes",
        graph("float[1100] x",
            "q = SplitToSequence(x, k) j = ConcatFromSequence<axis = 0>(q) y = Reshape(j, [-1])"),
        weights={"k": np.ones(1100, np.int64)}),
    miss("split-to-known-sequence", "sizes with keepdims = 0",
        graph("float[4] x",
            """q = SplitToSequence<keepdims = 0>(x, 2) j = ConcatFromSequence<axis = 0>(q)
                y = Reshape(j, [-1])"""), runs=False),
    miss("split-to-known-sequence", "a part size of 0",
        graph("float[0,N] x", "q = SplitToSequence(x, 0) y = SequenceAt(q, 0)"), runs=False),
    miss("split-to-known-sequence", "an empty list of sizes",
        graph("float[4] x", "q = SplitToSequence(x, []) y = SequenceAt(q, 0)"), runs=False),
    miss("split-to-known-sequence", "the axis is dynamic", SPLIT % ("N,M", "last")),

    hit("edit-known-sequence", "two erasures",
        graph(X,
            """w = Neg(x) q = SequenceConstruct(x, w, x) e = SequenceErase(q, 0)
                f = SequenceErase(e) y = SequenceAt(f, 0)"""), left="Neg"),
    hit("edit-known-sequence", "an insertion before a computed erasure",
        graph(X + ", int64 i",
            SEQUENCE + """ e = SequenceInsert(q, x) f = SequenceErase(e, i)
                g = SequenceErase(f) y = SequenceLength(g)"""),
        left="SequenceConstruct SequenceErase SequenceErase SequenceLength"),
    hit("edit-known-sequence", "insertions at known positions",
        BUILT % "first", left="Unsqueeze Unsqueeze Concat"),
    miss("edit-known-sequence", "no item would be left",
        graph(X, "q = SequenceConstruct(x) e = SequenceErase(q) y = SequenceLength(e)")),
    miss("edit-known-sequence", "too many items",
        graph("float[2] x",
            f"""q = SequenceConstruct({', '.join('x' * 1025)}) e = SequenceErase(q)
                y = SequenceLength(e)"""), runs=False),
    miss("edit-known-sequence", "the position is computed",
        (BUILT % "i").replace("SequenceInsert(none, a)", "SequenceConstruct(a)")),

    hit("read-known-sequence", "a computed position with keepdims = 0",
        graph("float[3,3] x, int64 i",
            "q = SplitToSequence<keepdims = 0>(x) y = SequenceAt(q, i)"), left="Gather"),
    hit("read-known-sequence", "a computed position",
        graph("float[3,3] x, int64 i", "q = SplitToSequence(x) y = SequenceAt(q, i)"),
        left="Unsqueeze Gather"),
    hit("read-known-sequence", "the last item", SPLIT % ("N,6", "last"), left="Split"),
    miss("read-known-sequence", "the position is a vector",
        graph("float[4] x, int64[1] i",
            "q = SplitToSequence(x) a = SequenceAt(q, i) y = Reshape(a, [-1])")),
    miss("read-known-sequence", "two positions",
        graph(X, SEQUENCE + " y = SequenceAt(q, [0,1])"), runs=False),
    miss("read-known-sequence", "a computed position in unequal parts", SPLIT % ("N,7", "i")),

    hit("count-known-sequence", "insertions at known positions",
        BUILT % "first", left="Unsqueeze Unsqueeze Concat"),
    miss("count-known-sequence", "an insertion at a computed position", BUILT % "i"),

    hit("join-known-sequence", "insertions at known positions",
        BUILT % "first", left="Unsqueeze Unsqueeze Concat"),
    miss("join-known-sequence", "the sequence is empty",
        graph(X, "q = SequenceEmpty() y = ConcatFromSequence<axis = 0>(q)"), runs=False),
    miss("join-known-sequence", "an insertion at a computed position", BUILT % "i"),
]
# fmt: on


def test_a_chain_of_edits_is_made_at_once():
    body = """q = SequenceConstruct(x) a = SequenceInsert(q, x) b = SequenceInsert(a, x)
        y = ConcatFromSequence<axis = 0>(b)"""
    assert result_of("float[2] x", body).report.rewrites["edit-known-sequence"] == 1
