"""Pools, Resizes, recurrences and products, in forms that more runtimes take."""

from unittest import mock

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from rule_checks import keeps, lowers


def by_reference():
    """For the forms that onnxruntime does not run."""
    return mock.patch("helpers.session", ReferenceEvaluator)


def image(call, x="float[N,2,7,6]", outputs="float[?,?,?,?] y"):
    return f"({x} x) => ({outputs}) {{ {call} }}"


def pool(op, attributes, **more):
    return image(f"y = {op}<kernel_shape = [2, 3], {attributes}>(x)", **more)


DILATED, PADS = "dilations = [2, 1], strides = [1, 2]", "pads = [1, 0, 0, 2]"


@pytest.mark.parametrize(
    "text",
    [
        pool("MaxPool", DILATED),
        pool("MaxPool", f"{DILATED}, {PADS}", x="float[1,2,H,W]"),
        pool("AveragePool", DILATED),
        pool("AveragePool", f"{PADS}, count_include_pad = 1"),
    ],
)
def test_a_pool_is_slices(text):
    lowers("pool-as-slices", text, 19)


@pytest.mark.parametrize(
    "text",
    [
        pool("AveragePool", PADS),
        pool("MaxPool", PADS, x="int8[1,2,7,6]", outputs="int8[?,?,?,?] y"),
        pool("MaxPool", f"{DILATED}, ceil_mode = 1"),
        pool("MaxPool", 'auto_pad = "SAME_UPPER"'),
        image("y = MaxPool<kernel_shape = [9, 8]>(x)", "float[1,1,9,9]"),
    ],
)
def test_a_pool_that_is_no_slices(text):
    keeps("pool-as-slices", text, 19)


def with_indices(attributes, read=True):
    outputs = "float[?,?,?,?] y" + ", int64[?,?,?,?] i" * read
    return pool("MaxPool", attributes, outputs=outputs).replace("y = ", "y, i = ")


def has_more_outputs(node):
    return node.op == "MaxPool" and len(node.outputs) > 1


def test_the_indices_of_a_pool():
    lowers("pool-indices-by-argmax", with_indices(DILATED))
    keeps("pool-indices-by-argmax", with_indices(PADS))
    keeps("pool-indices-by-argmax", with_indices("storage_order = 1"))
    keeps("pool-indices-by-argmax", pool("MaxPool", DILATED))
    keeps("pool-as-slices", with_indices(DILATED))
    lowers("drop-unused-outputs", with_indices(PADS, read=False), illegal=has_more_outputs)
    keeps("drop-unused-outputs", with_indices(PADS), illegal=has_more_outputs)


def test_unpooling():
    window = "kernel_shape = [3, 2], strides = [2, 2]"
    text = image(f"p, i = MaxPool<{window}>(x)  y = MaxUnpool<{window}>(p, i%s)")
    lowers("unpool-as-scatter", text % "")
    padded = (text % "").replace("strides", "pads = [1, 0, 0, 0], strides")
    keeps("unpool-as-scatter", padded.replace("[1, 0, 0, 0]", "[1, 0, 1, 0]"))
    keeps("unpool-as-scatter", text % ", k", weights={"k": np.array([2, 2, 8, 8])})


def test_a_pool_of_norms():
    assert "AveragePool" in lowers("norm-pool-by-average", pool("LpPool", f"p = 3, {PADS}"), 19)
    keeps("norm-pool-by-average", pool("LpPool", "strides = [2, 2], ceil_mode = 1"), 19)
    half = pool("LpPool", "p = 3", x="float16[1,2,7,6]", outputs="float16[?,?,?,?] y")
    keeps("norm-pool-by-average", half, 19)
    lowers("norm-pool-by-average", pool("LpPool", "dilations = [2, 1]"), 19)
    keeps("norm-pool-by-average", pool("LpPool", "dilations = [2, 1]"), 18)


def resize(attributes, *numbers, x="float[N,2,7,6]"):
    """Floats are scales, and integers sizes."""
    k = np.array(numbers, np.float32 if isinstance(numbers[-1], float) else np.int64)
    operands = "none, k" if k.dtype.kind == "f" else "none, none, k"
    text = image(f"y = Resize<{attributes}>(x, {operands})", x, f"{x.partition('[')[0]}[?,?,?,?] y")
    return {"text": text, "weights": {"k": k, "none": np.zeros(0, np.float32)}}


def is_unusual(node):
    return node.attribute("coordinate_transformation_mode", "half_pixel") != "half_pixel"


