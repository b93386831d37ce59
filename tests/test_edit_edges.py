"""Batches, pins and cuts, in the smallest models that tell two readings apart."""

import numpy as np
import pytest
from helpers import assert_close, dims, model_of, ops, random_feed, run

import onnxfold

PAIR = model_of("float[N,4] x, float[M,4] w", "y = Neg(x) z = Abs(w)")


def edited(model, shapes=None, **options):
    return onnxfold.simplify(model, shapes, verify=False, **options)


def followed(shape, body, opset=17, axis=0, out=0, allow_empty=None, **weights):
    """With its batch of 1 freed, and held to the original row by row."""
    model = model_of(f"float[{shape}] x", body, opset, **weights)
    freed = dims(model.graph.input[0])
    freed[axis] = "B"
    result = edited(model, {"x": freed}, allow_empty=allow_empty)
    rows = [random_feed(model, (4,), seed)["x"] for seed in range(2)]
    expected = np.concatenate([run(model, x=row)[0] for row in rows], out)
    assert_close(expected, run(result.model, x=np.concatenate(rows, axis))[0])
    return result


def refusal(inputs, body, shape, opset=17, **weights):
    with pytest.raises(onnxfold.ShapeError) as caught:
        edited(model_of(inputs, body, opset, **weights), {"x": shape})
    return str(caught.value)


def test_an_output_that_the_batch_never_reaches_is_no_obstacle():
    result = edited(model_of("float[1,2] x, float w", "y = Neg(x) z = Abs(w)"), {"x": ["B", 2]})
    assert [dims(value) for value in result.model.graph.output] == [["B", 2], []]


def test_the_rows_of_a_product_are_a_batch():
    followed("1,3", "y = MatMul(x, w)", w=(3, 2))


def test_a_batch_is_no_target_of_a_reshape():
    assert "not known to keep" in refusal("int64[1] x", "y = Reshape(w, x)", ["B"], w=(2,))


def test_a_squeezed_batch_is_carried_along():
    followed("1,3", "a = Squeeze(x, [0]) b = Sin(a) y = Unsqueeze(b, [0])")


def test_a_squeeze_without_axes_does_not_take_a_batch_of_one():
    result = edited(model_of("float[2,1,3] x", "y = Squeeze(x)"), {"x": ["B", 1, 3]})
    assert run(result.model, x=np.ones((1, 1, 3), np.float32))[0].shape == (1, 3)


def test_a_fourth_input_is_no_size_unless_of_a_resize():
    followed("1,2", "y = Concat<axis = 1>(x, x, x, x)")


def test_a_constant_part_is_repeated_for_each_row():
    followed("1,2", "y = Concat<axis = 1>(w, x)", w=(1, 2))


def test_the_data_of_a_prelu_does_not_broadcast():
    assert "Expand" in ops(followed("1,2", "y = PRelu(w, x)", w=(1, 2)).model)


@pytest.mark.parametrize(("length", "is_assumed"), [(4, False), ("T", True)])
def test_only_a_dynamic_reshape_assumes_that_it_has_elements(length, is_assumed):
    report = followed(f"1,{length},2", "y = Reshape(x, [1,0,2,1])", allow_empty=False).report
    assert ("non-empty" in report.assumptions) == is_assumed


def test_a_slice_is_freed_before_it_had_steps():
    followed("1,4", "y = Slice<starts = [0,1], ends = [1,3]>(x)", 9)


def test_a_batch_is_not_moved_to_an_axis_that_happens_to_be_one():
    followed("1,4", "y = Reshape(x, [-1,1,2])")


def test_a_batch_goes_where_the_exporter_left_room():
    followed("1,2,4", "y = Reshape(x, [-1,4])")


def test_of_two_free_axes_a_batch_takes_that_which_an_unsqueeze_gives_it():
    followed("1,2", "y = Unsqueeze(x, [0])", out=1)


def test_a_softmax_spans_later_axes_only_before_opset_13():
    followed("3,1", "y = Softmax<axis = 0>(x)", 13, axis=1, out=1)
    assert "across the rows" in refusal("float[3,1] x", "y = Softmax<axis = 0>(x)", [3, "B"], 12)


def test_a_batch_moves_up_when_an_axis_before_it_is_dropped():
    followed("3,1", "y = ReduceMax<axes = [0], keepdims = 0>(x)", axis=1)


def test_a_slice_that_reverses_the_rows_mixes_them():
    body = "y = Slice(x, [-1], [-9], [0], [-1])"
    assert "across the rows" in refusal("float[2,3] x", body, ["B", 3])


