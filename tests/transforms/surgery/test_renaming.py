import numpy as np
import pytest
from helpers import assert_close, dims, model_of, ops, parse, random_feed, run, unverified
from transforms.surgery.models import BRANCHES, CACHES, CHAIN, edited, shapes_of

import onnxfold


def test_an_annotation_follows_a_renamed_input():
    model = parse(CHAIN)
    for name in ("x", "N"):
        model.graph.quantization_annotation.add(tensor_name=name)
    graph = onnxfold.simplify(model, rename={"x": "u", "N": "n"}, verify=False).model.graph
    assert [each.tensor_name for each in graph.quantization_annotation] == ["u", "N"]


def test_renaming_may_swap_and_take_an_inner_name():
    original, names = parse(CHAIN), {"x": "mask", "mask": "x", "y": "a", "N": "batch"}
    before = original.SerializeToString()
    model = onnxfold.simplify(original, rename=names, strict=True).model
    assert shapes_of(model.graph.output) == {"a": ["batch", 4], "z": ["batch", 4]}
    feed = random_feed(original, (3,))
    assert_close(run(original, **feed), run(model, x=feed["mask"], mask=feed["x"]))
    assert original.SerializeToString() == before


def test_pins_may_use_the_new_names():
    model = edited(CACHES, {"words": [None, 3]}, dims={"n": 2}, rename={"ids": "words", "B": "n"})
    assert shapes_of(model.graph.input)["words"] == [2, 3]


def test_a_renamed_input_is_found_inside_a_branch():
    model = edited(BRANCHES, rename={"x": "p"})
    assert run(model, p=np.float32([[1, -1]]), fast=np.array([False]))[0].tolist() == [[-1, 1]]


PAIR = model_of("float[N,4] x, float[M,4] w", "y = Neg(x) z = Abs(w)")


def test_a_pin_means_the_file_s_input_when_two_swap_names():
    inputs = unverified(PAIR, {"x": [2, 4]}, rename={"x": "w", "w": "x"}).model.graph.input
    assert {value.name: dims(value) for value in inputs} == {"w": [2, 4], "x": ["M", 4]}


@pytest.mark.parametrize(
    ("sizes", "names", "left"),
    [("N M", {"M": "N"}, ["Neg"]), ("N N", {"N": "M"}, ["Neg", "Shape", "Expand"])],
)
def test_only_one_name_for_two_says_that_dimensions_are_equal(sizes, names, left):
    inputs = "float[{}] x, float[{}] w".format(*sizes.split())
    model = model_of(inputs, "n = Neg(x) s = Shape(w) y = Expand(n, s)")
    assert ops(unverified(model, rename=names).model) == left


def test_renaming_a_dimension_leaves_the_caller_s_model_alone():
    model = parse(CHAIN)
    result = unverified(model, rename={"N": "n"}).model
    assert (dims(result.graph.input[0]), model) == (["n", 4], parse(CHAIN))
