"""Fusions that float16 is too coarse for."""

import numpy as np
import pytest
from rule_checks import fires, spares

SIGNATURE = "(float16[1,1,N] x) => (float16[1,1,N] y)"


def case(centre, **numbers):
    weights = {name: np.float16([number]) for name, number in numbers.items()}
    feed = {"x": np.float16(centre + np.array([[[-0.5, 0, 0.25, 0.75]]]))}
    return {"weights": weights | {"w": np.ones((1, 1, 1), np.float16)}, "feeds": [feed]}


@pytest.mark.parametrize(("mean", "check"), [(2, fires), (200, spares)])
def test_a_mean_far_beyond_the_spread_stays_out_of_the_bias(mean, check):
    text = SIGNATURE + "{ c = Conv(x, w)  y = BatchNormalization(c, gain, bias, mean, variance) }"
    check("fuse-batch-norm", text, **case(mean, gain=1, bias=0, mean=mean, variance=0.7))


@pytest.mark.parametrize(("mean", "check"), [(2, fires), (200, spares)])
@pytest.mark.parametrize("op", ["Mul", "Add"])
def test_a_bias_that_cancels_is_not_rounded_again(op, mean, check):
    text = SIGNATURE + f"{{ c = Conv(x, w, b)  y = {op}(c, k) }}"
    check("fuse-scale-and-shift", text, **case(mean, b=-mean, k=1.195))


def test_a_vector_has_no_channels_to_scale():
    text = "(float[N] x) => (float[N] y) { b = BatchNormalization(x, k, k, k, k)  y = Mul(b, k) }"
    spares("fuse-scale-and-shift", text, weights={"k": (1,)})
