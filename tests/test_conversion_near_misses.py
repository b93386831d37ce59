"""Conversions that turn on one input, one type or one attribute."""

import numpy as np
import onnx
import pytest
from helpers import checked, model_of, ops, parse

import onnxfold

X, IMAGE = "float[2,4] x", "float[1,1,4,4] x"
RANKLESS = f"{X}, int64[R] s"
FEED = {"x": np.arange(8, dtype=np.float32).reshape(2, 4), "s": np.array([2, 2, 2])}
POLICY = 'keep_aspect_ratio_policy = "not_larger"'


def converted(model, opset):
    return onnxfold.simplify(model, opset=opset, verify=False)


# fmt: off
@pytest.mark.parametrize(("old", "new", "inputs", "body", "expected"), [
    (11, 10, X, "y = Clip(x, , 1.0)", "Clip"),
    (13, 11, IMAGE, "y = Resize(x, , , [1,1,2,2])", "Resize"),
    (18, 17, X, "y = ReduceMean<noop_with_empty_axes = 1>(x, [1])", "ReduceMean"),
    (11, 10, X, "y = Unsqueeze<axes = [-1]>(x)", "Unsqueeze"),
])
def test_one_node_stays_one(old, new, inputs, body, expected):
    assert ops(checked(model_of(inputs, body, old), opset=new).model) == [expected]
# fmt: on


def test_axes_from_the_front_need_no_rank():
    model = model_of(RANKLESS, "r = Reshape(x, s) y = Slice(r, [0], [1], [1])", 11)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, "ABC"))
    assert checked(model, [FEED], opset=10).model.opset_import[0].version == 10


def test_an_empty_batch_keeps_its_shape_through_a_flattened_softmax():
    model = model_of("float[2,N,3] x", "y = Softmax<axis = 1>(x)", 11)
    assert "Flatten" in ops(checked(model, sizes=[(2,), (0,)], opset=14, allow_empty=True).model)


def test_empty_sizes_leave_no_aspect_ratio_to_keep():
    model = model_of(IMAGE, f"y = Resize<{POLICY}>(x, , [1.0,1.0,2.0,3.0], [])", 18)
    assert ops(converted(model, 17).model) == ["Resize"]


def test_a_node_that_reads_the_same_is_no_rewrite():
    report = checked(model_of(X, "y = Relu(x)", 13), opset=14).report
    assert (list(report.rewrites), list(report.warnings)) == ([], [])


@pytest.mark.parametrize(
    "body", ["y = vendor.Softmax(x)", "y = SimplifiedLayerNormalization(x, x)"]
)
def test_an_op_that_is_not_the_opset_s_passes_through(body):
    model = model_of(X, body, 12)
    assert ops(converted(model, 13).model) == ops(model)


def test_int64_is_not_narrowed_to_find_a_form():
    model = model_of("int64[2] x, int64[2] w", "y = Less(x, w)", 9)
    with pytest.raises(onnxfold.OptionError, match="is of the type int64"):
        converted(model, 8)


def test_half_floats_are_summed_as_float32():
    model = model_of("float16[4] x", "y = CumSum(x, 0)", 14)
    assert ops(converted(model, 13).model) == ["Cast", "CumSum", "Cast"]


def test_a_sequence_that_is_passed_on_needs_opset_14():
    model = parse("(seq(float[2]) s) => (seq(float[2]) y) { y = Identity(s) }", 16)
    assert ops(converted(model, 14).model) == ["Identity"]
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        converted(model, 13)


def test_a_branch_that_gives_a_sequence_needs_opset_13():
    text = """(bool c, float[2] x) => (seq(float[2]) y) { y = If(c) <
        then_branch = a () => (seq(float[2]) t) { t = SequenceConstruct(x) },
        else_branch = b () => (seq(float[2]) e) { e = SequenceConstruct(x, x) }> }"""
    assert "If" in ops(converted(parse(text, 16), 13).model)
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 13"):
        converted(parse(text, 16), 12)


def test_ir_version_3_has_no_weights_but_inputs():
    plain, weighted = (model_of(X, body, 8) for body in ("y = Neg(x)", "y = Add(x, [2.0])"))
    assert checked(plain, ir_version=3).model.ir_version == 3
    with pytest.raises(onnxfold.OptionError, match="initializers that are not inputs"):
        onnxfold.simplify(weighted, ir_version=3)


def test_a_refused_ir_version_names_the_opset_that_would_do():
    with pytest.raises(onnxfold.OptionError, match=r"since opset 17 came .* --opset 14"):
        onnxfold.simplify(model_of(X, "y = Neg(x)"), ir_version=7)


def test_a_sequence_that_is_two_outputs_needs_opset_14():
    text = """(float[2] x) => (seq(float[2]) y, seq(float[2]) z) {
        y = SequenceConstruct(x)   z = Identity(y) }"""
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        converted(parse(text, 16), 13)


def test_a_branch_that_passes_on_an_outer_sequence_needs_opset_14():
    text = """(bool c, float[2] x, int64 i) => (float[2] y) { s = SequenceConstruct(x, x)
        r = If(c) <then_branch = a () => (seq(float[2]) t) { t = Identity(s) },
            else_branch = b () => (seq(float[2]) e) { e = SequenceErase(s, i) }>
        y = SequenceAt(r, i) }"""
    with pytest.raises(onnxfold.OptionError, match="lowest opset that would do is 14"):
        converted(parse(text, 16), 13)
