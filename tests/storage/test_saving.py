"""What reading and saving keep, where weights go, and what a failed save leaves behind."""

import errno

import numpy as np
import onnx
import pytest
from helpers import constants, parse
from onnx import helper, numpy_helper

import onnxfold
from onnxfold import OutputError
from onnxfold._graph import Extent, Tensor, dtypes, seal
from onnxfold._storage import StoredModel, to_proto

TEXT = """(float[N,100] x) => (float[?,?] y) {
    a = MatMul(x, first)  r = Relu(a)  b = MatMul(r, second)  y = Reshape(b, target) }"""


def weighty():
    return parse(TEXT, first=(100, 77), second=(77, 100), target=np.array([-1, 50]))


def write(path, data=None):
    onnx.save(weighty(), path, save_as_external_data=bool(data), location=data)
    return path


def assert_whole(path):
    found, wanted = constants(onnx.load(path)), constants(weighty())
    for name in ("first", "second"):
        np.testing.assert_array_equal(found[name], wanted[name])


def simplify(path, **options):
    return onnxfold.simplify(path, verify=False, **options)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def round_trip(proto):
    model = StoredModel(proto.SerializeToString()).read()
    seal(model)
    return to_proto(model)


def test_external_data_is_aligned_and_small_constants_stay_inline(tmp_path):
    simplify(weighty(), external_data=True).save(tmp_path / "m.onnx")
    tensors = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer
    offsets = {t.name: int(t.external_data[1].value) for t in tensors if t.external_data}
    assert offsets == {"first": 0, "second": 32768}
    assert (tmp_path / "m.onnx.data").stat().st_size == 32768 + 30800
    assert_whole(tmp_path / "m.onnx")


@pytest.mark.parametrize("data", [None, "m.onnx.data"])
def test_the_output_may_be_the_input_and_nothing_is_appended(tmp_path, data):
    path = write(tmp_path / "m.onnx", data)
    result = simplify(path)
    result.save(path)
    once = files_in(tmp_path)
    result.save(path)
    simplify(path).save(path)
    assert files_in(tmp_path) == once
    assert len(once) == (3 if data else 1)  # the old data file stays
    assert_whole(path)


def test_data_that_another_model_reads_is_left_alone(tmp_path):
    path = write(tmp_path / "m.onnx", "m.onnx.data")
    (tmp_path / "other.onnx").write_bytes(path.read_bytes())
    simplify(path).save(path)
    assert_whole(path)
    assert_whole(tmp_path / "other.onnx")


def test_the_inputs_data_file_is_refused_as_the_output(tmp_path):
    path = write(tmp_path / "m.onnx", "weights")
    with pytest.raises(OutputError, match="holds the weights"):
        simplify(path).save(tmp_path / "weights")
    assert_whole(path)


