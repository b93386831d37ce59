import numpy as np
from cases import hit, miss
from helpers import constants, graph, ops, simplified
from transforms.simplify.models import result_of, through

X = "float[N,4] x"
WIDE = np.ones((80, 80), np.float32)
EMPTY = {"allow_empty": True, "sizes": [(2, 3, 2), (0, 3, 2), (2, 0, 2), (2, 3, 0), (0, 0, 0)]}
WITH_EMPTY = ((2, 3, 5), (0, 3, 2), (3, 0, 2), (1, 1, 1))

TRANSPOSED = """(float[2,1,3] x) => (float[6] y) <int64[1] s = {6}> {
    t = Transpose<perm = [%s]>(x)   y = Reshape(t, s) }"""

MINUS_ONE = """(float[B,2,T] x) => (float[B,U,1] y) <int64[1] two = {2}> {
    b = Shape<end = 1>(x)   t = Shape<start = 2>(x)   u = Mul(t, two)   one = Div(two, two)
    target = Concat<axis = 0>(b, u, one)   r = Reshape<allowzero = 1>(x, target)
    y = Neg(r) }"""

ALLOWZERO = "(float[N,4] x) => (float[A,B] y) { y = Reshape<allowzero = 1>(x, s) }"

STACKING = """(float[N,3] a, float[N,3] b) => (float[A,B,C] y) <int64[1] k = {%d}> {
    p = Unsqueeze(a, k)   q = Unsqueeze(b, k)   y = Concat<axis = %d>(p, q) }"""


def regrouped(node):
    return f"""(float[1,4,3,3] x) => (float[?,?,?] y) {{ a = Reshape(x, rows)
        b = Reshape(a, groups)  y = {node} }}"""


REGROUPED_WEIGHTS = {"rows": np.int64([1, 4, 9]), "groups": np.int64([1, 2, 18]), "k": (2,)}
NO_CHAINS = {"skip": ["shape-chains"]}
RAISED = "s = Shape(x) k = Gather(s, [2]) m = Gather(s, [1]) a = Unsqueeze(x, [0])"


KEEPDIMS_BODY = "r = ReduceMax<axes = [1], keepdims = 0>(x) t = Unsqueeze(r, a)"


