"""The tests that `make test-oldest` leaves out, as their truth is wrong in old dependencies.

Each entry is a part of a test's id, under the reason for which it is left out.
"""

from importlib.metadata import version

IS_OLD = tuple(map(int, version("onnxruntime").split(".")[:2])) < (1, 32)

LEFT_OUT = {
    "an old onnxruntime is wrong or crashes on unusual sizes and attributes": (
        "properties/test_shape_rules.py",
        "properties/test_random_graphs.py",
        "properties/test_converted_attributes.py",
        "properties/test_planted_rules.py",
        "test_a_damaged_node_gives_a_result_or_a_clear_error",
        "test_a_reshape_that_onnx_forbids_on_an_empty_batch",
        "run-both-branches: an integer divisor may be 0",
        "split-directions: an RNN's activation has an alpha",
        "reduce-no-axes: a reduction that is told to do nothing",
        "mean-by-sum: no axes",
        "sum-by-mean: no axes",
        "expand-log-sum-exp: no axes",
        "list-reduced-axes: no axes mean none",
        "test_resize_in_proportion[axes2",
        "test_resize_in_proportion[axes3",
        "resize-every-axis: by s",
        "resize-every-axis: the aspect ratio is kept",
    ),
    "an old onnxruntime computes the original otherwise than today's": (
        "expand-group-query-attention",
        "erf-by-tanh: NaN and infinities",
        "pad-as-gather: reflect along a dynamic axis",
        "pad-as-gather: wrap along a dynamic axis",
        "pad-as-concat: a crop on a dynamic axis",
        "expand-col2im: gaps between the patches",
        "pad-before-average: the padding is counted",
        "pool-by-planes: AveragePool with count_include_pad = 1",
        "one-hot-by-equality: floats, and a computed depth",
        "unroll-recurrence: RNN with the lengths none",
        "grid-sample-as-gathers: places that are not finite",
        "stft-as-dft: a complex signal",
        "stft-as-conv: a complex signal",
        "smallest-by-negating: NaN comes last",
        *(f"top-k-by-comparing: {k} along axis" for k in (3, 8, 9, 12)),
    ),
    "an old onnxruntime lacks a kernel or the opset": (
        "compute-in-wider-type: a maximum of bytes",
        "compute-in-wider-type: floats are taken where int32 is refused too",
        "test_a_type_that_the_op_once_lacked_is_widened[Clip(x, k)-int8-11]",
        "pool-as-slices: padded integers",
        "constant-as-cast: an int8 operand",
        "merge-casts: float8 rounds",
        "deform-by-grid-sample",
        "pad-before-deform-conv",
        "test_a_form_is_rewritten[deform-pads",
        "fold/test_narrow_types.py",
        "test_a_costly_node_is_not_run[Attention",
        "test_a_decoding_step_keeps_one_node_for_each_layer",
    ),
    "an old onnx has other test cases, or its evaluator is wrong": (
        "properties/test_lowered_node_cases.py",
        "quantized-product-in-floats: float16 scales",
        "unroll-recurrence: layout = 1",
        "time-axis-first: layout = 1",
    ),
    "an old onnx lacks the attribute, or forbids its value": (
        "[ignored-attribute",
        ": a one-sided inverse",
    ),
    "an old numpy takes rows of different lengths, which are then refused in other words": (
        "given6-different lengths",
    ),
}


def reason_to_skip(test_id):
    found = (why for why, parts in LEFT_OUT.items() if any(part in test_id for part in parts))
    return next(found, None) if IS_OLD else None
