import numpy as np
import pytest
from fit.stand_in import StandIn, fitted, op_is
from helpers import model_of

NOISY = model_of(
    "float[4,8] x, float s", "n = RandomNormalLike(x)  m = Mul(n, s)  t = Sin(x)  y = Add(t, m)"
)


@pytest.mark.parametrize(("scale", "verdict"), [(0, "differs"), (1, "runs")])
def test_a_random_model_is_compared_where_its_inputs_silence_the_noise(scale, verdict):
    data = {"x": np.ones((4, 8), np.float32), "s": np.array(scale, np.float32)}
    trial = fitted(NOISY, StandIn(miscomputes=op_is("Sin")), test_data=data).report.trial
    assert trial.verdict == verdict


def test_a_sequence_that_is_shorter_than_its_padding_is_tried():
    body = "y = GRU<hidden_size = 2>(x, w, r, , n)"
    fitted(
        model_of("float[6,1,4] x, int32[1] n", body, w=(1, 6, 4), r=(1, 6, 2)), runtime := StandIn()
    )
    assert {feed["n"].item() for feed in runtime.feeds} == {3, 6}


def test_a_dynamic_model_is_tried_at_two_sizes():
    fitted(model_of("float[N,3] x", "y = Sin(x)"), runtime := StandIn())
    assert len({feed["x"].shape for feed in runtime.feeds}) == 2


def test_a_near_tie_that_the_runtime_breaks_otherwise_is_no_fault():
    def rounding_otherwise(path, inputs):
        return StandIn()(path, {"x": inputs["x"] * np.float32([1 + 1e-6, 1, 1])})

    data = [{"x": np.float32([1, 1 + 2e-7, 0])}, {"x": np.float32([1, 2, 0])}]
    model = model_of("float[3] x", "y = ArgMax(x)")
    assert fitted(model, rounding_otherwise, test_data=data).report.trial.verdict == "agrees"
