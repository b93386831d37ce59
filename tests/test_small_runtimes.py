"""Each limit of OpenCV and ncnn is named, is cured, and is real where the runtime is installed."""

import numpy as np
import onnx
import pytest
from helpers import checked, parse, random_feed
from test_consumers import runs_right, runtimes  # noqa: F401

import onnxfold

INPUTS = {"x": "float[2,3,4]", "image": "float[1,2,6,6]", "v": "float[4]", "ids": "int64[2,4]"}
INPUTS["cube"] = "float[3,2,3,4]"
WEIGHTS = {
    "matrices": (2, 4, 2),
    "half": np.float32(0.5),
    "one": np.float32(1),
    "three": np.float32(3),
    "root": np.float32(2**0.5),
    "low": np.float32(-np.inf),
    "matrix": (4, 4),
    "table": (16, 4),
    "row": (1, 1, 4),
    "block": (2, 3, 4),
    "scale": (4,),
    "unit": np.float32([1]),
    "nil": np.float32([0]),
    "triple": (3,),
    "column": (2, 1),
    "mask": np.array([True, False, True, True]),
    "zero": np.int64([0]),
    "first": np.int64([1]),
    "two": np.int64([2]),
    "back": np.int64([-1]),
    "far": np.int64([-9]),
    "nine": np.int64([9]),
    "ends": np.int64([0, 4]),
    "picks": np.int64([2, 0]),
    "groups": np.int64([1, 1, 72]),
    "rows": np.int64([1, 2, 36]),
    "deep": np.int64([2, 3, 2, 1, 2]),
    "pads": np.int64([0, 0, 0, 0, 0, 2]),
    "sizes": np.int64([1, 2, 9, 4]),
}
ERF = "d = Div(x, root)  e = Erf(d)"
GELU = f"{ERF}  s = Add(e, one)  h = Mul(half, s)  y = Mul(x, h)"
NORM = "n = LayerNormalization(x, scale, scale)"
POOL = "kernel_shape = [3, 3], strides = [2, 2]"
COUNTED_PADS = "pads = [1, 1, 1, 1], count_include_pad = 1"
LIMITS = {
    "opencv": {
        "gelu-order": GELU,
        "bias-rank": "m = MatMul(x, matrix)  y = Add(m, row)",
        "default-attribute": "a, b = Split(x)  y = Sub(a, b)",
        "false-group-norm": """r = Reshape(image, groups)  n = InstanceNormalization(r, unit, nil)
            u = Reshape(n, rows)  m = Mul(u, column)  y = Add(m, column)""",
    },
    "opencv4": {
        "gelu-order": GELU,
        "constant-bool": "y = Where(mask, x, half)",
        "idle-cast": "i = Cast<to = 7>(x)  y = Cast<to = 1>(i)",
        "gelu-form": f"{ERF}  s = Add(one, e)  p = Mul(x, s)  y = Mul(p, half)",
        "constant-matrices": "y = MatMul(cube, matrices)",
        "scattered-axes": "y = ReduceMean<axes = [0, 2, 3]>(cube)",
        "default-attribute": 'y = Resize<mode = "linear">(image, , , sizes)',
        "vector": "y = Add(x, v)",
        "several-axes": "y = Unsqueeze(x, ends)",
        "joined-input": "y = Concat<axis = 0>(x, block)",
        "backward-slice": "y = Slice(x, back, far, two, back)",
        "pad-axes": 'y = Pad<mode = "reflect">(x, pads)',
        "counted-padding": f"y = AveragePool<{POOL}, {COUNTED_PADS}>(image)",
        "nearest-rounding": "y = Resize(image, , , sizes)",
    },
    "ncnn": {
        "many-axes": "r = Reshape(x, deep)  s = Softmax<axis = 2>(r)  y = Flatten(s)",
        "batch-axis": f"{NORM}  y = Concat<axis = 0>(n, x)",
        "batch-constant": f"{NORM}  y = Sub(n, block)",
        "lookup-form": "y = Gather<axis = 0>(table, ids)",
        "several-indices": "y = Gather<axis = 1>(x, picks)",
        "slice-steps": "y = Slice(x, zero, nine, two, two)",
        "axis-as-input": "y = ReduceSum(x, first)",
        "several-axes": "y = ReduceMax<axes = [1, 2]>(x)",
        "default-attribute": "y = Transpose(x)",
        "instance-norm-rank": "y = InstanceNormalization(x, triple, triple)",
        "bias-shape": "g = Flatten<axis = 2>(x)  y = Gemm(g, matrix, half)",
        "negative-base": "y = Pow(x, three)",
        "slope-axis": "y = PRelu(x, scale)",
        "no-bias": "y = LayerNormalization(x, scale)",
        "auto-pad": f'y = MaxPool<{POOL}, auto_pad = "SAME_UPPER">(image)',
        "uneven-pads": f"y = AveragePool<{POOL}, pads = [0, 0, 1, 1]>(image)",
        "nearest-rounding": "y = Resize(image, , , sizes)",
    },
}
CASES = [(target, rule) for target, limits in LIMITS.items() for rule in limits]


def model_of(body):
    words = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    inputs = ", ".join(f"{kind} {name}" for name, kind in INPUTS.items() if name in words)
    weights = {name: each for name, each in WEIGHTS.items() if name in words}
    model = parse(f"({inputs}) => (float y) {{ {body} }}", **weights)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize(("target", "rule"), CASES)
def test_a_limit_is_named_and_cured(target, rule):
    model = model_of(LIMITS[target][rule])
    assert rule in {each.rule for each in onnxfold.inspect(model, target=target).blockers}
    report = checked(model, target=target).report
    assert rule not in {each.rule for each in report.blockers}
    assert not report.blocked


@pytest.mark.parametrize(("target", "rule"), [each for each in CASES if each[0] != "ncnn"])
def test_opencv_fails_without_the_cure(target, rule, runtimes):  # noqa: F811
    runtime, model = runtimes(target), model_of(LIMITS[target][rule])
    feed = random_feed(model, [])
    assert runs_right(runtime, onnxfold.simplify(model, target=target, verify=False).model, feed)
    assert not runs_right(runtime, model, feed)


@pytest.mark.parametrize("target", LIMITS)
def test_masked_attention_runs(target, runtimes):  # noqa: F811
    model = model_of(
        """e = Gather<axis = 0>(table, ids)  s = MatMul(e, matrix)  b = Cast<to = 9>(ids)
        u = Unsqueeze(b, first)  a = And(u, mask)  w = Where(a, half, low)  t = Add(s, w)
        p = Softmax(t)  n = IsNaN(p)  z = Constant<value_float = 0.0>()  y = Where(n, z, p)"""
    )
    feed = {"ids": np.int64([[3, 1, 0, 5], [0, 2, 0, 0]])}
    result = checked(model, [feed], target=target)
    assert not result.report.blocked
    assert runs_right(runtimes(target), result.model, feed)