def test_the_sizes_of_a_resize_follow_the_batch():
    followed("1,1,2,2", 'y = Resize(x, "", "", [1,1,4,4])')


def test_only_the_dynamic_sizes_of_a_cut_are_numbered():
    model = model_of("float[3,N] x", "c = Concat<axis = 1>(x, x) y = Neg(c)")
    assert dims(edited(model, inputs=["c"]).model.graph.input[0]) == [3, "size_0"]


def test_a_cut_folds_nothing_but_the_reading_of_sizes():
    model = model_of("float[2] x", "e = Exp(x) k = Add([1], [1]) y = Tile(e, k)")
    result = edited(model, inputs=["e"], skip=["fold-shapes", "fold-constants", "shape-chains"])
    assert ops(result.model) == ["Add", "Tile"]


@pytest.mark.parametrize(("keeps", "names"), [(False, ["x"]), (True, ["x", "w"])])
def test_an_initializer_stays_an_input_only_on_request(keeps, names):
    model = model_of("float[2] x, float[2] w", "y = Add(x, w)", w=(2,))
    inputs = edited(model, keep_initializer_inputs=keeps).model.graph.input
    assert [value.name for value in inputs] == names


def test_notes_stay_unless_they_are_stripped():
    model = model_of("float x", "y = Neg(x)")
    model.graph.node[0].doc_string = "line 3"
    assert edited(model).model.graph.node[0].doc_string == "line 3"


def test_a_pin_means_the_file_s_input_when_two_swap_names():
    inputs = edited(PAIR, {"x": [2, 4]}, rename={"x": "w", "w": "x"}).model.graph.input
    assert {value.name: dims(value) for value in inputs} == {"w": [2, 4], "x": ["M", 4]}


def test_a_size_that_is_not_pinned_stays_open():
    model = model_of("float[?,N,4] x", "y = Neg(x)")
    shape = edited(model, {"x": [None, 2, None]}).model.graph.input[0].type.tensor_type.shape
    assert [dim.WhichOneof("value") for dim in shape.dim] == [None, "dim_value", "dim_value"]


def test_only_a_size_of_zero_is_marked_as_meant():
    shape = edited(PAIR, {"x": [0, 4]}).model.graph.input[0].type.tensor_type.shape
    assert [bool(dim.denotation) for dim in shape.dim] == [True, False]


def test_a_named_size_is_pinned_by_its_name():
    assert dims(edited(PAIR, dims={"N": 2}).model.graph.input[0]) == [2, 4]


def test_a_first_axis_that_is_given_as_it_is_changes_no_batch():
    model = model_of("float[1,N] x", "y = ReduceSum(x, [0])")
    assert dims(edited(model, {"x": [1, 3]}).model.graph.input[0]) == [1, 3]


def test_a_static_size_left_open_is_not_the_batch():
    model = model_of("float[1,N] x", "y = ReduceSum(x, [0])")
    assert dims(edited(model, {"x": [None, 3]}).model.graph.input[0]) == [1, 3]


def test_a_value_with_a_quantisation_annotation_stays_unasked():
    model = model_of("float x", "t = Identity(x) y = Neg(t)")
    model.graph.quantization_annotation.add(tensor_name="t")
    assert ops(edited(model).model) == ["Identity", "Neg"]


def test_an_output_of_the_batch_s_size_alone_is_refused():
    assert "size alone" in refusal("float[1,2] x", "y = Shape(x)", ["B", 2])


def test_kept_nodes_that_take_any_batch_need_not_change():
    model = model_of("float[1,2] x", "u = Unsqueeze(x, [1]) y = Neg(u)")
    result = edited(model, {"x": ["B", 2]}, keep=["Unsqueeze", "Neg"])
    assert run(result.model, x=np.ones((3, 2), np.float32))[0].shape == (3, 1, 2)


def test_the_sizes_of_a_resize_are_no_scales():
    model = model_of("float[2,1,2,2] x", 'y = Resize(x, "", "", [2,1,4,4])')
    result = edited(model, {"x": [3, 1, 2, 2]})
    assert run(result.model, x=np.ones((3, 1, 2, 2), np.float32))[0].shape == (3, 1, 4, 4)


def test_only_a_static_size_left_open_is_worth_a_warning():
    assert not edited(PAIR, {"x": [None, 4]}).report.warnings


def test_a_dynamic_first_axis_is_pinned_though_the_rows_meet():
    model = model_of("float[N,2] x", "y = Softmax<axis = 0>(x)")
    result = edited(model, {"x": [3, 2]})
    assert (dims(result.model.graph.input[0]), result.report.warnings) == ([3, 2], ())
