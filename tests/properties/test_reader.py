"""Our file reader against protobuf's: the same model or a ModelError, and nothing else."""

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from helpers import parse
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxfold import ModelError
from onnxfold._graph import seal
from onnxfold._storage import StoredModel, to_bytes
from onnxfold._storage.wire import LEFT_ON_DISK

FILLER = b"\x7b" * 4
MANY = settings(max_examples=settings.default.max_examples * 10)


def serialised(counts):
    """Weights of these lengths: raw, as float_data, in a Constant, and in a subgraph."""
    model = parse("""(float[N] x, bool c) => (float[N] y) {
        k = Constant<value = float[1] {1}>()  s = Sum(x, raw, listed, k)
        y = If(c) <then_branch = t () => (float[N] a) { a = Add(s, inner) },
                   else_branch = e () => (float[N] b) { b = LeakyRelu<alpha = 0.5>(s) }> }""")
    raw, listed, constant, inner = (np.frombuffer(FILLER * count, "<f4") for count in counts)
    graph, tensor = model.graph, onnx.numpy_helper.from_array
    graph.initializer.append(tensor(raw, "raw"))
    graph.initializer.add(name="listed", data_type=1, dims=listed.shape, float_data=listed)
    graph.node[0].attribute[0].t.CopyFrom(tensor(constant))
    graph.node[2].attribute[0].g.initializer.append(tensor(inner, "inner"))
    model.doc_string = graph.initializer[0].doc_string = graph.node[1].name = "text"
    return model.SerializeToString()


def rewritten(source):
    model = StoredModel(source).read()
    seal(model)
    return to_bytes(model)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reader") / "model.onnx"


lengths = st.sampled_from([0, 1, 300, LEFT_ON_DISK // 4 - 4, LEFT_ON_DISK // 4, 6000])


@given(st.lists(lengths, min_size=4, max_size=4), st.booleans())
def test_valid_bytes_give_protobufs_model(path, counts, split):
    data = serialised(counts)
    if split:  # protobuf merges a message that comes in two parts
        data += onnx.ModelProto(graph=onnx.GraphProto(doc_string="more")).SerializeToString()
    path.write_bytes(data)
    assert rewritten(path) == rewritten(data) == rewritten(onnx.ModelProto.FromString(data))


ORIGINAL = serialised([LEFT_ON_DISK // 4] * 4)
STRUCTURE = [index for index, byte in enumerate(ORIGINAL) if byte != FILLER[0]]
edits = st.tuples(st.sampled_from(STRUCTURE), st.sampled_from([1, 1, 1, 0]), st.binary(max_size=2))
swaps = st.tuples(st.sampled_from(STRUCTURE), st.just(1), st.binary(min_size=1, max_size=1))


@MANY
@given(st.lists(swaps | edits, min_size=1, max_size=2))
def test_mutated_bytes_give_protobufs_model_or_an_error(changes):
    data = ORIGINAL
    for position, removed, inserted in changes:
        data = data[:position] + inserted + data[position + removed :]
    try:
        ours = rewritten(data)
    except ModelError:
        return
    try:
        theirs = onnx.ModelProto.FromString(data)
    except DecodeError:
        pytest.fail("protobuf rejects what was accepted")
    assert ours == rewritten(theirs)
