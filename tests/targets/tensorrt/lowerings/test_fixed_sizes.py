import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import fed, holding, is_the_only_loop, loop

LINEAR = 'mode = "linear"'
CROP = "Slice(patch, start, end, second)"


def pasting(resize=LINEAR, crop=CROP, result="2,4"):
    return f"""(float[1,2,3] x, int64[N,3] boxes, int64 n) => (float[?,?,?] y) <bool yes = {{1}},
        int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] third = {{2}},
        int64[1] four = {{4}}, int64[2] lead = {{1, 2}}, int64[2] fixed = {{{result}}}> {{
        y = Loop(n, yes) <body = b (int64 i, bool go) => (bool on, float[?,?] row) {{
            on = Identity(go)  box = Gather(boxes, i)  width = Gather(box, first)
            start = Gather(box, second)  end = Gather(box, third)
            sizes = Concat<axis = 0>(lead, width)
            resized = Resize<{resize}>(x, "", "", sizes)  patch = Squeeze(resized, first)
            cropped = {crop}
            length = Shape<start = 1>(cropped)  blank = Concat<axis = 0>(third, length)
            left = ConstantOfShape<value = float[1] {{7}}>(blank)
            wide = Concat<axis = 1>(left, cropped, rim)  cut = Slice(wide, first, four, second)
            row = Reshape(cut, fixed) }}> }}"""


BOXES = np.array([[7, 1, 3], [2, -1, 9], [5, 4, 2], [1, -9, 1], [9, 6, -2]])

OPTIONS = {
    "weights": {"rim": (2, 4)},
    "feeds": [{"x": np.float32([[[1, 5, 2], [-3, 0, 8]]]), "boxes": BOXES, "n": np.array(5)}],
    "illegal": lambda node: node.op == "Loop" and any(n.op == "Resize" for n in node.walk()),
    "opset": 18,
}

X = "float[2,4] x"
SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")
TWICE = {"n": 2}
DOUBLING = " ".join(f"a{i + 1} = Concat<axis = 0>(a{i}, a{i})" for i in range(8))
WITHIN = 'keep_aspect_ratio_policy = "not_larger"'


def resized_state(resize, kind="float"):
    body = f"""sizes = Concat<axis = 0>([2], width) by = Cast<to = 1>(width)
        scales = Concat<axis = 0>([1.0], by) big = {resize}
        wide = Concat<axis = 1>(big, x) next = Slice(wide, [0], [4], [1])"""
    feeds = [
        {
            "x": np.eye(2, 4, dtype="f" if kind == "float" else kind),
            "width": np.array([7]),
            "n": np.array(1),
        }
    ]
    text = graph(
        f"{kind}[2,4] x, int64[1] width, int64 n",
        "y = " + loop(f"{kind}[?,?] s", "x", body, f"{kind}[?,?] next"),
    )
    return {"text": text, "opset": 18, "feeds": feeds, **holding("Resize")}


# fmt: off
CASES = [
    hit("trace-back-varying-sizes", "a resized patch is pasted into a row",
        pasting(result="2,4"), **OPTIONS, left={"Resize": 0, "Slice": 0, "ConstantOfShape": 0}),
    hit("trace-back-varying-sizes", "the row is reshaped",
        pasting(result="4,2"), **OPTIONS, left={"Resize": 0, "Slice": 0, "ConstantOfShape": 0}),
    hit("trace-back-varying-sizes", "int32 bounds",
        pasting(crop="Slice(patch, s, e, a)")
        .replace("cropped =",
            "s = Cast<to = 6>(start)  e = Cast<to = 6>(end)  a = Cast<to = 6>(second)  cropped ="),
        **OPTIONS),
    hit("trace-back-varying-sizes", "a resized state is cut to size",
        **resized_state(f"Resize<{LINEAR}>(x, , , sizes)")),
    miss("trace-back-varying-sizes", "a nearest Resize", pasting('mode = "nearest"'), **OPTIONS),
    miss("trace-back-varying-sizes", "align_corners",
        pasting(LINEAR + ', coordinate_transformation_mode = "align_corners"'), **OPTIONS),
    miss("trace-back-varying-sizes", "antialias", pasting(LINEAR + ", antialias = 1"), **OPTIONS),
    miss("trace-back-varying-sizes", "a Relu of the patch", pasting(crop="Relu(patch)"), **OPTIONS),
    miss("trace-back-varying-sizes", "a Slice with a step",
        pasting(crop="Slice(patch, start, end, second, third)"), **OPTIONS),
    miss("trace-back-varying-sizes", "no size varies",
        graph(f"{X}, int64 n", "y = " + loop(*SQUARING)), feeds=fed(f"{X}, int64 n", **TWICE),
        illegal=is_the_only_loop),
    miss("trace-back-varying-sizes", "tracing would take too many nodes",
        graph("float[4] x, int64[1] k, int64 n",
            "y = " + loop("float[4] s", "x",
                f"""a0 = Slice(s, [0], k) {DOUBLING} all = Concat<axis = 0>(a8, x)
                    next = Slice(all, [0], [4])""", "float[4] next")),
        feeds=fed("float[4] x, int64[1] k, int64 n", n=1, k=[2]), illegal=is_the_only_loop),
    miss("trace-back-varying-sizes", "the aspect ratio is kept",
        **resized_state(f"Resize<{LINEAR}, {WITHIN}>(x, , , sizes)")),
    miss("trace-back-varying-sizes", "a Resize by scales",
        **resized_state(f"Resize<{LINEAR}>(x, , scales)")),
    miss("trace-back-varying-sizes", "a Resize of bytes",
        **resized_state(f"Resize<{LINEAR}>(x, , , sizes)", "uint8")),
    miss("trace-back-varying-sizes", "a Resize with axes",
        **resized_state(f"Resize<{LINEAR}, axes = [0,1]>(x, , , sizes)")),
]
# fmt: on
