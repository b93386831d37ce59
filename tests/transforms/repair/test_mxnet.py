import pytest
from helpers import model_of, parse, unverified
from transforms.repair.models import assert_left_alone, assert_repaired_to

NORM = "(float[N,2,3] x) => (float[N,2,3] y) { y = BatchNormalization%s(x, p, p, p, p) }"


@pytest.mark.parametrize(("opset", "spatial"), [(7, 0), (8, 0), (11, 0), (11, 1)])
def test_parameters_for_each_channel_are_spatial(opset, spatial):
    broken = parse(NORM % f"<spatial = {spatial}>", opset, p=(2,))
    assert_repaired_to(broken, parse(NORM % "", opset, p=(2,)), "as spatial")


def test_other_batch_normalizations_stay_as_they_are():
    assert_left_alone(parse(NORM % "<spatial = 0>", 8, p=(2, 3)))
    assert_left_alone(parse(NORM % "<spatial = 1>", 8, p=(2,)))
    assert_left_alone(parse(NORM % "<spatial = 0, flavour = 1>", 11, p=(2,)))


PRELU = "(float[%s] x) => (float[%s] y) { y = PRelu(x, slope) }"


def test_a_slope_that_fits_only_the_channels():
    text = PRELU % (("N,3,4,5",) * 2)
    assert_repaired_to(parse(text, 9, slope=(3,)), parse(text, 9, slope=(3, 1, 1)), "each channel")


@pytest.mark.parametrize("shape", ["N,3,4,3", "N,3,4,W", "N,2,4,5", "N,3", "3"])
def test_a_slope_with_another_reading_or_none_stays(shape):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=(3,)))


def test_a_batch_normalization_of_another_domain_stays():
    text = NORM.replace("Batch", "vendor.Batch") % "<spatial = 0>"
    assert_left_alone(parse(text, 8, p=(2,)))


@pytest.mark.parametrize(("shape", "slope"), [("N,3,4,5", (3, 1, 1)), ("N,1,4,5", (1,))])
def test_a_slope_that_broadcasts_stays(shape, slope):
    assert_left_alone(parse(PRELU % (shape, shape), 9, slope=slope))


def test_a_batch_norm_with_a_strange_attribute_is_not_read_as_spatial():
    body = "y = BatchNormalization<spatial = 0, groups = 2>(x, c, c, c, c)"
    result = unverified(model_of("float[1,2,3] x", body, c=(2,)))
    assert not any("spatial" in repair for repair in result.report.repairs)
