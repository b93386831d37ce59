import numpy as np
from cases import hit, miss
from helpers import branches, graph, simplified

from onnxfold._graph import MAX_WALK

SWAP = "Transpose<perm = [1,0]>"
X2 = "float[2,3] x"
WIDE = np.ones((80, 80), np.float32)

ACROSS = """(float[N,3,4] x) => (float[N,3,4] y) {
    t = Transpose<perm = [0, 2, 1]>(x)   m = Mul(t, w)   r = %s(m)
    y = Transpose<perm = [0, 2, 1]>(r) }"""


# fmt: off
CASES = [
    hit("cancel-layout-across-elementwise", "a Clip with a computed limit",
        graph(X2 + ", float low", f't = {SWAP}(x) l = Neg(low) r = Clip(t, "", l) y = {SWAP}(r)'),
        left="Neg Clip"),
    hit("cancel-layout-across-elementwise", "a weight is transposed",
        graph(X2, f"t = {SWAP}(x) r = Add(t, w) q = Mul(r, r) y = {SWAP}(q)"),
        weights={"w": (3, 2)}, left="Add Mul"),
    hit("cancel-layout-across-elementwise", "an Unsqueeze and a Squeeze",
        graph(X2, "u = Unsqueeze(x, [0]) r = Add(u, w) y = Squeeze(r, [0])"), weights={"w": (3,)},
        left="Add"),
    hit("cancel-layout-across-elementwise", "Transposes around a Mul and a Relu",
        ACROSS % "Relu", weights={"w": (3,)}, left="Mul Relu"),
    hit("cancel-layout-across-elementwise",
        "a squeeze and an unsqueeze cancel across elementwise ops",
        """(float[N,1] x) => (float[N,1] y) <int64[1] a = {1}, float c = {3}> {
            s = Squeeze(x, a) m = Mul(s, c) y = Unsqueeze(m, a) }""", left="Mul"),
    hit("cancel-layout-across-elementwise", "two paths meet",
        graph("float[2,3] x", f"t = {SWAP}(x) a = Sin(t) b = Cos(t) r = Add(a, b) y = {SWAP}(r)"),
        skip=["transposed-regions"], left="Sin Cos Add"),
    miss("cancel-layout-across-elementwise", "no Transpose leads in",
        graph(X2, f"r = Relu(x) y = {SWAP}(r)")),
    miss("cancel-layout-across-elementwise", "a Softmax leads in",
        graph(X2, f"n = Softmax(x) r = Relu(n) y = {SWAP}(r)")),
    miss("cancel-layout-across-elementwise", "the result has another reader",
        graph(X2, f"t = {SWAP}(x) z = Relu(t) y = {SWAP}(z)")),
    miss("cancel-layout-across-elementwise", "an operand of lower rank comes from a Softmax",
        graph(X2 + ", float[2] b", f"t = {SWAP}(x) s = Softmax(b) r = Add(t, s) y = {SWAP}(r)")),
    miss("cancel-layout-across-elementwise", "an operand of lower rank comes from a Relu",
        graph(X2 + ", float[2] b", f"t = {SWAP}(x) s = Relu(b) r = Add(t, s) y = {SWAP}(r)")),
    miss("cancel-layout-across-elementwise", "the weight is large and shared",
        graph("float[80,80] x", f"t = {SWAP}(x) r = Add(t, w) y = {SWAP}(r) z = Add(x, w)"),
        weights={"w": WIDE * 2}),
    miss("cancel-layout-across-elementwise", "the second Transpose is in a branch",
        graph(X2 + ", bool c",
            f"t = {SWAP}(x) r = Relu(t) y = If(c) "
            + branches(f"u = {SWAP}(r)", "u = Neg(x)", "u"))),
    miss("cancel-layout-across-elementwise", "a Softmax is between the views",
        graph(X2, "u = Unsqueeze(x, [0]) s = Softmax(u) r = Relu(s) y = Squeeze(r, [0])")),
    miss("cancel-layout-across-elementwise", "a Transpose and an Unsqueeze do not cancel",
        graph("float[2,3] x", f"t = {SWAP}(x) r = Relu(t) y = Unsqueeze(r, [0])")),
    miss("cancel-layout-across-elementwise", "a Softmax comes last",
        ACROSS % "Softmax", weights={"w": (3,)}),
    miss("cancel-layout-across-elementwise", "too many nodes are in between",
        graph("float[2,3] x",
            f"t0 = {SWAP}(x) "
            + " ".join(f"t{n + 1} = Sin(t{n})" for n in range(MAX_WALK + 1))
            + f" y = {SWAP}(t{MAX_WALK + 1})"),
        skip=["transposed-regions"], sizes=[()]),
    miss("cancel-layout-across-elementwise", "an operand of a Sum has a lower rank",
        graph("float[2,1,2] x, float[2,1,2] w, float[2] v",
            """a = Squeeze(x, [1]) b = Squeeze(w, [1]) s = Softmax(v) r = Sum(a, b, s)
                y = Unsqueeze(r, [1])""")),
    miss("cancel-layout-across-elementwise", "a Reshape and a Transpose do not cancel",
        graph("float[2,3] x", f"t = Reshape(x, [3,2]) r = Relu(t) y = {SWAP}(r)")),
    miss("cancel-layout-across-elementwise", "two Squeezes do not cancel",
        graph("float[N,3,1] x", "t = Squeeze(x, [2]) r = Relu(t) y = Squeeze(r, [0])")),
    miss("cancel-layout-across-elementwise", "an elementwise op of lower rank ends the region",
        graph(X2, f"t = {SWAP}(x) s = Neg(w) r = Add(t, s) y = {SWAP}(r)"), weights={"w": (2,)},
        skip=["fold-constants"]),
    miss("cancel-layout-across-elementwise", "no operand could take the new axis",
        graph("float x", "e = Exp(x) y = Unsqueeze(e, [0])")),
]
# fmt: on


def test_squeeze_without_axes_is_not_copied_to_operands_with_more_ones():
    simplified("""(float[3,3] a, float[3] b) => (float[3,3] y)
        <int64[1] z = {0}, int64[2] k = {0,2}> {
        p = Unsqueeze(a, z)  q = Unsqueeze(b, k)  s = Add(p, q)  y = Squeeze(s) }""")


def test_clip_limits_of_rank_1_survive_cancelled_transposes():
    simplified("""(float[2,3] x) => (float[2,3] y) <float[1] low = {0}, float[1] high = {1}> {
        t = Transpose(x)  c = Clip(t, low, high)  y = Transpose(c) }""")
