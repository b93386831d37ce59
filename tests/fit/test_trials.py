import pytest
from fit.stand_in import StandIn, fitted
from helpers import model_of

OF_DATA = "q = QuantizeLinear(x, 0.1)  y = DequantizeLinear(q, 0.1)"
OF_A_WEIGHT = "q = QuantizeLinear(w, 0.1)  d = DequantizeLinear(q, 0.1)  y = Add(x, d)"


def off_by_a_level(path, inputs):
    outputs = StandIn()(path, inputs)
    outputs["y"].flat[0] += 0.1
    return outputs


@pytest.mark.parametrize(
    "lower", [[], ["DequantizeLinear"], ["DequantizeLinear", "QuantizeLinear"]]
)
def test_quantised_data_may_be_off_by_a_level_however_it_is_written(lower):
    trial = fitted(model_of("float[8,32] x", OF_DATA), off_by_a_level, lower=lower).report.trial
    assert (trial.verdict, trial.runs) == ("agrees", 1)


def test_a_quantised_weight_excuses_nothing():
    model = model_of("float[8,32] x", OF_A_WEIGHT, w=(32,))
    assert fitted(model, off_by_a_level).report.trial.verdict == "differs"
