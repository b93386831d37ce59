import numpy as np
import pytest
from cases import hit, miss
from helpers import branches, constants, graph, model_of, ops, simplified, unverified

from onnxfold._base.options import Options
from onnxfold._driver.api import simplify_model

ONE_SIZE = """(float[N,4] x) => (float[N,4] y) <int64 axis = {%d}> {
    s = Shape(x)   c = Gather(s, axis)   f = Cast<to = 1>(c)   r = Sqrt(f)   y = Div(x, r) }"""


# fmt: off
CASES = [
    hit("fold-shapes", "a known size of a dynamic shape", ONE_SIZE % 1, left="Div"),
    miss("fold-shapes", "the size is dynamic", ONE_SIZE % 0),
    miss("fold-shapes", "a random op stays even if it is empty",
        graph("", "y = RandomUniformLike(w)"), weights={"w": (0,)}, runs=False),
    miss("fold-shapes", "the node is kept",
        graph("float[2] x", "y = Shape(x)"), keep=["y"]),
]
# fmt: on


@pytest.mark.parametrize(
    "body",
    [
        "a = Transpose(x) b = Transpose(a) y = Neg(b)",
        "f = Sqrt([9.0,4.0]) s = Cast<to = 7>(f) r = Reshape(x, s) y = Shape(r)",
        "f = Sqrt(2.0) c = Less(f, 1.5) y = If(c) " + branches("t = Neg(x)", "t = Abs(x)"),
    ],
    ids=["the result of a rule", "a computed size", "a computed condition"],
)
def test_one_round_does_all_and_the_second_finds_nothing(body):
    messages = []
    simplify_model(model_of("float[2,3] x", body), Options(verify=False), messages.append)
    assert sum("round" in message for message in messages) == 2


def test_the_constants_of_an_unknown_op_stay_apart():
    assert len(constants(unverified(model_of("", "y = vendor.Update(2.0, 2.0)")).model)) == 2


def test_training_batch_norm_keeps_its_running_statistics_apart_from_equal_weights():
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)  # as a layer is initialised
    simplified(
        """(float[4,3] x) => (float[4,3] y) {
        y, m, v = BatchNormalization<training_mode = 1>(x, scale, bias, mean, var) }""",
        weights={"scale": ones, "bias": zeros, "mean": zeros, "var": ones},
    )


def test_no_rule_is_tried_on_a_kept_node():
    assert ops(simplified(graph("float x", "a = Neg(x) y = Neg(a)"), keep=["y"])) == ["Neg", "Neg"]


def test_shape_arithmetic_gets_its_rules_at_the_end():
    text = graph("float[N,M] x", "s = Shape(x) g = Gather(s, [1,0]) y = Gather(g, [0])")
    assert ops(simplified(text, skip=["shape-chains"])) == ["Shape", "Gather"]
