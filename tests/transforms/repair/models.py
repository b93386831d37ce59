"""Models and checks that the tests of repairs share."""

import onnx
from helpers import (
    assert_equivalent,
    random_feed,
)

import onnxfold


def repaired(model, **options):
    result = onnxfold.simplify(model, **options)
    onnx.checker.check_model(result.model, full_check=True)
    assert result.report.repairs
    assert (result.report.verification.verdict, result.report.undone) == ("verified", ())
    return result


def assert_repaired_to(broken, right, words, sizes=(2, 3)):
    result = repaired(broken)
    assert [repair for repair in result.report.repairs if words in repair]
    assert_equivalent(right, result.model, [random_feed(result.model, sizes)])
    return result.model


def assert_left_alone(model):
    assert not onnxfold.simplify(model, verify=False).report.repairs
