"""Builders of models, feeds and tests for illegal nodes, shared by the tests of lowerings."""

import numpy as np
from helpers import model_of, random_feed

from onnxfold._graph import dtypes

CONSTANTS = """<int64 three = {3}, int64 zero = {0}, int64 one = {1}, int64 many = {100000},
    bool yes = {1}, bool no = {0}, int64[1] first = {0}, int64[1] second = {1}>"""


def counting_loop(body, control="three, yes"):
    return f"""(float[2] x, int64 n, bool c) => (float[2] y, float[?,2] all) {CONSTANTS} {{
        y, k, all = Loop({control}, x, zero) <body = b (int64 i, bool go, float[2] s, int64 j)
            => (bool on, float[2] next, int64 more, float[2] item) {{
            more = Add(j, one)  item = Sin(s)  {body} }}> }}"""


def is_not_float(node):
    return node.op == "Cast" or any(each.fact.dtype != dtypes.FLOAT for each in node.outputs)


def is_computed_integer(node):
    return node.op != "Cast" and is_not_float(node)


def image(call, x="float[N,2,7,6]", outputs="float[?,?,?,?] y"):
    return f"({x} x) => ({outputs}) {{ {call} }}"


def of_shape(body, shape="2,7,3", rank=3, more="", kind="float"):
    return f"({kind}[{shape}] x{more}) => ({kind}[{','.join('?' * rank)}] y) {{ {body} }}"


def of_rank(body, inputs="float[2,3] x", rank=2, kind="float"):
    return f"({inputs}) => ({kind}[{','.join('?' * rank)}] y) {{ {body} }}"


def on(x, nodes, result="float[?,?]"):
    name = "float" if x.dtype.kind == "f" else x.dtype.name
    return {"text": f"({name}[2,3] x) => ({result} y) {{ {nodes} }}", "feeds": [{"x": x}]}


# Whatever a rule writes is legal, so only its own guards can stop it.
AS_GIVEN = {"illegal": lambda node: any(value.name == "y" for value in node.outputs)}


def fed(inputs, **given):
    feed = random_feed(model_of(inputs, "y = Identity(x)"), (3, 2))
    return [feed | {name: np.asarray(each) for name, each in given.items()}]


def with_extremes(feed, *names):
    """Return the feed, and copies with NaN and infinities strewn over `x` or the named inputs."""
    random, feeds = np.random.default_rng(0), [feed]
    for numbers in ([np.nan], [np.inf], [np.inf, -np.inf], [np.nan, np.inf, -np.inf, 0, 0]):
        feeds.append({name: array.copy() for name, array in feed.items()})
        for array in (feeds[-1][name] for name in names or ["x"]):
            chosen = random.random(array.shape) < 0.3
            array[chosen] = random.choice(numbers, chosen.sum())
    return feeds


def refusing(*ops):
    """Refuse these ops on data, though not on the sizes that a lowering computes with."""
    return {"illegal": lambda node: node.op in ops and node.inputs[0].fact.dtype in dtypes.FLOATS}


def loop(state, start, body, outputs, condition='""'):
    return f"""Loop(n, {condition}, {start}) <body = b (int64 i, bool go, {state})
        => (bool on, {outputs}) {{ on = Identity(go)   {body} }}>"""


def is_the_only_loop(node):
    """Like AS_GIVEN, for the rules that put a copy of a Loop beside it."""
    return node.op == "Loop" and sum(other.op == "Loop" for other in node.graph) == 1


def reading(op, dtype):
    return {"illegal": lambda node: node.op == op and node.inputs[0].fact.dtype == dtype}


def at_input(op):
    return {"illegal": lambda node: node.op == op and not node.inputs[0].producer}


def holding(op):
    return {"illegal": lambda node: node.op == "Loop" and any(n.op == op for n in node.walk())}


def unary(call, shape="n,4", dtype="float", result=None):
    rank = ",".join("?" * len(shape.split(",")))
    return f"({dtype}[{shape}] x) => ({result or dtype}[{rank}] y) {{ y = {call} }}"


def binary(call, dtype="float", result=None):
    return f"({dtype}[n] a, {dtype}[n] b) => ({result or dtype}[n] y) {{ y = {call}(a, b) }}"


EDGES = np.float32(
    [np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1.5, -0.5, -2.5, 0.49999997, 1, -1, 2, -3]
)
EDGE_PAIRS = [dict(zip("ab", np.reshape(np.meshgrid(EDGES, EDGES), (2, -1)), strict=True))]


def on_edges(body, result="float"):
    """Return the arguments of a case whose input `x` has NaN, infinities, zeros and ties."""
    return {"text": f"(float[n] x) => ({result}[n] y) {{ {body} }}", "feeds": [{"x": EDGES}]}
