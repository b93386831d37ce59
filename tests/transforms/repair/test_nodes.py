import onnx
import pytest
from helpers import FIXTURES, assert_equivalent, ops, parse, random_feed
from transforms.repair.models import repaired

REMOVED_OPS = {"Affine", "ConstantFill", "Crop", "DynamicSlice", "GivenTensorFill", "ImageScaler"}
REMOVED_OPS |= {"ParametricSoftplus", "Scale", "ScaledTanh"}


@pytest.mark.parametrize(
    "name",
    ["gru_constantfill", "legacy_experimental", "legacy_fills", "legacy_opset6", "zoo_rcnn_quirks"],
)
def test_old_exports_compute_what_their_references_do(name):
    model = repaired(FIXTURES / f"{name}.onnx").model
    reference = FIXTURES / f"{name}.reference.onnx"
    reference = onnx.load(reference if reference.exists() else FIXTURES / f"{name}.onnx")
    sizes = [(32, 48)] if "rcnn" in name else [(2, 12, 16), (3, 11, 13)]
    assert_equivalent(reference, model, [random_feed(model, each) for each in sizes])
    assert REMOVED_OPS.isdisjoint(ops(model))


def test_each_repair_is_reported():
    repairs = " ".join(repaired(FIXTURES / "zoo_rcnn_quirks.onnx").report.repairs)
    assert all(words in repairs for words in ("written as 0", "stray attribute", "element type"))


def test_an_omitted_input_keeps_its_place():
    nodes = repaired(FIXTURES / "gru_constantfill.onnx").model.graph.node
    last_gru = [node for node in nodes if node.op_type == "GRU"][-1]
    assert (len(last_gru.input), last_gru.input[4]) == (6, "")


def test_unsorted_nodes():
    model = parse("(float[2] x) => (float[2] y) { y = Tanh(t) t = Neg(x) }")
    assert ops(repaired(model).model) == ["Neg", "Tanh"]
