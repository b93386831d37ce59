import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import counting_loop, loop

STEP = "f = Cast<to = 1>(i)  next = Add(item, f) "
FOR = STEP + "on = Identity(go)"
WHILE = STEP + "on = Less(more, three)"

NESTED = """on = Less(more, three)  next = If(c) <then_branch = t () => (p) { p = Neg(s) },
    else_branch = e () => (q) { q = Abs(s) }>"""


def scan(attributes="", length=3, step="next = Add(s, row)"):
    return f"""(float[2] x, float[{length},2] rows, float[2,{length}] columns)
        => (float[2] y, float[?,?] all) {{
        y, all = Scan(x, rows, columns) <num_scan_inputs = 2, scan_input_axes = [0, -1]{attributes},
            body = b (float[2] s, float[2] row, float[2] column) => (float[2] next, float[2] item)
            {{ {step}  item = Mul(next, column) }}> }}"""


X = "float[2,4] x"


# fmt: off
CASES = [
    hit("write-out-loop", "a count", counting_loop(FOR), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "a count and no condition",
        counting_loop(FOR, 'three, ""'), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "a condition and no count",
        counting_loop(WHILE, '"", yes'), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "the condition ends it before the count",
        counting_loop(WHILE, "many, yes"), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "the count ends it before the condition",
        counting_loop(STEP + "on = Less(more, many)"), left={"Loop": 0, "Sin": 3}),
    hit("write-out-loop", "an If in the body",
        counting_loop(NESTED.replace("Less(more, three)", "Identity(go)")),
        left={"Loop": 0, "Sin": 3}),
    miss("write-out-loop", "the count is an input", counting_loop(FOR, "n, yes")),
    miss("write-out-loop", "the first condition is an input", counting_loop(WHILE, "three, c")),
    miss("write-out-loop", "the body stops a loop that has no condition",
        counting_loop(WHILE, 'three, ""').replace("Less(more, three)", "Less(more, one)")),
    miss("write-out-loop", "the body's condition is an input",
        counting_loop(STEP + "on = Identity(c)")),
    miss("write-out-loop", "an If in a while loop", counting_loop(NESTED, '"", yes')),
    miss("write-out-loop", "a random draw",
        counting_loop("""on = Identity(go) r = RandomUniformLike<high = 0.0>(s)
                next = Add(r, item)""")),
    miss("write-out-loop", "the loop never starts",
        graph("float[N] x",
            "z, y = " + loop("float[N] s", "x", "next = Mul(s, s) item = Neg(s)",
                "float[N] next, float[N] item", "never")),
        weights={"n": np.int64(3), "never": np.array(False)}, sizes=[(3, 2)]),

    hit("write-out-scan", "two scan inputs", scan(""), left={"Scan": 0}),
    hit("write-out-scan", "an input runs backwards",
        scan(", scan_input_directions = [1, 0]"), left={"Scan": 0}),
    hit("write-out-scan", "an output runs backwards along its last axis",
        scan(", scan_output_directions = [1], scan_output_axes = [-1]"), left={"Scan": 0}),
    miss("write-out-scan", "the length is dynamic", scan(length="N")),
    miss("write-out-scan", "a random draw", scan(step="next = RandomUniformLike<high = 0.0>(s)")),
    miss("write-out-scan", "opset 8 has a batch axis",
        graph("float[1,4] s, float[1,2,4] x",
            """y = Scan<num_scan_inputs = 1, body = b (float[4] a, float[4] e)
                => (float[4] t) { t = Add(a, e) }>("", s, x)"""), 8, runs=False),
    miss("write-out-scan", "a scan axis is out of range",
        graph(X,
            """y = Scan<num_scan_inputs = 1, scan_input_axes = [5], body = b (item)
                => (out) { out = Neg(item) }>(x)"""), runs=False),
]
# fmt: on


def test_unrolling_is_bounded(monkeypatch):
    monkeypatch.setattr("onnxfold._transforms.lower.unrolling.MAX_UNROLLED_NODES", 11)
    miss("write-out-scan", "too many nodes", scan()).check()
    miss("write-out-loop", "too many nodes by its count", counting_loop(FOR)).check()
    miss(
        "write-out-loop", "too many nodes by its condition", counting_loop(WHILE, '"", yes')
    ).check()
