import numpy as np
import pytest
from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import AS_GIVEN

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op, attributes="", rest="", length=3):
    sides, rows = 1 + ("bidirectional" in attributes), 4 * GATES[op]
    shapes = {"w": (sides, rows, 5), "r": (sides, rows, 4), "b": (sides, 2 * rows), "p": (1, 12)}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.4, shape).astype("f") for name, shape in shapes.items()}
    weights |= {"full": np.int32([3, 3]), "short": np.int32([1, 2]), "none": np.int32([0, 3])}
    last = ", c" * (op == "LSTM")
    text = f"""(float[{length},2,5] x, float[{sides},2,4] s)
        => (float[?,?,?,?] y, float[?,?,?] h{last.replace("c", "float[?,?,?] c")}) {{
        y, h{last} = {op}<hidden_size = 4{attributes}>(x, w, r{rest}) }}"""
    return text, 17, weights


REVERSED = """(float[2,4] x) => (float[2,4] y) {
    y = ReverseSequence<time_axis = 1, batch_axis = 0>(x, lengths) }"""


def recurrence(attributes, directions=1, state="[%d,2,4]", op="GRU", rest=', "", "", h'):
    gates = 3 if op == "GRU" else 1
    text = f"""(float[2,2,3] x, float{state % directions} h)
        => (float[?,?,?,?] y, float[?,?,?] z) {{ y, z = {op}<{attributes}>(x, w, r{rest}) }}"""
    weights = {"w": (directions, 4 * gates, 3), "r": (directions, 4 * gates, 4)}
    return {"text": text, "weights": weights}


RNN = {"w": (1, 2, 2), "r": (1, 2, 2)}


def lacks_it(node):
    return node.op == "GRU" and "hidden_size" not in node.attributes


def bidirectional(last, more=""):
    attributes = f'hidden_size = 4, direction = "bidirectional", activations = ["Tanh", "{last}"]'
    case = recurrence(attributes + more, 2, op="RNN")
    return case | {"illegal": lambda node: node.attribute("direction") == "bidirectional"}


