"""What the command, the hook and the library refuse to write over."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import assert_refused, command, contents, layer, write
from helpers import ops, parse

import onnxfold
from onnxfold import OutputError, VerificationError, compat
from onnxfold._driver import result as saving

posix = pytest.mark.skipif(os.name != "posix", reason="needs links")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def only_nan():
    return parse("""(float[3] x) => (float[3] y) <float k = {-1}> {
        i = Identity(x)  a = Abs(i)  b = Sub(k, a)  y = Sqrt(b) }""")


@posix
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("m.onnx m.onnx", 1),
        ("m.onnx .git/../m.onnx", 1),
        ("soft.onnx m.onnx", 1),
        ("m.onnx hard.onnx", 1),
        ("hook m.onnx", 2),
    ],
)
def test_an_unverified_result_replaces_its_original_only_without_verification(line, code):
    write("m.onnx", only_nan())
    os.link("m.onnx", "hard.onnx")
    Path("soft.onnx").symlink_to("m.onnx")
    before, ran = contents("."), command(*line.split())
    assert (ran.code, "not verified" in ran.err, contents(".")) == (code, True, before)
    command(*line.split(), "--no-verify")
    assert "Identity" not in ops(onnx.load(line.split()[-1]))


@pytest.mark.filterwarnings("ignore:Not verified")
def test_the_library_saves_an_unverified_result_only_elsewhere(monkeypatch):
    path = write(Path("m.onnx").absolute(), only_nan())
    result = onnxfold.simplify("m.onnx")
    monkeypatch.chdir(".git")
    for save in (result.save, lambda to: compat.slim(path, to)):
        with pytest.raises(VerificationError, match="left as it is"):
            save(path)
        save("m.onnx")
    assert ops(onnx.load(path))[0] == "Identity"
    onnxfold.simplify(path, verify=False).save(path)
    assert ops(onnx.load(path))[0] == "Abs"


@pytest.mark.parametrize(
    "line",
    [
        "m.onnx x.npz --test-data x.npz",
        "m.onnx x.npy --test-data x:x.npy",
        "m.onnx x.npy --input-value x=x.npy",
        "m.onnx kernels.onnx --custom-ops kernels.onnx",
        "m.onnx weights.json",
        "m.onnx --report weights.json",
        "m.onnx --report data.json --test-data data.json",
        "m.onnx x.npz",
    ],
)
def test_the_command_overwrites_nothing_that_it_reads_or_that_is_no_model(line):
    onnx.save(layer(), "m.onnx", save_as_external_data=True, location="weights.json")
    np.save("x.npy", x := np.ones((2, 32), np.float32))
    np.savez("x.npz", x=x)
    for name in ("data.json", "kernels.onnx"):
        Path(name).write_bytes(Path("x.npz").read_bytes())
    before = contents(".")
    assert_refused(command(*line.split()), "Cannot write")
    assert contents(".") == before


def test_the_library_does_not_overwrite_its_test_data():
    np.savez("x.npz", x=np.ones((2, 32), np.float32))
    with pytest.raises(OutputError, match="reads that file"):
        onnxfold.simplify(layer(), test_data="x.npz").save("x.npz")


@posix
@pytest.mark.parametrize("line", ["hook m.onnx", "m.onnx m.onnx"])
def test_a_model_that_is_exported_anew_meanwhile_stays(monkeypatch, line):
    save = saving.save_once

    def after_an_export(*arguments, **options):
        Path(write("new.onnx", only_nan())).replace("m.onnx")
        save(*arguments, **options)

    write("m.onnx")
    monkeypatch.setattr(saving, "save_once", after_an_export)
    assert_refused(command(*line.split()), "changed while")
    assert onnx.load("m.onnx") == only_nan()


def test_the_hook_converts_to_float16_only_with_test_data():
    write("m.onnx")
    np.savez("x.npz", x=np.random.default_rng(0).normal(size=(2, 32)).astype(np.float32))
    Path("onnxfold.toml").write_text("float16 = true")
    for flags in ([], ["--no-verify"]):
        assert_refused(command("hook", "m.onnx", *flags), "'test-data'")
    assert onnx.load("m.onnx") == layer()
    Path("onnxfold.toml").write_text("float16 = true\ntest-data = 'x.npz'")
    assert command("hook", "m.onnx").code == 1
    assert onnx.load("m.onnx").graph.initializer[0].data_type == onnx.TensorProto.FLOAT16
