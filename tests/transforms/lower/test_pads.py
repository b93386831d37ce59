import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import AS_GIVEN, fed, of_shape, unary


def filled_up(size="four", before="zero", mode="constant"):
    text = f"""(float[N,2] x) => (float[?,?] y) {{
        n = Shape<end = 1>(x)   rest = Sub({size}, n)
        pads = Concat<axis = 0>({before}, one, rest, one)
        y = Pad<mode = "{mode}">(x, pads, v) }}"""
    numbers = {"zero": [0], "one": [1], "four": [4]}
    return text, 17, {name: np.int64(each) for name, each in numbers.items()} | {"v": np.float32(7)}


def has_computed_operand(node):
    return node.op in ("Pad", "Slice") and not all(v.tensor or v.absent for v in node.inputs[1:])


X = "float[2,4] x"


# fmt: off
def crops(node):
    return node.op == "Pad" and (node.inputs[1].constant.array() < 0).any()


CASES = [
    hit("crop-as-slice", "at both ends",
        graph("float[N,6] x", "y = Pad(x, [0,-1,0,-2])"), left="Slice"),
    hit("crop-as-slice", "beside pads that add",
        graph("float[N,6] x", "y = Pad(x, [1,-1,0,2], 0.5)"), illegal=crops, left="Pad Slice"),
    miss("crop-as-slice", "nothing is cropped", graph("float[N,6] x", "y = Pad(x, [0,1,0,2])")),
    miss("crop-as-slice", "axes", graph("float[6,6] x", "y = Pad(x, [-1,0,0,0], , [1,0])"), 18,
        skip="pad-every-axis"),
    hit("crop-as-slice", "what is cropped is not reflected",
        graph("float[N,6] x", 'y = Pad<mode = "reflect">(x, [0,-1,0,2])'), illegal=crops),
    hit("pad-then-trim", "up to a known size",
        *filled_up(before="zero"), illegal=has_computed_operand),
    hit("pad-then-trim", "with a constant pad in front",
        *filled_up(before="one"), illegal=has_computed_operand),
    miss("pad-then-trim", "axes",
        filled_up()[0].replace("pads, v)", "pads, v, axes)"), 18,
        filled_up()[2] | {"axes": np.int64([1, 0])}, illegal=has_computed_operand),
    miss("pad-then-trim", "the mode is edge",
        *filled_up(mode="edge"), illegal=has_computed_operand),
    miss("pad-then-trim", "the pad in front is computed",
        *filled_up(before="n"), illegal=has_computed_operand),
    miss("pad-then-trim", "a constant pad is not trimmed",
        "(float[2] x) => (float[4] y) <int64[2] pads = {1, 1}> { y = Pad(x, pads) }"),
    miss("pad-then-trim", "the pads of known sizes are constant",
        graph(X, "y = Pad(x, [0,1,0,1])"), **AS_GIVEN),
    miss("pad-then-trim", "axes on a dynamic size",
        graph("float[2,N] x",
            """n = Shape<start = 1>(x) m = Sub([5], n) p = Concat<axis = 0>([0,0], m, [0])
                y = Pad(x, p, , [1,0])"""), 18,
        illegal=lambda node: node.op == "Pad" and (not node.inputs[1].fact.as_tensor()),
        sizes=[(3, 2)]),

    hit("pad-every-axis", "two axes out of order",
        unary("Pad(x, p, v, a)", "n,3,4"), 18,
        {"p": [1, 2, 3, 0], "a": [-1, 0], "v": np.float32(7)},
        illegal=lambda node: node.op == "Pad" and node.input(3)),
    miss("pad-every-axis", "it has no axes", unary("Pad(x, [1,0,0,2])"), 18),

    hit("pad-as-gather", "both axes wrap",
        unary('Pad<mode = "wrap">(x, p)'), 19, {"p": [1, 2, 0, 3]}),
    miss("pad-as-gather", "axes", graph(X, 'y = Pad<mode = "wrap">(x, [1,0,1,0], , [1,0])'), 19),
    miss("pad-as-gather", "a negative pad",
        unary('Pad<mode = "wrap">(x, p)'), 19, {"p": [1, -1, 0, 3]}),
    miss("pad-as-gather", "the mode is constant", unary("Pad(x, p)"), 19, {"p": [1, 2, 0, 3]}),

    hit("concat-as-pad", "constants on both sides",
        of_shape("y = Concat<axis = 1>(a, x, b, a)"), weights={"a": (2, 1, 3), "b": (2, 2, 3)}),
    hit("concat-as-pad", "two computed parts", of_shape("y = Concat<axis = 1>(x, x)")),
    miss("concat-as-pad", "integers",
        of_shape("y = Concat<axis = 1>(a, x)", kind="int64"), weights=ints(a=np.ones((2, 1, 3)))),

    hit("pad-as-gather", "reflect",
        of_shape('y = Pad<mode = "reflect">(x, p)'), 18,
        ints(p=[0, 2, 1, 0, 3, 0], axes=[2, 1, 0])),
    hit("pad-as-gather", "edge",
        of_shape('y = Pad<mode = "edge">(x, p)'), 18, ints(p=[1, 0, 0, 0, 0, 2], axes=[2, 1, 0])),
    hit("pad-every-axis", "computed pads",
        graph(f"{X}, int64[2] p", "y = Pad(x, p, , [1])"), 18,
        illegal=lambda node: node.op == "Pad" and node.input(3)),
    hit("pad-as-gather", "an axis of a dynamic size is not padded",
        graph("float[N,4] x", 'y = Pad<mode = "edge">(x, [0,1,0,2])'), left="Gather"),

    *(
        hit("pad-as-gather", f"{mode} along a dynamic axis",
            graph("float[2,N] x", f'y = Pad<mode = "{mode}">(x, [0,2,0,1])'), 19)
        for mode in ["reflect", "edge", "wrap"]
    ),
    miss("concat-as-pad", "too many parts", graph(X, f"y = Concat<axis = 0>({'x, ' * 64}x)")),

    hit("pad-as-concat", "constant pads", graph("float[2,3] x", "y = Pad(x, [0,1,0,2], 0.5)")),
    hit("pad-as-concat", "a crop on a dynamic axis",
        graph("float[N,M] x", "y = Pad(x, [1,-1,0,2])")),
    hit("pad-as-concat", "computed pads", graph("float[N,3] x, int64[4] p", "y = Pad(x, p)"),
        feeds=fed("float[N,3] x", p=[2, -1, -1, 0])),
    miss("pad-as-concat", "the mode is edge", graph(X, 'y = Pad<mode = "edge">(x, [0,1,0,2])')),
    miss("pad-as-concat", "axes", graph(X, "y = Pad(x, [1,0,0,0], , [1,0])"), 18),
]
# fmt: on
