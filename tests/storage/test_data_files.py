"""A graph never reads weights that were written for another, whatever happens to a save."""

import errno
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import command
from helpers import constants, parse

import onnxfold
from onnxfold import ModelError, OutputError
from onnxfold._storage import atomic, data_files, data_files_of, loading, locking

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and flock")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
OUT = Path("models/m.onnx")
USUAL = Path("models/m.onnx.data")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OUT.parent.mkdir()


@cache
def version(number, external=True):
    """A model with its number in its graph and in every weight."""
    weight = np.full(5000, number, np.float32)
    model = parse("(float[5000] x) => (float[5000] y) { y = Pow(x, w) }", w=weight + 0.25)
    model.model_version = number
    return onnxfold.simplify(model, verify=False, external_data=external)


def version_at(path):
    model = onnx.load(path)
    assert (constants(model)["w"] == model.model_version + 0.25).all()
    return model.model_version


def names():
    return sorted(path.name for path in OUT.parent.iterdir())


def data_of(path=OUT):
    (file,) = data_files_of(path)
    return file


def mode_of(path):
    return path.stat().st_mode & 0o777


def open_files():
    return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


def test_the_same_weights_keep_the_usual_name():
    for _ in range(2):
        version(1).save(OUT)
        assert names() == ["m.onnx", "m.onnx.data"]


def test_no_name_ever_holds_other_bytes_and_no_bytes_get_two_names():
    seen = {}
    for number in (1, 2, 3, 3, 1, 2):
        version(number).save(OUT)
        assert version_at(OUT) == seen.setdefault(data_of(), number) == number
    assert (len(seen), len(names())) == (3, 4)


def test_a_spell_as_one_file_does_not_free_the_usual_name():
    version(1).save(OUT)
    first = OUT.read_bytes()
    version(2, external=False).save(OUT)
    version(3).save(OUT)
    OUT.write_bytes(first)
    assert version_at(OUT) == 1


@pytest.mark.parametrize("saves", [1, 2])
def test_the_usual_name_is_not_free_again_after_its_file_is_deleted(saves):
    for number in range(saves):
        version(number).save(OUT)
    USUAL.unlink()
    version(2).save(OUT)
    assert (version_at(OUT), USUAL.exists()) == (2, False)


def test_a_file_that_the_model_did_not_read_is_neither_replaced_nor_removed():
    USUAL.write_bytes(b"mine")
    version(1).save(OUT)
    assert (version_at(OUT), USUAL.read_bytes()) == (1, b"mine")


def test_data_of_another_name_does_not_take_the_usual_one():
    model = onnx.ModelProto.FromString(version(1).model.SerializeToString())
    onnx.save(model, OUT, save_as_external_data=True, location="weights")
    onnxfold.simplify(OUT, verify=False).save(OUT)
    assert (version_at(OUT), names()) == (1, ["m.onnx", "m.onnx.data", "weights"])


@pytest.mark.parametrize("external", [False, True])
def test_every_earlier_graph_still_finds_its_weights(external):
    graphs = {}
    for number in (1, 2):
        version(number).save(OUT)
        graphs[number] = OUT.read_bytes()
    version(3, external).save(OUT)
    for number, graph in graphs.items():
        OUT.write_bytes(graph)
        assert version_at(OUT) == number


def test_the_command_names_the_data_that_its_output_no_longer_reads():
    version(1).save(OUT)
    version(2).save("new.onnx")
    assert f"no longer reads {USUAL}" in command("new.onnx", OUT, "--no-verify").err
    shutil.copy("new.onnx", "copy.onnx")  # the input reads the same data
    assert command("new.onnx", "copy.onnx", "--no-verify").err == ""


def test_the_data_files_of_constant_nodes_are_found():
    model = parse("() => (float[2] y) { y = Constant<value = float[2] {1, 2}>() }")
    model.graph.node[0].attribute[0].t.external_data.add(key="location", value="c.bin")
    OUT.write_bytes(model.SerializeToString())
    assert data_files_of(OUT) == {Path("models/c.bin")}


@posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_linked_data_which_onnx_refuses_is_not_reused(link):
    version(1).save(OUT)
    link(USUAL.rename("blob").absolute(), USUAL)
    version(1).save(OUT)
    assert version_at(OUT) == 1


def test_saving_again_mends_damaged_data():
    for number in (1, 2):
        version(number).save(OUT)
    data_of().write_bytes(bytes(data_of().stat().st_size))
    version(2).save(OUT)
    assert version_at(OUT) == 2


