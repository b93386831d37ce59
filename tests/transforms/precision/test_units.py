"""The ops and inputs that have no float16 form stay float32."""

import numpy as np
from helpers import constants, op_counts, parse
from transforms.precision.helpers import between_layers, causes, convert, f32, stayed


def test_scales_stay_float32_while_the_image_does_not():
    text = """(float[1,8,H,W] x) => (float[1,8,?,?] y) {
        h = Conv(x, k) g = Resize(h, , scales) y = Conv(g, k) }"""
    model = parse(text, k=(8, 8, 1, 1), scales=np.array([1, 1, 2, 2], f32))
    result = convert(model)
    assert op_counts(result.model)["Cast"] == 2
    assert constants(result.model)["scales"].dtype == np.float32


def test_an_op_without_float16_stays():
    body = 'g = ScatterElements<reduction="add">(h, i, u)'
    model = between_layers(body, i=np.zeros((1, 32), np.int64), u=(1, 32))
    assert stayed(convert(model)) == {"ScatterElements": "no-kernel"}


def test_an_op_that_names_its_own_type_stays():
    model = between_layers("e = EyeLike<dtype=1>(i) g = Mul(h, e)", ", int64[N,32] i")
    assert causes(model, i=np.ones((4, 32), np.int64))["EyeLike"] == "no-kernel"


def test_an_op_with_no_schema_stays():
    model = between_layers("g = com.microsoft.Gelu(h)")
    assert set(causes(model).values()) == {"no-kernel"}


def test_a_norm_whose_mean_is_read_stays():
    body = "n, m = LayerNormalization(h, c) g = Add(n, m)"
    assert causes(between_layers(body, c=(32,))) == {"LayerNormalization": "no-kernel"}


def test_a_scatter_that_only_overwrites_is_converted():
    model = between_layers("g = ScatterElements(h, i, u)", i=np.zeros((1, 32), np.int64), u=(1, 32))
    assert causes(model) == {}


def test_the_reduction_of_a_loss_is_no_obstacle():
    body = 'e = NegativeLogLikelihoodLoss<reduction="mean">(h, i) g = Add(h, e)'
    assert causes(between_layers(body, ", int64[N] i"), i=np.arange(4)) == {}
