from cases import hit, miss
from helpers import graph
from onnx.reference import ReferenceEvaluator
from transforms.lower.models import AS_GIVEN


def recurrence(attributes, directions=1, state="[%d,2,4]", op="GRU", rest=', "", "", h'):
    gates = 3 if op == "GRU" else 1
    text = f"""(float[2,2,3] x, float{state % directions} h)
        => (float[?,?,?,?] y, float[?,?,?] z) {{ y, z = {op}<{attributes}>(x, w, r{rest}) }}"""
    weights = {"w": (directions, 4 * gates, 3), "r": (directions, 4 * gates, 4)}
    return {"text": text, "weights": weights}


def lacks_it(node):
    return node.op == "GRU" and "hidden_size" not in node.attributes


def bidirectional(last, more=""):
    attributes = f'hidden_size = 4, direction = "bidirectional", activations = ["Tanh", "{last}"]'
    case = recurrence(attributes + more, 2, op="RNN")
    return case | {"illegal": lambda node: node.attribute("direction") == "bidirectional"}


RNN = {"w": (1, 2, 2), "r": (1, 2, 2)}
TANH_AND_LEAKY_RELU = 'direction = "bidirectional", activations = ["Tanh", "LeakyRelu"]'
TOKENS = "float[1,2,4] x"
GRU = {"w": (2, 6, 4), "r": (2, 6, 2)}
SIDES = 'hidden_size = 2, direction = "bidirectional"'
UNLIKE = 'activations = ["HardSigmoid", "Tanh", "Sigmoid", "Tanh"]'


# fmt: off
CASES = [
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
