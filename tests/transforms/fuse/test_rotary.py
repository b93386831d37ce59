import numpy as np
from cases import hit, miss
from helpers import graph

from onnxfold._graph import MAX_WALK


def rotation(tables="u = Concat<axis = -1>(t, t) cos = Cos(u)", halved="x"):
    return f"""{tables} sin = Sin(cos) a, b = Split<axis = 3, num_outputs = 2>({halved}) n = Neg(b)
        r = Concat<axis = -1>(n, a) p = Mul(x, cos) q = Mul(r, sin) y = Add(p, q)"""


def partial(flat):
    return f"""a, b = Split<axis = 3, num_outputs = 2>(x) f = Reshape(a, {flat})
        r = RotaryEmbedding<num_heads = 2>(f, t, t) u = Reshape(r, [1,4,2,4])
            y = Concat<axis = 3>(u, b)"""


TURNED = "float[1,2,3,4] x, float[3,2] t"
FAR = " ".join(f"u{n + 1} = Cos(u{n})" for n in range(MAX_WALK))

HALF_PRODUCTS = """a, b, rest = Split<axis = 3>(x, %s) ac = Mul(a, t) bs = Mul(b, s) l = Sub(ac, bs)
    bc = Mul(b, t) as = Mul(a, s) r = Add(bc, as) y = Concat<axis = 3>(l, r)"""


def rotary(tables, turn="Concat<axis = -1>(n, a)", shape="B,2,S,4", angles="1,1,S,2"):
    text = f"""(float[{shape}] x, float[{angles}] t) => (float[{shape}] y) {{ {tables}
        a, b = Split<axis = 3, num_outputs = 2>(x)   n = Neg(b)   r = {turn}
        p = Mul(x, cos)   q = Mul(r, sin)   y = Add(p, q) }}"""
    return text.replace("S,", "5,").replace("S]", "5]"), 23


TWICE = "u = Concat<axis = -1>(t, t)   cos = Cos(u)   sin = Sin(u)"


def near_rotation(tables=TWICE, **changes):
    return rotary(tables, **changes)[0].replace("(float[1,2,5,4] y", "(float[3,2,5,4] y")


HALVES = """(float[1,2,5,%s] x, float[5,2] cos, float[%s,2] sin) => (float[1,H,S,D] y) {
    a, b, rest = Split<axis = 3>(x, sizes)   ac = Mul(a, cos)   bs = Mul(b, sin)   l = Sub(ac, bs)
    bc = Mul(b, cos)   as = Mul(a, sin)   r = Add(bc, as)   y = Concat<axis = %d>(l, r) }"""

PARTIAL = """(float[1,2,3,8] x, float[1,3,2] t) => (float[1,H,3,D] y) {
    %s = Split<axis = 3, num_outputs = 2>(x)   r = RotaryEmbedding(a, t, t)
    y = Concat<axis = %d>(r, %s) }"""

ANGLE_TABLE = rotary(
    "i = Cast<to = 9>(t)  j = Cast<to = 7>(i)  sin = Gather(table, j)  cos = Mul(sin, half)",
    angles="1,1,S",
)[0]
ANGLE_TABLE_WEIGHTS = {
    "table": np.tile(np.arange(4, dtype=np.float32).reshape(2, 2), 2),
    "half": np.float32(0.5),
}


def tables(picks):
    return f"v = Concat<axis = -1>(t, t)   cos = {picks}   sin = Sin(cos)"


REORDERED_WEIGHTS = {
    "order": np.array([0, 0, 1, 1]),
    "end": np.array([-1]),
    "start": np.array([-9]),
}

JOINED_HEADS = """(float[1,3,2,8] x, float[1,3,%d] t) => (float[1,3,2,8] y)
    <int64[3] flat = {1, 3, 8}, int64[4] back = {1, 3, 2, 4}> {
    a, b = Split<axis = 3, num_outputs = 2>(x)   f = Reshape(a, flat)
    r = RotaryEmbedding<num_heads = %d>(f, t, t)   u = Reshape(r, back)
    y = Concat<axis = 3>(u, b) }"""


