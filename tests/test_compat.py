"""`onnxfold.compat.simplify`, called as scripts call onnxsim's."""

import inspect
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from command_line import layer, too_large_to_run
from helpers import FIXTURES, assert_equivalent, dims, op_counts, ops, parse, random_feed

import onnxfold
from onnxfold.compat import simplify, slim


def test_the_positional_arguments_are_onnxsims():
    parameters = inspect.signature(simplify).parameters.values()
    assert [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == [
        *("model", "check_n", "perform_optimization", "skip_fuse_bn", "overwrite_input_shapes"),
        *("test_input_shapes", "skipped_optimizers", "skip_constant_folding"),
        *("skip_shape_inference", "input_data", "dynamic_input_shape", "custom_lib"),
        *("include_subgraph", "unused_output", "tensor_size_threshold", "mutable_initializer"),
    ]


def test_it_prints_nothing_and_leaves_the_model_alone(capfd):
    original = onnx.load(FIXTURES / "gru_spotter.onnx")
    before = original.SerializeToString()
    with warnings.catch_warnings(action="error"):
        model, ok = simplify(original, 3, overwrite_input_shapes={"audio": [5, 1, 20]})
    assert ok is True
    assert "Shape" not in ops(model)
    assert original.SerializeToString() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "batch"),
    [
        ({"overwrite_input_shapes": {"x": (4, 32)}}, 4),
        ({"overwrite_input_shapes": {None: np.array([4, 32])}}, 4),
        ({"overwrite_input_shapes": {"x": [0, 32]}}, "batch"),
        ({"input_shapes": {"": [4, -1]}}, 4),
        ({"input_shapes": {"x": [4, 32]}, "dynamic_input_shape": True}, "batch"),
        ({"test_input_shapes": {"x": [4, 32]}}, "batch"),
        ({"input_data": {"x": np.ones((4, 32), np.float32)}}, "batch"),
        ({"tensor_size_threshold": "1.5GB", "include_subgraph": True}, "batch"),
        ({"initializers_as_constants": True, "custom_rewriter": None}, "batch"),
    ],
)
@pytest.mark.filterwarnings("ignore:A . leaves a static size")
def test_which_arguments_pin(arguments, batch):
    model, ok = simplify(layer(), 1, **arguments)
    assert (ok, dims(model.graph.input[0])) == (True, [batch, 32])


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        ({}, 0),
        ({"skip_fuse_bn": True}, 53),
        ({"perform_optimization": False}, 53),
        ({"skipped_optimizers": ["fuse_bn_into_conv"]}, 53),
    ],
)
def test_batch_norm_can_be_spared(arguments, left):
    model, _ = simplify(str(FIXTURES / "resnet50.onnx"), **arguments)
    assert op_counts(model)["BatchNormalization"] == left


def test_folding_outputs_and_opset(tmp_path):
    text = "(float[2] x) => (float[2] y, float[2] z) { e = Exp(w) y = Add(x, e) z = Neg(x) }"
    original, path = parse(text, w=(2,)), tmp_path / "out.onnx"
    assert "Exp" in ops(simplify(original, skip_constant_folding=True)[0])
    simplify(original, unused_output=["z"], target_opset_version=18, output_path=str(path))
    assert (ops(onnx.load(path)), onnx.load(path).opset_import[0].version) == (["Add"], 18)


def test_ok_is_false_when_a_check_was_asked_for_and_not_made():
    model = too_large_to_run()
    with pytest.warns(UserWarning, match="Not verified"):
        assert (simplify(model)[1], simplify(model, check_n=1)[1]) == (True, False)


def test_the_warnings_of_a_run_reach_the_caller():
    text = """(float[N,M] x, bool c) => (float[?,?] y) {
        y = If(c) <then_branch = t () => (float[?,?] p) { p = MatMul(x, w) },
                   else_branch = e () => (float[?,?] q) { q = Neg(x) }> }"""
    model = parse(text, w=(5, 5))
    with pytest.warns(UserWarning, match="cannot run at these shapes") as heard:
        simplify(model, overwrite_input_shapes={"x": [2, 3]})
    assert heard[0].filename == __file__
    with pytest.warns(UserWarning, match="cannot run at these shapes"):
        slim(model, input_shapes=["x:2,3"])


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"skip_shape_inference": True}, "skip_shape_inference"),
        ({"skipped_optimizers": ["fuse_qkv"]}, "fuse_qkv"),
        ({"providers": ["CUDAExecutionProvider"]}, "providers"),
    ],
)
def test_what_has_no_meaning_is_warned_of(arguments, name):
    with pytest.warns(UserWarning, match=name):
        assert ops(simplify(layer(), **arguments)[0]) == ["MatMul"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"initializers_as_constants": False}, "initializers_as_constants"),
        ({"custom_rewriter": print}, "custom_rewriter"),
        ({"check": 3}, "'check'"),
        ({"target_opset_version": "newest"}, "number"),
        ({"overwrite_input_shapes": [4, 32]}, "mapping"),
        ({"overwrite_input_shapes": {"x": [4.5, 32]}}, "4.5"),
    ],
)
def test_what_cannot_be_honoured_is_refused(arguments, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        simplify(layer(), **arguments)


def test_threads_share_a_model():
    original = onnx.load(FIXTURES / "gru_spotter.onnx")

    def pinned(batch):
        return simplify(original, 1, overwrite_input_shapes={"audio": [-1, batch, 20]})

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(pinned, [1, 2, 3, 4] * 2))
    assert results == [pinned(batch) for batch in (1, 2, 3, 4)] * 2
    for model, ok in results:
        assert ok
        assert_equivalent(original, model, [random_feed(model, (5,))])


def test_slim_returns_the_model_or_writes_it(tmp_path):
    path = tmp_path / "out.onnx"
    assert slim(layer(), str(path), input_shapes=["x:4,32"], save_as_external_data=True) is None
    assert dims(onnx.load(path).graph.input[0]) == [4, 32]
    assert len(list(tmp_path.iterdir())) == 2
    model = slim(layer(), model_check=True, model_check_inputs=["x:3,32"], verbose=True)
    assert (ops(model), dims(model.graph.input[0])) == (["MatMul"], ["batch", 32])
    assert onnxfold.compat.__version__ == onnxfold.__version__


def test_slim_cuts_and_changes_types():
    model = parse("(float[2] x) => (float[2] y) { a = Relu(x) b = Exp(a) y = Neg(b) }")
    half = slim(model, inputs=["a:fp16"], outputs=["b:fp16"])
    assert ops(half) == ["Cast", "Exp", "Cast"]
    assert ops(slim(half, dtype="fp32")) == ["Exp"]
    with pytest.raises(onnxfold.OptionError, match="int8"):
        slim(model, dtype="int8")