# fmt: off
CASES = [
    hit("reshape-weight", "a weight is reshaped in place",
        """(float[N,4] x) => (float[N,4] y) <int64[2] s = {1, 4}> { r = Reshape(w, s)
            y = Add(x, r) }""", weights={"w": (2, 2)}, left="Add"),
    miss("reshape-weight", "the weight is large and has another reader",
        graph("float[1] x", "r = Reshape(w, [-1]) y = Add(x, r) z = Add(x, w)"),
        weights={"w": WIDE}),
    miss("reshape-weight", "the target does not fit",
        graph(X, "y = Reshape(w, [5])"), weights={"w": np.ones(4, np.float32)}, runs=False),
    miss("reshape-weight", "a shared weight is not stored twice",
        """(float[100,100] x) => (float[100,100] y, float[10000] z) <int64[1] s = {-1}> {
            y = Add(x, w) r = Reshape(w, s) f = Reshape(x, s) z = Mul(f, r) }""",
        weights={"w": (100, 100)}),

    hit("merge-views", "two Unsqueezes",
        graph(X, "a = Unsqueeze(x, [0]) y = Unsqueeze(a, [3])"), left="Unsqueeze"),
    hit("merge-views", "known sizes",
        graph("float[2,3] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [6,1])"), left="Reshape"),
    hit("merge-views", "known sizes with an axis of 1",
        graph("float[2,1,3] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [3,1,2,1])"),
        left="Reshape"),
    hit("merge-views", "a Flatten of sizes that may be 0",
        graph("float[N,M,K] x", "a = Unsqueeze(x, [0]) y = Flatten<axis = 3>(a)"), **EMPTY,
        left="Flatten"),
    hit("merge-views", "a computed target",
        graph("float[N,M] x",
            """s = Shape(x) t = Gather(s, [1,0,0]) u = Mul(t, [1,1,0]) v = Add(u, [0,0,1])
                a = Unsqueeze(x, [0]) y = Reshape(a, v)"""), allow_empty=False,
        left="Shape Concat Reshape"),
    hit("merge-views", "an Unsqueeze and a Reshape are a Flatten",
        """(float[N,4,6] x) => (float[N,24] y) <int64[1] a = {1}, int64[2] s = {0, -1}> {
            u = Unsqueeze(x, a) y = Reshape(u, s) }""", left="Flatten"),
    hit("merge-views", "a copied size follows the view that it is copied from",
        """(float[N,M,2] x) => (float[A,B] y) <int64[1] a = {0}, int64[2] s = {0, -1}> {
            u = Unsqueeze(x, a) y = Reshape(u, s) }""", left="Flatten"),
    hit("merge-views", "a Transpose that moves only an axis of 1",
        TRANSPOSED % "1, 0, 2", left="Reshape"),
    hit("merge-views", "a Softmax reads the groups",
        regrouped("Softmax(b)"), weights=REGROUPED_WEIGHTS),
    hit("merge-views", "a computed target with a -1",
        graph("float[N,M,K] x", RAISED + " t = Concat<axis = 0>(k, [-1], m) y = Reshape(a, t)"),
        **NO_CHAINS, allow_empty=False, left="Shape Gather Gather Concat Reshape"),
    miss("merge-views", "the inner one is kept",
        graph(X, "inner = Unsqueeze(x, [0]) y = Reshape(inner, [-1])"), keep=["inner"]),
    miss("merge-views", "a copied size may be 0",
        graph("float[N,M,K] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [0,0,-1,1])"), **EMPTY),
    miss("merge-views", "a 0 would need allowzero",
        graph("float[2,0] x", "a = Unsqueeze(x, [0]) y = Reshape<allowzero = 1>(a, [0,5])"),
        **EMPTY),
    miss("merge-views", "a Transpose that moves data", TRANSPOSED % "2, 1, 0"),
    miss("merge-views", "an InstanceNormalization reads the groups",
        regrouped("InstanceNormalization(b, k, k)"), weights=REGROUPED_WEIGHTS),
    miss("merge-views", "an empty Slice would need allowzero",
        graph("float[2,3] x",
            """e = Slice(x, [0], [0], [1]) a = Unsqueeze(e, [0])
                y = Reshape<allowzero = 1>(a, [0,5])"""), skip=["fold-shapes"]),
    miss("merge-views", "a 0 would copy another size",
        graph("float[N,M,K] x", RAISED + " t = Concat<axis = 0>([1,0], k, m) y = Reshape(a, t)"),
        **NO_CHAINS, allow_empty=False),
    miss("merge-views", "an Expand that copies data",
        graph("float[N,1] x", "e = Expand(x, [1,3]) y = Reshape(e, [-1])")),
    miss("merge-views", "the second node moves data",
        graph("float[2,3] x", "u = Unsqueeze(x, [0]) y = Transpose(u)")),

    hit("constant-reshape-target", "flatten by batch needs no shape chain",
        """(float[N,8,1,1] x) => (float[N,8] y) <int64[1] rest = {-1}> {
            n = Shape<end = 1>(x) target = Concat<axis = 0>(n, rest)
            y = Reshape(x, target) }""", left="Reshape"),
    hit("constant-reshape-target", "a -1 beside sizes that are not 0",
        MINUS_ONE, allow_empty=False, left="Reshape Neg"),
    miss("constant-reshape-target", "swapped sizes may be 0",
        graph("float[N,M] x",
            "s = Shape(x) t = Gather(s, [1,0]) y = Reshape<allowzero = 1>(x, t)"), **EMPTY),
    miss("constant-reshape-target", "a -1 beside a size that may be 0",
        MINUS_ONE, sizes=WITH_EMPTY),
    miss("constant-reshape-target", "a cache may be empty without being asked",
        """(float[P,2,T] past, float[1,2,T] new) => (float[Q,2,T] all, float[P,U,1] y)
            <int64[1] two = {2}, int64[1] one = {1}> { all = Concat<axis = 0>(past, new)
            p = Shape<end = 1>(past) t = Shape<start = 2>(past) u = Mul(t, two)
            target = Concat<axis = 0>(p, u, one) y = Reshape<allowzero = 1>(past, target) }""",
        sizes=((0, 3), (2, 3))),
    miss("constant-reshape-target", "the target is a kept initializer",
        graph("float[2,3] x", "y = Reshape(x, t)"), weights={"t": np.array([6])}, keep=["t"]),

    hit("drop-allowzero", "the target has no 0",
        ALLOWZERO, weights={"s": np.array([-1, 2])}, left="Reshape"),
    miss("drop-allowzero", "the target has a 0",
        ALLOWZERO, weights={"s": np.array([4, 0])}, sizes=[(0,)]),

    hit("stack-by-reshape", "parts stacked on an inner axis",
        STACKING % (1, 1), left="Concat Reshape"),
    miss("stack-by-reshape", "one part comes twice",
        graph(X, "u = Unsqueeze(x, [1]) y = Concat<axis = 1>(u, u)")),
    miss("stack-by-reshape", "a new last axis of a dynamic batch",
        graph(X,
            "w = Neg(x) u = Unsqueeze(x, [2]) v = Unsqueeze(w, [2]) y = Concat<axis = 2>(u, v)")),
    miss("stack-by-reshape", "parts stacked on the last axis", STACKING % (2, 2)),
    miss("stack-by-reshape", "the parts are joined along another axis", STACKING % (1, 0)),
    miss("stack-by-reshape", "one part is not unsqueezed",
        graph("float[2,3] x, float[2,3] w, float[K,2,3] v",
            "a = Unsqueeze(x, [0]) b = Unsqueeze(w, [0]) y = Concat<axis = 0>(a, b, v)")),
    miss("stack-by-reshape", "a new last axis of known sizes",
        graph("float[2,3] x",
            "w = Neg(x) a = Unsqueeze(x, [2]) b = Unsqueeze(w, [2]) y = Concat<axis = 2>(a, b)")),
    miss("stack-by-reshape", "it is a shape chain",
        graph("float[N,M] x, float[K,L] w",
            """s = Shape(x) t = Shape(w) a = Unsqueeze(s, [0]) b = Unsqueeze(t, [0])
                y = Concat<axis = 0>(a, b)"""), **NO_CHAINS),

    hit("toggle-keepdims", "an Unsqueeze restores the axis",
        through(KEEPDIMS_BODY, "N,4", "N,1", "int64[1] a = {1}"), left="ReduceMax Tanh"),
    miss("toggle-keepdims", "the Unsqueeze adds another axis",
        through(KEEPDIMS_BODY, "N,4", "1,N", "int64[1] a = {0}")),
]
# fmt: on


def test_sizes_that_stay_in_place_are_copied_even_when_empty():
    model = simplified(
        """(float[B,T,8] x) => (float[B,T,2,4] y) <int64[2] heads = {2, 4}> {
        n = Shape<end = 2>(x)   target = Concat<axis = 0>(n, heads)   y = Reshape(x, target) }""",
        allow_empty=True,
        sizes=WITH_EMPTY,
    )
    assert [array.tolist() for array in constants(model).values()] == [[0, 0, 2, 4]]


def test_squeeze_without_axes_may_drop_a_dynamic_axis():
    model = simplified("(float[N,1,4] x) => (int64[R] y) { s = Squeeze(x) y = Shape(s) }")
    assert ops(model) == ["Squeeze", "Shape"]


def test_a_target_spells_out_the_sizes_that_are_known():
    model = result_of("float[2,6,2] x", "a = Unsqueeze(x, [0]) y = Reshape(a, [2,3,4])").model
    assert [each.tolist() for each in constants(model).values()] == [[2, 3, 4]]