def test_links_into_a_cache_of_blobs_are_followed(tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    write(snapshot / "m.onnx", "weights")
    for index, path in enumerate(list(snapshot.iterdir())):
        blob = path.rename(tmp_path / f"blob{index}")
        try:
            path.symlink_to(blob)
        except OSError:
            pytest.skip("this system makes no symbolic links")
    simplify(snapshot / "m.onnx").save(tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")


@pytest.mark.parametrize("data", [None, "m.onnx.data"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_changes_nothing(tmp_path, monkeypatch, data, failure, raised):
    path = write(tmp_path / "m.onnx", data)
    before, result = files_in(tmp_path), simplify(path)

    def failing_chunks(tensor):
        yield b"part"
        raise failure

    monkeypatch.setattr(Tensor, "chunks", failing_chunks)
    with pytest.raises(raised):
        result.save(path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["missing/m.onnx", "folder"])
def test_an_unwritable_place_is_explained(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OutputError, match="Cannot write"):
        simplify(weighty(), external_data=True).save(tmp_path / name)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_weights_in_constant_nodes_and_subgraphs_stay_on_disk(tmp_path):
    model = parse("""(bool c) => (float[9000] y) { k = Constant<value = float[1] {0}>()
        y = If(c) <then_branch = t () => (float[9000] a) { a = Add(k, inner) },
                   else_branch = e () => (float[9000] b) { b = Neg(k) }> }""")
    weight = numpy_helper.from_array(np.arange(9000, dtype=np.float32), "inner")
    model.graph.node[0].attribute[0].t.CopyFrom(weight)
    model.graph.node[1].attribute[0].g.initializer.append(weight)
    onnx.save(model, tmp_path / "m.onnx")
    graph = StoredModel(tmp_path / "m.onnx").read().graph
    tensors = [value.tensor for node in graph.walk() if node.op == "Add" for value in node.inputs]
    assert [type(tensor.data) for tensor in tensors] == [Extent, Extent]
    assert all(tensor.read() == weight.raw_data for tensor in tensors)


def test_a_functions_external_data_does_not_stay_behind(tmp_path):
    model = parse("(float[2] x) => (float[2] x) {}")
    node = model.functions.add(name="f", domain="local").node.add(op_type="Constant")
    tensor = node.attribute.add(name="value", type=4).t
    tensor.MergeFrom(onnx.TensorProto(data_type=1, dims=[1], data_location=1))
    tensor.external_data.add(key="location", value="weights")
    (tmp_path / "weights").write_bytes(b"1234")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    header = StoredModel(tmp_path / "m.onnx").read().header
    assert header.functions[0].node[0].attribute[0].t.raw_data == b"1234"


def test_a_round_trip_keeps_everything_that_describes_the_model():
    model = parse(
        """(float[N] x, seq(float[2]) s, map(int64, float) m, optional(float[1]) o) => (float[N] y)
        <float[N] a> { a = vendor.Op<f = 0.5, t = "x", n = [1, 2]>(x, s, m, o, big, small, thin)
        y = Relu(a) }""",
        big=(9000,),
        small=(2,),
    )
    graph = model.graph
    parts = (np.ones(1, np.float32), "thin"), (np.array([3]), "")
    values, indices = (numpy_helper.from_array(*part) for part in parts)
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [8]))
    graph.node[1].ClearField("domain")
    described = (*graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for index, part in enumerate((model, graph, *described)):
        part.doc_string = f"about {index}"
        part.metadata_props.add(key="key", value=str(index))
    assert round_trip(model) == model


@pytest.mark.parametrize("count", [3, 70_001])
@pytest.mark.parametrize("dtype", sorted(dtypes.ALL), ids=dtypes.name)
def test_a_round_trip_keeps_every_element_type(dtype, count):
    numbers = np.arange(count) % 2
    as_text = dtype == dtypes.STRING
    array = (numbers.astype(str) if as_text else numbers).astype(dtypes.to_numpy(dtype))
    model = parse("() => (float y) { y = vendor.Op(w) }", w=array)
    assert round_trip(model).graph.initializer[0] == model.graph.initializer[0]


def test_an_external_length_of_zero_is_the_whole_tensor(tmp_path):
    path = write(tmp_path / "m.onnx", "weights")
    graph = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in graph.graph.initializer for entry in tensor.external_data):
        entry.value = "0" if entry.key == "length" else entry.value
    path.write_bytes(graph.SerializeToString())
    simplify(path).save(tmp_path / "out.onnx")
    assert_whole(tmp_path / "out.onnx")


def test_a_sharding_spec_goes_with_the_value_that_it_names():
    model = parse("(float[2] x, float[2] z) => (float[2] y) { i = Identity(x)  y = Add(i, z) }")
    placement = model.graph.node[1].device_configurations.add(configuration_id="pair")
    for name in "izy":
        placement.sharding_spec.add(tensor_name=name, device=[0, 1])
    (placement,) = onnxfold.simplify(model).model.graph.node[0].device_configurations
    assert [spec.tensor_name for spec in placement.sharding_spec] == ["z", "y"]


def test_sealing_binds_outputs_that_are_inputs_constants_or_twins():
    text = """(float[2] x) => (float[2] x, float[2] a, float[2] b, float[2] c, float[2] w,
        float[2] k, float[2] a) { a = Relu(x)  b = Relu(x)  c = Identity(x)  k = Identity(w) }"""
    result = simplify(parse(text, w=(2,))).model
    onnx.checker.check_model(result)
    assert [port.name for port in result.graph.output] == list("xabcwka")
    assert [node.op_type for node in result.graph.node] == ["Relu", "Identity", "Identity"]
