import numpy as np
from cases import hit, miss
from helpers import graph

NUMBERS = np.random.default_rng(0).integers(-3, 4, (5, 6))
FEEDS = [{"x": x} for x in (NUMBERS, NUMBERS[:1, :1], NUMBERS[:0], 0 * NUMBERS)]


def unique(attributes, x="int64[N,M]"):
    return f"({x} x) => (y, z, u, v) {{ y, z, u, v = Unique{attributes}(x) }}"


# fmt: off
CASES = [
    hit("unique-by-sorting", "the values alone", graph("int64[N] x", "y = Unique<axis = 0>(x)"),
        left={"Unique": 0}),
    hit("unique-by-sorting", "sorted", unique(""), feeds=FEEDS),
    hit("unique-by-sorting", "in the order of occurrence", unique("<sorted = 0>"), feeds=FEEDS),
    hit("unique-by-sorting", "a static size", unique("", "int64[5,6]"), feeds=FEEDS[:1]),
    hit("unique-by-sorting", "floats that are no NaN",
        graph("int64[N,M] x", "f = Cast<to = 1>(x) y = Unique(f)"), feeds=FEEDS),
    miss("unique-by-sorting", "whole rows", unique("<axis = 0>"), feeds=FEEDS[:2]),
    miss("unique-by-sorting", "floats that may be NaN", unique("", "float[N,M]")),
]
# fmt: on
