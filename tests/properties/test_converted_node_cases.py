"""onnx's node test cases, converted to each opset at which their op changed, and back again.

The quick profile takes a seeded few, each to a few opsets.
The long one takes all, and prints the counts with -s.
"""

import random
from collections import Counter
from itertools import product

import onnx
from helpers import walk
from node_cases import IS_LONG, all_cases, assert_right_outputs, outcomes, variant

import onnxfold
from onnxfold._graph import is_random
from onnxfold._runtime import newest_opset
from onnxfold._storage import StoredModel

CHANGES = [(each.name, each.since_version) for each in onnx.defs.get_all_schemas_with_history()]


def test_converted_cases_give_the_expected_outputs():
    cases = [case for case in all_cases() if is_plain(case)]
    if not IS_LONG:
        cases = random.Random(0).sample(cases, 40)
    counts = sum(outcomes(cases, conversions), Counter())
    print(f"\n{len(cases)} cases: {dict(counts)}")
    assert counts["right"] > 2 * counts["refused"]
    assert counts["right"] > 10 * counts["not run"]


def is_plain(case):
    if "_expanded" in case.name or [entry.domain for entry in case.model.opset_import] != [""]:
        return False
    if case.model.opset_import[0].version < 7:
        return False
    return not any(map(is_random, StoredModel(case.model).read().graph))


def conversions(case):
    """With the sizes symbolic and the inputs fed, and with all but the first input constant."""
    ops = {node.op_type for node in walk(case.model.graph)}
    opsets = {version - back for op, version in CHANGES if op in ops for back in (0, 1)}
    opsets = {opset for opset in (*opsets, 7, 9, 11, 13, newest_opset()) if opset >= 7}
    own, counts = case.model.opset_import[0].version, Counter()
    models = variant(case, True, slice(0)), variant(case, False, slice(1, None))
    trips = list(product(models, sorted(opsets - {own})))
    for model, opset in trips if IS_LONG else random.Random(case.name).sample(trips, 3):
        try:
            if there := converted(case, model, opset, counts):
                converted(case, there, own, counts)
        except Exception as error:
            raise AssertionError(f"by opset {opset}: {error!r}") from error
    return counts


def converted(case, model, opset, counts):
    try:
        result = onnxfold.simplify(model, opset=opset, verify=False).model
    except onnxfold.OptionError as refusal:
        if "would do is" not in str(refusal):
            raise
        counts["refused"] += 1
        return None
    assert result.opset_import[0].version == opset
    onnx.checker.check_model(result, full_check=passes_inference(model))
    counts["right" if assert_right_outputs(result, case) else "not run"] += 1
    return result


def passes_inference(model):
    """onnx's own inference refuses a few inputs of symbolic size, such as Resize's sizes."""
    try:
        return bool(onnx.shape_inference.infer_shapes(model, strict_mode=True))
    except onnx.shape_inference.InferenceError:
        return False
