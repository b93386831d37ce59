import numpy as np
import pytest
from cases import hit, miss
from helpers import branches, constants, graph, simplified
from transforms.simplify.models import left_of, result_of

TWO_LEAKY_RELUS = """(float[N] x) => (float[N] y) {
    a = LeakyRelu(x)   b = LeakyRelu<alpha = %s>(x)   y = Mul(a, b) }"""

TWO_WEIGHTS = "(float[N,40] x) => (float[N,40] y) { t = MatMul(x, a) s = Sin(t) y = MatMul(s, b) }"
X = "float[N,4] x"
WIDE = np.ones((80, 80), np.float32)
NO_CHAINS = {"skip": ["shape-chains"]}
EYE = np.eye(40, dtype=np.float32)
NEARLY_EYE = EYE.copy()
NEARLY_EYE[9, 30] = 1


SPARE_PRODUCT = "(float[N,4] x) => (float[N,4] y%s) { y = Neg(x) d = MatMul(x, w) }"


# fmt: off
CASES = [
    hit("duplicate-nodes", "a default that is written out",
        TWO_LEAKY_RELUS % 0.01, left="LeakyRelu Mul"),
    hit("duplicate-nodes", "commutative operands",
        graph(X, "w = Exp(x) a = Add(x, w) b = Add(w, x) y = Sub(a, b)"), left="Exp Add Sub"),
    hit("duplicate-nodes", "a default axis that is written out",
        graph(X, "a = Softmax<axis = -1>(x) b = Softmax(x) y = Sub(a, b)"), left="Softmax Sub"),
    hit("duplicate-nodes", "an absent input",
        graph(X + ", float h", 'a = Clip(x, "", h) b = Clip(x, "", h) y = Sub(a, b)'),
        left="Clip Sub"),
    hit("duplicate-nodes", "equal tensor attributes",
        graph(X,
            """s = Shape(x) a = ConstantOfShape<value = float[1] {2}>(s)
                b = ConstantOfShape<value = float[1] {2}>(s) y = Concat<axis = 0>(a, b)"""),
        left="Shape ConstantOfShape Concat"),
    miss("duplicate-nodes", "an attribute differs", TWO_LEAKY_RELUS % 0.02),
    miss("duplicate-nodes", "a twin with more outputs is no duplicate",
        """(float[1,1,4] x) => (float[1,1,3] y, int64[1,1,3] i) {
            a = MaxPool<kernel_shape = [2]>(x) b, i = MaxPool<kernel_shape = [2]>(x)
            y = Add(a, b) }"""),
    miss("duplicate-nodes", "the branches differ",
        graph(X + ", bool c",
            "y = If(c) " + branches("t = Neg(x)", "t = Exp(x)") + " z = If(c) "
            + branches("t = Abs(x)", "t = Sin(x)"))),
    miss("duplicate-nodes", "a difference is not commutative",
        graph(X, "w = Exp(x) y = Sub(x, w) z = Sub(w, x)")),
    miss("duplicate-nodes", "the axes differ",
        graph(X, "y = Softmax<axis = 0>(x) z = Softmax<axis = 1>(x)")),
    miss("duplicate-nodes", "equal sizes of which one is kept",
        graph(X, "s = Shape(x) a, y = Split(s) z = Shape<end = 1>(x)"),
        skip=["shape-chains", "fold-shapes"], keep=["z"]),
    miss("duplicate-nodes", "two outputs need two nodes",
        graph("float[2] x", "y = Identity(x) z = Identity(x)")),
    miss("duplicate-nodes", "only the unread parts are equal",
        graph("float[N,M] x",
            "s = Shape(x) t = Mul(s, [1,2]) a, y = Split(s) b, z = Split(t)"), **NO_CHAINS),
    miss("duplicate-nodes", "equal sizes in two branches",
        graph(X + ", bool c", "y = If(c) " + branches("t = Shape(x)", "t = Shape(x)")),
        **NO_CHAINS),

    hit("duplicate-weights", "equal weights",
        TWO_WEIGHTS,
        weights={"a": EYE, "b": EYE},
        left={"MatMul": 2}),
    miss("duplicate-weights", "one element differs",
        TWO_WEIGHTS,
        weights={"a": EYE,
            "b": NEARLY_EYE}),
    miss("duplicate-weights", "it is skipped",
        graph("float[80] x", "y = MatMul(x, v) z = MatMul(w, x)"), weights={"v": WIDE, "w": WIDE},
        skip=["duplicate-weights"]),

    hit("dead-code", "a node reaches no output",
        SPARE_PRODUCT % "", weights={"w": (4, 4)}, left="Neg"),
    hit("dead-code", "an unread If",
        graph(X + ", bool c",
            "idle = If(c) " + branches("t = Neg(x) u = Abs(x)", "t = Exp(x)") + " y = Neg(x)"),
        left="Neg"),
    miss("dead-code", "the node is an output",
        SPARE_PRODUCT % ", float[N,4] d", weights={"w": (4, 4)}),
    miss("dead-code", "the node is kept", graph(X, "idle = Exp(x) y = Neg(x)"), keep=["idle"]),
    miss("dead-code", "the node is read", graph(X, "e = Exp(x) y = Neg(e)")),
    hit("duplicate-nodes", "one view in two spellings",
        graph("float[3] x", "a = Unsqueeze(x, [0]) b = Reshape(x, [1,3]) y = Pow(a, b)"),
        left="Unsqueeze Pow"),
]
# fmt: on


def test_live_nodes_of_one_shape_are_neither_dead_nor_duplicates():
    assert not result_of("float[2] x", "y = Neg(x) z = Exp(x)").report.rewrites


def test_equal_weights_are_stored_once():
    weights = dict.fromkeys("vw", np.arange(4000, dtype=np.float32))
    result = result_of("float x", "y = Add(x, v) z = Mul(x, w)", weights=weights)
    assert len(constants(result.model)) == result.report.rewrites["duplicate-weights"] == 1


def test_weights_that_differ_in_one_element_tell_nodes_apart():
    weights = {name: np.full(50000, 2, np.float32) for name in "vw"}
    weights["w"][17321] = 3
    assert left_of("float x", "y = Add(x, v) z = Add(x, w)", weights=weights) == "Add Add"


def test_a_constant_that_has_no_twin_is_folded():
    assert left_of("float[2] x", "e = Exp(w) y = Add(x, e)", weights={"w": (2,)}) == "Add"


def test_the_weights_of_dead_nodes_go_with_them():
    text = "(float[N,4] x) => (float[N,4] y%s) { y = Neg(x) d = MatMul(x, w) }"
    assert not constants(simplified(text % "", weights={"w": (4, 4)}))


def test_a_dead_chain_is_removed_without_counting_its_links_twice():
    body = "idle = If(c) " + branches("t = Neg(x) u = Abs(x)", "t = Exp(x)") + " y = Neg(x)"
    assert result_of("float x, bool c", body).report.rewrites == {"dead-code": 1}


@pytest.mark.parametrize(("skip", "stored"), [([], 1), (["duplicate-weights"], 2)])
def test_small_constants_are_shared_without_a_step_in_the_report(skip, stored):
    result = result_of("float x", "y = Add(x, 2.0) z = Mul(x, 2.0)", skip=skip)
    assert (len(constants(result.model)), result.report.rewrites) == (stored, {})