TENSORFLOW = 'coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "%s"'
SYMMETRIC = 'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"'


def test_other_names_of_half_pixel():
    old, new = ({"opset": opset, "illegal": is_unusual} for opset in (11, 19))
    lowers("resize-by-half-pixels", **resize(TENSORFLOW % "floor", 1, 1, 1.5, 0.5), **old)
    keeps("resize-by-half-pixels", **resize(TENSORFLOW % "ceil", 1, 1, 1.5, 0.5), **old)
    linear = TENSORFLOW % "floor" + ', mode = "linear"'
    keeps("resize-by-half-pixels", **resize(linear, 1, 1, 2, 2.0), **old)
    corners = SYMMETRIC.replace("half_pixel_symmetric", "align_corners")
    keeps("resize-by-half-pixels", **resize(corners, 1, 1, 2, 3.0), **new)
    keeps("resize-by-half-pixels", **resize(SYMMETRIC, 2, 2, 14, 12), **new)
    lowers("resize-by-half-pixels", **resize(SYMMETRIC, 1, 1, 2, 3.0), **new)
    keeps("resize-by-half-pixels", **resize(SYMMETRIC, 1, 1, 2, 1.3), **new)


def test_the_resized_axes_go_last():
    def is_early(node):
        return node.op == "Resize" and node.inputs[2].constant.array()[1] != 1

    left = lowers("resize-last-axes", **resize('mode = "linear"', 1, 2, 3, 1.0), illegal=is_early)
    assert left == ["Transpose", "Resize", "Transpose"]
    keeps("resize-last-axes", **resize('mode = "nearest"', 1, 2, 1, 3.0), illegal=is_early)


@pytest.mark.parametrize(
    "case",
    [
        resize('mode = "linear", antialias = 1', 1, 1, 0.5, 0.7),
        resize('mode = "cubic", antialias = 1', 1, 2, 3, 9, x="float[1,2,7,6]"),
        resize(SYMMETRIC, 1, 1, 1.2, 1.3),
        resize('mode = "nearest"', 1, 1, 2.5, 0.5, x="int32[N,2,7,6]"),
    ],
)
def test_a_resize_is_weighted_gathers(case):
    lowers("resize-by-measured-weights", **case, opset=19)


@pytest.mark.parametrize(
    "case",
    [
        resize(SYMMETRIC, 1, 1, 1.1, 1.3),
        resize("axes = [3, 2]", 2, 3.0),
        resize('keep_aspect_ratio_policy = "not_larger"', 2, 4, 14, 20, x="float[1,2,7,6]"),
        resize('mode = "linear"', 1, 1, 2, 2.0, x="int32[1,2,7,6]"),
        resize('mode = "linear"', 1, 1, 2, 2.0, x="float[1,2,H,6]"),
        resize('mode = "linear"', 1, 1, 1, 0.5, x="float[1,1,1,5000]"),
    ],
)
def test_a_resize_that_is_no_gathers(case):
    keeps("resize-by-measured-weights", **case, opset=19, skip=["resize-every-axis"])


def test_a_resize_that_crops_stays():
    case = resize('coordinate_transformation_mode = "tf_crop_and_resize"', 1, 2, 3, 1.0)
    case["text"] = case["text"].replace("none", "region")
    case["weights"]["region"] = np.float32([0, 0, 0.2, 0, 1, 1, 0.9, 1])
    keeps("resize-by-measured-weights", **case)
    keeps("resize-last-axes", **case, illegal=lambda node: node.inputs[:1] == node.graph.inputs)


def has_rank(rank, *ops):
    return lambda node: node.op in ops and len(node.inputs[0].fact.dims) == rank


def test_axes_of_size_one_are_added():
    text = "(float[N] x) => (float[N] y) { y = Softmax(x) }"
    assert "Softmax" in lowers("vector-as-row", text, illegal=has_rank(1, "Softmax"))
    keeps("vector-as-row", text.replace("N", "N,2"), illegal=has_rank(2, "Softmax"))
    text = "(float%s x) => (float%s y) { y = ReduceL2(x) }"
    lowers("reduce-scalar-as-vector", text % ("", ""), illegal=has_rank(0, "ReduceL2"))
    keeps("reduce-scalar-as-vector", text % ("[3]", "[1]"), illegal=has_rank(1, "ReduceL2"))
    text = "(float[4] x, float[N,4,3] w) => (float[N,3] y) { y = MatMul(x, w) }"
    lowers("multiply-vector-as-row", text, illegal=has_rank(1, "MatMul"))
    keeps("multiply-vector-as-row", text.replace("N,4,3", "4").replace("[N,3]", ""))
    keeps("multiply-vector-as-row", text.replace("[4]", "[1,4]").replace("N,3", "N,1,3"))


