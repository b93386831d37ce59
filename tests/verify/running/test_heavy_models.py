"""A heavy model is run in slices."""

import pytest
from helpers import parse
from verify.helpers import verdict

import onnxfold
from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel
from onnxfold._verify.running.heavy_models import slices_of

LAYERS = """(float[N,128] x) => (float[N,128] y, float[N,128] a, float[N,128] x) {
    t = Transpose(w)  a = MatMul(x, u)  n = RandomNormalLike(a)  b = Add(a, n)
    s = SequenceConstruct(b)  c = MatMul(b, v)  i = Constant<value_int = 0>()  d = SequenceAt(s, i)
    e = MatMul(c, t)  y = %s(e, d) }"""


def layers(op):
    return parse(LAYERS % op, u=(128, 128), v=(128, 128), w=(128, 128))


@pytest.fixture
def _small_slices(monkeypatch):
    monkeypatch.setattr("onnxfold._verify.running.heavy_models.WHOLE_BYTES", 0)
    monkeypatch.setattr("onnxfold._verify.running.heavy_models.SLICE_BYTES", 100_000)


@pytest.mark.usefixtures("_small_slices")
def test_slices_hold_few_weights_and_end_only_at_tensors():
    model = StoredModel(layers("Add")).read()
    Propagator(model).infer_graph(model.graph)
    assert [[node.op for node in part.model.graph][:3] for part in slices_of(model)] == [
        ["MatMul"],
        ["RandomNormalLike"],
        ["Add", "SequenceConstruct", "MatMul"],
        ["Transpose", "MatMul", "Add"],
    ]


@pytest.mark.usefixtures("_small_slices")
def test_a_model_in_slices_is_judged_like_a_whole_one():
    assert onnxfold.simplify(layers("Add")).report.verification.verdict == "verified"
    assert verdict(layers("Add"), layers("Mul")) == "differs"
