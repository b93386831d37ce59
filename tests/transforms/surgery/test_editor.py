"""What holds for every edit that users ask for."""

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, write
from helpers import parse
from transforms.surgery.models import BRANCHES, CHAIN, shapes_of

import onnxfold


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CHAIN, {"inputs": "absent"}, "no value 'absent'"),
        (CHAIN, {"inputs": ["a", "b"]}, "No output depends on 'a'"),
        (CHAIN.replace("N,", "1,"), {"inputs": "a", "input_shapes": {"x": [3, 4]}}, "over the cut"),
        (CHAIN.replace("Relu", "vendor.Op"), {"inputs": "a"}, "type of 'a' is unknown"),
        (CHAIN.replace("Relu", "Squeeze"), {"inputs": "a"}, "rank of 'a'.*--input-shape"),
        (CHAIN, {"rename": {"a": "b"}}, "no input, output or dimension 'a'"),
        (CHAIN, {"rename": {"y": "x"}}, "would be named 'x'"),
        (CHAIN, {"rename": {"y": ""}}, "no name"),
    ],
)
def test_an_edit_that_cannot_be_right_is_refused(text, options, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(parse(text), **options)


@pytest.mark.parametrize("flag", ["--input-value", "--rename"])
def test_malformed_assignments_are_refused(flag, tmp_path):
    path = write(tmp_path / "m.onnx", parse(CHAIN))
    assert_refused(command(path, flag, "x"), "two sides")
    assert_refused(command(path, flag, "x=1,x=2"), "twice")


@pytest.mark.parametrize(
    ("text", "settings", "inputs", "outputs"),
    [
        (BRANCHES, "input-values = { fast = true }\ninput-shapes = 'fast:1'", {"x": ["N", 2]}, "y"),
        (BRANCHES, "input-values = 'f*=fast.npy'", {"x": ["N", 2]}, "y"),
        (CHAIN, "inputs = 'b'\noutputs = 'z'\ninput-shapes = 'x:2,4'", {"b": [2, 4]}, "z"),
        (
            CHAIN,
            "rename = { x = 'u', y = 'v', N = 'n' }\nunused-outputs = 'z'\ninput-shapes = 'x:2,4'",
            {"u": [2, 4], "mask": [2, 4]},
            "v",
        ),
        (CHAIN, "rename = ['z=v', 'N=n']\noutputs = 'z'", {"x": ["n", 4]}, "v"),
        (CHAIN.replace("N,", "1,"), "input-shapes = '*:n,4'\noutputs = 'z'", {"x": ["n", 4]}, "z"),
        (BRANCHES, "strip-metadata = true", {"x": ["N", 2], "fast": [1]}, "y"),
    ],
)
def test_the_hook_makes_an_edit_once(text, settings, inputs, outputs, tmp_path):
    model = parse(text)
    model.graph.node[0].doc_string = "a note"
    path = write(tmp_path / "m.onnx", model)
    np.save(tmp_path / "fast.npy", [True])
    (tmp_path / "onnxfold.toml").write_text(settings)
    assert [command("hook", path).code for _ in range(2)] == [1, 0]
    graph = onnx.load(path).graph
    assert (shapes_of(graph.input), list(shapes_of(graph.output))) == (inputs, [outputs])


def test_the_hook_refuses_a_swap_and_doubts_a_near_miss(tmp_path):
    path, settings = write(tmp_path / "m.onnx", parse(BRANCHES)), tmp_path / "onnxfold.toml"
    settings.write_text("rename = { x = 'y', y = 'x' }")
    assert_refused(command("hook", path), "each run")
    settings.write_text("input-values.fastt = true")
    assert "write 'fast'" in command("hook", path).err


def test_a_name_is_followed_even_where_numbers_need_no_proof():
    model = parse("(float[1,4] x) => (float[1,2,2] y) { y = Reshape(x, [1,2,2]) }")
    result = onnxfold.simplify(model, {"x": ["n", 4]}, skip="follow-batch", verify=False)
    assert shapes_of(result.model.graph.output) == {"y": ["n", 2, 2]}


def test_an_input_without_the_batch_is_mentioned():
    model = parse("(float[1,4] x, float[1,4] w) => (float[1,4] y) { y = Add(x, w) }")
    (warning,) = onnxfold.simplify(model, {"x": ["n", 4]}, verify=False).report.warnings
    assert "All rows of the batch share 'w'" in warning