def test_the_channels_of_a_deconvolution_are_shown():
    def hides_them(node):
        return node.op == "ConvTranspose" and node.inputs[0].fact.dims[1] != 2

    text = image("y = ConvTranspose(x, w)", "float[1,C,4,4]")
    lowers("show-demanded-size", text, weights={"w": (2, 3, 1, 1)}, illegal=hides_them)


def test_strides_come_before_dilations():
    def has_both(node):
        return node.attribute("strides") and node.attribute("dilations")

    text = image("y = ConvTranspose<strides = [2, 3], dilations = [2, 1], group = 2, %s>(x, w, b)")
    options = {"weights": {"w": (2, 2, 3, 3), "b": (4,)}, "illegal": has_both}
    lowers("stride-before-dilation", text % f"{PADS}, output_padding = [1, 2]", **options)
    keeps("stride-before-dilation", text % 'auto_pad = "SAME_UPPER"', **options)
    keeps("stride-before-dilation", text % "output_shape = [15, 17]", **options)


def test_a_product_of_integers():
    text = "({0}[N,2,3] x, {0}[{1}] w) => ({0}[{2}] y) {{ y = MatMul(x, w) }}".format
    assert "MatMul" not in lowers("integer-product-as-sum", text("int32", "3,4", "N,2,4"))
    keeps("integer-product-as-sum", text("int32", "3", "N,2"))
    keeps("integer-product-as-sum", text("float", "3,4", "N,2,4"))


def fourier(attributes, parts, length=""):
    return image(f"y = DFT<{attributes}>(x{length})", f"float[N,6,4,{parts}]")


@pytest.mark.parametrize(
    "text",
    [
        fourier("onesided = 1", 1),
        fourier("axis = 2, inverse = 1", 2),
        fourier("axis = 1", 2, ", k"),
    ],
)
def test_a_fourier_transform(text):
    lowers("fourier-as-matmul", text, weights={"k": np.array(8)})


def test_a_fourier_transform_of_part_of_the_signal():
    keeps("fourier-as-matmul", fourier("axis = 1", 2, ", k"), weights={"k": np.array(4)})


def test_rows_are_scattered_as_elements():
    text = """(float[2,3] x, int64[N,%d] i, float[N%s] u) => (float[2,3] y) {
        y = ScatterND<reduction = "add">(x, i, u) }"""
    lowers("scatter-rows-as-elements", text % (1, ",3"))
    keeps("scatter-rows-as-elements", text % (2, ""))


def recurrence(attributes, directions=1, state="[%d,2,4]", op="GRU"):
    gates = 3 if op == "GRU" else 1
    text = f"""(float[2,2,3] x, float{state % directions} h)
        => (float[?,?,?,?] y, float[?,?,?] z) {{ y, z = {op}<{attributes}>(x, w, r, "", "", h) }}"""
    weights = {"w": (directions, 4 * gates, 3), "r": (directions, 4 * gates, 4)}
    return {"text": text, "weights": weights}


def test_the_time_axis_goes_first():
    case = recurrence("hidden_size = 4, layout = 1", state="[2,%d,4]")
    case["text"] = case["text"].replace(', "", "", h', "")
    with by_reference():
        lowers("time-axis-first", **case, illegal=lambda node: node.attribute("layout"))
    keeps("time-axis-first", **recurrence("hidden_size = 4"))


def test_the_hidden_size_is_spelled_out():
    def lacks_it(node):
        return node.op == "GRU" and "hidden_size" not in node.attributes

    with by_reference():
        lowers("spell-out-hidden-size", **recurrence("layout = 0"), illegal=lacks_it)


def test_directions_with_their_own_activations_are_split():
    def both_ways(last, more=""):
        attributes = (
            f'hidden_size = 4, direction = "bidirectional", activations = ["Tanh", "{last}"]'
        )
        case = recurrence(attributes + more, 2, op="RNN")
        return case | {"illegal": lambda node: node.attribute("direction") == "bidirectional"}

    assert lowers("split-directions", **both_ways("Relu")).count("RNN") == 2
    keeps("split-directions", **both_ways("Tanh"))
    more = ", activation_alpha = [0.5, 0.5], activation_beta = [0.0, 0.0]"
    keeps("split-directions", **both_ways("LeakyRelu", more))
