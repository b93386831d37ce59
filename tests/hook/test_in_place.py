"""`onnxfold hook`, which rewrites models in place."""

import os
import shutil
from pathlib import Path

import onnx
import pytest
from command_line import (
    assert_refused,
    command,
    contents,
    input_shapes,
    layer,
    write,
)
from helpers import FIXTURES, assert_equivalent, ops, parse, random_feed

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs process groups or links")


def hook(*arguments):
    return command("hook", "--jobs=1", *arguments)


def write_external(path, location):
    onnx.save(layer(), path, save_as_external_data=True, location=location)


def assert_still_the_layer(path):
    assert_equivalent(layer(), onnx.load(path), [random_feed(layer(), (2,))])


def assert_settles(*arguments):
    """The first run changes something, and the second nothing."""
    first = hook(*arguments)
    assert first.code == 1, first
    before = contents(".")
    second = hook(*arguments)
    assert (second.code, second.out) == (0, ""), second
    assert contents(".") == before
    return first


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_second_run_leaves_the_bytes_alone(fixture):
    shutil.copy(fixture, "m.onnx")
    assert hook("--no-verify", "m.onnx").code in (0, 1)
    before = contents(".")
    assert hook("--no-verify", "m.onnx").code == 0
    assert contents(".") == before


def test_a_model_with_nothing_to_gain_is_not_touched():
    path = write(Path("m.onnx"), parse("(float[n] x) => (float[n] y) { t = Abs(x) y = Exp(t) }"))
    os.utime(path, (1, 1))
    assert hook(path) == (0, "", "")
    assert path.stat().st_mtime == 1
    assert "nothing to gain" in command("-v", "hook", path).out


def test_check_only_reports():
    write_external("m.onnx", "weights.bin")
    before = contents(".")
    ran = hook("--check", "m.onnx")
    assert (ran.code, ran.err) == (1, "")
    assert "m.onnx: would be simplified" in ran.out
    assert contents(".") == before


def test_an_lfs_pointer_is_skipped_with_a_notice():
    Path("m.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    ran = hook("m.onnx")
    assert ran.code == 0
    assert "LFS" in ran.out


@posix_only
def test_a_link_stays_a_link_and_a_mode_stays():
    write(Path("m.onnx")).chmod(0o640)
    Path("link.onnx").symlink_to("m.onnx")
    assert "symbolic link" in hook("link.onnx", "m.onnx").out
    assert Path("link.onnx").is_symlink()
    assert Path("m.onnx").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_does_not_stop_the_rest(jobs):
    good = [write(f"{number}.onnx") for number in range(6)]
    Path("empty.onnx").touch()
    ran = command("hook", "-j", jobs, "empty.onnx", *good, "./0.onnx", Path("1.onnx").absolute())
    assert_refused(ran, "empty.onnx is empty")
    assert [Path(line.split(": ")[0]).name for line in ran.out.splitlines()] == good
    assert [ops(onnx.load(path)) for path in good] == [["MatMul"]] * 6


def test_wildcards_work_without_a_shell():
    write("a/b/m.onnx")
    assert_settles("**/*.onnx")
    assert_refused(hook("c/*.onnx"), "*.onnx")


def test_no_files_is_said_aloud():
    assert hook()[::2] == (0, "warning: No models were named, so there is nothing to do.\n")


def test_a_moved_data_file_is_named_for_git():
    write_external("m.onnx", "weights.bin")
    old = Path("weights.bin").read_bytes()
    said = assert_settles("--quiet", "m.onnx").err
    assert "m.onnx.data is new; `git add`" in said
    assert "no longer reads weights.bin" in said
    assert Path("weights.bin").read_bytes() == old
    Path("weights.bin").unlink()
    assert_still_the_layer("m.onnx")


def test_a_data_file_whose_bytes_stay_keeps_its_name():
    write_external("m.onnx", "m.onnx.data")
    assert "m.onnx.data" not in assert_settles("m.onnx").err
    assert sorted(map(str, contents("."))) == ["m.onnx", "m.onnx.data"]
    assert_still_the_layer("m.onnx")


def test_a_graph_that_pre_commit_puts_back_finds_its_weights():
    model = layer()
    model.graph.initializer.insert(0, parse("() => () {}", unused=(32, 32)).graph.initializer[0])
    model.graph.initializer[0].raw_data = bytes(4096)  # dropping it moves the weight after it
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.onnx.data")
    old_graph = Path("m.onnx").read_bytes()
    for _ in range(2):
        assert "no longer reads m.onnx.data" in assert_settles("m.onnx").err
        assert_still_the_layer("m.onnx")
        Path("m.onnx").write_bytes(old_graph)
        assert_still_the_layer("m.onnx")
    assert len(contents(".")) == 3


@pytest.mark.parametrize("line", ["a.onnx", "-j1 a.onnx b.onnx", "-j2 a.onnx b.onnx"])
def test_a_shared_data_file_is_never_damaged(line):
    model = layer()
    model.graph.initializer.insert(0, parse("() => () {}", unused=(32, 32)).graph.initializer[0])
    model.graph.initializer[0].raw_data = bytes(4096)  # dropping it moves the weight after it
    onnx.save(model, "a.onnx", save_as_external_data=True, location="a.onnx.data")
    shutil.copy("a.onnx", "b.onnx")
    assert command("hook", *line.split()).code == 1
    assert ops(onnx.load("a.onnx")) == ["MatMul"]
    assert_still_the_layer("a.onnx")
    assert_still_the_layer("b.onnx")


def test_pins_come_from_the_settings_by_glob():
    Path("pyproject.toml").write_text(
        "[tool.onnxfold.models]\n'fixed/*'.input-shapes.x = [4, 32]\nvendor.exclude = true"
    )
    paths = [write(f"{folder}/m.onnx") for folder in ("fixed", "free", "vendor")]
    assert_settles(*paths)
    assert [input_shapes(path)["x"][0] for path in paths] == [4, "batch", "batch"]
    assert "Identity" in ops(onnx.load("vendor/m.onnx"))


@pytest.mark.parametrize(
    "settings",
    [
        "dims.n = 4",
        "dims.n = 4\ninput-shapes.a = ['n']",
        "dims = { n = 4, k = 7 }\ninput-shapes.b = [7]\noutputs = ['y']",
    ],
)
def test_pins_that_the_first_run_used_up_are_no_error(settings):
    text = "(float[n] a, float[k] b) => (float[n] y, float[k] z) { y = Abs(a) z = Neg(b) }"
    Path("onnxfold.toml").write_text(settings)
    assert_settles(write("m.onnx", parse(text)))
    assert input_shapes("m.onnx")["a"] == [4]


def test_a_misspelt_dimension_is_noticed():
    assert_refused(hook(write("m.onnx"), "--dim", "bacth=4"), "m.onnx", "'batch'")


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ("dims.bacth = 32", "'batch'"),
        ("input-values.use_cach = true", "'use_cache'"),
        ("rename.use_cach = 'flag'\ndims.batch = 2", "'use_cache'"),
    ],
)
def test_no_model_is_replaced_while_a_setting_looks_misspelt(settings, meant):
    text = """(float[batch,32] x, bool use_cache) => (float[batch,32] y) {
        i = Identity(x)  n = Neg(i)  y = Where(use_cache, i, n) }"""
    Path("onnxfold.toml").write_text(settings)
    write("m.onnx", parse(text))
    assert_refused(hook("m.onnx"), "left as it is", meant)
    assert onnx.load("m.onnx") == parse(text)


