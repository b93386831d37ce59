from cases import hit, miss
from helpers import graph
from transforms.lower.models import fed, with_extremes

OVERLAPPING = "y = Col2Im<strides = [2, 1], dilations = [1, 2], pads = [1, 0, 0, 1]>(x, %s, [3,2])"


def transposed(attributes, shape, bias=""):
    return graph(f"float[{shape}] x", f"y = ConvTranspose<{attributes}>(x, w{bias})")


# fmt: off
CASES = [
    hit("expand-col2im", "patches that tile the image",
        graph("float[2,12,6] x", "y = Col2Im<strides = [2, 2]>(x, [4,6], [2,2])"), 18,
        left="Reshape Transpose Reshape"),
    hit("expand-col2im", "patches that overlap, with infinities",
        graph("float[N,12,8] x", OVERLAPPING % "[5,5]"), 18,
        feeds=with_extremes(fed("float[N,12,8] x")[0])),
    hit("expand-col2im", "a computed size",
        graph("float[N,12,L] x, int64[2] s", OVERLAPPING % "s"), 18,
        feeds=fed("float[N,12,8] x", s=[5, 5]) + fed("float[N,12,6] x", s=[4, 4])),
    hit("expand-col2im", "gaps between the patches",
        graph("float[1,2,2] x", "y = Col2Im<strides = [4]>(x, [9], [2])"), 18),

    hit("transposed-conv-as-patches", "a volume whose patches do not overlap",
        transposed("strides = [2, 2, 2]", "1,4,2,3,2"), weights={"w": (4, 3, 2, 2, 2)},
        left={"Conv": 1, "Pad": 0}),
    hit("transposed-conv-as-patches", "groups, pads, a bias and dynamic sizes",
        transposed("group = 2, strides = [2, 3], dilations = [2, 1], pads = [1, 0, 2, 1], "
            "output_padding = [1, 2]", "N,4,H,W", ", c"), weights={"w": (4, 3, 3, 2), "c": (6,)}),
    hit("transposed-conv-as-patches", "SAME padding along one axis",
        transposed('strides = [2], auto_pad = "SAME_LOWER"', "N,2,L"), weights={"w": (2, 1, 5)}),
    miss("transposed-conv-as-patches", "too many patches overlap",
        transposed("strides = [1]", "1,1,3"), weights={"w": (1, 1, 65)}),

    hit("transposed-conv-as-patches", "the image goes on after the last patch",
        transposed("strides = [3], output_padding = [2]", "1,1,L"), weights={"w": (1, 1, 3)}),
]
# fmt: on
