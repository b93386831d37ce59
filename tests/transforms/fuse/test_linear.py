import numpy as np
from cases import hit, miss
from helpers import graph


def flattened(gemm, rows=(-1, 4), bias=(5,), weight=(4, 5)):
    text = f"""(float[2,2,4] x) => (float[2,2,5] y) <int64[3] s = {{2, 2, 5}}> {{
        f = Reshape(x, rows)   g = {gemm}(f, w, b)   y = Reshape(g, s) }}"""
    return text, 17, {"w": weight, "b": bias, "rows": np.array(rows)}


def linear(first, second, middle=8, kind="float", **biases):
    text = f"({kind}[2,3] i) => ({kind}[2,2] y) {{ x = Tanh(i)   {first}   y = {second} }}"
    weights = {"a": (3, middle), "b": (middle, 2), "c": (middle,), "d": (2,)} | biases
    if kind == "float16":
        weights = {name: np.ones(shape, np.float16) for name, shape in weights.items()}
    return text, 17, weights


DEQUANTIZED = "w = DequantizeLinear(q, s)"
QUANTIZED = {"q": np.ones((4, 5), np.int8), "s": np.float32(0.5)}


def projections(shape="2,3,4", bias=(4,), other="r = MatMul(x, v) t = Add(r, b) z = Reshape(t, s)"):
    text = f"""(float[{shape}] x, float[4,4] u) => (float[A,2] y, float[B,C] z)
        <int64[2] s = {{-1, 2}}> {{
        p = MatMul(x, w)   q = Add(p, b)   y = Reshape(q, s)   {other} }}"""
    return text, 17, {"w": (4, 4), "v": (4, 4), "b": bias}


def with_a_shared_weight(shared):
    text, opset, weights = linear(f"h = MatMul(x, a)  z = Mul({shared}, u)", "MatMul(h, b)")
    text = text.replace("] i)", "] i, float u)").replace("] y)", "] y, float[A,B] z)")
    return text, opset, weights


PRODUCT_AND_SUM = "(%s x, %s w) => (%s y) { p = MatMul(x, w)   y = Add(p, %s) }"

BATCH_OF_ROWS = """(float[N,2,3] i) => (float[N,2,2] y) {
    x = Tanh(i)   p = MatMul(x, a)   h = Add(p, c)   y = MatMul(h, b) }"""

BETWEEN_RESHAPES = """(float[%s] x) => (float[%s] y) { f = Reshape(x, a) g = MatMul(f, w)
    y = Reshape(g, b) }"""

PROJECTED = "p = MatMul(%s, w) a = Add(p, b) y = Reshape(a, [2,-1])"
VIEWED = "v = Reshape(x, [2,4,4]) " + PROJECTED % "v"
LINEAR = {"w": (4, 4), "b": (4,)}
MATMUL_AND_ADD = "(float[N,4] x) => (float[A,3] y) { p = MatMul(x, w) y = Add(b, p) }"

GEMM_TRANSPOSE = """(float[3,3] x, float[3,3] w) => (float[3,3] y%s) {
    t = Transpose(w) y = Gemm<transB = 1>(x, t) }"""

FLATTENED_GEMM = """(float[2,3,4] x) => (float[A,B,5] y) <int64[2] rows = {-1, 4}> {
    f = Reshape(x, rows)   g = Gemm(f, w, b)   y = Reshape(g, s) }"""

TWO_PROJECTIONS = """(float[%s,4] x) => (float[A,B,2,2] y, float[A,B,2,2] z)
    <int64[4] s = {0, 0, 2, 2}> {
    p = MatMul(x, w)   q = Add(p, b)   y = Reshape(q, s)
    r = MatMul(x, v)   t = Add(r, b)   z = Reshape(t, s) }"""


