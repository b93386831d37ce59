"""Constants of bfloat16 and smaller types fold where the result is beyond doubt."""

import numpy as np
import pytest
from helpers import constants, model_of, ops, parse, simplified
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import onnxfold
from onnxfold._graph import dtypes

BFLOAT16 = dtypes.to_numpy(TensorProto.BFLOAT16)
TYPES = ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ", "INT4", "UINT4", "FLOAT4E2M1"]


def left_of(nodes, dtype, **weights):
    """The ops that stay. If none does, the constant has the bits that onnx's evaluator gives."""
    model = parse(f"() => (float y) {{ {nodes} }}", 23, **weights)
    output = model.graph.output[0].type.tensor_type
    output.elem_type = dtype
    output.ClearField("shape")
    result = onnxfold.simplify(model, verify=False).model
    if not ops(result):
        (wanted,), found = ReferenceEvaluator(model).run(None, {}), constants(result)["y"]
        assert (found.dtype, found.shape) == (dtypes.to_numpy(dtype), wanted.shape)
        assert found.tobytes() == wanted.tobytes()
    return ops(result)


@pytest.mark.parametrize("name", TYPES)
def test_moving_elements(name):
    dtype = getattr(TensorProto, name)
    weight = (np.arange(2145).reshape(33, 65) % 5).astype(np.float32).astype(dtypes.to_numpy(dtype))
    nodes = "t = Transpose(w)  s = Abs(negative)  y = Reshape(t, s)"
    assert left_of(nodes, dtype, w=weight, negative=np.array([-5, -429])) == []


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Add(a, b)  y = Sub(s, a)",  # not b, as the sum is rounded
        "p = Mul(a, b)  q = Div(p, a)  m = Abs(q)  y = Sqrt(m)",
        "e = Neg(f)  y = Cast<to = 16>(e)",
        "y = CastLike(f, a)",
        "l = Less(a, b)  y = Where(l, a, b)",
        "p, q = Split<num_outputs = 2>(a)  y = Concat<axis = 0>(q, p)",
        "k = ConstantOfShape<value = bfloat16[1] {16320}>(n)  y = Mul(a, k)",
    ],
)
def test_bfloat16_is_rounded_at_each_node(nodes):
    a, b, f = np.random.default_rng(0).standard_normal((3, 90)).astype(np.float32)
    weights = {"a": (100 * a).astype(BFLOAT16), "b": b.astype(BFLOAT16), "f": f}
    assert left_of(nodes, TensorProto.BFLOAT16, n=np.array([90]), **weights) == []


@pytest.mark.parametrize("op", ["Exp", "ReduceSum"])
def test_ops_whose_rounding_is_a_runtimes_choice_stay(op):
    assert left_of(f"y = {op}(a)", TensorProto.BFLOAT16, a=np.ones(3, BFLOAT16)) == [op]


@pytest.mark.parametrize(
    ("name", "number", "folds"),
    [
        ("BFLOAT16", np.float64(1 + 2**-8), True),
        ("BFLOAT16", np.float64(1 + 2**-8 + 2**-40), False),  # float32 would make it a tie
        ("BFLOAT16", np.int64(2**30 + 2**22 + 1), False),
        ("BFLOAT16", np.float32("-inf"), True),
        ("FLOAT8E4M3FN", np.float32(448), True),
        ("FLOAT8E4M3FN", np.float32(500), False),
        ("FLOAT8E5M2", np.float32("inf"), False),
        ("INT4", np.int32(-8), True),
        ("INT4", np.int32(8), False),
        ("UINT4", np.float32(1.5), False),
    ],
)
def test_a_cast_folds_if_it_has_one_answer(name, number, folds):
    dtype = getattr(TensorProto, name)
    left = left_of(f"y = Cast<to = {dtype}>(w)", dtype, w=np.array([number]))
    assert left == ([] if folds else ["Cast"])


def test_a_round_trip_through_bfloat16_agrees_with_onnxruntime():
    text = """(float[90] x) => (float[90] y) {
        b = Cast<to = 16>(w)   f = Cast<to = 1>(b)   y = Mul(x, f) }"""
    assert ops(simplified(text, weights={"w": (90,)})) == ["Mul"]


def test_bfloat16_weights_stay_narrow():
    weight = np.ones((64, 64), BFLOAT16)
    assert left_of("y = Cast<to = 1>(w)", TensorProto.FLOAT, w=weight) == ["Cast"]


def test_a_loop_on_a_narrow_type_stays():
    nodes = """y = Loop(n, yes, w) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
        d = Identity(c)   h = Cast<to = 16>(s)   t = Cast<to = 1>(h) }>"""
    weights = {"n": np.array(99), "yes": np.array(True), "w": (1,)}
    assert "Loop" in left_of(nodes, TensorProto.FLOAT, **weights)


def test_a_large_weight_of_a_narrow_type_is_folded():
    model = model_of("", "y = Neg(w)", w=np.ones(4000, dtypes.to_numpy(dtypes.BFLOAT16)))
    assert ops(onnxfold.simplify(model, verify=False).model) == []
