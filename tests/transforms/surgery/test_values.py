import numpy as np
import onnx
import pytest
from command_line import command, write
from helpers import ops, parse, run
from transforms.surgery.models import BRANCHES, CHAIN, edited, passing, shapes_of

import onnxfold
from onnxfold._transforms.surgery.values import fix_inputs


@pytest.mark.parametrize(("fast", "op"), [(True, "Relu"), ([0], "Neg")])
def test_a_fixed_input_goes_with_its_branch(fast, op):
    model = edited(BRANCHES, input_values={"fast": fast})
    assert (list(shapes_of(model.graph.input)), ops(model)) == (["x"], [op])


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("int64", "-16000", -16000),
        ("int64[1]", "9007199254740993", [2**53 + 1]),
        ("float[2]", "1e-1", [np.float32(0.1)] * 2),
        ("float[2]", "(.5, -inf,)", [0.5, -np.inf]),
        ("bool[N]", "True,false", [True, False]),
        ("int32[2,2]", "1,2,3,4", [[1, 2], [3, 4]]),
        ("int32[N,1]", "[[1], [2]]", [[1], [2]]),
        ("uint8[2]", "v.npy", [7, 8]),
        ("string[1]", "en", ["en"]),
    ],
)
def test_values_as_people_write_them(kind, text, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", [7, 8])
    write(tmp_path / "m.onnx", passing(kind))
    assert command("m.onnx", "--input-value", f"v={text}", "out.onnx").code == 0
    assert run(onnx.load("out.onnx"))[0].tolist() == expected


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("int64", {"v": 1.5}, "holds 1.5"),
        ("uint8", {"v": 256}, "holds 256"),
        ("bool", {"v": 2}, "holds 2"),
        ("float16", {"v": 1e6}, "holds 1000000"),
        ("float", {"v": "yes"}, "is no number"),
        ("float[2]", {"v": [1, 2, 3]}, r"float32\[2\], has the shape \[3\]"),
        ("float[N,2]", {"v": [[1, 2], [3]]}, "different lengths"),
        ("float[N]", {"v": 1}, "Pin its shape"),
        ("float", {"v": "absent.npy"}, "Cannot read absent.npy"),
        ("float", {"w": 1}, "no input 'w'.*'v'"),
        ("seq(float[1])", {"v": 1}, "no tensor"),
        ("float", [1], "mapping"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, given, message):
    with pytest.raises(onnxfold.OptionError, match=message):
        onnxfold.simplify(passing(kind), input_values=given)


def test_verification_would_see_a_value_that_was_fixed_wrongly(monkeypatch):
    def fix_the_opposite(model, arrays, journal):
        fix_inputs(model, {name: ~array for name, array in arrays.items()}, journal)

    monkeypatch.setattr("onnxfold._transforms.surgery.editor.fix_inputs", fix_the_opposite)
    with pytest.raises(onnxfold.VerificationError):
        edited(BRANCHES, input_values={"fast": True})


def test_a_value_pins_the_dimensions_that_it_shares():
    model = edited(CHAIN, input_values={"mask": np.ones((3, 4))})
    assert shapes_of(model.graph.input) == {"x": [3, 4]}


def test_a_value_replaces_an_inputs_default():
    model = parse("(float[1] x, float[1] k) => (float[1] y) { y = Mul(x, k) }", k=np.float32([2]))
    result = onnxfold.simplify(model, input_values={"k": 5}, strict=True)
    assert run(result.model, x=np.float32([1]))[0] == 5


def test_inspect_suggests_a_value_for_a_condition_that_is_an_input(tmp_path):
    path = write(tmp_path / "m.onnx", parse(BRANCHES))
    assert "--input-value fast=true" in command("inspect", path).out
    assert "--input-value" not in command("inspect", path, "--input-value", "fast=1").out
