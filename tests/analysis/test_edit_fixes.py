"""A blocker names the flag that ends it."""

import shlex

import pytest
from command_line import command, write
from helpers import model_of, unverified

NO_INT64, NO_FLOAT64 = (f'deny.types = ["{name}"]' for name in ("int64", "float64"))
TO_LAST = "Transpose<perm = [0, 2, 3, 1]>"


def advice(folder, inputs, text, target):
    if "=" in target:
        (folder / "npu.toml").write_text(target)
        target = folder / "npu.toml"
    model = write(folder / "m.onnx", model_of(inputs, text, w=(3, 4)))
    blocker, *_ = unverified(model, target=target).report.blockers
    return model, target, blocker.cure


@pytest.mark.parametrize(
    ("inputs", "text", "target", "flag"),
    [
        ("int64[2] x", "y = Gather(w, x)", NO_INT64, "--input-type x:int32"),
        ("int64[2] x", "f = Cast<to = 1>(x) y = Exp(f)", "ncnn", "--input-type x:float32"),
        (
            "float[2] x",
            "e = Exp(x) y = Cast<to = 11>(e)",
            'ops = ["Exp"]',
            "--output-type y:float32",
        ),
        ("double[2] x", "y = Exp(x)", NO_FLOAT64, "--float32"),
        (
            "float[1,3,5,5] x",
            f"t = {TO_LAST}(x) y = MatMul(t, w)",
            'ops = ["MatMul"]',
            "--channels-last x",
        ),
    ],
)
def test_the_advised_flag_leaves_no_blocker(tmp_path, inputs, text, target, flag):
    model, target, fix = advice(tmp_path, inputs, text, target)
    assert fix.startswith(f"Try {flag}. ")
    assert "0 blockers" in command(model, "--target", target, "--no-verify", *shlex.split(flag)).out


@pytest.mark.parametrize(
    ("inputs", "text", "target"),
    [
        ("double[5,5] x", "y = Det(x)", 'ops = ["Exp"]'),
        ("int64[2] x", "y = Add(x, x)", NO_INT64),
        ("float[2] x", "e = Exp(x) y = Cast<to = 6>(e)", 'ops = ["Exp"]'),
    ],
)
def test_no_flag_is_advised_in_vain(tmp_path, inputs, text, target):
    assert "Try --" not in advice(tmp_path, inputs, text, target)[2]


def test_inspect_gives_the_advice_too(tmp_path):
    model, target, _ = advice(tmp_path, "double[2] x", "y = Exp(x)", NO_FLOAT64)
    assert "Try --float32. " in command("inspect", model, "--target", target).out
