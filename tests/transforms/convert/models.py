"""Models and checks that the tests of conversion share."""

import onnx
import pytest
from helpers import (
    checked,
    parse,
)

import onnxfold


def converted(text, old, new, weights=None, **options):
    result = checked(parse(text, old, **(weights or {})), opset=new, **options)
    onnx.checker.check_model(result.model, full_check=True)
    assert result.report.after.opset == new
    return result.model


def refusal(text, old, new, weights=None, **options):
    with pytest.raises(onnxfold.OptionError) as caught:
        onnxfold.simplify(parse(text, old, **(weights or {})), opset=new, **options)
    return str(caught.value)
