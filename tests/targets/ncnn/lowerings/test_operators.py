import numpy as np
from cases import hit, miss
from helpers import graph
from transforms.lower.models import of_rank

from onnxfold._graph import dtypes


def has_rows(node):
    return node.op == "Sub" and node.inputs[1].fact.dims[0] > 1


def lacks_bias(node):
    return node.op == "LayerNormalization" and (not node.input(2))


def summed(kind):
    return of_rank("y = ReduceSum<keepdims = 0>(x, axes)", f"{kind}[2,3] x", 1, kind)


def also_an_index(size, index):
    return f"""(int64[{size}] i) => (float[{size}] y, float[3] z) {{
        y = Cast<to = 1>(i)  j = {index}  z = Gather(words, j) }}"""


ALSO_AN_INDEX_WEIGHTS = {
    name: np.int64(each)
    for name, each in {"flat": [-1], "from_zero": [0, 1, 2], "from_one": [1, 2, 3]}.items()
} | {"words": (9,)}


def also_an_index_feeds(size):
    return [{"i": np.int64(each[:size])} for each in ([-9, -1, 0], [5, 1, 6], [8, 8, 8])]


def is_unbounded(node):
    return node.op == "Gather" and node.inputs[1].producer is None


def recurrence(attributes, outputs="y", directions=1):
    """Return the arguments of a case with an RNN that only a Squeeze or a Transpose may read."""
    return {
        "text": graph("float[3,3,4] x", f"{outputs} = RNN<hidden_size = 2{attributes}>(x, w, r)"),
        "weights": {"w": (directions, 2, 4), "r": (directions, 2, 2)},
        "illegal": lambda node: (
            node.op == "RNN"
            and [user.op for user in node.output.users] not in (["Squeeze"], ["Transpose"])
        ),
    }


def multiplies_matrices(node):
    return node.op == "MatMul" and node.inputs[1].fact.rank == 2


def joins_integers(node):
    return node.op == "Concat" and node.output.fact.dtype != dtypes.FLOAT


# fmt: off
CASES = [
    hit("share-constant-across-batch", "equal rows",
        of_rank("y = Sub(x, k)", "float[2,3] x"), weights={"k": np.float32([1, 1])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the rows differ",
        of_rank("y = Sub(x, k)", "float[2,3] x"), weights={"k": np.float32([1, 2])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the constant broadcasts the data",
        of_rank("y = Sub(x, k)", "float[1,3] x"), weights={"k": np.float32([1, 1])[:, None]},
        illegal=has_rows),
    miss("share-constant-across-batch", "the rows differ in the sign of 0",
        graph("float[2,1] x", "y = Div(x, w)"), weights={"w": np.float32([[0], [-0.0]])},
        illegal=lambda node: node.op == "Div" and node.inputs[1].fact.size == 2),

    hit("recurrence-as-exported", "one direction", **recurrence("")),
    hit("recurrence-as-exported", "two directions",
        **recurrence(', direction = "bidirectional"', directions=2)),
    miss("recurrence-as-exported", "the batch comes first", **recurrence(", layout = 1"),
        runs=False),
    miss("recurrence-as-exported", "only the last state is given", **recurrence("", '"", y')),

    hit("multiply-in-a-batch-of-one", "two matrices",
        graph("float[2,3] x, float[3,4] z", "y = MatMul(x, z)"), illegal=multiplies_matrices),
    miss("multiply-in-a-batch-of-one", "an operand has a batch",
        graph("float[5,2,3] x, float[3,4] z", "y = MatMul(x, z)"), illegal=multiplies_matrices),
    miss("multiply-in-a-batch-of-one", "integers",
        graph("int32[2,3] x, int32[3,4] z", "y = MatMul(x, z)"), illegal=multiplies_matrices),

    hit("join-integers-as-floats", "positions and a constant",
        graph("float[2,3] x", "a = ArgMax(x)  y = Concat<axis = 0>(a, k)"),
        weights={"k": np.int64([[7, 0, -7]])}, illegal=joins_integers),
    miss("join-integers-as-floats", "a constant is too large",
        graph("float[2,3] x", "a = ArgMax(x)  y = Concat<axis = 0>(a, k)"),
        weights={"k": np.int64([[2**24 + 1, 0, 0]])}, illegal=joins_integers),
    miss("join-integers-as-floats", "booleans",
        graph("bool[2] x", "y = Concat<axis = 0>(x, x)"), illegal=joins_integers),

    hit("spell-out-zero-shift", "a normalisation gets its zeros",
        of_rank("y = LayerNormalization(x, scale)"), weights={"scale": (3,)}, illegal=lacks_bias),

    hit("cast-by-table", "the input is an index too",
        also_an_index(3, "Identity(i)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    hit("cast-by-table", "a view of the input is an index",
        also_an_index(3, "Reshape(i, flat)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    hit("cast-by-table", "one element plus a range from 0 is an index",
        also_an_index(1, "Add(i, from_zero)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(1)),
    miss("cast-by-table", "each element has its own offset",
        also_an_index(3, "Add(i, from_zero)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    miss("cast-by-table", "the offsets start at 1",
        also_an_index(1, "Add(i, from_one)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(1)),
    miss("cast-by-table", "a Mod bounds nothing",
        also_an_index(3, "Mod(i, from_one)"), weights=ALSO_AN_INDEX_WEIGHTS,
        feeds=also_an_index_feeds(3)),
    miss("cast-by-table", "a lookup in a branch bounds nothing",
        """(int64[3] i, bool c) => (float[3] y, float[3] z) { y = Cast<to = 1>(i) z = If(c)
            <then_branch = t() => (float[3] a) { a = Gather(words, i) }, else_branch = e()
            => (float[3] b) { b = Neg(y) }> }""", weights={"words": (9,)},
        feeds=[{"i": np.int64([99, -99, 0]), "c": np.array(False)}]),
    miss("cast-by-table", "the input is a float", graph("float16[2,4] x", "y = Cast<to = 1>(x)")),

    hit("bound-indices", "valid indices survive their bounds",
        "(int32[3] i) => (float[2,3] y) { y = Gather<axis = 1>(t, i) }", weights={"t": (2, 4)},
        illegal=is_unbounded, feeds=[{"i": np.int32([-4, 0, 3])}]),

    miss("bound-indices", "the table is computed",
        graph("float[4] x, int32[3] i", "y = Gather(x, i)"), illegal=is_unbounded,
        feeds=[{"x": np.float32([1, 2, 3, 4]), "i": np.int32([-4, 0, 3])}]),
    miss("bound-indices", "the indices are computed",
        graph("float[4] x", "i = ArgMax(x)  y = Gather(t, i)"), weights={"t": (4,)},
        illegal=lambda node: node.op == "Gather" and not node.inputs[1].made_by("Clip")),

    hit("cast-by-powers", "numbers up to 9",
        graph("float[N,9] x", "c = Clip(x, 0.0, 3.0) m = Mul(c, c) y = Cast<to = 7>(m)")),
    miss("cast-by-powers", "it may be negative",
        graph("float[9] x", "c = Clip(x, -3.0, 3.0) y = Cast<to = 7>(c)")),
    miss("cast-by-powers", "it has no bound",
        graph("float[9] x", "c = Abs(x) y = Cast<to = 7>(c)")),
    miss("cast-by-powers", "to booleans",
        graph("float[9] x", "c = Clip(x, 0.0, 3.0) y = Cast<to = 9>(c)")),

    miss("cast-by-powers", "another node reads it",
        graph("float[9] x", "c = Clip(x, 0.0, 3.0) i = Cast<to = 7>(c) y = Neg(i)")),
]
# fmt: on
