import numpy as np
from cases import hit, miss
from helpers import graph, ints

from onnxfold._graph import MAX_WALK


def conjunction(condition, shape="N"):
    return f"""(bool[{shape}] m, float[N] x) => (bool[N] y) <int64 i0 = {{0}}, int64 i1 = {{1}},
        float one = {{1}}> {{ s = Shape({"m" if shape == "N" else "x"})
        n = Squeeze(s)  r = Range(i0, n, i1)
        {"ones = Expand(one, s)" * ("ones" in condition)}  c = {condition}  y = And(c, m) }}"""


def guarded(scores, axis=-1, opset=17, kind="float"):
    text = f"""(bool[S,S,S] levels, bool[S,S] c) => ({kind}[S,S,S] y)
        <int64 i0 = {{0}}, int64 i1 = {{1}}, int64[1] last = {{1}}> {{
        q = Cast<to = {10 if kind == "float16" else 1}>(levels)
        z = Shape(q)   n = Gather(z, i0)   j = Range(i0, n, i1)   i = Unsqueeze(j, last)
        s = MatMul(q, q)   {scores}   p = Softmax<axis = {axis}>(m)
        nan = IsNaN(p)   y = Where(nan, zero, p) }}"""
    dtype = np.float16 if kind == "float16" else np.float32
    numbers = {"zero": 0, "hide": -np.inf, "low": np.finfo(dtype).min, "huge": np.inf}
    return text, opset, {name: np.array(number, dtype) for name, number in numbers.items()}


CAUSAL = "d = LessOrEqual(j, i)  b = Where(d, zero, hide)  m = Add(s, b)"


def chain(step, length=MAX_WALK):
    """From v0 to v, each link by `step`."""
    links = (f"v{n + 1} = {step % f'v{n}'}" for n in range(length))
    return f"{' '.join(links)}   v = Identity(v{length})"


def self_attention(values="v = Identity(u)", scores="s = Identity(m)", axis=-1):
    """The scores s come from m, and the values v from u. Both of those are NaN where x is."""
    body = f"""h = LayerNormalization(x, gain) t = Transpose<perm = [0,2,1]>(h) m = MatMul(h, t)
        u = MatMul(h, w) {scores} {values} p = Softmax<axis = {axis}>(s) nan = IsNaN(p)
        g = Where(nan, 0.0, p) y = MatMul(g, v)"""
    return graph("float[4,4,4] x", body), 17, {"gain": (4,), "w": (4, 4)}


MASK_BROADCAST = """(float[%s,4] x, bool[4] m, bool[3,1] o) => (float[3,4] y)
    <int64[2] shape = {3, 4}, float zero = {0}, float low = {-9}> {
    e = %s   b = Where(e, zero, low)   y = Add(x, b) }"""

FINITE_SCORES = """(int8[N,4] i, float[4,4] k) => (float[N,4] y)
    <float zero = {0}> { q = Cast<to = 1>(i)
    s = MatMul(q, w)   p = Softmax(s)   n = IsNaN(p)   y = Where(n, zero, p) }"""

CONSTANT_MASKS = """(int8[1,2,2] i) => (float[1,2,2] y) <float zero = {0}> { q = Cast<to = 1>(i)
    s = MatMul(q, q)   m = Add(s, b)   p = Softmax(m)   n = IsNaN(p)  y = Where(n, zero, p) }"""

CONSTANT_MASKS_MASK = np.array([[0, -np.inf], [0, -np.inf]], np.float32)
UNFOLDED = {"skip": ["fold-constants", "fold-shapes"]}
GUARDED = "p = Softmax(t) nan = IsNaN(p) y = Where(nan, 0.0, p)"
COUNTING = "s = Shape(x) n = Gather(s, 0) r = Range(0, n, 1) g = GreaterOrEqual(r, 0)"


# fmt: off
def resized_ones(how="", fill="1.0", body="bias = Where(c, 0.0, -9.0) y = Add(x, bias)"):
    resize = f"Resize{how}(ones, roi, , s)" if "crop" in how else f"Resize{how}(ones, , , s)"
    made = f"s = Shape(x) z0 = Shape(image) ones = Expand({fill}, z0) r = {resize}"
    text = graph("float[N,4] x, float[N,8] image", f"{made} c = Cast<to = 9>(r) {body}")
    return text, 17, {"roi": np.float32([0, -1, 1, 2])} if "crop" in how else {}


def masked_attention(mask, opset=23):
    operands = ", ".join(f"float[1,2,3,4] {name}" for name in "qkv")
    text = graph(f"{operands}, bool[3,3] c", f"{mask} y = Attention(q, k, v, m)")
    return text, opset, {"ones": np.ones((3, 3), bool), "short": np.ones((3, 2), bool)}


