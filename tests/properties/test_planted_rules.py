"""Each rule's own cases, changed at random. Whatever still runs must keep its outputs."""

import re
from random import Random

import onnx
import pytest
from cases import cases_by_rule
from helpers import assert_equivalent, random_feed, session
from hypothesis import settings

from onnxfold._driver.names import every_name

from .near_misses import varied

VARIANTS = settings().max_examples // 25
# Malformed ones pass onnx's checks, and onnxruntime then broadcasts them anyhow, or aborts.
# And random numbers cannot be compared.
UNCHECKED = re.compile(r"Random|Scan|Einsum|PRelu|com\.microsoft")


def can_vary(case):
    is_plain = case.runs and case.runner is session and not case.feeds and not case.options
    return is_plain and not UNCHECKED.search(case.text)


def runs(model, feed):
    """onnxruntime is lenient, so onnx must also accept the model at the sizes of the feed."""
    pinned = onnx.ModelProto.FromString(model.SerializeToString())
    for value in (value for value in pinned.graph.input if value.name in feed):
        tensor = value.type.tensor_type
        for dim, size in zip(tensor.shape.dim, feed[value.name].shape, strict=True):
            dim.dim_value = size
    try:
        onnx.shape_inference.infer_shapes(pinned, check_type=True, strict_mode=True)
        return bool(session(model).run(None, feed))
    except Exception:
        return False


@pytest.mark.parametrize("rule", every_name())
def test_near_misses_keep_their_outputs(rule):
    random, tried = Random(rule), 0
    plain = [each for each in cases_by_rule().get(rule, ()) if can_vary(each)]
    if not plain:
        pytest.skip("its cases need inputs or options of their own")
    for _ in range(8 * VARIANTS):
        case = random.choice(plain)
        model = varied(case.model(), random)
        feeds = [random_feed(model, each, seed) for seed, each in enumerate(case.sizes[:3])]
        if not (feeds := [feed for feed in feeds if runs(model, feed)]):
            continue
        print(onnx.printer.to_text(model))  # shown if it fails
        assert_equivalent(model, case.simplify(model).model, feeds)
        if (tried := tried + 1) == VARIANTS:
            break
    if not tried:
        pytest.skip("no variant of its cases ran")