# fmt: off
CASES = [
    hit("fuse-gemm", "a MatMul and a bias",
        MATMUL_AND_ADD, weights={"w": (4, 3), "b": (3,)}, left="Gemm"),
    miss("fuse-gemm", "three axes",
        PRODUCT_AND_SUM % ("float[2,2,2]", "float[2,2]", "float[2,2,2]", "w")),
    miss("fuse-gemm", "int64", PRODUCT_AND_SUM % ("int64[2,2]", "int64[2,2]", "int64[2,2]", "w")),
    miss("fuse-gemm", "the product is added to itself",
        PRODUCT_AND_SUM % ("float[2,2]", "float[2,2]", "float[2,2]", "p")),
    miss("fuse-gemm", "the weight is quantised",
        f"(float[2,4] x) => (float[2,5] y) {{ {DEQUANTIZED}  p = MatMul(x, w)  y = Add(p, b) }}",
        weights=QUANTIZED | {"b": (5,)}),
    miss("fuse-gemm", "int32", graph("int32[2,2] x", "p = MatMul(x, x) y = Add(p, x)")),
    miss("fuse-gemm", "the bias broadcasts the product",
        MATMUL_AND_ADD, weights={"w": (4, 3), "b": (7, 3)}),

    hit("flatten-into-gemm", "two projections share their input", *projections()),
    hit("flatten-into-gemm", "the input is reshaped anyway",
        graph("float[8,2,2] x", VIEWED), weights=LINEAR),
    hit("flatten-into-gemm", "a dynamic batch",
        TWO_PROJECTIONS % "N,3", weights={"w": (4, 4), "v": (4, 4), "b": (4,)},
        left="Flatten Gemm Reshape Gemm Reshape"),
    miss("flatten-into-gemm", "the bias has rows", *projections(bias=(3, 4))),
    miss("flatten-into-gemm", "the other reader is no projection",
        *projections(other="z = Reshape(x, s)")),
    miss("flatten-into-gemm", "the other weight is an input",
        *projections(other="r = MatMul(x, u) t = Add(r, b) z = Reshape(t, s)")),
    miss("flatten-into-gemm", "the other projection ends in a Relu",
        *projections(other="r = MatMul(x, v) t = Add(r, b) n = Relu(t) z = Reshape(n, s)")),
    miss("flatten-into-gemm", "a dynamic batch with a bias that has rows",
        graph("float[N,12] x",
            "v = Reshape(x, [0,3,4]) p = MatMul(v, w) a = Add(p, b) y = Reshape(a, [0,12])"),
        weights={"w": (4, 4), "b": (3, 4)}),
    miss("flatten-into-gemm", "int32",
        graph("int32[8,2,2] x", VIEWED),
        weights={"w": np.arange(16, dtype=np.int32).reshape(4, 4), "b": np.int32([1, 2, 3, 4])}),
    miss("flatten-into-gemm", "the weight is a batch of matrices",
        graph("float[8,2,2] x", VIEWED), weights={"w": (2, 4, 4), "b": (4, 4)}),
    miss("flatten-into-gemm", "a static batch with a bias that has rows",
        graph("float[8,2,2] x", VIEWED), weights={"w": (4, 4), "b": (4, 4)}),
    miss("flatten-into-gemm", "the data is a vector",
        graph("float[2,2] x", "v = Reshape(x, [4]) " + PROJECTED % "v"), weights=LINEAR),
    miss("flatten-into-gemm", "flattening would add a node",
        graph("float[1,3,4] x", "z = ReduceL2<axes = [0], keepdims = 0>(x) " + PROJECTED % "x"),
        weights=LINEAR),
    miss("flatten-into-gemm", "the other reader is a Pow",
        graph("float[2,3,4] x",
            "m = Pow(x, b) n = Add(m, b) z = Reshape(n, [-1]) " + PROJECTED % "x"),
        weights=LINEAR),
    miss("flatten-into-gemm", "two dynamic sizes may be 0",
        TWO_PROJECTIONS % "N,T", weights={"w": (4, 4), "v": (4, 4), "b": (4,)}),

    hit("fuse-gemm-transpose", "a transpose of the first operand",
        "(float[3,2] x, float[3,4] w) => (float[2,4] y) { t = Transpose(x) y = Gemm(t, w) }",
        left="Gemm"),
    hit("fuse-gemm-transpose", "the second operand", GEMM_TRANSPOSE % "", left="Gemm"),
    miss("fuse-gemm-transpose", "the Transpose does nothing",
        graph("float[3,3] x", "t = Transpose<perm = [0,1]>(x) y = Gemm(t, x)"),
        skip=["drop-idle-transpose"]),
    miss("fuse-gemm-transpose", "the Transpose has another reader",
        GEMM_TRANSPOSE % ", float[3,3] t"),

    hit("unflatten-gemm", "a transposed weight", *flattened("Gemm<transB = 1>", weight=(5, 4))),
    hit("unflatten-gemm", "a Gemm between Reshapes",
        FLATTENED_GEMM, weights={"w": (4, 5), "b": (5,), "s": np.array([2, 3, 5])},
        left="MatMul Add"),
    *(
        miss("unflatten-gemm", attribute, *flattened(f"Gemm<{attribute}>"))
        for attribute in ["alpha = 0.5", "beta = 0.5", "transA = 1"]
    ),
    miss("unflatten-gemm", "the bias has rows", *flattened("Gemm", bias=(4, 5))),
    miss("unflatten-gemm", "the Reshape changes the width",
        *flattened("Gemm", rows=(2, 8), weight=(8, 10), bias=(10,))),
    miss("unflatten-gemm", "the weight is quantised",
        flattened(DEQUANTIZED.replace("w =", "Identity(f)  w =") + "  h = Gemm")[0]
        .replace("Reshape(g, s)", "Reshape(h, s)")
        .replace("(q, s)", "(q, scale)"),
        weights={"b": (5,), "rows": np.array([-1, 4]), "q": QUANTIZED["q"],
            "scale": QUANTIZED["s"]}),
    miss("unflatten-gemm", "the data is a vector",
        BETWEEN_RESHAPES % ("4", "5"),
        weights={"a": np.array([1, 4]), "b": np.array([5]), "w": (4, 5)}),
    miss("unflatten-gemm", "the weight is a batch of matrices",
        BETWEEN_RESHAPES % ("2,2,4", "2,2,4"),
        weights={"a": np.array([4, 4]), "b": np.array([2, 2, 4]), "w": (1, 4, 4)}),
    miss("unflatten-gemm", "a copy of the weight would pass the fold limit",
        flattened("Gemm<transB = 1>", weight=(5, 4))[0].replace("] y)", "] y, float[5,4] z)")
        .replace("y = ", "z = Mul(w, u)  y = ")
        .replace("] x)", "] x, float u)"),
        weights=flattened("Gemm<transB = 1>", weight=(5, 4))[2], fold_limit=0),
    miss("unflatten-gemm", "the Reshape mixes in a dynamic width",
        graph("float[2,3,W] x",
            "f = Reshape(x, [3,4,2]) p = MatMul(f, w) y = Reshape(p, [2,3,4])"),
        weights={"w": (2, 2)}, sizes=[(4,)]),
    miss("unflatten-gemm", "the result has another batch shape",
        FLATTENED_GEMM, weights={"w": (4, 5), "b": (5,), "s": np.array([3, 2, 5])}),

    hit("merge-linear-layers", "two MatMuls",
        *linear("h = MatMul(x, a)", "MatMul(h, b)"), left="Tanh MatMul"),
    hit("merge-linear-layers", "two Gemms with biases",
        *linear("h = Gemm<transB = 1>(x, a, c)", "Gemm<beta = 0.5>(h, b, d)", a=(8, 3)),
        left="Tanh Gemm"),
    hit("merge-linear-layers", "a batch of rows",
        BATCH_OF_ROWS, weights={"a": (3, 8), "b": (8, 2), "c": (8,)}, left="Tanh MatMul Add"),
    miss("merge-linear-layers", "the input is unbounded",
        *linear("h = MatMul(i, a)", "MatMul(h, b)")),
    miss("merge-linear-layers", "a bottleneck would grow",
        *linear("h = MatMul(x, a)", "MatMul(h, b)", middle=1)),
    miss("merge-linear-layers", "float16",
        *linear("h = MatMul(x, a)", "MatMul(h, b)", kind="float16")),
    miss("merge-linear-layers", "the first bias has rows",
        *linear("h = Gemm(x, a, c)", "MatMul(h, b)", c=(2, 1))),
    miss("merge-linear-layers", "the first has an alpha",
        *linear("h = Gemm<alpha = 2.0>(x, a)", "MatMul(h, b)")),
    miss("merge-linear-layers", "the second has an alpha",
        *linear("h = MatMul(x, a)", "Gemm<alpha = 2.0>(h, b)")),
    miss("merge-linear-layers", "the second weight is a batch of matrices",
        BATCH_OF_ROWS, weights={"a": (3, 8), "b": (1, 8, 2), "c": (8,)}),
    miss("merge-linear-layers", "a copy of the first weight would pass the fold limit",
        *with_a_shared_weight("a"), fold_limit=0),
    miss("merge-linear-layers", "a copy of the second weight would pass the fold limit",
        *with_a_shared_weight("b"), fold_limit=0),
]
# fmt: on
