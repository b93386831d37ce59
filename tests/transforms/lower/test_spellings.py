import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import at_input, fed, loop, of_rank

from onnxfold._graph import operand_ints
from onnxfold._transforms.lower.spellings import is_counter


def lacks(name, *ops):
    return lambda node: node.op in ops and name not in node.attributes


def adds_several(node):
    return node.op == "Unsqueeze" and len(operand_ints(node, "axes")) > 1


def reads_vector(node):
    return node.op in ("Sub", "Expand") and node.inputs[0].fact.rank == 1


def has_rows(node):
    return node.op == "Sub" and node.inputs[1].fact.dims[0] > 1


DEFAULTS_WEIGHTS = {"one": np.int64([1]), "two": np.int64([2]), "pads": np.int64([0, 1, 1, 0])}


def broadcasts(node):
    return node.op == "MatMul" and node.inputs[1].fact.rank == 3


def lacks_state(node):
    return node.op == "GRU" and (not node.input(5))


def lacks_bias(node):
    return node.op == "LayerNormalization" and (not node.input(2))


def casts_input(node):
    return node.op == "Cast" and (not node.inputs[0].producer)


def summed(kind):
    return of_rank("y = ReduceSum<keepdims = 0>(x, axes)", f"{kind}[2,3] x", 1, kind)


def gathers_by_counter(node):
    return node.op == "Gather" and is_counter(node.inputs[1], node)


def ends_in_product(node):
    return node.op == "Mul" and node.inputs[1].made_by("Mul")


def joins_input(node):
    return node.op == "Concat" and (not node.inputs[0].producer)


X = "float[2,4] x"
TWO_TRIPS = {"n": 2}
TOKENS = "float[1,2,4] x"
UNTYPED = "v = vendor.Op(x) u = Reshape(v, [1,2,4])"
GRU = {"w": (2, 6, 4), "r": (2, 6, 2)}
SIDES = 'hidden_size = 2, direction = "bidirectional"'


