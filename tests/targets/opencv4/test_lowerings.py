import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import at_input, of_rank

from onnxfold._graph import operand_ints


def adds_several(node):
    return node.op == "Unsqueeze" and len(operand_ints(node, "axes")) > 1


def broadcasts(node):
    return node.op == "MatMul" and node.inputs[1].fact.rank == 3


def lacks_state(node):
    return node.op == "GRU" and (not node.input(5))


def casts_input(node):
    return node.op == "Cast" and (not node.inputs[0].producer)


def joins_input(node):
    return node.op == "Concat" and (not node.inputs[0].producer)


X = "float[2,4] x"
TOKENS = "float[1,2,4] x"
UNTYPED = "v = vendor.Op(x) u = Reshape(v, [1,2,4])"
GRU = {"w": (2, 6, 4), "r": (2, 6, 2)}
SIDES = 'hidden_size = 2, direction = "bidirectional"'

# fmt: off
CASES = [
    hit("unsqueeze-one-by-one", "known sizes",
        of_rank("y = Unsqueeze(x, axes)", "float[2,3] x", 4), weights={"axes": np.int64([-1, 0])},
        illegal=adds_several, left={"Reshape": 1}),
    hit("unsqueeze-one-by-one", "a dynamic size",
        of_rank("y = Unsqueeze(x, axes)", "float[n,3] x", 4), weights={"axes": np.int64([-1, 0])},
        illegal=adds_several, left={"Unsqueeze": 2}),

    hit("repeat-constant-matrices", "a batch of matrices",
        of_rank("y = MatMul(x, k)", "float[3,1,2,4] x", 4), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "a vector",
        of_rank("y = MatMul(x, k)", "float[4] x", 2), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "the copies would be too large",
        of_rank("y = MatMul(x, k)", "float[99999,1,1,4] x", 4), weights={"k": (2, 4, 2)},
        illegal=broadcasts, sizes=[[1]]),
    miss("repeat-constant-matrices", "a weight that is a vector",
        graph("float[4,4,4,4] x", "y = MatMul(x, w)"), weights={"w": (4,)}),

    hit("spell-out-zero-state", "a gru gets its zeros",
        of_rank("y = GRU<hidden_size = 2>(x, w, r)", "float[4,3,2] x", 4),
        weights={"w": (1, 6, 2), "r": (1, 6, 2)}, illegal=lacks_state),
    miss("spell-out-zero-state", "the type is unknown",
        graph(X, f"{UNTYPED} y = GRU<{SIDES}>(u, w, r)"), weights=GRU,
        illegal=lambda node: not node.input(5), runs=False),
    miss("spell-out-zero-state", "layout = 1",
        graph(TOKENS, f"y = GRU<{SIDES}, layout = 1>(x, w, r)"), weights=GRU,
        illegal=lambda node: not node.input(5), runs=False),

    hit("truncate-before-cast", "to int64",
        of_rank("y = Cast<to = 7>(x)", kind="int64"), illegal=casts_input),
    miss("truncate-before-cast", "to bool",
        of_rank("y = Cast<to = 9>(x)", kind="bool"), illegal=casts_input),
    miss("truncate-before-cast", "to string", graph(X, "y = Cast<to = 8>(x)"), **at_input("Cast")),
    miss("truncate-before-cast", "to bfloat16",
        graph(X, "h = Cast<to = 16>(x) y = Cast<to = 1>(h)"), **at_input("Cast"), runs=False),

    hit("copy-joined-inputs", "an input is copied before it is joined",
        of_rank("y = Concat<axis = 0>(x, k)"), weights={"k": (1, 3)}, illegal=joins_input,
        left={"Mul": 1}),
]
# fmt: on
