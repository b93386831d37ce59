from cases import hit, miss
from transforms.simplify.models import through

KEEPDIMS_BODY = "r = ReduceMax<axes = [1], keepdims = 0>(x) t = Unsqueeze(r, a)"


# fmt: off
CASES = [
    hit("drop-unit-reduction", "a mean over an axis of 1",
        through("t = ReduceMean<axes = [1]>(x)", "N,1"), left="Tanh"),
    miss("drop-unit-reduction", "the axis is dynamic",
        through("t = ReduceMean<axes = [0]>(x)", "N,1", "1,1")),
    miss("drop-unit-reduction", "a norm changes the sign",
        through("t = ReduceL2<axes = [1]>(x)", "N,1")),

    hit("toggle-keepdims", "an Unsqueeze restores the axis",
        through(KEEPDIMS_BODY, "N,4", "N,1", "int64[1] a = {1}"), left="ReduceMax Tanh"),
    miss("toggle-keepdims", "the Unsqueeze adds another axis",
        through(KEEPDIMS_BODY, "N,4", "1,N", "int64[1] a = {0}")),
]
# fmt: on
