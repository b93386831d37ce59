import pytest
from helpers import model_of, ops, unverified

import onnxfold


@pytest.mark.parametrize("pins", [{"shapes": {"x": [2]}}, {"dims": {"N": 2}}])
def test_pins_that_contradict_the_graph_are_refused(pins):
    with pytest.raises(onnxfold.ShapeError, match=r"do not fit the model\. At Add 'y'"):
        unverified(model_of("float[N] x", "y = Add(x, w)", w=(3,)), **pins)


def test_a_model_that_contradicts_itself_gets_one_warning():
    model = model_of("float[2] x", "t = Identity(x) y = Add(t, w)", w=(3,))
    warnings = unverified(model).report.warnings
    assert len([each for each in warnings if "cannot run as it is declared" in each]) == 1


def test_dead_code_goes_in_the_first_round():
    assert ops(unverified(model_of("float[2] x", "t = Abs(x) y = Neg(x)")).model) == ["Neg"]
