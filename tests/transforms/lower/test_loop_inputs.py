import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import counting_loop, fed, is_the_only_loop, loop

STEP = "f = Cast<to = 1>(i)  next = Add(item, f) "
FOR = STEP + "on = Identity(go)"
WHILE = STEP + "on = Less(more, three)"


def lacks_it(node):
    return node.op == "Loop" and (not node.input(1))


def reads_counter(node):
    return node.op == "Loop" and node.attribute("body").inputs[0].users


X = "float[2,4] x"
SQUARING = ("float[2,4] s", "x", "next = Mul(s, s)", "float[2,4] next")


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
]
# fmt: on
