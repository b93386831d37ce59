"""Command lines as people have them in scripts for other tools."""

import shlex

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, input_shapes, write
from helpers import FIXTURES, op_counts, ops, parse

from onnxfold._base.shape_text import parse_shapes
from onnxfold._cli.spellings import respell


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("one.onnx")
    write("two.onnx", pair("a", "b"))


def pair(first, second):
    model = parse("(float[n,m] a, float[k] b) => (float[n,m] y, float[k] z) {y=Abs(a) z=Neg(b)}")
    for value, node, name in zip(model.graph.input, model.graph.node, (first, second), strict=True):
        value.name = node.input[0] = name
    return model


def typed(line):
    return command(*shlex.split(line))


@pytest.mark.parametrize(
    "line",
    [
        "two.onnx out.onnx --input-shape a:1,3 --input-shape b:2",
        "two.onnx out.onnx 3 --overwrite-input-shape a:1,3 b:2",
        "two.onnx out.onnx --input-shape a:1,3 b:2",
        "two.onnx out.onnx --input-shape 'a:1,3 b:2'",
        "two.onnx out.onnx --input-shape=a:1,3 b:2",
        "two.onnx out.onnx --input-shape a:1, 3 b:2",
        "two.onnx out.onnx --input-shape a: 1,3 b:2",
        "two.onnx out.onnx --input-shapes a:1,3 b:2",
        "two.onnx -o out.onnx --override-input-shapes a:[1, 3] b:[2]",
        "two.onnx -o out.onnx --override-input-shapes 'a:[1, 3]' 'b:[2]'",
        "two.onnx out.onnx --input-shape 'a:[1, 3], b:[2]'",
        "two.onnx out.onnx --input-shape 'a:(1,' '3)' 'b:(2,)'",
        "two.onnx out.onnx --shapes=a:1x3,b:2",
        "two.onnx out.onnx --optShapes=a:1X3,b:2",
        "--input-shape a:1,3 b:2 two.onnx out.onnx",
        "two.onnx --input-shape a:1,3 b:2 out.onnx",
        "--dim n=1 m=3 k=2 two.onnx out.onnx",
        "two.onnx out.onnx --dim n=1,m=3 --dim 'k = 2'",
        "two.onnx out.onnx --input-shape 'a:?,3' b:-1 --dim 'n=1 k=2'",
        "-q simplify --input-shape 'a:n,3 b:2' --dim n=1 -- two.onnx out.onnx",
    ],
)
def test_every_spelling_pins_the_same_shapes(line):
    assert typed(line).code == 0
    assert input_shapes("out.onnx") == {"a": [1, 3], "b": [2]}


@pytest.mark.parametrize("shape", ["4,32", "4x32", "[4, 32]", "4,-1", "'4, 32'"])
def test_an_only_input_needs_no_name(shape):
    assert typed(f"--overwrite-input-shape {shape} one.onnx out.onnx").code == 0
    assert input_shapes("out.onnx") == {"x": [4, 32]}


@pytest.mark.parametrize("name", ["input:0", "onnx::Add_0", "/net/in.1", "a/b:0", "my in", "x[0]"])
@pytest.mark.parametrize("form", ["{0}:1,3|{0}2:2", "{0}:[1,|3]|{0}2:[2]"])
def test_names_hold_colons_and_slashes(name, form):
    write("odd.onnx", pair(name, f"{name}2"))
    assert command("--input-shape", *form.format(name).split("|"), "odd.onnx").code == 0
    assert input_shapes("odd.folded.onnx") == {name: [1, 3], f"{name}2": [2]}


@pytest.mark.parametrize("text", ["'a:0':1x3,'b:0':2", "a:0:1x3,b:0:2", "a:0:1,3 b:0:2"])
def test_several_names_with_colons_share_a_word(text):
    assert parse_shapes([text]) == {"a:0": [1, 3], "b:0": [2]}


def test_the_files_that_exist_do_not_change_what_a_line_means(tmp_path):
    line = ["m.onnx", "--outputs", "y", "conv.1"]
    before = respell(line)
    (tmp_path / "conv.1").touch()
    assert respell(line) == before == (["m.onnx", "--outputs=y", "--outputs=conv.1"], [])


