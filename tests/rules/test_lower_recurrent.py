import numpy as np
import pytest
from rule_checks import keeps, lowers

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op, attributes="", rest="", length=3):
    sides, rows = 1 + ("bidirectional" in attributes), 4 * GATES[op]
    shapes = {"w": (sides, rows, 5), "r": (sides, rows, 4), "b": (sides, 2 * rows), "p": (1, 12)}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.4, shape).astype("f") for name, shape in shapes.items()}
    weights |= {"full": np.int32([3, 3]), "short": np.int32([3, 2])}
    last = ", c" * (op == "LSTM")
    text = f"""(float[{length},2,5] x, float[{sides},2,4] s)
        => (float[?,?,?,?] y, float[?,?,?] h{last.replace("c", "float[?,?,?] c")}) {{
        y, h{last} = {op}<hidden_size = 4{attributes}>(x, w, r{rest}) }}"""
    return text, 17, weights


@pytest.mark.parametrize(
    "arguments",
    [
        ("RNN", ', activations = ["Tanh"]'),
        ("GRU", "", ", b, full, s"),
        ("GRU", ', linear_before_reset = 1, direction = "bidirectional"', ', b, "", s'),
        ("LSTM", ', direction = "reverse", input_forget = 0', ', b, "", s, s'),
        ("LSTM", ', direction = "bidirectional"'),
    ],
)
def test_a_layer_is_unrolled(arguments):
    assert arguments[0] not in lowers("unroll-recurrence", *layer(*arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        ("RNN", ', activations = ["Relu"]'),
        ("GRU", ", clip = 0.5"),
        ("GRU", "", ", b, short"),
        ("GRU", "", "", "T"),
        ("GRU", "", "", 1001),
        ("LSTM", "", ', b, "", s, s, p'),
    ],
)
def test_other_layers_stay(arguments):
    keeps("unroll-recurrence", *layer(*arguments))


REVERSED = """(float[2,4] x) => (float[2,4] y) {
    y = ReverseSequence<time_axis = 1, batch_axis = 0>(x, lengths) }"""


def test_equal_lengths_are_reversed_by_a_gather():
    lowers("reverse-by-gather", REVERSED, weights={"lengths": np.int64([3, 3])})
    keeps("reverse-by-gather", REVERSED, weights={"lengths": np.int64([3, 4])})
