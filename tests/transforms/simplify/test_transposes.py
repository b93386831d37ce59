import numpy as np
from cases import hit, miss
from helpers import graph, ops, simplified

SWAP = "Transpose<perm = [1,0]>"

TWO_TRANSPOSES = """(float[3,3,3] x) => (float[3,3,3] y) {
    t = Transpose<perm = [1, 2, 0]>(x)   %s   y = Transpose<perm = [0, 2, 1]>(u) }"""

TRANSPOSE_BETWEEN_VIEWS = """(float[2,3,4,6] x) => (float[2,3,6,4] y)
    <int64[4] back = {2, 3, 6, 4}> {
    r = Reshape(x, s)   t = Transpose<perm = [0, 2, 1]>(r)   y = Reshape(t, back) }"""

AROUND_A_VIEW = """(float[2,6,4] x) => (float[A,B,C,D] y) {
    t = Transpose<perm = [0, 2, 1]>(x)   r = Reshape(t, s)
    y = Transpose<perm = [0, 3, 1, 2]>(r) }"""

FIVE_AXES = """(float[2,3,4,5,6] x) => (float[2,5,6,3,4] y) {
    a = Reshape(x, s)   t = Transpose<perm = [0,2,1]>(a)   y = Reshape(t, u) }"""

FIVE_AXES_WEIGHTS = {"s": np.array([2, 12, 30]), "u": np.array([2, 5, 6, 3, 4])}


# fmt: off
CASES = [
    hit("merge-transposes", "two Transposes in a row",
        TWO_TRANSPOSES % "u = Identity(t)", left="Transpose"),
    miss("merge-transposes", "the ranks differ",
        graph("float[2,3] x", f"t = {SWAP}(x) y = Transpose<perm = [2,0,1]>(t)"), runs=False),
    miss("merge-transposes", "a Softmax is in between", TWO_TRANSPOSES % "u = Softmax(t)"),

    hit("transpose-between-views", "the views keep whole axes",
        TRANSPOSE_BETWEEN_VIEWS, weights={"s": np.array([6, 4, 6])}, left="Transpose"),
    miss("transpose-between-views", "a view cuts across axes",
        TRANSPOSE_BETWEEN_VIEWS, weights={"s": np.array([4, 4, 9])}),
    miss("transpose-between-views", "a scalar",
        graph("float[1,1] x", "a = Squeeze(x) t = Transpose(a) y = Reshape(t, [1])"),
        skip=["drop-idle-transpose", "merge-views", "drop-same-shape"]),
    miss("transpose-between-views", "the data is empty",
        graph("float[2,3,4] x",
            f"""e = Slice(x, [0], [0], [1]) a = Flatten<axis = 2>(e) t = {SWAP}(a)
                y = Unsqueeze(t, [0])"""), skip=["fold-shapes", "merge-views"]),
    miss("transpose-between-views", "the first view drops a dynamic axis",
        graph("float[2,3,N] x", f"r = Reshape(x, [2,3]) t = {SWAP}(r) y = Reshape(t, [2,3])"),
        sizes=[(1,)]),

    hit("transposes-around-view", "the view parts one axis",
        AROUND_A_VIEW, weights={"s": np.array([2, 4, 2, 3])}, left="Reshape Transpose"),
    miss("transposes-around-view", "the view cuts across axes",
        AROUND_A_VIEW, weights={"s": np.array([2, 3, 4, 2])}),

    hit("raise-transpose-rank", "five axes",
        FIVE_AXES, weights=FIVE_AXES_WEIGHTS, left="Transpose"),
    miss("raise-transpose-rank", "a view cuts across axes",
        FIVE_AXES, weights=FIVE_AXES_WEIGHTS | {"s": np.array([2, 30, 12])}),
    hit("keep-batch-axis-first", "the keys of an attention",
        graph("float[1,3,8] x", "r = Reshape(x, [3,1,2,4]) y = Transpose<perm = [1,2,3,0]>(r)"),
        left="Reshape Transpose"),
    miss("keep-batch-axis-first", "it is first already",
         graph("float[1,3,8] x", "r = Reshape(x, [1,3,2,4]) y = Transpose<perm = [0,2,3,1]>(r)")),
    miss("keep-batch-axis-first", "a longer axis comes first",
         graph("float[1,3,8] x", "r = Reshape(x, [3,1,2,4]) y = Transpose<perm = [2,1,3,0]>(r)")),
    miss("keep-batch-axis-first", "the data has no batch of one",
         graph("float[3,8] x", "r = Reshape(x, [3,1,2,4]) y = Transpose<perm = [1,2,3,0]>(r)")),
]
# fmt: on


def test_a_transpose_gets_a_rank_above_4_only_on_request():
    text = """(float[2,3,4,5,6] x) => (float[2,5,6,3,4] y) {
        a = Reshape(x, s)   t = Transpose<perm = [0,2,1]>(a)   y = Reshape(t, u) }"""
    weights = {"s": np.array([2, 12, 30]), "u": np.array([2, 5, 6, 3, 4])}
    assert ops(simplified(text, weights=weights)) == ["Reshape", "Transpose", "Reshape"]
