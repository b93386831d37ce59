"""The node test cases of the onnx package, as a judge of the shape rules and of the folder.

The quick profile takes one case of each form. The long one takes all, and -s prints the coverage.
"""

import random

import numpy as np
import onnx
import pytest
from facts import assert_true_facts, inferred
from helpers import run
from node_cases import IS_LONG, all_cases, distinct_cases, is_close, outcomes, runnable, variant
from old_versions import IS_OLD
from onnx import numpy_helper
from shapes.test_propagation import LEFT_TO_ONNX

import onnxfold
from onnxfold._graph import is_pure, op_kinds
from onnxfold._shapes import SHAPE_RULES
from onnxfold._shapes.fallback import SIZED_BY_ONNX
from onnxfold._storage import StoredModel


@pytest.fixture
def cases():
    return distinct_cases()


@pytest.mark.parametrize(
    ("symbolic", "constant"),
    [(False, slice(0)), (True, slice(0)), (True, slice(1, None)), (False, slice(None))],
    ids=["static", "symbolic", "symbolic data with constant parameters", "constant"],
)
def test_no_fact_contradicts_a_real_output(cases, symbolic, constant):
    def check(case):
        propagator = inferred(variant(case, symbolic, constant))
        return assert_true_facts(propagator, case.feed, case.outputs)

    claiming = sum(map(bool, outcomes(cases, check)))
    print(f"\n{len(cases)} cases checked, {claiming} with sizes or elements inferred")
    assert claiming > (0.8 if IS_OLD else 0.83) * len(cases) > 400


def test_sizes_that_are_left_to_onnx_hold_with_any_one_size_unknown():
    """A rule that skips an unknown size, where it should give up, shows only beside known ones."""

    def check(case):
        claims = 0
        for constant in (slice(0), slice(1, None)):
            model = variant(case, False, constant)
            for dim in (d for v in model.graph.input for d in v.type.tensor_type.shape.dim):
                size, dim.dim_param = dim.dim_value, "unknown"
                claims += assert_true_facts(inferred(model), case.feed, case.outputs)
                dim.dim_value = size
        return claims

    def op_of(case):
        node, *others = case.model.graph.node
        return None if others else f"{node.domain}::{node.op_type}".removeprefix("::")

    chosen = [case for case in all_cases() if op_of(case) in SIZED_BY_ONNX]
    assert sum(outcomes(chosen, check)) > 1000
    known = {f"{s.domain}::{s.name}".removeprefix("::") for s in onnx.defs.get_all_schemas()}
    untested = (SIZED_BY_ONNX & known) - set(map(op_of, chosen))
    assert not [op for op in untested if op.replace("::", ".") not in " ".join(LEFT_TO_ONNX)]


def test_folded_constants_are_the_expected_outputs(cases):
    def check(case):
        model = variant(case, False, slice(None))
        graph = onnxfold.simplify(model, verify=False, fold_limit="64MB").model.graph
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for index, port in enumerate(graph.output):
            if port.name in stored and not is_close(stored[port.name], case.outputs[index]):
                assert is_close(stored[port.name], run(runnable(model))[index]), port.name
        if not all(map(is_pure, StoredModel(model).read().graph)):
            assert graph.node or model.functions, "an impure node was folded"
        return not graph.node

    if not IS_LONG:
        cases = random.Random(0).sample(cases, len(cases) // 2)
    folded = sum(outcomes(cases, check))
    print(f"\n{folded} of {len(cases)} cases folded to constants")
    assert folded > (0.76 if IS_LONG else 0.7) * len(cases)


def test_nearly_every_shape_rule_meets_a_case(cases):
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    met = {node.op_type for case in cases for node in case.model.graph.node}
    own = standard & {*SHAPE_RULES, "If", "Loop", "Scan", "Constant"}
    print(f"\n{len(standard)} ops: {len(own)} with own rules, {len(standard - own)} left to onnx")
    print(f"rules without a case: {sorted(own - met)}")
    assert len(own - met) <= 5


def _elements(*arrays):
    return [each for array in arrays for each in np.ravel(array).tolist()]


def _are_among(made, allowed):
    return {each for each in _elements(*made) if each == each} <= set(allowed)  # all but NaN


KINDS = {
    "VIEW_OPS": lambda given, made: _elements(*made) == _elements(given[0]),
    "REORDERING_OPS": lambda given, made: sorted(_elements(*made)) == sorted(_elements(given[0])),
    "MOVING_OPS": lambda given, made: _are_among(made, _elements(given[0])),
    "SELECTING_OPS": lambda given, made: _are_among(made, _elements(0, *given)),
    "UNARY_OPS": lambda given, made: given[0].shape == made[0].shape,
    "BROADCASTING_OPS": lambda given, made: np.broadcast(*given).shape == made[0].shape,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_ops_of_a_kind_have_the_property_that_it_states(kind):
    ops, tried = getattr(op_kinds, kind), set()
    for case in all_cases():
        node, *others = case.model.graph.node
        given = [case.feed.get(name) for name in node.input if name]
        if not others and node.op_type in ops and isinstance(given[0], np.ndarray):
            assert KINDS[kind](given, case.outputs), case.name
            tried.add(node.op_type)
    assert ops - tried <= {"Swish"}  # which an older onnx lacks