def test_the_folder_is_whole_between_any_two_steps(tmp_path, monkeypatch):
    """Each copy is what a kill at that moment would leave."""
    version(1).save(OUT)
    copies = []

    def copying_first(step):
        def wrapper(*arguments, **options):
            copies.append(shutil.copytree(OUT.parent, tmp_path / f"killed{len(copies)}"))
            return step(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        for step in ("replace", "unlink", "touch", "chmod"):
            patch.setattr(Path, step, copying_first(getattr(Path, step)))
        version(2).save(OUT)
    assert {version_at(copy / OUT.name) for copy in copies} == {1, 2}
    for copy in copies:
        version(3).save(copy / OUT.name)
        assert version_at(copy / OUT.name) == 3
        assert not list(copy.glob("*.tmp"))


def test_new_data_goes_again_if_the_graph_cannot_be_written(monkeypatch):
    version(1).save(OUT)
    rename = Path.replace

    def refusing(scratch, path):
        if path == OUT:
            raise OSError(errno.ENOSPC, "No space")
        return rename(scratch, path)

    monkeypatch.setattr(Path, "replace", refusing)
    for number in (1, 2):
        with pytest.raises(OutputError, match="Free some space"):
            version(number).save(OUT)
        assert (version_at(OUT), names()) == (1, ["m.onnx", "m.onnx.data"])


def test_racing_saves_leave_one_whole_model():
    results = [version(number) for number in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            list(pool.map(lambda result: result.save(OUT), results))
            assert version_at(OUT) in range(1, 5)
    assert len(names()) == 5


def test_a_name_taken_at_the_last_moment_is_not_overwritten(monkeypatch):
    USUAL.write_bytes(b"theirs")
    monkeypatch.setattr(data_files.os.path, "lexists", lambda _: False)
    version(1).save(OUT)
    assert (version_at(OUT), USUAL.read_bytes()) == (1, b"theirs")


def test_a_lock_that_never_opens_is_explained(monkeypatch):
    monkeypatch.setattr(locking, "_SECONDS_TO_WAIT", 0.1)
    with locking.folder_lock(OUT.parent), pytest.raises(OutputError, match="keeps it locked"):
        version(1).save(OUT)


def test_without_locks_the_scratch_file_of_another_save_stays(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks")

    monkeypatch.setattr(locking, "_lock", unsupported)
    with atomic.staged(OUT, [], []) as scratch:
        version(1).save(OUT)
        assert (version_at(OUT), scratch.exists()) == (1, True)


@posix
@pytest.mark.parametrize(
    ("graph", "data", "external", "wanted"),
    [
        (0o664, 0o664, True, [0o664, 0o664]),
        (0o644, 0o600, True, [0o644, 0o600]),
        (0o640, 0o444, False, [0o640]),
        (0o644, 0o600, False, [0o600]),
    ],
)
def test_modes_are_kept_and_weights_stay_private(graph, data, external, wanted):
    version(1).save(OUT)
    OUT.chmod(graph)
    USUAL.chmod(data)
    version(2, external).save(OUT)
    assert [mode_of(file) for file in (OUT, *data_files_of(OUT))] == wanted


@posix
def test_new_files_follow_the_umask():
    Path("plain").touch()
    version(1).save(OUT)
    assert mode_of(OUT) == mode_of(USUAL) == mode_of(Path("plain"))


@linux
@pytest.mark.parametrize("verify", [False, True])
def test_dropping_a_result_closes_its_files(verify):
    version(1).save(OUT)
    result = onnxfold.simplify(OUT, verify=verify)
    files = {str(OUT.resolve()), str(USUAL.resolve())}
    assert files <= open_files()
    del result
    assert not files & open_files()


@linux
@pytest.mark.parametrize("external", [False, True])
def test_a_system_that_replaces_no_open_file(monkeypatch, external):
    def refusing_open_files(step):
        def wrapper(*paths):
            if str(paths[-1].resolve()) in open_files():
                raise PermissionError(errno.EACCES, "Access is denied")
            return step(*paths)

        return wrapper

    for number in (3, 1):
        version(number, external).save(OUT)
    result = onnxfold.simplify(OUT, verify=False)
    for step in ("replace", "unlink"):
        monkeypatch.setattr(Path, step, refusing_open_files(getattr(Path, step)))
    version(2, external=False).save(OUT)
    assert version_at(OUT) == 2
    result.save(OUT)
    assert version_at(OUT) == 1


@posix
def test_a_model_replaced_while_it_is_opened_is_read_whole(monkeypatch):
    version(1, external=False).save(OUT)
    newer, hold = version(2, external=False), loading.SourceFile

    def replaced_just_after(path):
        file = hold(path)
        monkeypatch.setattr(loading, "SourceFile", hold)
        newer.save(path)
        return file

    monkeypatch.setattr(loading, "SourceFile", replaced_just_after)
    onnxfold.simplify(OUT, verify=False).save("out.onnx")
    assert version_at("out.onnx") == 1


@pytest.mark.parametrize("covered", [slice(None), slice(20_000)], ids=["file", "tensor"])
def test_checksums_are_honoured(covered):
    version(1).save(OUT)
    content = USUAL.read_bytes() + b"tail"
    USUAL.write_bytes(content)
    graph = onnx.load(OUT, load_external_data=False)
    checksum = hashlib.sha1(content[covered]).hexdigest().upper()
    graph.graph.initializer[0].external_data.add(key="checksum", value=checksum)
    OUT.write_bytes(graph.SerializeToString())
    onnxfold.simplify(OUT, verify=False).save("out.onnx")
    assert version_at("out.onnx") == 1
    USUAL.write_bytes(b"\1" + content[1:])
    with pytest.raises(ModelError, match="checksum of tensor 'w'"):
        onnxfold.simplify(OUT, verify=False)


def test_the_command_turns_telemetry_off_and_the_library_does_not(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    version(1).save(OUT)
    script = f"""if True:
        import atexit, os, sys, onnxfold, onnxfold._cli
        show = lambda: print(os.environ.get("ORT_DISABLE_TELEMETRY"), "onnxruntime" in sys.modules)
        onnxfold.simplify("{OUT.as_posix()}", verify=False)
        show()
        atexit.register(show)
        onnxfold._cli.main()"""
    line = [sys.executable, "-c", script, "hook", "--quiet", OUT]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert said.splitlines() == ["None False", "1 False"]
