"""The verdict is about the bytes that the user gets, on each side of every threshold of size."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import contents
from helpers import assert_equivalent, parse, random_feed, run, session

import onnxfold
from onnxfold import VerificationError
from onnxfold._driver import phases
from onnxfold._graph import Tensor, dtypes
from onnxfold._storage import Spill, encoding, files, saving

TEXT = """(float[N,256] x) => (float[N,256] y) {
    t = Transpose(turned)  a = MatMul(x, t)  r = LeakyRelu<alpha = 0.5>(a)
    b = MatMul(r, plain)  y = Add(b, bias) }"""
THRESHOLDS = {
    "spilled": {"_storage.files._MEMORY_BUDGET": 0},
    "sliced": {
        "_verify.running.heavy_models.WHOLE_BYTES": 0,
        "_verify.running.heavy_models.SLICE_BYTES": 100_000,
    },
    "past 2 GB": {"_storage.saving.PROTOBUF_LIMIT": 100_000},
    "in pieces": {"_graph.tensor._CHUNK": 50_000, "_storage.files._MOST_AT_ONCE": 7_000},
}
WAYS = {"light": (), "sliced": ("spilled", "sliced"), "heaviest": tuple(THRESHOLDS)}
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, pwrite and devices")


def original():
    random = np.random.default_rng(0)
    turned, plain = (random.normal(0, 0.06, (256, 256)).astype(np.float32) for _ in range(2))
    return parse(TEXT, turned=turned, plain=plain, bias=(256,))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(original(), "in.onnx")
    Path("out.onnx").write_bytes(b"an earlier result")


def lower(monkeypatch, *names):
    for name in names:
        for place, value in THRESHOLDS[name].items():
            monkeypatch.setattr(f"onnxfold.{place}", value)


@pytest.fixture(params=WAYS)
def way(request, monkeypatch):
    lower(monkeypatch, *WAYS[request.param])
    return request.param


def assert_refused(result):
    before = contents(".")
    with pytest.raises(VerificationError, match="read back"):
        result.save("out.onnx")
    assert contents(".") == before
    with pytest.raises(VerificationError, match="read back"):
        _ = result.model


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 0x80])


@pytest.mark.parametrize("external", [None, True])
def test_a_sound_result_is_saved_and_built(way, external):
    result = onnxfold.simplify("in.onnx", strict=True, external_data=external)
    result.save("out.onnx")
    assert Path("out.onnx.data").exists() == (external or way == "heaviest")
    for written in (onnx.load("out.onnx"), result.model):
        assert_equivalent(original(), written, [random_feed(original(), (3,))])


@pytest.mark.usefixtures("way")
def test_a_sound_float16_result_is_saved():
    onnxfold.simplify("in.onnx", strict=True, float16=True).save("out.onnx")
    feed, written = random_feed(original(), (3,)), onnx.load("out.onnx")
    assert dtypes.FLOAT16 in {tensor.data_type for tensor in written.graph.initializer}
    np.testing.assert_allclose(run(written, **feed)[0], run(original(), **feed)[0], atol=0.05)


@pytest.mark.parametrize("float16", [False, True])
@pytest.mark.parametrize("sliced", [(), ("sliced",)])
def test_a_spilled_weight_that_rots_after_verification(monkeypatch, sliced, float16):
    lower(monkeypatch, "spilled", *sliced)
    result, read = onnxfold.simplify("in.onnx", strict=True, float16=float16), Spill.read
    monkeypatch.setattr(Spill, "read", lambda *arguments: flipped(read(*arguments)))
    assert_refused(result)


@pytest.mark.usefixtures("way")
def test_an_input_that_changes_and_keeps_its_time():
    result, status = onnxfold.simplify("in.onnx", strict=True), Path("in.onnx").stat()
    place = Path("in.onnx").read_bytes().index(original().graph.initializer[1].raw_data)
    with Path("in.onnx").open("r+b") as stream:
        stream.seek(place + 1000)
        stream.write(bytes(4))
    os.utime("in.onnx", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert_refused(result)


@pytest.mark.parametrize("sliced", [(), ("sliced",)])
def test_a_spilled_weight_that_rots_where_no_input_would_show_it(monkeypatch, sliced):
    lower(monkeypatch, "spilled", *sliced)
    text = """(int64[2] i) => (float[2,256] y) { t = Transpose(w)  y = Gather(t, i) }"""
    write = files._write_exactly
    monkeypatch.setattr(files, "_write_exactly", lambda f, at, data: write(f, at, flipped(data)))
    with pytest.raises(VerificationError, match="changed on disk"):
        onnxfold.simplify(parse(text, w=(256, 256)), test_data={"i": np.array([0, 1])})


def test_an_encoder_that_is_wrong_for_both_models_alike(monkeypatch):
    """In slices the original goes through the encoder too, so the two runs agree."""
    lower(monkeypatch, "sliced")
    encode = encoding.node_proto

    def forgetful(*arguments):
        proto = encode(*arguments)
        if proto.op_type == "LeakyRelu":
            proto.ClearField("attribute")
        return proto

    monkeypatch.setattr(encoding, "node_proto", forgetful)
    assert_refused(onnxfold.simplify("in.onnx"))


@pytest.mark.usefixtures("way")
def test_weights_that_point_to_the_wrong_place(monkeypatch):
    result, point = onnxfold.simplify("in.onnx", external_data=True), encoding.point_to
    monkeypatch.setattr(encoding, "point_to", lambda t, file, _, size: point(t, file, 0, size))
    with pytest.raises(VerificationError, match="read back"):
        result.save("out.onnx")
    assert sorted(map(str, contents("."))) == ["in.onnx", "out.onnx"]


@pytest.mark.parametrize("path", ["out.onnx", pytest.param(os.devnull, marks=posix)])
def test_any_byte_that_is_written_wrongly(monkeypatch, path):
    text = """(float[2] x, bool c) => (float[2] y) { a = Elu<alpha = 0.5>(x)
        y = If(c) <then_branch = t () => (float[2] p) { p = Sub(a, w) },
                   else_branch = e () => (float[2] q) { q = Abs(a) }> }"""
    result = onnxfold.simplify(parse(text, w=(2,)), strict=True)
    result.save("good.onnx")
    good, passed = Path("good.onnx").read_bytes(), []
    for place in range(len(good)):
        damaged = good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]
        monkeypatch.setattr(saving, "chunks_of", lambda _, damaged=damaged: [damaged])
        try:
            result.save(path)
        except VerificationError:
            continue
        passed.append(place)
    assert not passed


@posix
def test_a_fork_that_reads_moves_no_position(monkeypatch):
    lower(monkeypatch, "spilled")
    spill, weights = Spill(), [np.full(20_000, n, np.float32) for n in range(3)]
    kept = [spill.keep(Tensor.of(weight)) for weight in weights[:2]]
    kept[0].read(0, 64)
    if not (child := os.fork()):
        kept[1].read()
        os._exit(0)
    os.waitpid(child, 0)
    kept.append(spill.keep(Tensor.of(weights[2])))
    for tensor, weight in zip(kept, weights, strict=True):
        np.testing.assert_array_equal(tensor.array(), weight)


def spoil_loading(monkeypatch, from_step):
    """Have a result declare a type that it has not, once that many rewrites are allowed."""
    simplify = phases.simplify

    def spoiling(model, options, journal, *more):
        model = simplify(model, options, journal, *more)
        if len(journal.steps) >= from_step:
            inner = next(iter(model.graph)).output
            inner.declared = onnx.helper.make_tensor_type_proto(dtypes.INT64, None)
        return model

    monkeypatch.setattr(phases, "simplify", spoiling)


def never_runs():
    text = """(float[N,256] x) => (float[?,?] y) <int64[1] far = {1000000}> {
        i = Identity(x)  a = MatMul(i, w)  y = Gather<axis = 1>(a, far) }"""
    return parse(text, w=(256, 256))


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("build", [original, never_runs])
def test_a_result_that_does_not_load_is_refused(monkeypatch, build):
    spoil_loading(monkeypatch, 0)
    with pytest.raises(VerificationError, match="but the other does not"):
        onnxfold.simplify(build())


@pytest.mark.usefixtures("way")
def test_the_rewrite_that_keeps_a_result_from_loading_is_undone(monkeypatch):
    spoil_loading(monkeypatch, 1)
    result = onnxfold.simplify(never_runs())
    assert (result.report.verification.verdict, len(result.report.undone)) == ("not verified", 1)
    session(result.model)