# fmt: off
CASES = [
    hit("unsqueeze-one-by-one", "known sizes",
        of_rank("y = Unsqueeze(x, axes)", "float[2,3] x", 4), weights={"axes": np.int64([-1, 0])},
        illegal=adds_several, left={"Reshape": 1}),
    hit("unsqueeze-one-by-one", "a dynamic size",
        of_rank("y = Unsqueeze(x, axes)", "float[n,3] x", 4), weights={"axes": np.int64([-1, 0])},
        illegal=adds_several, left={"Unsqueeze": 2}),

    hit("align-ranks", "a Sub of an input",
        of_rank("y = Sub(x, z)", "float[3] x, float[2,3,1] z", 3),
        weights={"k": (3,), "shape": np.int64([2, 1])}, illegal=reads_vector),
    hit("align-ranks", "a Sub of a constant",
        of_rank("y = Sub(x, k)", "float[3] x, float[2,3,1] z", 1),
        weights={"k": (3,), "shape": np.int64([2, 1])}, illegal=reads_vector),
    hit("align-ranks", "an Expand",
        of_rank("y = Expand(x, shape)", "float[3] x, float[2,3,1] z", 2),
        weights={"k": (3,), "shape": np.int64([2, 1])}, illegal=reads_vector),

    hit("share-constant-across-batch", "equal rows",
        of_rank("y = Sub(x, k)", "float[2,3] x"), weights={"k": np.float32([1, 1])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the rows differ",
        of_rank("y = Sub(x, k)", "float[2,3] x"), weights={"k": np.float32([1, 2])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the constant broadcasts the data",
        of_rank("y = Sub(x, k)", "float[1,3] x"), weights={"k": np.float32([1, 1])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the rows differ in the sign of 0",
        graph("float[2,1] x", "y = Div(x, w)"), weights={"w": np.float32([[0], [-0.0]])},
        illegal=lambda node: node.op == "Div" and node.inputs[1].fact.size == 2),

    hit("repeat-constant-matrices", "a batch of matrices",
        of_rank("y = MatMul(x, k)", "float[3,1,2,4] x", 4), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "a vector",
        of_rank("y = MatMul(x, k)", "float[4] x", 2), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "the copies would be too large",
        of_rank("y = MatMul(x, k)", "float[99999,1,1,4] x", 4), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "a weight that is a vector",
        graph("float[4,4,4,4] x", "y = MatMul(x, w)"), weights={"w": (4,)}),

    hit("expand-by-ones", "the batch grows",
        of_rank("y = Expand(x, shape)", "float[3,1] x", 3, "float"),
        weights={"shape": np.int64([2, 1, 4])}),
    miss("expand-by-ones", "the batch stays",
        of_rank("y = Expand(x, shape)", "float[3,1] x", 3, "float"),
        weights={"shape": np.int64([1, 1, 4])}),
    miss("expand-by-ones", "integers",
        of_rank("y = Expand(x, shape)", "int64[3,1] x", 3, "int64"),
        weights={"shape": np.int64([2, 1, 4])}),

    hit("spell-out-axes", "Gather",
        of_rank("y = Gather(x, one)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("axis", "Gather")),
    hit("spell-out-axes", "Split",
        of_rank("a, b = Split(x)  y = Sub(a, b)"), weights=DEFAULTS_WEIGHTS,
        illegal=lacks("axis", "Split")),
    hit("spell-out-axes", "Transpose",
        of_rank("y = Transpose(x)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("perm", "Transpose")),
    hit("spell-out-axes", "Pad",
        of_rank("y = Pad(x, pads)"), weights=DEFAULTS_WEIGHTS, illegal=lacks("mode", "Pad")),
    hit("spell-out-axes", "Slice",
        of_rank("y = Slice(x, one, two)"), weights=DEFAULTS_WEIGHTS,
        illegal=lambda node: node.op == "Slice" and (not node.input(3))),
    hit("spell-out-axes", "a Split with computed sizes",
        graph(f"{X}, int64[2] sizes", "y, z = Split(x, sizes)"),
        feeds=fed(f"{X}, int64[2] sizes", sizes=[1, 1]),
        illegal=lambda node: node.op == "Split" and "axis" not in node.attributes),

    hit("spell-out-zero-state", "a gru gets its zeros",
        of_rank("y = GRU<hidden_size = 2>(x, w, r)", "float[4,3,2] x", 4),
        weights={"w": (1, 6, 2), "r": (1, 6, 2)}, illegal=lacks_state),
    miss("spell-out-zero-state", "the type is unknown",
        graph(X, f"{UNTYPED} y = GRU<{SIDES}>(u, w, r)"), weights=GRU,
        illegal=lambda node: not node.input(5), runs=False),
    miss("spell-out-zero-state", "layout = 1",
        graph(TOKENS, f"y = GRU<{SIDES}, layout = 1>(x, w, r)"), weights=GRU,
        illegal=lambda node: not node.input(5), runs=False),

    hit("spell-out-zero-shift", "a normalisation gets its zeros",
        of_rank("y = LayerNormalization(x, scale)"), weights={"scale": (3,)}, illegal=lacks_bias),

    hit("truncate-before-cast", "to int64",
        of_rank("y = Cast<to = 7>(x)", kind="int64"), illegal=casts_input),
    miss("truncate-before-cast", "to bool",
        of_rank("y = Cast<to = 9>(x)", kind="bool"), illegal=casts_input),
    miss("truncate-before-cast", "to string", graph(X, "y = Cast<to = 8>(x)"), **at_input("Cast")),
    miss("truncate-before-cast", "to bfloat16",
        graph(X, "h = Cast<to = 16>(x) y = Cast<to = 1>(h)"), **at_input("Cast"), runs=False),

    hit("extremes-in-pairs", "extremes are taken in pairs",
        of_rank("y = Min(x, a, b)"), weights={"a": (3,), "b": (2, 1)},
        illegal=lambda n: len(n.inputs) > 2),

    hit("power-as-products", "a cube",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(3), 2)), weights={"k": np.float32(3)}),
    miss("power-as-products", "a fraction",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(2.5), 2)), weights={"k": np.float32(2.5)}),
    miss("power-as-products", "too many factors",
        of_rank("y = Pow(x, k)", rank=max(np.ndim(9), 2)), weights={"k": np.float32(9)}),
    miss("power-as-products", "the exponent adds an axis",
        of_rank("y = Pow(x, k)", rank=max(np.ndim([[[3]]]), 2)),
        weights={"k": np.float32([[[3]]])}),

    hit("sum-by-mean", "floats", summed("float"), weights={"axes": np.int64([1])}),
    miss("sum-by-mean", "integers", summed("int32"), weights={"axes": np.int64([1])}),

    hit("counter-as-scalar", "a counter is reshaped",
        of_rank("""y = Loop(trips, yes)<body = b (int64 i, bool c)
                => (bool d, float[3] row) { d = Identity(c) row = Gather(x, i) }>""",
            "float[2,3] x, int64 trips"), weights={"yes": np.True_}, illegal=gathers_by_counter,
        feeds=[{"x": np.eye(2, 3, dtype=np.float32), "trips": np.array(2)}]),
    miss("counter-as-scalar", "the counter is a vector",
        graph("int64[1] x, int64 n",
            "y = " + loop("int64[1] s", "x", "next = Add(s, i)", "int64[1] next")
            .replace("int64 i", "int64[1] i")), feeds=fed("int64[1] x, int64 n", **TWO_TRIPS),
        illegal=lambda node: node.op == "Add" and node.graph.inputs[0] in node.inputs),
    miss("counter-as-scalar", "a Scan has no counter",
        graph("float s, float[3] x",
            """y = Scan<num_scan_inputs = 1, body = b (float sum, float item)
                => (float next) { next = Add(sum, item) }>(s, x)"""), **at_input("Add")),

    hit("constant-factor-last", "a constant factor",
        of_rank("e = Erf(x)  p = Mul(half, e)  y = Mul(x, p)"), weights={"half": np.float32(0.5)},
        illegal=ends_in_product),
    miss("constant-factor-last", "no factor is a number",
        of_rank("e = Erf(x)  p = Mul(x, e)  y = Mul(x, p)"), weights={"half": np.float32(0.5)},
        illegal=ends_in_product),

    hit("subtract-negated", "floats",
        of_rank("y = Add(k, x)", "float[2,3] x", 2, "float"),
        weights={"k": np.arange(3, dtype=np.float32)}),
    miss("subtract-negated", "unsigned integers",
        of_rank("y = Add(k, x)", "uint32[2,3] x", 2, "uint32"),
        weights={"k": np.arange(3, dtype="uint32")}),

    hit("copy-joined-inputs", "an input is copied before it is joined",
        of_rank("y = Concat<axis = 0>(x, k)"), weights={"k": (1, 3)}, illegal=joins_input,
        left={"Mul": 1}),
]
# fmt: on
