import numpy as np
from cases import hit, miss
from helpers import branches, graph, model_of, parse, random_feed
from transforms.lower.models import CONSTANTS


def either(then, otherwise="q = Neg(x)", inputs="float[N,4] x", result="float[?,?]"):
    return f"""({inputs}, bool[1] c) => ({result} y) {CONSTANTS} {{
        y = If(c) <then_branch = t () => (p) {{ {then} }},
                   else_branch = e () => (q) {{ {otherwise} }}> }}"""


def both_ways(text, **weights):
    """Return the arguments of a case that runs with the condition true, and with it false."""
    model = parse(text, **weights)
    feeds = [random_feed(model, sizes) for sizes in ((2, 3), (1, 1), (0, 0), (4, 4))]
    feeds = [feed | {"c": np.array([c])} for feed in feeds for c in (True, False)]
    return {"text": text, "weights": weights, "feeds": feeds}


def int64s(*numbers):
    return np.array(numbers, np.int64)


def beside(work, inputs="float[N,4] x"):
    """The work, which gives w, is all that could fail."""
    then = f"{work}  f = Cast<to = 1>(w)  p = ReduceSum<keepdims = 0>(f)"
    return either(then, "g = Cast<to = 1>(c)  q = ReduceSum<keepdims = 0>(g)", inputs, "float")


SIGNALS = "float[N,2,5] x"
BOXES = "float[1,5,4] x, float[1,1,%s] z"
STATE = "float[3,2,4] x, float[1,%s,1] z"
RNN = {"k": (1, 1, 4), "r": (1, 1, 1)}
X = "float[2,4] x"


IMAGE = "float[1,1,4,4] x"
TOKENS = "float[1,2,4] x"
COORDINATES = "coordinate_transformation_mode"
CROP = f'{COORDINATES} = "tf_crop_and_resize", extrapolation_value = 7.5'


def in_untaken_branch(inputs, work, opset=17, **weights):
    """The work, which gives w, is all that could fail. It is in the branch that is not taken."""
    then = f"{work} f = Cast<to = 1>(w) t = ReduceSum<keepdims = 0>(f)"
    body = "y = If(c) " + branches(then, "t = Cast<to = 1>(c)")
    untaken = random_feed(model_of(inputs, "y = Identity(x)"), (3, 2)) | {"c": np.array(False)}
    return {
        "text": graph(f"{inputs}, bool c", body),
        "opset": opset,
        "weights": weights,
        "feeds": [untaken],
    }