def test_a_rewrite_names_the_settings_that_it_could_not_apply():
    Path("onnxfold.toml").write_text("dims.length = 32")
    assert "It has no 'length'" in assert_settles(write("m.onnx")).err
    assert hook("m.onnx") == (0, "", "")


def test_flags_override_a_named_settings_file():
    Path("other.toml").write_text("dims.batch = 4\nopset = 18")
    assert_settles("--config", "other.toml", "--dim", "batch=5", write("m.onnx"))
    assert input_shapes("m.onnx") == {"x": [5, 32]}
    assert onnx.load("m.onnx").opset_import[0].version == 18


def test_bad_settings_are_told_once_and_spare_other_folders():
    paths = [write(path) for path in ("a/1.onnx", "a/2.onnx", "b/3.onnx")]
    Path("a/onnxfold.toml").write_text("verfy = false")
    assert_refused(hook(*paths), "'verfy'", "'verify'")
    assert ["Identity" in ops(onnx.load(path)) for path in paths] == [True, True, False]


def test_a_model_gets_the_ir_version_that_is_set():
    write("m.onnx", parse("(float[2] x) => (float[2] y) { y = Relu(x) }"))
    Path("onnxfold.toml").write_text("ir-version = 8")
    assert_settles("m.onnx")
    assert onnx.load("m.onnx").ir_version == 8


def test_a_cure_that_changes_only_attributes_is_written():
    text = "(float[1,2,4,4] x) => (float[1,2,3,3] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }"
    write("m.onnx", parse(text))
    Path("onnxfold.toml").write_text('target = "mnn"')
    assert_settles("m.onnx")
    assert "strides" in {each.name for each in onnx.load("m.onnx").graph.node[0].attribute}


def test_a_cure_that_each_run_undoes_and_makes_again_is_written_once():
    text = """(float[4] x, int64 n) => (float[?] y) <bool yes = {1}> { y = Loop(n, yes) <body =
        b (int64 i, bool go) => (bool on, float item) {
            on = Identity(go)  item = Gather(x, i) }> }"""
    write("m.onnx", parse(text))
    Path("onnxfold.toml").write_text('target = "opencv"')
    assert_settles("m.onnx")
    assert "Reshape" in ops(onnx.load("m.onnx"))