TANH_AND_LEAKY_RELU = 'direction = "bidirectional", activations = ["Tanh", "LeakyRelu"]'
TOKENS = "float[1,2,4] x"
GRU = {"w": (2, 6, 4), "r": (2, 6, 2)}
SIDES = 'hidden_size = 2, direction = "bidirectional"'
LEAKY = (
    ', direction = "bidirectional", activations = ["HardSigmoid", "Tanh", "Sigmoid", "LeakyRelu"]'
)
ALPHAS = "activation_alpha = [0.3, 0.1]"
UNLIKE = 'activations = ["HardSigmoid", "Tanh", "Sigmoid", "Tanh"]'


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
    *(
        hit("unroll-recurrence", f"{op} with {name}",
            *layer(op, f', activations = [{gates}"{name}"], activation_alpha = [0.3]'))
        for op, gates in [("RNN", ""), ("GRU", '"Sigmoid", ')]
        for name in ["Relu", "Softplus", "Softsign", "Elu", "LeakyRelu", "ThresholdedRelu"]
    ),
    hit("unroll-recurrence", "activations with parameters",
        *layer("GRU", f'{LEAKY}, {ALPHAS}, activation_beta = [0.4]')),
    miss("unroll-recurrence", "a parameter is left out",
        *layer("GRU", f"{LEAKY}, {ALPHAS}")),
    miss("unroll-recurrence", "an activation that is no op",
        *layer("RNN", ', activations = ["Affine"]'), runs=False),
    hit("unroll-recurrence", "coupled gates", *layer("LSTM", ", input_forget = 1", ", b")),
    hit("unroll-recurrence", "computed weights",
        graph("float[2,2,3] x, float[1,2,3] w, float[1,2,2] r, float[1,4] b",
            "y = RNN<hidden_size = 2>(x, w, r, b)")),
    *(hit("unroll-recurrence", f"a clipped {op}",
        *layer(op, ", clip = 0.5", ", b")) for op in GATES),
    *(
        hit("unroll-recurrence", f"{op} with the lengths {lengths}",
            *layer(op, ', direction = "bidirectional"', f", b, {lengths}, s"))
        for op in GATES
        for lengths in ["short", "none"]
    ),
    hit("unroll-recurrence", "layout = 1",
        **recurrence("hidden_size = 4, layout = 1", rest=""), runner=ReferenceEvaluator),
    miss("unroll-recurrence", "a dynamic length", *layer("GRU", "", "", "T")),
    miss("unroll-recurrence", "too many steps", *layer("GRU", "", "", 1001)),
    hit("unroll-recurrence", "peepholes", *layer("LSTM", "", ', b, "", s, s, p')),

    hit("reverse-by-gather", "equal lengths", REVERSED, weights={"lengths": np.int64([3, 3])}),
    miss("reverse-by-gather", "unequal lengths", REVERSED, weights={"lengths": np.int64([3, 4])}),

    hit("time-axis-first", "layout = 1",
        **recurrence("hidden_size = 4, layout = 1", state="[2,%d,4]", rest=""),
        illegal=lambda node: node.attribute("layout"), runner=ReferenceEvaluator),
    miss("time-axis-first", "the time axis is first already", **recurrence("hidden_size = 4")),
    miss("time-axis-first", "an RNN whose time axis is first",
        graph("float[2,2,2] x", "y = RNN<hidden_size = 2>(x, w, r)"), weights=RNN, **AS_GIVEN),

    hit("spell-out-hidden-size", "the hidden size is spelled out",
        **recurrence("layout = 0"), illegal=lacks_it, runner=ReferenceEvaluator),
    miss("spell-out-hidden-size", "it has its hidden_size",
        graph("float[2,2,2] x", "y = RNN<hidden_size = 2>(x, w, r)"), weights=RNN, **AS_GIVEN),

    hit("split-directions", "two activations", **bidirectional("Relu"), left={"RNN": 2}),
    miss("split-directions", "one activation", **bidirectional("Tanh")),
    miss("split-directions", "the activations have parameters",
        **bidirectional("LeakyRelu",
            ", activation_alpha = [0.5, 0.5], activation_beta = [0.0, 0.0]")),
    miss("split-directions", "an RNN's activation has an alpha",
        graph("float[2,2,2] x",
            f"y = RNN<hidden_size = 2, {TANH_AND_LEAKY_RELU}, activation_alpha = [0.3]>(x, w, r)"),
        weights={"w": (2, 2, 2), "r": (2, 2, 2)}, **AS_GIVEN),
    miss("split-directions", "one direction",
        graph(TOKENS, 'y = GRU<hidden_size = 2, activations = ["Sigmoid", "Relu"]>(x, w, r)'),
        weights={"w": (1, 6, 4), "r": (1, 6, 2)},
        illegal=lambda node: len(node.attribute("activations", ())) == 2),
    miss("split-directions", "an activation has a beta",
        graph(TOKENS, f"y = GRU<{SIDES}, {UNLIKE}, activation_beta = [0.1]>(x, w, r)"),
        weights=GRU, illegal=lambda node: node.attribute("direction") == "bidirectional"),
    miss("split-directions", "layout = 1",
        graph(TOKENS, f"y = GRU<{SIDES}, {UNLIKE}, layout = 1>(x, w, r)"), weights=GRU,
        illegal=lambda node: node.attribute("direction") == "bidirectional", runs=False),
]
# fmt: on


@pytest.mark.parametrize(
    ("length", "reason"),
    [("T", "the length of its sequence is dynamic"), (1001, "it has 1001 steps")],
)
def test_a_recurrence_that_is_not_unrolled_says_why(length, reason):
    result = miss("unroll-recurrence", reason, *layer("GRU", length=length)).simplify()
    assert reason in result._work.journal.declined["unroll-recurrence", "y"]
