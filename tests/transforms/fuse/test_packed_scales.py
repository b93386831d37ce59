from cases import hit, miss
from helpers import floats

SPLIT = """(float[N,4] x) => (float[A,B] y, float[A,B] k%s) {
    p = MatMul(x, w)   q, k = Split<axis = %d>(p)   y = %s }"""


def batched(text):
    """With a third axis, so that the product and its bias stay apart."""
    return text.replace("N,4", "N,2,4").replace("A,B", "A,B,C").replace("axis = 1", "axis = 2"), 17


BIASED_SPLIT = (
    (SPLIT % ("", 1, "Div(t, half)"))
    .replace("y = ", "t = Transpose(q)   y = ")
    .replace("p = MatMul(x, w)", "m = MatMul(x, w)   p = Add(m, b)")
)


# fmt: off
CASES = [
    hit("fuse-packed-scale", "one part of a Split is scaled",
        SPLIT % ("", 1, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5),
        left="MatMul Split"),
    hit("fuse-packed-scale", "behind a bias and a Transpose",
        *batched(BIASED_SPLIT), {"b": (6,)} | floats(half=0.5) | {"w": (4, 6)}, left={"Div": 0}),
    miss("fuse-packed-scale", "the Split is of the rows",
        SPLIT % ("", 0, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the part is the divisor",
        SPLIT % ("", 1, "Div(half, q)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the part has another reader",
        SPLIT % (", float[A,B] q", 1, "Mul(q, half)"), weights={"w": (4, 6)} | floats(half=0.5)),
    miss("fuse-packed-scale", "the bias broadcasts the product",
        *batched(BIASED_SPLIT), {"b": (6,)} | floats(half=0.5) | {"w": (4, 1)}),
]
# fmt: on
