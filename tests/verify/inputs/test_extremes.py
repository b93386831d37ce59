"""The extreme inputs that float16 is made safe for."""

import numpy as np
import pytest
from helpers import constants, model_of, random_feed
from transforms.precision.helpers import PIXELS, A, X, agreeing, energy, f32, stayed

from onnxfold._shapes import Propagator
from onnxfold._storage import StoredModel
from onnxfold._verify.inputs.extremes import Extremes


@pytest.mark.parametrize("kind", ["float", "uint8", "int32"])
def test_pixels_do_not_overflow(kind):
    images = (each for each in PIXELS.values() if kind != "uint8" or each.min() >= 0)
    dtype = f32 if kind == "float" else kind
    result = agreeing(energy(kind), *({"x": each.astype(dtype)} for each in images))
    assert constants(result.model)["w"].dtype == np.float16


@pytest.mark.parametrize("signs", [[1, 1], [-1, -1], [1, -1], [-1, 1]])
def test_flat_inputs_and_edges_add_up_where_noise_cancels(signs):
    weights = f32(np.broadcast_to(np.reshape(signs, (2, 1)), (2, 2048))).reshape(-1, 1) / 5
    body = "f = Flatten(x) m = MatMul(f, w) r = Abs(m) y = Tanh(r)"
    model = model_of("float[1,2,2048] x", body, w=weights)
    assert stayed(agreeing(model))["MatMul"] == "overflow"


def test_only_the_inputs_without_test_data_are_taken_for_pixels():
    body = "h = MatMul(x, a) p = Mul(h, h) q = Mul(u, u) y = Add(p, q)"
    model = model_of("float[4,32] x, float[4,32] u", body, a=A)
    result = agreeing(model, {"x": X, "u": np.full_like(X, 255)}, test_data={"x": X})
    (group,) = (each for each in result.report.float16.stayed if each.cause == "overflow")
    assert group.nodes == ("q", "y")


def test_a_scale_that_sets_a_size_is_not_taken_for_a_pixel():
    body = """a = Abs(s) b = Add(a, 1.0) c = Concat<axis=0>([1.0,1.0], b) r = Resize(x, , c)
        y = Conv(r, v)"""
    model = model_of("float[1,1,4,4] x, float[2] s", body, v=(1, 1, 1, 1))
    read = StoredModel(model).read()
    Propagator(read).infer_graph(read.graph)
    (loud, *_) = Extremes(read, [feed := random_feed(model, ())], ()).loud()
    assert (loud["x"] == 255).all()
    assert loud["s"] is feed["s"]
