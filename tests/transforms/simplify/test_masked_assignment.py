from cases import hit, miss
from helpers import graph

RULE = "masked-assignment-as-where"


def assigned(updates, x="float[N,3]", mask="m = Less(x, 0.0)", more="", scatter="", turn=""):
    return graph(
        f"{x} x{more}",
        f"""{mask} n = NonZero(m) i = Transpose{turn}(n) g = GatherND(x, i) {updates}
        y = ScatterND{scatter}(x, i, u)""",
    )


AS_TORCH = """h = Exp(g) r = Reshape(h, [-1]) s = Shape(i) c = Gather(s, [0])
    u = Slice(r, [0], c)"""
GIVEN_MASK = {"mask": "", "more": ", bool[2,3] m"}


# fmt: off
CASES = [
    hit(RULE, "a product", assigned("u = Mul(g, 0.1)"), left="Less Mul Where"),
    hit(RULE, "updates that are flattened and cut to length", assigned(AS_TORCH),
        left="Less Exp Where"),
    hit(RULE, "a number", assigned("s = Shape(g) u = Expand(2.0, s)"), left="Less Where"),
    hit(RULE, "zeros", assigned("s = Shape(g) u = ConstantOfShape(s)"), left="Less Where"),
    hit(RULE, "rows, from two tensors",
        assigned("h = GatherND(w, i) p = Mul(h, [1.0,2.0,3.0]) u = Add(g, p)", "float[4,3]", "",
            ", int32[4] m, float[4,3] w"), left={"NonZero": 0}),
    hit(RULE, "a quotient of floats", assigned("u = Div(2.0, g)"), left="Less Div Where"),
    hit(RULE, "a product of integers",
        assigned("u = Mul(g, 3)", "int64[N,3]", "m = Greater(x, 0)"), left="Greater Mul Where"),
    miss(RULE, "the updates are read at other places",
        assigned("j = Sub([1,2], i) u = GatherND(x, j)", "float[2,3]")),
    hit(RULE, "what is gathered from a vector is broadcast along each row",
        assigned("h = GatherND(w, i) u = Add(g, h)", "float[2,2]", "m = Equal([0,1], k)",
            ", int64 k, float[2] w")),
    miss(RULE, "the indices are an input",
        graph("float[2,3] x, int64[2,1] n, float[1] u", "i = Transpose(n) y = ScatterND(x, i, u)")),
    miss(RULE, "the updates depend on each other", assigned("u = Softmax(g)")),
    miss(RULE, "the updates are added", assigned("u = Exp(g)", scatter='<reduction = "add">')),
    miss(RULE, "the mask covers a part of the data",
        assigned("s = Shape(g) u = Expand(2.0, s)", "float[4,3]", **GIVEN_MASK)),
    miss(RULE, "the updates come from a larger tensor",
        assigned("u = GatherND(w, i)", "float[2,3]", more=", float[4,3] w")),
    miss(RULE, "an integer that is left out may be a divisor of 0",
        assigned("u = Div(g, g)", "int64[N,3]", "m = Greater(x, 0)")),
    miss(RULE, "onnxruntime has no Where of booleans",
        assigned("u = Not(g)", "bool[2,3]", **GIVEN_MASK)),
    miss(RULE, "the indices are not transposed",
        assigned("u = Exp(g)", "float[2,3]", turn="<perm = [0, 1]>", **GIVEN_MASK), runs=False),
]
# fmt: on