# fmt: off
CASES = [
    hit("fuse-rotary-embedding", "tables of two axes", graph(TURNED, rotation()), 23),
    hit("fuse-rotary-embedding", "a batch of one",
        *rotary(TWICE, shape="1,2,S,4"), left={"RotaryEmbedding": 1, "Mul": 0}),
    hit("fuse-rotary-embedding", "the batch shares its angles", *rotary(TWICE)),
    hit("fuse-rotary-embedding", "angles for each item",
        *rotary(TWICE, angles="C,1,S,2"), rename={"C": "B"}),
    hit("fuse-rotary-embedding", "positions before heads",
        *rotary(TWICE, shape="B,S,3,4", angles="S,1,2")),
    hit("fuse-rotary-embedding", "rows of a constant table", ANGLE_TABLE, 23, ANGLE_TABLE_WEIGHTS),
    miss("fuse-rotary-embedding", "the halves are of another value",
        graph(f"{TURNED}, float[1,2,3,4] other", rotation(halved="other")), 23),
    miss("fuse-rotary-embedding", "the angle is a scalar",
        graph("float[1,2,3,4] x, float t", rotation("cos = Cos(t)")), 23),
    miss("fuse-rotary-embedding", "the angles are too many nodes away",
        graph(TURNED, rotation(f"u0 = Concat<axis = -1>(t, t) {FAR} cos = Cos(u{MAX_WALK})")),
        23),
    miss("fuse-rotary-embedding", "the data may be the one row that is broadcast",
        *rotary(TWICE, angles="B,1,S,2")),
    miss("fuse-rotary-embedding", "the halves are not swapped",
        near_rotation(turn="Concat<axis = -1>(a, n)"), 23),
    miss("fuse-rotary-embedding", "one half comes twice",
        near_rotation(turn="Concat<axis = -1>(n, b)"), 23),
    miss("fuse-rotary-embedding", "angles for each head", near_rotation(angles="1,2,S,2"), 23),
    miss("fuse-rotary-embedding", "one angle for all positions",
        near_rotation(angles="1,1,1,2"), 23),
    miss("fuse-rotary-embedding", "the angles broadcast the batch",
        near_rotation(shape="1,2,S,4", angles="3,1,S,2"), 23),
    miss("fuse-rotary-embedding", "the halves have different angles",
        near_rotation(tables="""e = Exp(t) u = Concat<axis = -1>(t, e) cos = Cos(u)
                sin = Sin(u)"""), 23),
    miss("fuse-rotary-embedding", "the angles are not doubled",
        near_rotation(tables="cos = Cos(t)   sin = Sin(t)", angles="1,1,S,4"), 23),
    miss("fuse-rotary-embedding", "one angle for all features",
        near_rotation(tables="cos = Cos(t)   sin = Sin(t)", angles="1,1,S,1"), 23),
    miss("fuse-rotary-embedding", "the angles are doubled along the heads",
        near_rotation(tables=TWICE.replace("-1", "1"), angles="1,1,S,4"), 23),
    miss("fuse-rotary-embedding", "a table depends on the data",
        near_rotation(tables=TWICE.replace("sin = Sin(u)", "sin = Mul(u, x)")), 23),
    miss("fuse-rotary-embedding", "the table repeats in pairs",
        ANGLE_TABLE, 23,
        ANGLE_TABLE_WEIGHTS | {"table": np.repeat(np.arange(4, dtype=np.float32).reshape(2,
            2), 2, 1)}),
    miss("fuse-rotary-embedding", "a Gather reorders the angles",
        *rotary(tables("Gather<axis = 3>(v, order)")), REORDERED_WEIGHTS),
    miss("fuse-rotary-embedding", "a Slice reverses the angles",
        *rotary(tables("Slice(v, end, start, end, end)")), REORDERED_WEIGHTS),
    miss("fuse-rotary-embedding", "angles that are regrouped",
        *rotary("u = Concat<axis = -1>(t, t)   cos = Reshape(u, shape)   sin = Sin(cos)",
            shape="1,2,3,4", angles="1,6"), {"shape": np.array([1, 1, 3, 4])}),
    miss("fuse-rotary-embedding", "the angles are doubled along the positions, and then reshaped",
        graph("float[1,2,2,4] x, float[1,4] t",
            rotation("u = Concat<axis = 0>(t, t) cos = Unsqueeze(u, [0])")), 23),
    miss("fuse-rotary-embedding", "the halves are joined along the heads",
        graph("float[1,1,3,2] x, float[3,1] t",
            rotation().replace("Concat<axis = -1>(n, a)", "Concat<axis = 1>(n, a)")), 23),

    hit("fuse-rotary-halves", "tables of two axes",
        graph(f"{TURNED}, float[3,2] s", HALF_PRODUCTS % "[2,2,0]"), 23),
    hit("fuse-rotary-halves", "each half is computed on its own",
        HALVES % (4, 5, 3), 23, {"sizes": np.array([2, 2, 0])}, left={"Mul": 0}),
    hit("fuse-rotary-halves", "one angle for all positions",
        (HALVES % (2, 5, 3)).replace("[5,2]", "").replace(",5,", ",1,"), 23,
        {"sizes": np.array([1, 1, 0])}),
    miss("fuse-rotary-halves", "the angles broadcast two quarters to halves",
        graph(f"{TURNED}, float[3,2] s", HALF_PRODUCTS % "[1,1,2]"), 23),
    miss("fuse-rotary-halves", "the halves are joined along the heads",
        HALVES % (4, 5, 1), 23, {"sizes": np.array([2, 2, 0])}),
    miss("fuse-rotary-halves", "the tables differ in shape",
        HALVES % (4, 1, 3), 23, {"sizes": np.array([2, 2, 0])}),
    miss("fuse-rotary-halves", "the halves are swapped",
        HALVES.replace("a, b,", "b, a,") % (4, 5, 3), 23, {"sizes": np.array([2, 2, 0])}),
    miss("fuse-rotary-halves", "the halves leave a rest",
        HALVES % (6, 5, 3), 23, {"sizes": np.array([2, 2, 2])}),
    miss("fuse-rotary-halves", "the tables broadcast along the features",
        (HALVES % (4, 5, 3)).replace("5,2]", "5,1]"), 23, {"sizes": np.array([2, 2, 0])}),
    miss("fuse-rotary-halves", "three axes",
        (HALVES % (4, 5, 3)).replace("1,2,5,4", "2,5,4").replace("1,H,", "H,")
        .replace("axis = 3", "axis = 2"), 23, {"sizes": np.array([2, 2, 0])}),
    miss("fuse-rotary-halves", "one half is no part of the data",
        (HALVES % (4, 5, 3)).replace("a, b, rest =", "b = Cos(cos)   a, c, rest ="), 23,
        {"sizes": np.array([2, 2, 0])}),

    hit("fuse-partial-rotation", "a part whose heads are joined",
        graph("float[1,4,2,8] x, float[1,4,2] t", partial("[1,4,8]")), 23),
    hit("fuse-partial-rotation", "the first half is rotated",
        PARTIAL % ("a, b", 3, "b"), 23, left="RotaryEmbedding"),
    hit("fuse-partial-rotation", "the heads are joined",
        JOINED_HEADS % (2, 2), 23, left="Reshape RotaryEmbedding Reshape"),
    miss("fuse-partial-rotation", "the Reshape mixes batch and positions",
        graph("float[1,4,2,8] x, float[2,2,2] t", partial("[2,2,8]")), 23),
    miss("fuse-partial-rotation", "the parts are joined along the heads",
        PARTIAL % ("a, b", 1, "b"), 23),
    miss("fuse-partial-rotation", "the rest is the whole", PARTIAL % ("a, b", 3, "x"), 23),
    miss("fuse-partial-rotation", "the second half is rotated", PARTIAL % ("b, a", 3, "a"), 23),
    miss("fuse-partial-rotation", "a rotation of no part",
        PARTIAL.replace("RotaryEmbedding(a", "RotaryEmbedding(n").replace("r =", "n = Neg(a) r =")
        % ("a, b", 3, "b"), 23),
    miss("fuse-partial-rotation", "the rotation has another number of heads",
        JOINED_HEADS % (4, 1), 23),
    miss("fuse-partial-rotation", "a rest that is not the remainder",
        PARTIAL.replace("r =", "n = Neg(b)  r =") % ("a, b", 3, "n"), 23),
    miss("fuse-partial-rotation", "a part of joined heads",
        """(float[1,3,8] x, float[1,3,1] t) => (float[1,3,8] y) {
            a, b = Split<axis = 2, num_outputs = 2>(x)
            r = RotaryEmbedding<num_heads = 2>(a, t, t) y = Concat<axis = 2>(r, b) }""", 23),
]
# fmt: on
