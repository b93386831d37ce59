"""Dimensions of one name differ only where the graph allows it."""

from helpers import parse
from verify.helpers import verifier_of

from onnxfold._verify.inputs.samples import EdgeCase


def test_dimensions_that_the_graph_ties_together_stay_equal():
    text = """(float[B,S,4] source, float[B,S,4] target, float[B,S,1] mask) => (float[] y) {
        k = Transpose<perm = [0, 2, 1]>(source)  q = Mul(target, mask)  y = MatMul(q, k) }"""
    feed = verifier_of(parse(text), EdgeCase).reference.edge_cases[EdgeCase.UNEQUAL].feed
    assert [array.shape[:2] for array in feed.values()] == [(2, 5), (2, 10), (2, 10)]
    (feed, *_) = (
        t.feed
        for t in verifier_of(
            parse(text), test_input_shapes={"source": [1, 3, 4], "target": [1, 7, 4]}
        ).examples
    )
    assert feed["mask"].shape == (1, 7, 1)
