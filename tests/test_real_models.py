from functools import cache

import numpy as np
import onnx
import pytest
from helpers import FIXTURES, assert_equivalent, op_counts, random_feed, run

import onnxfold

PINS = {
    "mask_rcnn": {"input_shapes": {"image": [3, 120, 160]}},
    "resnet50": {"input_shapes": {"image": [1, 3, 64, 96]}},
    "gru_spotter": {"input_shapes": {"audio": [30, 1, 20]}},
    "tf_detector": {"input_shapes": {"input_tensor": [1, 48, 80, 3]}},
    "qwen_kv_cache": {"dims": {"batch": 1, "sequence": 4, "past": 9, "total": 13}},
}


@cache
def simplified(name, *, pinned):
    """Simplify and verify a fixture, once for all the tests that look at it."""
    result = onnxfold.simplify(FIXTURES / f"{name}.onnx", **(PINS[name] if pinned else {}))
    assert (result.report.verification.verdict, result.report.undone) == ("verified", ())
    return result.model


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("name", PINS)
def test_the_result_is_valid_verified_and_final(name, pinned):
    model = simplified(name, pinned=pinned)
    onnx.checker.check_model(model, full_check=True)
    assert (
        onnxfold.simplify(model, verify=False).model.SerializeToString()
        == model.SerializeToString()
    )


@pytest.mark.parametrize("name", ["resnet50", "gru_spotter", "qwen_kv_cache"])
def test_a_pinned_model_without_a_data_dependent_region_has_no_shape_node(name):
    assert not op_counts(simplified(name, pinned=True))["Shape"]


def test_resnet_loses_its_gather_with_a_dynamic_batch():
    assert (
        op_counts(simplified("resnet50", pinned=False))
        .keys()
        .isdisjoint({"Gather", "BatchNormalization"})
    )


@pytest.mark.parametrize("pinned", [False, True])
def test_mask_rcnn_works_for_any_number_of_detections(pinned):
    model, original = simplified("mask_rcnn", pinned=pinned), onnx.load(FIXTURES / "mask_rcnn.onnx")
    noise = np.random.default_rng(0).random((3, 120, 160), np.float32)
    feeds = [{"image": noise * scale} for scale in (0, 0.3, 1)]
    counts = [len(run(model, **feed)[0]) for feed in feeds]
    assert min(counts) == 0 < max(counts)
    assert_equivalent(original, model, feeds)
    assert {"NonMaxSuppression", "RoiAlign", "TopK", "NonZero", "Loop"} <= op_counts(model).keys()


def test_a_decoder_starts_with_an_empty_cache():
    model = simplified("qwen_kv_cache", pinned=False)
    feed = random_feed(model, (2, 5, 5, 0))
    assert feed["past.0.key"].size == 0
    assert_equivalent(onnx.load(FIXTURES / "qwen_kv_cache.onnx"), model, [feed])


def test_map_fn_is_unrolled_at_batch_one():
    assert not op_counts(simplified("tf_detector", pinned=True))["Loop"]


@pytest.mark.parametrize(
    ("name", "kept", "gone"),
    [
        ("tf_tensorlist", {"Loop"}, {"TensorListStack", "Sqrt", "Neg", "Exp"}),
        ("cntk_custom", {"ProposalLayer", "Combine"}, {"BatchNormalization", "Sqrt", "Dropout"}),
    ],
)
def test_constants_fold_around_unknown_ops(name, kept, gone):
    left = op_counts(simplified(name, pinned=False)).keys()
    assert kept <= left
    assert left.isdisjoint(gone)
