import numpy as np
from cases import hit, miss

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


REVERSED = """(float[2,4] x) => (float[2,4] y) {
    y = ReverseSequence<time_axis = 1, batch_axis = 0>(x, lengths) }"""


# fmt: off
CASES = [
    hit("unroll-recurrence", "an RNN", *layer("RNN", ', activations = ["Tanh"]'), left={"RNN": 0}),
    hit("unroll-recurrence", "a GRU with a bias, lengths and a state",
        *layer("GRU", "", ", b, full, s"), left={"GRU": 0}),
    hit("unroll-recurrence", "a bidirectional GRU",
        *layer("GRU", ', linear_before_reset = 1, direction = "bidirectional"', ', b, "", s'),
        left={"GRU": 0}),
    hit("unroll-recurrence", "a reversed LSTM with its states",
        *layer("LSTM", ', direction = "reverse", input_forget = 0', ', b, "", s, s'),
        left={"LSTM": 0}),
    hit("unroll-recurrence", "a bidirectional LSTM",
        *layer("LSTM", ', direction = "bidirectional"'), left={"LSTM": 0}),
    miss("unroll-recurrence", "another activation", *layer("RNN", ', activations = ["Relu"]')),
    miss("unroll-recurrence", "clip", *layer("GRU", ", clip = 0.5")),
    miss("unroll-recurrence", "a short sequence", *layer("GRU", "", ", b, short")),
    miss("unroll-recurrence", "a dynamic length", *layer("GRU", "", "", "T")),
    miss("unroll-recurrence", "too many steps", *layer("GRU", "", "", 1001)),
    miss("unroll-recurrence", "peepholes", *layer("LSTM", "", ', b, "", s, s, p')),

    hit("reverse-by-gather", "equal lengths", REVERSED, weights={"lengths": np.int64([3, 3])}),
    miss("reverse-by-gather", "unequal lengths", REVERSED, weights={"lengths": np.int64([3, 4])}),
]
# fmt: on
