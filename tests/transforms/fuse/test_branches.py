import numpy as np
from cases import hit, miss
from helpers import graph

RANDOM = np.random.default_rng(0)
WIDE = "Conv<pads = [1,1,1,1]>(x, w, c)"
NORM = "BatchNormalization(x, c, c, c, one)"


def branches(first, second, join="Add", w=(4, 4, 3, 3), v=(4, 4, 1, 1), start="Tanh", more=""):
    body = f"x = {start}(image) a = {first} b = {second} y = {join}(a, b) {more}"
    shapes = {"w": w, "v": v, "c": w[:1]}
    weights = {name: np.float32(RANDOM.normal(size=shape)) for name, shape in shapes.items()}
    return graph("float[N,4,6,6] image", body), 17, weights | {"one": w[:1]}


CASES = [
    hit("merge-parallel-convs", "a 3x3 and a 1x1", *branches(WIDE, "Conv(x, v)"), left="Tanh Conv"),
    hit("merge-parallel-convs", "the wider is subtracted, and both stride",
        *branches("Conv<strides = [2,2]>(x, v, c)", WIDE.replace("<", "<strides = [2,2], "), "Sub"),
        left="Tanh Conv"),
    hit("merge-parallel-convs", "a BatchNormalization beside groups",
        *branches(WIDE.replace("<", "<group = 2, "), NORM, "Sub", w=(4, 2, 3, 3)),
        left="Tanh Conv"),
    hit("merge-parallel-convs", "the input itself", *branches("Identity(x)", WIDE),
        left="Tanh Conv"),
    hit("merge-parallel-convs", "a dilated kernel within a larger one",
        *branches("Conv<pads = [2,2,2,2]>(x, w)", "Conv<pads = [2,2,2,2], dilations = [2,2]>(x, v)",
                  w=(4, 4, 5, 5), v=(4, 4, 3, 3)), left="Tanh Conv"),
    miss("merge-parallel-convs", "the input may be infinite",
         *branches(WIDE, "Conv(x, v)", start="Relu")),
    miss("merge-parallel-convs", "they have other inputs", *branches(WIDE, "Conv(image, v)")),
    miss("merge-parallel-convs", "they have other groups",
         *branches(WIDE, "Conv<group = 4>(x, v)", v=(4, 1, 1, 1))),
    miss("merge-parallel-convs", "neither covers the other",
         *branches("Conv<pads = [1,0,1,0]>(x, w)", "Conv<pads = [0,1,0,1]>(x, v)",
                   w=(4, 4, 3, 1), v=(4, 4, 1, 3))),
    miss("merge-parallel-convs", "one broadcasts",
         *branches(WIDE, "Conv(x, v)", v=(1, 4, 1, 1))),
    miss("merge-parallel-convs", "a branch is needed too",
         *branches(WIDE, "Conv(x, v)", more="z = Neg(b)")),
    miss("merge-parallel-convs", "a stride that keeps the size moves the input",
         *branches("Conv<pads = [4,4,4,4], strides = [2,2]>(x, w)", "Identity(x)")),
    miss("merge-parallel-convs", "the pads are not written out",
         *branches('Conv<auto_pad = "SAME_UPPER">(x, w)', "Conv(x, v)")),
    miss("merge-parallel-convs", "a Conv is added to itself", *branches(WIDE, "Identity(a)")),
    miss("merge-parallel-convs", "neither is a Conv", *branches("Neg(x)", NORM)),
    miss("merge-parallel-convs", "the weight is shared",
         *branches(WIDE, "Conv(x, v)", more="z = Conv(image, w)"), fold_limit=0),
]  # fmt: skip
