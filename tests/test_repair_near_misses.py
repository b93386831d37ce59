"""Sound models that look like those that need a repair."""

import numpy as np
import pytest
from helpers import checked, model_of, ops, parse, run

import onnxfold


def unverified(model, **options):
    return onnxfold.simplify(model, verify=False, **options)


def test_a_declared_sequence_lacks_no_element_type():
    model = parse("""(float[2] x, int64 i) => (float[2] y) <seq(float[2]) q>
        { q = SequenceConstruct(x, x) y = SequenceAt(q, i) }""")
    assert not checked(model).report.repairs


def test_only_named_nodes_are_named_after_their_call():
    model = parse("""(float[2] x) => (float[2] y) { [call] y = local.F(x) }
        <domain: "local", opset_import: ["": 17]> F (a) => (c) { [n] b = Sin(a) c = Cos(b) }""")
    assert [node.name for node in checked(model).model.graph.node] == ["call/n", ""]


def test_a_batch_norm_with_a_strange_attribute_is_not_read_as_spatial():
    body = "y = BatchNormalization<spatial = 0, groups = 2>(x, c, c, c, c)"
    result = unverified(model_of("float[1,2,3] x", body, c=(2,)))
    assert not any("spatial" in repair for repair in result.report.repairs)


def test_an_old_dropout_that_nothing_reads_keeps_its_output():
    model = model_of("float[2] x", "d = Dropout<is_test = 1>(x) y = Neg(x)", 6)
    nodes = unverified(model, keep=["Dropout"]).model.graph.node
    assert [node.output for node in nodes] == [["d"], ["y"]]


def test_the_shape_of_an_old_random_op_stays_an_attribute():
    body = "r = RandomUniform<shape = [2], low = 1.0, high = 1.0>() y = Add(x, r)"
    result = unverified(model_of("float[2] x", body, 6)).model
    assert run(result, x=np.float32([1, 2]))[0].tolist() == [2, 3]


def test_an_old_operand_on_the_last_axis_is_lined_up_already():
    model = model_of("float[2,3] x, float[3] w", "y = Add<broadcast = 1, axis = 1>(x, w)", 6)
    assert ops(unverified(model, keep=["Unsqueeze"]).model) == ["Add"]


def test_a_dynamic_slice_may_have_computed_bounds():
    model = model_of("float[4] x, int64[1] a", "y = DynamicSlice(x, a, [3])", 10)
    (cut,) = run(unverified(model).model, x=np.float32([5, 6, 7, 8]), a=np.array([1]))
    assert cut.tolist() == [6, 7]


def test_a_dynamic_slice_with_computed_bounds_has_no_form_before_opset_10():
    model = model_of("float[4] x, int64[1] a", "y = DynamicSlice(x, a, [3])", 9)
    assert ops(unverified(model).model) == ["DynamicSlice"]


@pytest.mark.parametrize("source", ["float", "int32"])
def test_a_cast_to_float16_is_not_stale(source):
    model = parse(f"""({source}[2] x, float16[2] w) => (float16[2] y) <float16[2] c>
        {{ c = Cast<to = 10>(x) y = Add(c, w) }}""")
    assert not checked(model).report.repairs


def test_what_reads_a_loop_s_stack_is_not_taken_for_a_list_op():
    model = parse("""(float[2] x, int64 n) => (int32[?,2] y) {
        last, stack = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s)
            => (bool on, float[2] t, float[2] item) { on = Identity(go) t = Neg(s) item = Abs(s) }>
        y = Cast<to = 6>(stack) }""")
    result = checked(model, [{"x": np.float32([1.5, 2]), "n": np.array(2)}])
    assert (ops(result.model)[-1], result.report.repairs) == ("Cast", ())
