import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import CONSTANTS, counting_loop, fed, is_the_only_loop, loop

STEP = "f = Cast<to = 1>(i)  next = Add(item, f) "
FOR = STEP + "on = Identity(go)"
WHILE = STEP + "on = Less(more, three)"


def lacks_it(node):
    return node.op == "Loop" and (not node.input(1))


def reads_counter(node):
    return node.op == "Loop" and node.attribute("body").inputs[0].users


X = "float[2,4] x"
SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")


def declared(inputs, body, outputs="float[?,?,?,?] y"):
    return f"({inputs}) => ({outputs}) {{ {body} }}"


def is_negative(node):
    return -1 in node.attribute("scan_input_axes", ()) + node.attribute("scan_output_axes", ())


SCAN_AXES = declared(
    "float[2] s, float[2,N] x",
    """t, y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [-1],
    body = b (float[2] a, float[2] e) => (float[2] o, float[2] p)
    { o = Add(a, e)  p = Relu(o) }>(s, x)""",
    "float[2] t, float[2,N] y",
)


def either(then, otherwise="q = Neg(x)", inputs="float[N,4] x", result="float[?,?]"):
    return f"""({inputs}, bool[1] c) => ({result} y) {CONSTANTS} {{
        y = If(c) <then_branch = t () => (p) {{ {then} }},
                   else_branch = e () => (q) {{ {otherwise} }}> }}"""


# fmt: off
CASES = [
    hit("spell-out-condition", "the body passes its condition on",
        counting_loop(FOR, 'n, ""'), illegal=lacks_it),
    miss("spell-out-condition", "the body computes its condition",
        counting_loop(WHILE, 'n, ""'), illegal=lacks_it),
    miss("spell-out-condition", "it has a condition",
        graph(f"{X}, int64 n, bool c", "y = " + loop(*SQUARING, "c")),
        feeds=fed(f"{X}, int64 n, bool c", n=2, c=False), illegal=is_the_only_loop),

    hit("carry-own-counter", "no count",
        counting_loop(WHILE, '"", c'), illegal=reads_counter, left={"Loop": 1}),
    hit("carry-own-counter", "the largest count",
        counting_loop(WHILE, "most, c"), weights={"most": np.array(2 ** 63 - 1)},
        illegal=reads_counter),
    miss("carry-own-counter", "a constant count",
        counting_loop(WHILE, "many, c"), illegal=reads_counter),
    miss("carry-own-counter", "a count that is an input",
        counting_loop(WHILE, "n, c"), illegal=reads_counter),

    hit("count-scan-axes-from-front", "negative axes", SCAN_AXES, illegal=is_negative),

    hit("give-scan-a-state", "no state",
        declared("float[N,2] x",
            """y = Scan<num_scan_inputs = 1, body = b (float[2] e) => (float[2] p) {
                p = Relu(e) }>(x)""", "float[N,2] y"),
        illegal=lambda n: n.op == "Scan" and len(n.inputs) == 1),
    miss("give-scan-a-state", "it has a state", SCAN_AXES),

    hit("run-both-light-branches", "elementwise ops", either("p = Exp(x)")),
    miss("run-both-light-branches", "a MatMul is heavy",
        either("p = MatMul(x, k)"), weights={"k": (4, 4)}),
]
# fmt: on
