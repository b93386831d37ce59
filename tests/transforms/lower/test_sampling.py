import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import fed, with_extremes

IMAGE_AND_GRID = "float[N,2,H,W] x, float[N,P,4,2] g"


def sample(attributes, inputs=IMAGE_AND_GRID):
    return graph(inputs, f"y = GridSample<{attributes}>(x, g)")


def affine(align, shape, size):
    return graph(f"float[2,{shape}] x", f"y = AffineGrid<align_corners = {align}>(x, {size})")


# fmt: off
CASES = [
    hit("grid-sample-as-gathers", "the nearest pixel",
        sample('mode = "nearest", padding_mode = "border"', "float[1,2,3,4] x, float[1,2,2,2] g")),
    *(
        hit("grid-sample-as-gathers", f"{mode}, with {padding} and align_corners = {align}",
            sample(f'mode = "{mode}", padding_mode = "{padding}", align_corners = {align}'),
            sizes=[(2, 3, 5, 4), (1, 1, 2, 1)])
        for mode, padding, align in [
            ("bilinear", "reflection", 1), ("bicubic", "border", 0), ("nearest", "reflection", 0)
        ]
    ),
    hit("grid-sample-as-gathers", "an infinite pixel does not reach what lies outside",
        sample('padding_mode = "zeros"'), feeds=with_extremes(fed(IMAGE_AND_GRID)[0])),
    hit("grid-sample-as-gathers", "a volume",
        sample("align_corners = 1", "float[2,2,3,4,5] x, float[2,3,4,5,3] g"), 20),
    miss("grid-sample-as-gathers", "integers are interpolated",
        sample("align_corners = 1", "int32[1,1,2,2] x, float[1,2,2,2] g"), runs=False),

    hit("expand-affine-grid", "an image", affine(0, "2,3", "[2,1,3,4]"), 20),
    hit("expand-affine-grid", "aligned, with one row", affine(1, "3,4", "[2,1,3,1,4]"), 20),
    hit("expand-affine-grid", "a computed size",
        graph("float[2,2,3] x, int64[4] s", "y = AffineGrid(x, s)"), 20,
        feeds=fed("float[2,2,3] x", s=np.array([2, 1, 5, 3]))),

    hit("deform-by-grid-sample", "offsets alone",
        graph("float[1,2,4,4] x, float[1,8,3,3] o", "y = DeformConv(x, w, o)"), 19,
        {"w": (3, 2, 2, 2)}),
    hit("deform-by-grid-sample", "groups, steps, a mask and dynamic sizes",
        graph("float[N,4,H,W] x, float[N,24,P,Q] o, float[N,12,P,Q] m",
            """y = DeformConv<group = 2, offset_group = 2, strides = [2, 1], dilations = [1, 2],
                pads = [1, 0, 0, 2]>(x, w, o, c, m)"""),
        19, {"w": (6, 2, 2, 3), "c": (6,)}, sizes=[(2, 5, 6, 3, 4)]),
    miss("deform-by-grid-sample", "along one axis",
        graph("float[1,2,4] x, float[1,2,3] o", "y = DeformConv(x, w, o)"), 19, {"w": (3, 2, 2)},
        runs=False),

    *(
        hit("grid-sample-as-gathers", f"places that are not finite, with {attributes}",
            sample(attributes), feeds=with_extremes(fed(IMAGE_AND_GRID)[0], "g"))
        for attributes in ["align_corners = 0", 'align_corners = 1, padding_mode = "reflection"']
    ),
]
# fmt: on