# fmt: off
CASES = [
    hit("run-both-branches", "a Div of floats",
        **both_ways(beside("w = Div(x, x)")), left={"If": 0}),
    hit("run-both-branches", "elementwise ops", **both_ways(either("p = Exp(x)")), left={"If": 0}),
    hit("run-both-branches", "the lengths differ",
        **both_ways(either("p = Concat<axis = 0>(x, x)")), left={"If": 0}),
    hit("run-both-branches", "the shapes differ",
        **both_ways(either("p = Transpose(x)")), left={"If": 0}),
    hit("run-both-branches", "booleans",
        **both_ways(either("p = IsNaN(x)", "n = Neg(x) q = Less(x, n)", result="bool[N,4]")),
        left={"If": 0}),
    hit("run-both-branches", "a Gemm that fits",
        **both_ways(beside("w = Gemm<transB = 1>(x, k, b)"), k=(3, 4), b=(3,)), left={"If": 0}),
    hit("run-both-branches", "a Conv that fits",
        **both_ways(beside("w = Conv(x, k, b)", SIGNALS), k=(3, 2, 2), b=(3,)), left={"If": 0}),
    hit("run-both-branches", "an InstanceNormalization that fits",
        **both_ways(beside("w = InstanceNormalization(x, k, k)", "float[1,2,5] x"), k=(2,)),
        left={"If": 0}),
    hit("run-both-branches", "a Reshape that always fits",
        **both_ways(beside("w = Reshape(x, k)"), k=int64s(-1, 2)), left={"If": 0}),
    hit("run-both-branches", "a Gather within range",
        **both_ways(beside("w = Gather<axis = 1>(x, k)"), k=int64s(-4, 3)), left={"If": 0}),
    hit("run-both-branches", "an integer Div by a constant",
        **both_ways(beside("w = Div(x, three)", "int64[N] x")), left={"If": 0}),
    hit("run-both-branches", "a Slice with computed bounds",
        **both_ways(beside("w = Slice(x, z, second)", "float[N] x, int64[1] z")), left={"If": 0}),
    hit("run-both-branches", "a reflecting Pad within range",
        **both_ways(beside('w = Pad<mode = "reflect">(x, k)', "float[2,4] x"),
            k=int64s(0, 3, 1, 0)), left={"If": 0}),
    hit("run-both-branches", "an Expand that fits",
        **both_ways(beside("w = Expand(x, k)"), k=int64s(2, 1, 4)), left={"If": 0}),
    hit("run-both-branches", "a Squeeze of a known 1",
        **both_ways(beside("w = Squeeze(x, first)", "float[1,N] x")), left={"If": 0}),
    hit("run-both-branches", "an ArgMax of a known axis",
        **both_ways(beside("w = ArgMax(x)", "float[2,4] x")), left={"If": 0}),
    hit("run-both-branches", "an RNN whose state fits",
        **both_ways(beside('w = RNN<hidden_size = 1>(x, k, r, "", "", z)', STATE % 2), **RNN),
        left={"If": 0}),
    hit("run-both-branches", "a NonMaxSuppression that fits",
        **both_ways(beside("w = NonMaxSuppression(x, z, three)", BOXES % 5)), left={"If": 0}),
    hit("run-both-branches", "both branches gather the same indices",
        **both_ways(either("g = Gather(k, x) p = Exp(g)", "h = Gather(k, x) q = Sin(h)",
                "int64[N] x"), k=(2, 3)), left={"If": 0}),
    hit("run-both-branches", "a Div of a static vector",
        **in_untaken_branch("float[4] x", "w = Div(x, x)")),
    hit("run-both-branches", "opset 8 has no Where",
        graph(f"{X}, bool c", "y = If(c) " + branches("t = Neg(x)", "t = Abs(x)")), 8),
    miss("run-both-branches", "an integer Div by -1 may overflow",
        **both_ways(beside("w = Div(x, k)", "int64[N] x"), k=int64s(-1))),
    miss("run-both-branches", "a Cast of strings",
        **both_ways(beside("w = Identity(x)", "string[N] x"))),
    miss("run-both-branches", "a MatMul of a vector",
        **both_ways(beside("w = MatMul(x, k)", "float[4] x"), k=(4, 3))),
    miss("run-both-branches", "the batch of a MatMul's second operand may not fit",
        **both_ways(beside("w = MatMul(k, x)", "float[N,2,3] x"), k=(2, 1, 2))),
    miss("run-both-branches", "a reduction over computed axes",
        **both_ways(beside("w = ReduceSum(x, z)", "float[2,4] x, int64[1] z"))),
    miss("run-both-branches", "an Expand of a dynamic vector",
        **both_ways(beside("w = Expand(x, k)", "float[N] x"), k=int64s(2))),
    miss("run-both-branches", "an RNN with given lengths",
        **both_ways(beside('w = RNN<hidden_size = 1>(x, k, r, "", z)',
                "float[3,2,4] x, int32[2] z"), **RNN)),
    miss("run-both-branches", "an RNN of a dynamic width",
        **both_ways(beside("w = RNN<hidden_size = 1>(x, k, r)", "float[3,2,N] x"), **RNN)),
    miss("run-both-branches", "an RNN of a dynamic length",
        **both_ways(beside("w = RNN<hidden_size = 1>(x, k, r)", "float[N,2,4] x"), **RNN)),
    miss("run-both-branches", "a threshold out of range",
        **both_ways(beside("w = NonMaxSuppression(x, z, three, k)", BOXES % 5), k=np.float32(2))),
    miss("run-both-branches", "a random draw",
        **both_ways(either("p = RandomUniformLike<high = 0.0>(x)"))),
    miss("run-both-branches", "the ranks differ",
        **both_ways(either("p = Unsqueeze(x, first)", result="float[?,?]").replace("y = If",
            "u = If")[:-1]
            + "y = Flatten(u) }")),
    miss("run-both-branches", "two dynamic sizes may not broadcast",
        **both_ways(beside("w = Add(x, z)", "float[N] x, float[M] z"))),
    miss("run-both-branches", "a MatMul of a dynamic width",
        **both_ways(beside("w = MatMul(x, k)", "float[4,N] x"), k=(2, 3))),
    miss("run-both-branches", "the batch of a MatMul's first operand may not fit",
        **both_ways(beside("w = MatMul(x, k)", "float[N,1,2] x"), k=(2, 2, 3))),
    miss("run-both-branches", "the bias of a Gemm may not fit",
        **both_ways(beside("w = Gemm(x, k, b)"), k=(4, 3), b=(2, 3))),
    miss("run-both-branches", "the data of a Conv may be too short",
        **both_ways(beside("w = Conv(x, k)", "float[1,2,N] x"), k=(3, 2, 2))),
    miss("run-both-branches", "the bias of a Conv may not fit",
        **both_ways(beside("w = Conv(x, k, z)", SIGNALS + ", float[M] z"), k=(3, 2, 2))),
    miss("run-both-branches", "the channels of an InstanceNormalization may not fit",
        **both_ways(beside("w = InstanceNormalization(x, k, k)", "float[1,N,5] x"), k=(2,))),
    miss("run-both-branches", "a Reshape may not divide",
        **both_ways(beside("w = Reshape(x, k)"), k=int64s(-1, 8))),
    miss("run-both-branches", "a Reshape may have a 0 beside its -1",
        **both_ways(beside("w = Reshape(x, k)"), k=int64s(0, -1, 2))),
    miss("run-both-branches", "an index may be too large",
        **both_ways(beside("w = Gather(x, k)"), k=int64s(1))),
    miss("run-both-branches", "an index may be too negative",
        **both_ways(beside("w = Gather(x, k)"), k=int64s(-2))),
    miss("run-both-branches", "an integer divisor may be 0",
        **both_ways(beside("w = Div(three, x)", "int64[N] x"))),
    miss("run-both-branches", "a computed step may be 0",
        **both_ways(beside("w = Slice(x, first, second, first, z)", "float[N] x, int64[1] z"))),
    miss("run-both-branches", "a reflecting Pad may be too wide",
        **both_ways(beside('w = Pad<mode = "reflect">(x, k)'), k=int64s(1, 0, 0, 0))),
    miss("run-both-branches", "a negative Pad may be too wide",
        **both_ways(beside("w = Pad(x, k)"), k=int64s(-2, 0, 0, 0))),
    miss("run-both-branches", "an Expand of a dynamic batch",
        **both_ways(beside("w = Expand(x, k)"), k=int64s(2, 4))),
    miss("run-both-branches", "a Squeeze of a dynamic axis",
        **both_ways(beside("w = Squeeze(x, first)"))),
    miss("run-both-branches", "an ArgMax of an axis that may be empty",
        **both_ways(beside("w = ArgMax(x)"))),
    miss("run-both-branches", "the parts of a Concat may not fit",
        **both_ways(beside("w = Concat<axis = 1>(x, z)", "float[N,4] x, float[M,1] z"))),
    miss("run-both-branches", "a Split of a dynamic axis",
        **both_ways(beside("w, v = Split(x, k)"), k=int64s(1, 1))),
    miss("run-both-branches", "the state of an RNN may not fit",
        **both_ways(beside('w = RNN<hidden_size = 1>(x, k, r, "", "", z)', STATE % "N"), **RNN)),
    miss("run-both-branches", "boxes and scores may differ in number",
        **both_ways(beside("w = NonMaxSuppression(x, z, three)", BOXES % "M"))),
    miss("run-both-branches", "a computed threshold",
        **both_ways(beside("w = NonMaxSuppression(x, z, three, t)", BOXES % 5 + ", float t"))),
    miss("run-both-branches", "the branches gather from tables of different lengths",
        **both_ways(either("p = Gather(k, x)", "q = Gather(m, x)", "int64[N] x"), k=(1, 3),
            m=(2, 3))),
    miss("run-both-branches", "a BatchNormalization in training",
        **in_untaken_branch(X,
            "w, mean, variance = BatchNormalization<training_mode = 1>(x, k, k, k, k)",
            k=(4,))),
    miss("run-both-branches", "both branches draw at random",
        graph(f"{X}, bool c",
            "y = If(c) " + branches("t = RandomUniformLike<seed = 1.0>(x)",
                "r = RandomUniformLike<seed = 1.0>(x) t = Neg(r)")), runs=False),
    miss("run-both-branches", "the window of a MaxPool is too large",
        **in_untaken_branch("float[1,2,1] x", "w = MaxPool<kernel_shape = [2]>(x)")),
    miss("run-both-branches", "a Dropout that may be training",
        **in_untaken_branch("float[4] x", "w = Dropout(x, 0.0, c)")),
    miss("run-both-branches", "a Cast of a word",
        **in_untaken_branch("float[4] x",
            "s = Cast<to = 8>(x) d = Concat<axis = 0>(s, word) w = Cast<to = 1>(d)",
            word=np.array(["no number"], object))),
    miss("run-both-branches", "an integer Div of a static vector by -1",
        **in_untaken_branch("int64[4] x", "w = Div(x, -1)")),
    miss("run-both-branches", "a MatMul of two vectors",
        **in_untaken_branch("float[4] x", "w = MatMul(x, x)")),
    miss("run-both-branches", "the batches of a MatMul may not broadcast",
        **in_untaken_branch("float[2,1,2] x, float[N,2,3] k", "w = MatMul(x, k)")),
    miss("run-both-branches", "the kernel of a Conv may not fit",
        **in_untaken_branch("float[1,2,5] x, float[3,N,2] k", "w = Conv(x, k)")),
    miss("run-both-branches", "an RNN of one step with given lengths",
        **in_untaken_branch(f"{TOKENS}, int32[2] lengths",
            "w = RNN<hidden_size = 1>(x, k, r, , lengths)", k=(1, 1, 4), r=(1, 1, 1))),
    miss("run-both-branches", "the weights of an RNN may not fit",
        **in_untaken_branch("float[1,2,4] x, float[1,1,N] k", "w = RNN<hidden_size = 1>(x, k, r)",
            r=(1, 1, 1))),
    miss("run-both-branches", "an RNN may have no steps",
        **in_untaken_branch("float[N,2,4] x", "w = RNN<hidden_size = 1>(x, k, r)", k=(1, 1, 4),
            r=(1, 1, 1))),
    miss("run-both-branches", "a Pad with axes",
        **in_untaken_branch("float[4,2] x", 'w = Pad<mode = "reflect">(x, [3,0], , [1])', 18)),
    miss("run-both-branches", "a constant overlap out of range",
        **in_untaken_branch("float[1,N,4] x, float[1,1,N] s",
            "w = NonMaxSuppression(x, s, [3], 2.0)")),
    miss("run-both-branches", "a Tile by computed counts",
        **in_untaken_branch("float[1,1,4] x, int64[3] times", "w = Tile(x, times)")),
    miss("run-both-branches", "a Resize by a computed region",
        **in_untaken_branch(f"{IMAGE}, float[4] roi", f"w = Resize<{CROP}>(x, roi, , [1,1,2,2])")),
    miss("run-both-branches", "Where does not take the type",
        graph("bool[2,3] x, bool c", "y = If(c) " + branches("t = Not(x)", "t = Transpose(x)"))),
    miss("run-both-branches", "the scores of a NonMaxSuppression have another rank",
        **in_untaken_branch("float[1,N,4] x, float[1,N] s", "w = NonMaxSuppression(x, s, [3])"),
        runs=False),
    miss("run-both-branches", "the bias of a Gemm has three axes",
        **in_untaken_branch(X, "w = Gemm<transB = 1>(x, x, k)", k=(1, 1, 1)), runs=False),
    miss("run-both-branches", "an RNN with layout = 1",
        **in_untaken_branch(TOKENS, "w = RNN<hidden_size = 1, layout = 1>(x, k, r)", k=(1, 1, 4),
            r=(1, 1, 1)), runs=False),
    miss("run-both-branches", "an op that is not known to be safe",
        **in_untaken_branch(X, "w = CumSum(x, 0)")),
    miss("run-both-branches", "an Expand to a negative size",
        **in_untaken_branch("float[1] x", "w = Expand(x, [-2])"), runs=False),
    miss("run-both-branches", "a Conv whose output is empty",
        **in_untaken_branch("float[1,2,5] x", "w = Conv(x, k)", k=(0, 2, 2)), runs=False,
        skip=["fold-shapes"]),

    hit("scalar-condition", "the shape [1,1]",
        graph("float[2] x, bool[1,1] c", f"y = If{branches('t = Neg(x)', 't = Abs(x)')}(c)"),
        illegal=lambda node: node.op == "If" and node.inputs[0].fact.rank, left={"If": 1}),
    miss("scalar-condition", "it is a scalar",
        graph("float[2] x, bool c", f"y = If{branches('t = Neg(x)', 't = Abs(x)')}(c)")),
]
# fmt: on
