import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import of_rank

from onnxfold._targets.forms import checked_form, matching

X = "float[2,3,4] x"
FREE = "float[N,3,4] x"


def form(text):
    return lambda node: matching([checked_form(text)], node)


def reads_vector(node):
    return node.op in ("Sub", "Expand") and node.inputs[0].fact.rank == 1


VECTORS = {"k": (3,), "shape": np.int64([2, 1])}
GATE = "s = Sigmoid(x) y = Add(s, x)"

# fmt: off
CASES = [
    hit("axis-from-the-front", "a Concat",
        graph(FREE, "y = Concat<axis = -2>(x, x)"), illegal=form("Concat axis=-2")),
    hit("axis-from-the-front", "a default",
        graph(FREE, "y = Softmax(x)"), illegal=form("Softmax !axis")),
    miss("axis-from-the-front", "the default is 1 below opset 13",
        graph(FREE, "y = Softmax(x)"), 12, illegal=form("Softmax !axis")),

    hit("list-reduced-axes", "negative axes",
        graph(FREE, "y = ReduceMean<axes = [-1, 1], keepdims = 0>(x)"),
        illegal=form("ReduceMean axes=[-1,1]")),
    hit("list-reduced-axes", "all axes",
        graph(FREE, "y = ReduceSum(x)"), illegal=form("ReduceSum inputs=1")),
    miss("list-reduced-axes", "no axes mean none",
        graph(FREE, "y = ReduceL1<noop_with_empty_axes = 1>(x)"), 18,
        illegal=form("ReduceL1 inputs=1")),

    hit("keep-reduced-axes", "an ArgMax",
        graph(X, "y = ArgMax<axis = 1, keepdims = 0>(x)"), illegal=form("ArgMax keepdims=0")),
    miss("keep-reduced-axes", "they are kept",
        graph(X, "y = ReduceMax<axes = [1]>(x)"), illegal=form("ReduceMax !keepdims")),

    hit("spell-out-bounds", "bounds from the back, and beyond the data",
        graph(X, "y = Slice(x, [-3, 1], [99, -1], [-1, 1], [2, 1])"),
        illegal=form("Slice negative@1")),
    miss("spell-out-bounds", "it runs backwards",
        graph(X, "y = Slice(x, [-1], [-99], [2], [-1])"), illegal=form("Slice negative@1")),

    hit("spell-out-shape", "a 0 and a -1",
        graph(X, "y = Reshape(x, [0, -1])"), illegal=form("Reshape negative@1"), left="Reshape"),
    miss("spell-out-shape", "a size is dynamic",
        graph(FREE, "y = Reshape(x, [-1, 2])"), illegal=form("Reshape negative@1")),

    hit("swap-operands", "a constant comes first",
        graph(FREE, "y = Mul(w, x)"), weights={"w": (4,)}, illegal=form("Mul constant@0")),
    miss("swap-operands", "a Max",
        graph(FREE, "y = Max(w, x)"), weights={"w": (4,)}, illegal=form("Max constant@0")),

    hit("align-ranks", "a Sub of an input",
        of_rank("y = Sub(x, z)", "float[3] x, float[2,3,1] z", 3), weights=VECTORS,
        illegal=reads_vector),
    hit("align-ranks", "a Sub of a constant",
        of_rank("y = Sub(x, k)", "float[3] x, float[2,3,1] z", 1), weights=VECTORS,
        illegal=reads_vector),
    hit("align-ranks", "an Expand",
        of_rank("y = Expand(x, shape)", "float[3] x, float[2,3,1] z", 2), weights=VECTORS,
        illegal=reads_vector),

    hit("write-out-broadcast", "a constant",
        graph(X, "y = Sub(x, w)"), weights={"w": (3, 1)}, illegal=form("Sub broadcast@1"),
        left="Sub"),
    hit("write-out-broadcast", "a computed operand",
        graph(f"{X}, float[4] z", "y = Sub(x, z)"), illegal=form("Sub broadcast@1"),
        left={"Expand": 1}),
    miss("write-out-broadcast", "the constant would be too large",
        graph("float[9999,999] x", "y = Sub(x, 0.5)"), illegal=form("Sub broadcast@1"), runs=False),

    hit("bias-after-conv", "a ConvTranspose",
        graph(FREE, "y = ConvTranspose(x, w, b)"), weights={"w": (3, 2, 3), "b": (2,)},
        illegal=form("ConvTranspose inputs=3"), left="ConvTranspose Add"),
    miss("bias-after-conv", "there is none",
        graph(FREE, "y = Conv(x, w)"), weights={"w": (2, 3, 3)}),

    hit("separate-by-product", "an Add after a Sigmoid",
        graph(FREE, GATE), illegal=form("Add after=Sigmoid"), left="Sigmoid Mul Add"),
    miss("separate-by-product", "no node makes an operand",
        graph(FREE, "y = Tanh(x)"), illegal=["Tanh"]),
    hit("separate-by-maximum", "an Add after a Sigmoid",
        graph(FREE, GATE), illegal=form("Add after=Sigmoid"), left="Sigmoid Max Add"),
    miss("separate-by-maximum", "the operand is an integer",
        graph("int16[2] x", "a = Abs(x) y = Sign(a)"), illegal=form("Sign after=Abs")),
]
# fmt: on
