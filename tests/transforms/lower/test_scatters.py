import numpy as np
from cases import hit, miss
from helpers import graph, ints
from transforms.lower.models import fed, with_extremes

ROWS = "float[N,2] x, float[4,2] u"
TWICE = np.array([[2], [0], [-1], [2]])


def rows(reduction, inputs=ROWS):
    return graph(f"{inputs}, int64[4,1] i", f'y = ScatterND<reduction = "{reduction}">(x, i, u)')


def elements(inputs, axis, body="", reduction="add"):
    call = f'ScatterElements<axis = {axis}, reduction = "{reduction}">(x, i, u)'
    return graph(inputs, f"{body} y = {call}")


def cache(mode, starts=""):
    return graph(
        "float[2,3,4,2] x, float[2,3,S,2] u, int64[2] i",
        f'y = TensorScatter<mode = "{mode}">(x, u{starts})',
    )


POINTS = graph("float[N,M,2] x, int64[2,2] i, float[2,2] u", "y = ScatterND(x, i, u)")
POINT_FEEDS = fed("float[N,M,2] x, float[2,2] u", i=[[-1, 0], [1, -1]])
FIXED = graph("float[%s,2] x, float[2,2] u", "y = ScatterND%s(x, i, u)")
PART = elements("float[N,3] x, int32[2,2] i, float[2,2] u", 0)
PART_FEEDS = fed("float[N,3] x, float[2,2] u", i=np.int32([[-1, 0], [2, 1]]))


# fmt: off
CASES = [
    hit("fixed-scatter-as-gather", "rows", FIXED % (4, ""), weights=ints(i=[[-1], [1]])),
    hit("fixed-scatter-as-gather", "elements",
        elements("float[2,3] x, float[1,2] u", 1, reduction="none"), weights=ints(i=[[2, -3]])),
    miss("fixed-scatter-as-gather", "a reduction",
        FIXED % (4, '<reduction = "add">'), weights=ints(i=[[1], [1]])),
    miss("fixed-scatter-as-gather", "too many rows",
        FIXED % (2**22 + 1, ""), weights=ints(i=[[0], [1]]), runs=False),

    hit("scatter-rows-as-elements", "whole rows", rows("add"), feeds=fed(ROWS, i=TWICE)),
    hit("scatter-rows-as-elements", "two coordinates", POINTS, feeds=POINT_FEEDS),
    hit("scatter-elements-as-nd", "a part of the data", PART, feeds=PART_FEEDS),

    hit("scatter-by-one-hot", "a sum of integers",
        rows("add", "int32[3,2] x, int32[4,2] u"),
        feeds=fed("int32[3,2] x, int32[4,2] u", i=TWICE)),
    *(
        hit("scatter-by-one-hot", f"{reduction}, with rows that come twice",
            rows(reduction), 18, feeds=with_extremes(fed(ROWS, i=TWICE)[0], "u")[:count])
        for reduction, count in [("none", 5), ("add", 5), ("mul", 5), ("max", 1), ("min", 1)]
    ),
    hit("scatter-by-one-hot", "two coordinates", POINTS, feeds=POINT_FEEDS),
    hit("scatter-by-one-hot", "elements along the first axis",
        elements("float[N,2] x, int64[4,2] i, float[4,2] u", 0)),
    hit("scatter-by-one-hot", "indices that are expanded to rows",
        elements("float[3,2] x, int64[4,1] c, float[4,2] u", 0, "i = Expand(c, [4,2])"),
        left={"Expand": 0}),
    miss("scatter-by-one-hot", "a part of the data", PART, feeds=PART_FEEDS),
    miss("scatter-by-one-hot", "booleans", rows("none", "bool[3,2] x, bool[4,2] u")),
    miss("scatter-by-one-hot", "a mean of integers",
        rows("mean", "int32[3,2] x, int32[4,2] u"), 29, runs=False),

    hit("cache-update-as-scatter", "from the start", cache("linear"), 24),
    hit("cache-update-as-scatter", "around the end",
        cache("circular", ", i"), 24, feeds=fed("float[2,3,4,2] x, float[2,3,S,2] u", i=[3, 6])),

    hit("scatter-by-one-hot", "the Scatter of opset 9",
        graph("float[3,2] x, int64[1,2] i, float[1,2] u", "y = Scatter(x, i, u)"), 9,
        then=["equal-by-order"]),

    miss("scatter-by-one-hot", "the first row of two",
        elements("float[2,3] x, int64[1,2] i, float[1,2] u", 1)),
    miss("scatter-by-one-hot", "bytes", rows("none", "uint8[3,2] x, uint8[4,2] u")),
    miss("scatter-by-one-hot", "a maximum compares too many elements",
        rows("max", "float[9000,2000] x, float[4,2000] u"), 18, runs=False),
]
# fmt: on
