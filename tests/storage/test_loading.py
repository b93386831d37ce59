"""Bad files get a ModelError that names the cause."""

import pickle
import zipfile

import pytest
from helpers import parse

import onnxfold
from onnxfold import ModelError

ADD = "(float[N,1] x) => (float[N,?] y) { y = Add(x, w) }"


def simplify(model):
    return onnxfold.simplify(model, verify=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>404</html>", "HTML page"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "PyTorch checkpoint"),
        (b"just some text", "not an ONNX model"),
    ],
)
def test_a_file_of_another_format_is_named(tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        simplify(tmp_path / "m.onnx")


def test_a_zipped_checkpoint_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    with pytest.raises(ModelError, match=r"torch\.onnx\.export"):
        simplify(tmp_path / "m.onnx")


def test_a_file_cut_at_any_offset_is_called_truncated():
    model = parse(ADD, w=(5000,))
    del model.opset_import[1:]
    data = model.SerializeToString()
    for end in (*range(1, 200), *range(200, len(data), 997), *range(len(data) - 100, len(data))):
        with pytest.raises(ModelError, match="truncated"):
            simplify(data[:end])


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Relu(a)  a = Add(x, b)  b = Neg(a)", "cycle.*'[ab]'"),
        ("y = Add(x, y)", "cycle.*'y'"),
        ("y = Add(x, ghost)", "'ghost' is undefined"),
        ("z = Relu(x)", "'y' is undefined"),
        ("y = Relu(x)  y = Neg(x)", "'y' is defined twice"),
    ],
)
def test_a_broken_graph_names_the_value(nodes, cause):
    with pytest.raises(ModelError, match=cause):
        simplify(parse(f"(float[2] x) => (float[2] y) {{ {nodes} }}"))


def test_a_repeated_initializer_must_be_a_copy():
    model = parse(ADD, w=(3,))
    model.graph.initializer.append(model.graph.initializer[0])
    assert len(simplify(model).model.graph.initializer) == 1
    model.graph.initializer[1].raw_data = bytes(12)
    with pytest.raises(ModelError, match="'w' is defined twice"):
        simplify(model)


@pytest.mark.parametrize(
    "fields",
    [
        {"dims": [4], "raw_data": bytes(12)},
        {"dims": [4], "raw_data": bytes(40_000)},
        {"dims": [4], "float_data": [1.0]},
        {"dims": [2**40]},
        {"dims": [-1]},
        {"dims": [0, 2**62, 2**62]},
    ],
)
def test_a_tensor_whose_bytes_do_not_match_is_named(fields):
    model = parse(ADD)
    model.graph.initializer.add(name="w", data_type=1, **fields)
    with pytest.raises(ModelError, match="ensor 'w'"):
        simplify(model.SerializeToString())


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "gone"}, "is missing"),
        ({"location": "data", "offset": "8"}, "too short"),
        ({"location": "data", "offset": "-8"}, "malformed"),
        ({"location": "data", "length": "8"}, "holds 8 bytes"),
        *(({"location": path}, "outside") for path in ("../data", "/data", "..\\data", "C:data")),
    ],
)
def test_bad_external_data_is_explained(tmp_path, entries, cause):
    model = parse(ADD)
    tensor = model.graph.initializer.add(name="w", data_type=1, dims=[1000], data_location=1)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    (tmp_path / "data").write_bytes(bytes(4000))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match=cause):
        simplify(tmp_path / "m.onnx")


def test_nesting_beyond_protobufs_own_limit_is_refused():
    model = parse("(bool c) => (bool c) {}")
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch", type=5).g
        graph.name = "inner"
    with pytest.raises(ModelError, match="deep"):
        simplify(model.SerializeToString())
