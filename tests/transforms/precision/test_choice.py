"""What stays float32 for the sake of the user, the target, a weight or a Cast."""

import itertools

import numpy as np
import pytest
from helpers import constants
from transforms.precision.helpers import (
    BRANCHES,
    CANCELLING,
    NORM,
    A,
    X,
    between_layers,
    causes,
    convert,
    f32,
    stayed,
)

import onnxfold
from onnxfold._transforms.precision.min_cut import smallest_side


def test_a_quantised_layer_stays_whole():
    body = "w = DequantizeLinear(q, s) g = MatMul(h, w)"
    result = convert(between_layers(body, opset=19, q=(A * 100).astype(np.int8), s=f32(0.01)))
    assert stayed(result) == {"DequantizeLinear": "quantized", "MatMul": "quantized"}
    assert result.report.float16.float16_weights == 2048


def test_what_the_target_refuses_stays():
    model = between_layers("p = Abs(h) g = Pow(p, c)", c=f32(1.1))
    result = onnxfold.simplify(model, target="tract", float16=True, verify=False)
    assert stayed(result) == {"Pow": "target"}
    assert stayed(convert(model)) == {}
    assert not result.report.blocked


@pytest.mark.parametrize(("pattern", "op"), [("Relu", "Relu"), ("b", "MatMul")])
def test_kept_nodes_and_weights_stay(pattern, op):
    result = convert(between_layers("g = Relu(h)"), keep=[pattern])
    assert stayed(result) == {op: "kept"}
    assert constants(result.model)["a"].dtype == np.float16


def test_a_weight_is_not_stored_twice():
    result = convert(between_layers("p = Relu(h) q = MatMul(p, a) g = Relu(q)"), keep=["q"])
    assert [each.dtype for each in constants(result.model).values()].count(np.float32) == 1
    assert {"kept", "shared-weight"} <= {group.cause for group in result.report.float16.stayed}


def test_no_casts_are_spent_on_a_node_between_two_that_stay():
    model = between_layers("p = Relu(h) q = Neg(p) g = Abs(q)")
    assert stayed(convert(model, keep=["Relu", "Abs"]))["Neg"] == "fewer-casts"
    assert "Neg" not in stayed(convert(model, keep=["Relu"]))


def test_the_cut_is_the_smallest():
    random = np.random.default_rng(1)
    source, sink, free = "source", "sink", list("abcdef")
    for _ in range(100):
        items = [source, sink, *free]
        groups = [
            [items[n] for n in random.choice(8, random.integers(2, 4), False)] for _ in range(9)
        ]

        def cost(side, groups=groups):
            return sum(len({item in side for item in group}) > 1 for group in groups)

        sides = [{source, *some} for n in range(7) for some in itertools.combinations(free, n)]
        assert {source, *smallest_side(groups, source, sink).intersection(free)} == min(
            sides, key=cost
        )


@pytest.mark.parametrize(
    "model",
    [
        between_layers(NORM),
        between_layers(BRANCHES, ", bool c"),
        between_layers(CANCELLING, c=f32(1000)),
        between_layers("g = Tanh(h)", a=A * 1e5),
    ],
)
def test_a_second_run_changes_nothing(model):
    first = onnxfold.simplify(model, float16=True).model
    assert onnxfold.simplify(first, float16=True).model == first


def test_a_model_with_float16_layers_is_left_as_it_is():
    body = "p = Cast<to=10>(h) q = MatMul(p, w) g = Cast<to=1>(q)"
    result = convert(between_layers(body, w=A.astype(np.float16)))
    assert stayed(result) == {"MatMul": "mixed-already"}


def test_float16_outside_the_layers_is_no_mixed_precision():
    model = between_layers("n = Neg(p) f = Cast<to=1>(n) g = Add(h, f)", ", float16[32] p")
    assert causes(model, p=X[0].astype(np.float16)) == {}