@pytest.mark.parametrize(
    ("flag", "values"),
    [
        ("--keep", "Conv Relu"),
        ("--skip", "dead-code fuse-gemm"),
        ("--outputs", "y z"),
        ("--dim", "n=1 m=2"),
        ("--test-data", "a.npz b.npz"),
        ("--custom-ops", "a.so b.dll"),
        ("--report", "a.json b.html"),
    ],
)
def test_a_second_value_is_not_taken_for_the_output(flag, values):
    ours, _ = respell(["m.onnx", flag, *values.split(), "OUT.ONNX"])
    assert ours == ["m.onnx", *(f"{flag}={value}" for value in values.split()), "OUT.ONNX"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--no-large-tensor", "--fold-limit=1KB"),
        ("--no-large-tensor 1M", "--fold-limit=1M"),
        ("--no-large-tensor 100KB", "--fold-limit=100KB"),
        ("--no-large-tensor 3", "--fold-limit=1KB 3"),
        ("--size-threshold 4096", "--fold-limit 4096"),
        ("--check-rtol=0.1 --check-atol 1", "--rtol=0.1 --atol 1"),
        ("--save-as-external-data", "--external-data"),
        ("--mutable-initializer", "--keep-initializer-inputs"),
        ("--target-opset 18", "--opset 18"),
        ("--custom-lib ops.so", "--custom-ops=ops.so"),
        ("--skip-optimization dead-code", "--skip=dead-code"),
        ("--model-check-inputs a:1,3 b:b.npy", "--test-input-shape=a:1,3 --test-data=b:b.npy"),
    ],
)
def test_renamed_flags(theirs, ours):
    assert respell(theirs.split()) == (ours.split(), [])


@pytest.mark.parametrize(
    "flags", ["--skip-fuse-bn", "--skip-optimization fuse_bn_into_conv", "--skip-optimization"]
)
def test_batch_norm_can_be_spared(flags):
    assert command(FIXTURES / "resnet50.onnx", "out.onnx", "--no-verify", *flags.split()).code == 0
    assert op_counts(onnx.load("out.onnx"))["BatchNormalization"] == 53


def test_unused_output_is_dropped():
    assert typed("--unused-output z two.onnx out.onnx").code == 0
    assert ops(onnx.load("out.onnx")) == ["Abs"]


def test_old_onnxsim_dynamic_shapes_are_not_pinned():
    ran = typed("one.onnx out.onnx --dynamic-input-shape --input-shape 4,32")
    assert "not pinned" in ran.err
    assert input_shapes("out.onnx") == {"x": ["batch", 32]}


def test_input_data_path_reaches_verification(tmp_path):
    write("odd.onnx", pair("in:0", "b"))
    with (tmp_path / "a.bin").open("wb") as stream:
        np.save(stream, np.eye(2, 3, dtype=np.float32))
    np.save("b.npy", np.ones(4, np.float32))
    line = ["odd.onnx", "--strict", "--input-data-path", f"in:0:{tmp_path / 'a.bin'}"]
    assert command(*line, "b:b.npy").code == 0
    assert_refused(command(*line, "b:a.bin"), "'b'")
    assert_refused(command(*line, "b:lost.npy"), "lost.npy")


@pytest.mark.parametrize(
    "flags",
    [
        "3",
        "--skip-shape-inference",
        "--enable-fuse-bn",
        "--dynamic-input-shape",
        "--include-subgraph",
        "--model-check",
        "--fold-constants",
        "--input-fill ones",
        "--skip-optimization fuse_qkv",
    ],
)
def test_a_flag_with_no_meaning_is_named_even_when_quiet(flags):
    ran = typed(f"-q one.onnx out.onnx {flags}")
    assert ran.code == 0
    assert "ignored" in ran.err
    assert flags.split()[-1] in ran.err


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--cuda", "CPU"),
        ("--dtype int8", "precision"),
        ("--initializers-as-non-constants", "--keep"),
        ("--minShapes=x:1x32", "--input-shape"),
        ("--dynamic-quantize", "--dynamic-quantize"),
        ("--input-shape", "needs a value"),
        ("--outputs -q", "needs a value"),
        ("--input-shape 4 32", "commas"),
        ("--input-shape x=4,32", "NAME:DIMS"),
        ("--input-shape x:4,32 y:1.5", "'1.5'"),
        ("--input-shape x:-2,32", "'-2'"),
        ("--input-shape x:4,32 x:5,32", "Two shapes"),
        ("--dim batch=1 batch=2", "Two sizes"),
        ("--dim batch", "NAME=SIZE"),
        ("--fold-limit lots", "64KB"),
        ("--target-opset newest", "no opset"),
    ],
)
def test_what_cannot_be_honoured_is_refused(flags, named, tmp_path):
    assert_refused(typed(f"one.onnx {flags}"), named)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.onnx", "two.onnx"]
