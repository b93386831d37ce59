import pytest
from helpers import parse
from verify.helpers import branching, on_size, verification, verifier_of

from onnxfold._runtime.worker import CAN_FORK
from onnxfold._verify.inputs.samples import EdgeCase
from onnxfold._verify.running import runnable

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="nothing runs in the background")

PLAIN = "(float[B,N] x) => (float[B,N] y) { y = Tanh(x) }"
MODELS = {
    "edge cases": PLAIN,
    "branches that are reached": on_size("Greater", 5) % "Neg",
    "a branch that is not": branching(
        "float[B,N] x",
        "m = ReduceSum<keepdims = 0>(x) k = Constant<value_float = 9e9>() c = Less(k, m)",
    )
    % "Neg",
    "no input runs": "(float[N] x) => (float[1] y) { i = Shape(x) y = Gather(x, i) }",
}


@pytest.mark.parametrize("name", MODELS)
def test_the_verdict_is_the_same_without_it(name, monkeypatch):
    ahead = verification(MODELS[name])
    monkeypatch.setattr("onnxfold._runtime.background.CAN_FORK", False)
    assert verification(MODELS[name]) == ahead


def test_the_original_is_not_run_again(monkeypatch):
    verifier = verifier_of(parse(PLAIN), EdgeCase)
    with verifier.running_ahead():
        monkeypatch.setattr(runnable, "IsolatedSession", None)
        assert len(verifier.reference.examples) == 3


def test_an_edge_case_that_is_given_up_lends_its_outputs_to_no_other():
    verifier = verifier_of(parse(PLAIN), EdgeCase)
    with verifier.running_ahead():
        verifier.edge_cases.remove(EdgeCase.EMPTY)
        ((kind, example),) = verifier.reference.edge_cases.items()
    assert kind == EdgeCase.NAN
    assert example.outputs[0].shape == example.feed["x"].shape
