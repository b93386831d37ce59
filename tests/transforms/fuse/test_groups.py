import numpy as np
import pytest
from cases import hit, miss
from helpers import graph, ops, parse

import onnxfold

GROUPS = """r = Reshape<allowzero = 1>(x, %s) n = InstanceNormalization(r, g, g)
    y = Reshape<allowzero = 1>(n, %s)"""


def grouped(groups=(0, 2, -1), result=(0, 4, 3, -1), kind="float"):
    text = f"""({kind}[2,4,3,W] x) => ({kind}[A,B,C,D] y) {{
        r = Reshape(x, groups)   n = InstanceNormalization<epsilon = 0.1>(r, s, b)
        u = Reshape(n, result)   m = Mul(u, g)   y = Add(m, g) }}"""
    dtype = np.float16 if kind == "float16" else np.float32
    weights = {
        "s": np.ones(groups[1], dtype),
        "b": np.zeros(groups[1], dtype),
        "g": np.arange(result[1], dtype=dtype).reshape(-1, 1, 1),
    }
    return text, 21, weights | {"groups": np.array(groups), "result": np.array(result)}


TRAILING = """(float[N,5,6] x) => (float[N,5,6] y)
    <int64[4] groups = {0, 5, 2, 3}, int64[3] whole = {0, 5, 6}, float eps = {0.1}> {
    r = Reshape(x, groups)   m = ReduceMean(r, axes)   d = Sub(r, m)   p = Mul(d, d)
    v = ReduceMean(p, axes)   a = Add(v, eps)   s = Sqrt(a)   n = Div(d, s)
    u = Reshape(n, whole)   h = Mul(u, g)   y = Add(h, g) }"""


# fmt: off
CASES = [
    hit("fuse-group-normalization", "Reshapes with allowzero",
        graph("float[2,4,3] x", GROUPS % ("[2,2,6]", "[2,4,3]")), 21, {"g": (2,)}),
    hit("fuse-group-normalization", "an InstanceNormalization between Reshapes",
        *grouped(), left="GroupNormalization"),
    hit("fuse-group-normalization", "float16", *grouped(kind="float16"), left="GroupNormalization"),
    hit("fuse-group-normalization", "each group's scale goes to its channels",
        grouped()[0], 21, grouped()[2] | {"s": (2,), "b": (2,)},
        left="GroupNormalization Mul Add"),
    miss("fuse-group-normalization", "the result has no channels",
        graph("float[2,1] x", GROUPS % ("[2,1,1]", "[2]")), 21, {"g": (1,)}),
    miss("fuse-group-normalization", "float64",
        graph("double[2,4,3] x", GROUPS % ("[2,2,6]", "[2,4,3]")), 21, {"g": np.ones(2)},
        runs=False),
    miss("fuse-group-normalization", "the groups have no spatial axis",
        graph("float[2,4,1] x", GROUPS % ("[2,4]", "[2,4,1]")), 21, {"g": (4,)}, runs=False),
    miss("fuse-group-normalization", "no channels",
        graph("float[N,1,3,2] w",
            "x = Slice(w, [0], [0], [1]) " + GROUPS.replace("= 1", "= 0") % ("[0,0,6]", "[0,0,3,2]")
        ), 21, {"g": (0,)}, runs=False),
    miss("fuse-group-normalization", "the groups do not divide the channels",
        *grouped(groups=(0, 3, -1))),
    miss("fuse-group-normalization", "the groups span the batch",
        *grouped(groups=(1, 2, -1), result=(2, 4, 3, -1))),
    miss("fuse-group-normalization", "groups that are flattened",
        """(float[2,4,3] x) => (float[24] y)
            <int64[3] groups = {2, 2, 6}, int64[1] all = {24}> { r = Reshape(x, groups)
            n = InstanceNormalization(r, s, s) y = Reshape(n, all) }""", 21, {"s": (2,)}),

    hit("fuse-trailing-groups", "channels come last",
        TRAILING, 21, {"g": (6,), "axes": np.array([1, 3])},
        left="Transpose GroupNormalization Transpose"),
    miss("fuse-trailing-groups", "the mean is over the groups",
        TRAILING, 21, {"g": (6,), "axes": np.array([1, 2])}),
    miss("fuse-trailing-groups", "float64",
        TRAILING.replace("float", "double"), 21, {"g": np.arange(6.0), "axes": np.array([1, 3])}),
    miss("fuse-trailing-groups", "there is no spatial axis",
        TRAILING.replace("N,5,6", "N,6").replace("[4] groups = {0, 5,", "[3] groups = {0,")
        .replace("[3] whole = {0, 5,", "[2] whole = {0,"), 21, {"g": (6,), "axes": np.array([2])},
        skip=["fuse-normalization"]),
]
# fmt: on


@pytest.mark.parametrize("target", [None, "onnxruntime", "tensorrt", "tvm", "tract"])
def test_only_a_target_that_gains_gets_group_normalization(target):
    text, opset, weights = grouped()
    model = parse(text.replace("[N,", "[2,"), opset, **weights)
    result = onnxfold.simplify(model, opset=opset, target=target, verify=False)
    assert ("GroupNormalization" in ops(result.model)) == (target == "tract")
