import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import at_input, fed, loop, of_rank

from onnxfold._targets.opencv.lowerings import is_counter


def gathers_by_counter(node):
    return node.op == "Gather" and is_counter(node.inputs[1], node)


def ends_in_product(node):
    return node.op == "Mul" and node.inputs[1].made_by("Mul")


TWICE = {"n": 2}

# fmt: off
CASES = [
    hit("counter-as-scalar", "a counter is reshaped",
        of_rank("""y = Loop(trips, yes)<body = b (int64 i, bool c)
                => (bool d, float[3] row) { d = Identity(c) row = Gather(x, i) }>""",
            "float[2,3] x, int64 trips"), weights={"yes": np.True_}, illegal=gathers_by_counter,
        feeds=[{"x": np.eye(2, 3, dtype=np.float32), "trips": np.array(2)}]),
    miss("counter-as-scalar", "the counter is a vector",
        graph("int64[1] x, int64 n",
            "y = " + loop("int64[1] s", "x", "next = Add(s, i)", "int64[1] next")
            .replace("int64 i", "int64[1] i")), feeds=fed("int64[1] x, int64 n", **TWICE),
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
]
# fmt: on