CASES = [
    hit("drop-true-condition", "a counter is at least 0",
        conjunction("GreaterOrEqual(r, i0)"), left="Identity"),
    hit("drop-true-condition", "ones cast to bool",
        conjunction("Cast<to = 9>(ones)"), left="Identity"),
    hit("drop-true-condition", "the result is read further",
        graph("bool[N] x", COUNTING + " a = And(x, g) y = Not(a)"), left="Not"),
    miss("drop-true-condition", "the first element is false", conjunction("Greater(r, i0)")),
    miss("drop-true-condition", "only the first element is true",
        conjunction("LessOrEqual(r, i0)")),
    miss("drop-true-condition", "the condition comes from data", conjunction("Cast<to = 9>(x)")),
    miss("drop-true-condition", "the condition broadcasts the mask",
        conjunction("GreaterOrEqual(r, i0)", shape="1")),
    miss("drop-true-condition", "a counter of one element may be broadcast",
        """(bool[3] m, float[N] u) => (bool[3] y) <int64 i0 = {0}, int64 i1 = {1}> {
            z = Shape(u) n = Squeeze(z) r = Range(i0, n, i1) c = GreaterOrEqual(r, s)
            y = And(m, c) }""", weights=ints(s=[0, 1, 2]), sizes=[(1,)]),
    miss("drop-true-condition", "the counter is too many nodes away",
        conjunction("")
        .replace("c =   y = And(c, m)",
            f"v0 = Add(r, i1)  {chain('Add(%s, i1)')}  c = Greater(v, i0)  y = And(c, m)"),
        skip=["merge-integer-steps"]),
    miss("drop-true-condition", "an int32 sum wraps around",
        graph("bool[8] x", "a = Add(r, top) g = GreaterOrEqual(a, zero) y = And(x, g)"),
        weights={"r": np.arange(8, dtype=np.int32), "top": np.int32(2 ** 31 - 2),
            "zero": np.int32(0)}, **UNFOLDED),
    miss("drop-true-condition", "the comparison is too many nodes away",
        graph("bool[N] x",
            f"{COUNTING} v0 = Not(g) {chain('Not(%s)', 2 * MAX_WALK - 1)} y = And(x, v)"),
        skip=["drop-double-negation"], sizes=[(2,)]),
    miss("drop-true-condition", "a Where picks false",
        graph("bool[N] x",
            COUNTING + """ f = ConstantOfShape<value = float[1] {-1e5}>(s)
                t = Cast<to = 9>(f) w = Where(g, no, t) y = And(x, w)"""),
        weights={"no": np.array(False)}, runs=False),

    hit("drop-mask-broadcast", "the reader broadcasts anyway",
        MASK_BROADCAST % (3, "Expand(m, shape)"), left="Where Add"),
    miss("drop-mask-broadcast", "the reader needs the broadcast",
        MASK_BROADCAST % (1, "Expand(m, shape)")),
    miss("drop-mask-broadcast", "the other operand of And may be false",
        MASK_BROADCAST % (3, "And(m, o)")),

    hit("drop-nan-guard", "bounded scores",
        FINITE_SCORES, weights={"w": (4, 4)}, left="Cast MatMul Softmax"),
    hit("drop-nan-guard", "a causal mask leaves a key", *guarded(CAUSAL), left={"IsNaN": 0}),
    hit("drop-nan-guard", "a finite mask",
        *guarded("b = Where(c, zero, low)  m = Add(s, b)"), left={"IsNaN": 0}),
    hit("drop-nan-guard", "a constant mask leaves a key in each row",
        CONSTANT_MASKS, weights={"b": CONSTANT_MASKS_MASK}),
    hit("drop-nan-guard", "bounded scores are scaled",
        graph("bool[1,2,2] i", "x = Cast<to = 1>(i) m = MatMul(x, x) t = Div(m, 8.0) " + GUARDED),
        left="Cast MatMul Div Softmax"),
    hit("drop-nan-guard", "a NaN reaches the values too", *self_attention()),
    hit("drop-nan-guard", "the values are one part of a packed projection",
        *self_attention("""r = Reshape(u, [4,4,2,2]) a = Transpose<perm = [2,0,1,3]>(r)
            v = Gather(a, 1)""")),
    miss("drop-nan-guard", "the product may overflow",
        FINITE_SCORES, weights={"w": np.full((4, 4), 1e37, np.float32)}),
    miss("drop-nan-guard", "the keys are unbounded",
        FINITE_SCORES.replace("(q, w)", "(q, k)"), weights={"w": (4, 4)}),
    miss("drop-nan-guard", "a Log may give NaN",
        FINITE_SCORES.replace("MatMul(q, w)", "Log(q)"), weights={"w": (4, 4)}),
    miss("drop-nan-guard", "a mask of infinities may hide every key",
        *guarded("b = Where(c, zero, hide)  m = Add(s, b)")),
    miss("drop-nan-guard", "the mask may be plus infinity",
        *guarded("b = Where(c, zero, huge)  m = Add(s, b)")),
    miss("drop-nan-guard", "two finite masks may overflow",
        *guarded("b = Where(c, zero, low)  a = Add(s, b)  m = Add(a, b)")),
    miss("drop-nan-guard", "infinity times 0",
        *guarded("b = Where(c, zero, hide)  a = Mul(b, zero)  m = Add(s, a)")),
    miss("drop-nan-guard", "a division by 0", *guarded("b = Where(c, zero, low)  m = Div(s, b)")),
    miss("drop-nan-guard", "the first row has no key",
        *guarded(CAUSAL.replace("LessOrEqual", "Less"))),
    miss("drop-nan-guard", "a second mask may hide the diagonal",
        *guarded(CAUSAL.replace("m =", "e = Where(c, zero, hide)  a =") + "  m = Add(a, e)")),
    miss("drop-nan-guard", "the Softmax is over the queries", *guarded(CAUSAL, axis=1)),
    miss("drop-nan-guard", "a finite mask overflows in float16",
        *guarded("b = Where(c, zero, low)  m = Add(s, b)", kind="float16")),
    miss("drop-nan-guard", "a constant mask hides a whole row",
        CONSTANT_MASKS, weights={"b": CONSTANT_MASKS_MASK.T}),
    miss("drop-nan-guard", "a guard that broadcasts",
        """(int8[1,4] i, float[3,4] z) => (float[3,4] y) { s = Cast<to = 1>(i)
            p = Softmax(s) n = IsNaN(p) y = Where(n, z, p) }"""),
    miss("drop-nan-guard", "the mask is too many nodes away",
        *guarded(f"{CAUSAL.replace('m =', 'v0 =')}  {chain('Add(%s, s)')}  m = Add(v, s)")),
    miss("drop-nan-guard", "the divisor may be 0", *guarded("e = Cast<to = 1>(c)  m = Div(s, e)")),
    miss("drop-nan-guard", "a bias may be plus infinity",
        graph("bool[1,2,2] i, bool[1,2,2] c",
            """x = Cast<to = 1>(i) m = MatMul(x, x) b = Where(c, top, 0.0) s = Add(m, b)
                p = Softmax(s) n = IsNaN(p) y = Where(n, 0.0, p)"""),
        weights={"top": np.float32(np.inf)}),
    miss("drop-nan-guard", "a computed divisor may be 0",
        graph("bool[2,2] i, bool[2,2] c",
            """x = Cast<to = 1>(i) m = MatMul(x, x) a = Where(c, 1.0, 0.0)
                b = Where(c, 1.0, 0.5) h = Mul(b, 0.5) d = Sub(a, h) e = Sub(d, 0.5)
                t = Div(m, e) """ + GUARDED)),
    miss("drop-nan-guard", "the shown side of a triangle may be minus infinity",
        graph("bool[1,N,N] i, bool c",
            """x = Cast<to = 1>(i) m = MatMul(x, x) s = Shape(x)
                o = ConstantOfShape<value = bool[1] {1}>(s) k = Trilu<upper = 0>(o)
                w = Where(c, 0.0, low) b = Where(k, w, low) t = Add(m, b) """ + GUARDED),
        weights={"low": np.float32(-np.inf)}),
    miss("drop-nan-guard", "a NaN spreads along the queries", *self_attention(axis=1)),
    miss("drop-nan-guard", "a step of the scores may make a NaN of its own",
        *self_attention(scores="e = Div(m, h) s = Tanh(e)")),
    miss("drop-nan-guard", "the scores have more axes than the values",
        *self_attention(scores="s = Unsqueeze(m, [1])")),
    miss("drop-nan-guard", "the positions of the values are their features",
        *self_attention("v = Transpose<perm = [0,2,1]>(u)")),
    miss("drop-nan-guard", "the values mix the positions", *self_attention("v = MatMul(w, h)")),
    miss("drop-nan-guard", "the values are those of other items",
        *self_attention("v = Slice(u, [-1], [-9], [0], [-1])")),
    miss("drop-nan-guard", "the values repeat one position",
        *self_attention("v = Gather<axis = 1>(u, [0,0,0,0])")),
    miss("drop-nan-guard", "a row of self-attention may be wholly masked",
        *self_attention(scores="c = Less(m, 1.0) l = Log(0.0) b = Where(c, 0.0, l) s = Add(m, b)")),
    hit("drop-open-mask", "a mask of ones that is resized", *resized_ones(), left="Identity"),
    miss("drop-open-mask", "the mask is of zeros", *resized_ones(fill="0.0")),
    miss("drop-open-mask", "the Resize fills in zeros",
         *resized_ones('<coordinate_transformation_mode = "tf_crop_and_resize">')),
    miss("drop-open-mask", "the mask broadcasts the scores",
         *resized_ones(body="bias = Where(c, 0.0, -9.0) t = ReduceSum(x) y = Add(t, bias)")),
    hit("drop-open-attention-mask", "a boolean mask", *masked_attention("m = Identity(ones)")),
    hit("drop-open-attention-mask", "a bias of zeros",
        *masked_attention("m = Where(ones, 0.0, -9.0)")),
    miss("drop-open-attention-mask", "the mask is an input", *masked_attention("m = Not(c)")),
    miss("drop-open-attention-mask", "the bias is chosen by an input",
         *masked_attention("m = Where(c, 0.0, -9.0)")),
    miss("drop-open-attention-mask", "a short mask hides the last key",
         *masked_attention("m = Identity(short)", 24), runs=False),
]
# fmt: on
