from cases import hit, miss
from helpers import branches, constants, graph, simplified
from transforms.simplify.models import result_of

SPARE_PRODUCT = "(float[N,4] x) => (float[N,4] y%s) { y = Neg(x) d = MatMul(x, w) }"
X = "float[N,4] x"


# fmt: off
CASES = [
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
]
# fmt: on


def test_the_weights_of_dead_nodes_go_with_them():
    text = "(float[N,4] x) => (float[N,4] y%s) { y = Neg(x) d = MatMul(x, w) }"
    assert not constants(simplified(text % "", weights={"w": (4, 4)}))


def test_a_dead_chain_is_removed_without_counting_its_links_twice():
    body = "idle = If(c) " + branches("t = Neg(x) u = Abs(x)", "t = Exp(x)") + " y = Neg(x)"
    assert result_of("float x, bool c", body).report.rewrites == {"dead-code": 1}
