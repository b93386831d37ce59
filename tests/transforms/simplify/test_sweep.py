import pytest
from cases import hit, miss
from helpers import branches, constants, graph, model_of, unverified

from onnxfold._base.options import Options
from onnxfold._driver.api import simplify_model

ONE_SIZE = """(float[N,4] x) => (float[N,4] y) <int64 axis = {%d}> {
    s = Shape(x)   c = Gather(s, axis)   f = Cast<to = 1>(c)   r = Sqrt(f)   y = Div(x, r) }"""


# fmt: off
CASES = [
    hit("fold-shapes", "a known size of a dynamic shape", ONE_SIZE % 1, left="Div"),
    miss("fold-shapes", "the size is dynamic", ONE_SIZE % 0),
    miss("fold-shapes", "a random op stays even if it is empty",
        graph("", "y = RandomUniform<shape = [0]>()"), runs=False),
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
