"""Bad files get a ModelError that names the cause, and hostile graphs come to an end."""

import pickle
import zipfile

import numpy as np
import onnx
import pytest
from facts import inferred
from helpers import ops, parse

import onnxfold
from onnxfold import ModelError
from onnxfold._base.limits import MAX_NESTING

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


def nested_loops(depth):
    """Each level carries a value that grows, so its first guess at a shape is wrong."""
    text = f"out{depth} = Concat<axis = 0>(in{depth}, x)"
    for k in range(depth, 0, -1):
        text = f"""out{k - 1} = Loop(n, "", in{k - 1}) <body = b (int64 i{k}, bool c{k},
            float[?] in{k}) => (bool d{k}, float[?] out{k}) {{ d{k} = Identity(c{k}) {text} }}>"""
    return parse(f"(float[N] in0, float[2] x, int64 n) => (float[?] out0) {{ {text} }}")


def test_nesting_is_taken_up_to_the_limit():
    assert ops(simplify(nested_loops(MAX_NESTING)).model).count("Loop") == MAX_NESTING
    with pytest.raises(ModelError, match=f"more than {MAX_NESTING} deep"):
        simplify(nested_loops(MAX_NESTING + 1))


def test_nesting_beyond_protobufs_own_limit_is_refused():
    model = parse("(bool c) => (bool c) {}")
    graph = model.graph
    for _ in range(40):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch", type=5).g
        graph.name = "inner"
    with pytest.raises(ModelError, match="deep"):
        simplify(model.SerializeToString())


@pytest.mark.parametrize("size", ["3", "N"])
def test_sizes_that_square_at_every_step_stay_small(size):
    step = "t{0} = Transpose(v{0})  s{0} = Add(v{0}, t{0})  v{1} = Flatten<axis = 0>(s{0}) "
    nodes = "".join(step.format(index, index + 1) for index in range(60))
    model = parse(f"(float[1,{size}] v0) => (float[1,?] v60) {{ {nodes} }}")
    assert len(repr(inferred(model).model.graph.outputs[0].fact)) < 500


def test_a_product_of_many_sums_gets_a_name():
    sizes = ",".join(f"N{axis}" for axis in range(32))
    text = f"(float[{sizes}] x) => (float[1,?] y) {{ p = Pad(x, pads)  y = Flatten<axis = 0>(p) }}"
    fact = inferred(parse(text, pads=np.ones(64, np.int64))).model.graph.outputs[0].fact
    assert fact.dims[1].atom is not None


@pytest.mark.parametrize("shape", [[2**40], [0, 2**62, 2**62]])
def test_a_huge_constant_is_not_made(shape):
    text = f"() => (float[{','.join('?' * len(shape))}] y) {{ y = ConstantOfShape(s) }}"
    assert ops(simplify(parse(text, s=np.array(shape))).model) == ["ConstantOfShape"]


def test_a_constant_of_very_high_rank_is_handled():
    text = "() => (int64 y) { t = Transpose(w)  y = ReduceSum<keepdims = 0>(t) }"
    model = parse(text)
    model.graph.initializer.add(name="w", data_type=7, dims=[1] * 40, int64_data=[5])
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        pytest.skip("numpy 1 has at most 32 axes")
    assert onnx.numpy_helper.to_array(simplify(model).model.graph.initializer[0]) == 5


@pytest.mark.parametrize(
    "node",
    [
        "y, z = Split(x, w)",
        "y = Reshape(x, w)",
        "y = Scan<num_scan_inputs = 1099511627776, body = b (float i) => (float i) {}>(x)",
    ],
)
def test_a_malformed_node_gets_no_shape(node):
    model = parse(f"(float[N] x) => (float[?] y) {{ {node} }}", w=(2,))
    assert inferred(model).model.graph.outputs[0].fact.static_shape is None
