"""A static batch, changed or made dynamic, and compared with the original row by row."""

# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import onnx
import pytest
from helpers import (
    assert_close,
    assert_true_claims,
    branches,
    dims,
    model_of,
    ops,
    parse,
    random_feed,
    run,
    unverified,
)

import onnxfold
from onnxfold._transforms.surgery.batch import proof
from onnxfold._transforms.surgery.batch.independent_axes import INDEPENDENT_AXES


def ints(*numbers):
    return np.array(numbers, np.int64)


def of_shape(shape, body, opset=17, **weights):
    """From x to y, whose rank is left to be found."""
    weights = {name: ints(*w) if isinstance(w, list) else w for name, w in weights.items()}
    return parse(f"(float[{shape}] x) => (float[] y) {{ {body} }}", opset, **weights)


def with_batch(model, size, axis=0, **options):
    shapes = {value.name: dims(value) for value in model.graph.input}
    for shape in shapes.values():
        shape[axis] = size
    return onnxfold.simplify(model, shapes, **{"verify": False, **options})


def assert_row_by_row(model, result, axis=0, out=0, count=3):
    feeds = [random_feed(model, (5, 4), seed) for seed in range(count)]
    whole = {name: np.concatenate([feed[name] for feed in feeds], axis) for name in feeds[0]}
    expected = np.concatenate([run(model, **feed)[0] for feed in feeds], out)
    assert_close(expected, run(result, **whole)[0])
    assert_true_claims(result, [whole])
    onnx.checker.check_model(result)


FOLLOWED = {
    "reshape": of_shape("1,4,8", "y = Reshape(x, s)", s=[1, 16, 2]),
    "minus one elsewhere": of_shape("1,4,8", "y = Reshape(x, s)", s=[1, -1, 2]),
    "dynamic, minus one elsewhere": of_shape("1,T,8", "y = Reshape(x, s)", s=[1, -1, 2]),
    "dynamic, copied": of_shape("1,T,8", "y = Reshape(x, s)", s=[1, 0, 2, -1]),
    "left open by the exporter": of_shape("1,4,8", "y = Reshape(x, s)", s=[-1, 8]),
    "flattened": of_shape("1,4,8", "y = Flatten<axis = 2>(x)"),
    "merged for a Gemm": of_shape(
        "1,4,8", "a = Reshape(x, s) b = Gemm(a, w, c) y = Reshape(b, t)",
        s=[4, 8], w=(8, 3), c=(4, 3), t=[1, 4, 3],
    ),
    "merged behind the time axis": of_shape(
        "1,4,8",
        """t = Transpose<perm = [1, 0, 2]>(x) a = Reshape(t, s) b = Gemm(a, w, c)
        r = Reshape(b, u) y = Transpose<perm = [1, 0, 2]>(r)""",
        s=[4, 8], w=(8, 3), c=(4, 3), u=[4, 1, 3],
    ),
    "behind a leading 1": of_shape(
        "1,4,8", "t = Transpose<perm = [1, 0, 2]>(x) y = Reshape(t, s)", s=[1, -1]
    ),
    "heads": of_shape(
        "1,2,3,4",
        """a = Reshape(x, s) t = Transpose<perm = [0, 2, 1]>(a) m = MatMul(a, t) b = Add(m, bias)
        p = Softmax(b) y = Reshape(p, u)""",
        s=[2, 3, 4], bias=(2, 3, 3), u=[1, 2, 3, 3],
    ),
    "a Transpose written as a Reshape": of_shape(
        "1,5,3", "t = Reshape(x, s) a, h = GRU<hidden_size = 2>(t, w, r, , , h0) y = Reshape(h, u)",
        s=[5, 1, 3], w=(1, 6, 3), r=(1, 6, 2), h0=(1, 1, 2), u=[1, 2],
    ),
    "moved into the middle of an axis": of_shape(
        "1,6", "t = Reshape(x, s) a, h = RNN<hidden_size = 2>(t, w, r) y = Reshape(h, u)",
        s=[2, 1, 3], w=(1, 2, 3), r=(1, 2, 2), u=[1, 2],
    ),
    "gathered from a flat mask": of_shape(
        "1,T", "f = Flatten<axis = 2>(x) g = Gather(f, i) y = Reshape(g, s)",
        i=ints(2, 0, 1).reshape(1, 3), s=[1, 3],
    ),
    "flat behind a dynamic size": of_shape(
        "1,T", "t = Transpose(x) f = Reshape(t, m) s = Shape(x) y = Reshape(f, s)", m=[-1]
    ),
    "gathered by row and column": of_shape(
        "1,4", "y = GatherND(x, i)", i=ints(0, 3, 0, 1).reshape(1, 2, 2)
    ),
    "squeezed and restored": of_shape(
        "1,4,8", "a = Squeeze(x, z) b = Softmax(a) y = Unsqueeze(b, z)", z=[0]
    ),
    "squeezed without axes": of_shape("1,4,1", "a = Squeeze(x) y = Unsqueeze(a, z)", z=[0]),
    "class token": of_shape("1,4,8", "y = Concat<axis = 1>(token, x)", token=(1, 1, 8)),
    "expanded": of_shape("1,1,8", "y = Expand(x, s)", s=[1, 3, 8]),
    "resized": of_shape("1,2,3,3", "y = Resize(x, , , s)", s=[1, 2, 6, 6]),
    "scaled": of_shape("1,2,3,3", "y = Resize(x, , s)", s=np.float32([1, 1, 2, 2])),
    "sliced on every axis": of_shape("1,6", "y = Slice(x, a, b)", a=[0, 2], b=[1, 5]),
    "padded": of_shape("1,6", "y = Pad(x, p)", p=[0, 1, 0, 2]),
    "reduced": of_shape("1,4,8", "y = ReduceMax<axes = [1], keepdims = 0>(x)"),
    "einsum": of_shape("1,4,8", 'y = Einsum<equation = "btk,bko->bto">(x, w)', w=(1, 8, 2)),
    "an ellipsis": of_shape("1,4,8", 'y = Einsum<equation = "...k,ko->...o">(x, w)', w=(8, 2)),
    "no arrow": of_shape("1,4,8", 'y = Einsum<equation = "...k,ko">(x, w)', w=(8, 2)),
    "beside a diagonal": of_shape("1,2,2", 'y = Einsum<equation = "bii->bi">(x)'),
    "resized on some axes": of_shape(
        "1,1,2,2", "y = Resize<axes = [2, 3]>(x, , , s)", 18, s=[4, 6]
    ),
    "one hot": of_shape(
        "1,4", "p = Greater(x, z) i = Cast<to = 7>(p) y = OneHot(i, n, v)",
        z=np.float32(0), n=np.int64(2), v=(2,),
    ),
    "normalised": of_shape("1,2,3,3", "y = MeanVarianceNormalization<axes = [2, 3]>(x)"),
    "onnxruntime's normalisation": of_shape(
        "1,3,4", "y = com.microsoft.SkipLayerNormalization(x, skip, w)", skip=(1, 3, 4), w=(4,)
    ),
    "onnxruntime's quantised sum": of_shape(
        "1,4",
        """q = QuantizeLinear(x, s, z) a = com.microsoft.QLinearAdd(q, s, z, q, s, z, s, z)
        y = DequantizeLinear(a, s, z)""",
        s=np.float32(0.1), z=np.uint8(128),
    ),
    "its own size as a number": of_shape(
        "1,T", "s = Shape(x) n = ReduceProd(s) f = Cast<to = 1>(n) y = Div(x, f)"
    ),
    "zeros like it": of_shape(
        "1,T", "s = Shape(x) z = ConstantOfShape(s) y = Concat<axis = 1>(z, x)"
    ),
    "assigned to": of_shape(
        "1,4", "a = Slice(x, z, two, one) b = Neg(a) y = ScatterND(x, i, b)",
        z=[0], two=[2], one=[1], i=ints(0, 0, 0, 1).reshape(1, 2, 2),
    ),
    "gathered by rows already": of_shape(
        "1,4,2", "y = GatherND<batch_dims = 1>(x, i)", i=ints(3, 1, 0, 0).reshape(1, 2, 2)
    ),
    "as indices": of_shape(
        "1,4,2", "p = Greater(x, z) i = Cast<to = 7>(p) y = GatherND(table, i)",
        z=np.float32(0), table=(2, 2, 3),
    ),
    "split": of_shape("1,6", "a, b = Split<axis = 1>(x) y = Mul(a, b)"),
    "top k": of_shape("1,6", "y, i = TopK(x, k)", k=[2]),
    "sampled": of_shape("1,2,3,3", "y = GridSample(x, grid)", grid=(1, 2, 2, 2)),
    "quantised": of_shape(
        "1,2", "q = QuantizeLinear<axis = 0>(x, one) y = DequantizeLinear(q, each)",
        one=np.float32(0.1), each=(2,),
    ),
    "on the right of a product": of_shape(
        "1,6", "t = Transpose(x) m = MatMul(w, t) y = Transpose(m)", w=(2, 6)
    ),
    "attention": of_shape("1,2,3,4", "y = Attention(x, k, x, m)", 23, k=(1, 2, 3, 4), m=(2, 3, 3)),
    "attention's own mask": of_shape("1,2,3,3", "y = Attention(k, k, k, x)", 23, k=(1, 2, 3, 4)),
    "onnxruntime's attention": of_shape(
        "1,3,4", "y = com.microsoft.Attention<num_heads = 2>(x, w, b)", w=(4, 12), b=(12,)
    ),
    "rotated": of_shape("1,2,3,4", "y = RotaryEmbedding(x, c, c)", 23, c=(1, 3, 2)),
    "rotated by position": of_shape(
        "1,2,3,4", "y = RotaryEmbedding(x, c, c, p)", 23, c=(5, 2), p=ints(4, 0, 1)[None]
    ),
    "a dynamic size from the target": of_shape(
        "1,T,4",
        """t = Shape<start = 1, end = 2>(x) d = Mul(t, two) s = Concat<axis = 0>(one, d, two)
        y = Reshape(x, s)""",
        one=[1], two=[2],
    ),
    "merged with a dynamic size": of_shape(
        "1,T,4",
        """f = Flatten<axis = 2>(x) s = Shape(f) r = Reshape(f, s) g = Gemm(r, w) o = Shape(x)
        y = Reshape(g, o)""",
        w=(4, 4),
    ),
    "a branch on its size": of_shape(
        "1,4",
        """s = Size(x) c = Equal(s, four) y = If(c) <
            then_branch = a () => (float[] p) { p = Relu(x) },
            else_branch = b () => (float[] q) { q = Neg(x) }>""",
        four=np.int64(4),
    ),
}  # fmt: skip


@pytest.mark.parametrize("size", ["batch", 3])
@pytest.mark.parametrize("name", FOLLOWED)
def test_the_batch_is_followed(name, size):
    result = with_batch(FOLLOWED[name], size)
    assert dims(result.model.graph.input[0])[0] == size
    assert not result.report.warnings
    assert_row_by_row(FOLLOWED[name], result.model)


MIXED = {
    "Softmax": of_shape("1,6", "y = Softmax<axis = 0>(x)"),
    "LogSoftmax": of_shape("1,6", "y = LogSoftmax<axis = 0>(x)", 11),
    "ReduceMean": of_shape("1,6", "m = ReduceMean(x) y = Sub(x, m)"),
    "LayerNormalization": of_shape("1,6", "y = LayerNormalization<axis = 0>(x, w)", w=(1, 6)),
    "Concat": of_shape("1,6", "y = Concat<axis = 0>(x, x)"),
    "CumSum": of_shape("1,6", "y = CumSum(x, z)", z=np.int64(0)),
    "Slice": of_shape("1,6", "y = Slice(x, a, b, a)", a=[0], b=[1]),
    "Pad": of_shape("1,6", "y = Pad(x, p)", p=[1, 0, -1, 0]),
    "MatMul": of_shape("1,6", "t = Transpose(x) y = MatMul(x, t)"),
    "Gemm": of_shape("1,6", "y = Gemm<transA = 1>(x, w)", w=(1, 2)),
    "Split": of_shape("1,6", "y = Split(x)"),
    "BatchNormalization": of_shape(
        "1,2,3", "y, m, v = BatchNormalization<training_mode = 1>(x, w, w, w, w)", w=(2,)
    ),
    "Trilu": of_shape("1,6", "y = Trilu(x)"),
    "Add": of_shape("1,1", "t = Transpose(x) y = Add(x, t)"),
}

UNPROVED = {
    "Reshape": of_shape("1,6", "r = Reshape(x, s) y = Add(r, table)", s=[3, 2], table=(3, 2)),
    "Add": of_shape("1,6", "y = Add(x, table)", table=(3, 6)),
    "Tile": of_shape("1,6", "y = Tile(x, r)", r=[2, 1]),
    "Gather": of_shape("1,6", "y = Gather(x, z)", z=np.int64(0)),
    "NonZero": of_shape("1,6", "n = NonZero(x) y = Cast<to = 1>(n)"),
    "MaxPool": of_shape("1,1,4", "a, i = MaxPool<kernel_shape = [2]>(x) y = Cast<to = 1>(i)"),
    "ConstantOfShape": of_shape("1,6", "s = Shape(x) y = ConstantOfShape(s)"),
    "RandomNormal": of_shape("1,6", "n = RandomNormal<shape = [1, 6]>() y = Add(x, n)"),
    "Magic": of_shape("1,6", "y = vendor.Magic(x)"),
}


def resized(attribute, sizes=(1, 1, 4, 4)):
    return of_shape("1,1,2,2", f"y = Resize<{attribute}>(x, , , s)", 18, s=list(sizes))


# For each, the op that the message names, and the model.
NEAR_MISSES = {
    "the sizes are only bounds": ("Resize", resized('keep_aspect_ratio_policy = "not_larger"', (1, 1, 2, 2))),
    "the batch is among the resized axes": ("Resize", resized("axes = [3, 2, 1, 0]", (4, 4, 1, 1))),
    "every axis is shifted": ("Resize", resized('coordinate_transformation_mode = "tf_half_pixel_for_nn"')),
    "the bias lies along the batch": ("BiasGelu", of_shape("1", "y = com.microsoft.BiasGelu(x, b)", b=(1,))),
    "an input is not understood": ("Attention", of_shape(
        "1,3,4", "y = com.microsoft.Attention<num_heads = 2>(x, w, b, m)", w=(4, 12), b=(12,), m=np.int32([2])
    )),
    "a normalisation has no axis of time": (
        "SkipLayerNormalization", of_shape("1,4", "y = com.microsoft.SkipLayerNormalization(x, x, w)", w=(4,))
    ),
    "a vector is one sample": ("Scaler", of_shape("1", "y = ai.onnx.ml.Scaler<offset = [0.0], scale = [2.0]>(x)")),
    "the batch is summed over": ("Einsum", of_shape("1,2", 'y = Einsum<equation = "bi,bj">(x, x)')),
    "the batch is on a diagonal": ("Einsum", of_shape("1,1,2", 'y = Einsum<equation = "bbi->bi">(x)')),
    "the default axes have the batch": (
        "MeanVarianceNormalization", of_shape("1,2,2,2", "y = MeanVarianceNormalization(x)")
    ),
    "the batch is merged into the last axis": ("Softmax", of_shape(
        "1,6", 'a = Einsum<equation = "...i,ij->...j">(x, w) f = Reshape(a, [-1]) y = Softmax(f)', w=(6, 6)
    )),
    "an index picks only a row": ("GatherND", of_shape("1,4", "y = GatherND(x, i)", i=ints(0)[None])),
    "the indices have no axis for the batch": ("GatherND", of_shape("1,4", "y = GatherND(x, [0,3])")),
    "the target has the batch": ("Reshape", of_shape("1,2", "i = Cast<to = 7>(x) s = Squeeze(i) y = Reshape(x, s)")),
    "the result is a scalar": ("Reshape", of_shape("1,1", "y = Reshape(x, s)", s=np.zeros(0, np.int64))),
    "the result is empty": ("Reshape", of_shape("1,4", "e = Slice(x, [0], [0], [1]) y = Reshape(e, [1,0])")),
    "the scales are by block": ("QuantizeLinear", of_shape(
        "1,4", "q = QuantizeLinear<block_size = 2>(x, s) y = Cast<to = 1>(q)", 21, s=(1, 2)
    )),
    "a zero point has axes": ("MatMulInteger", of_shape(
        "1,2,4", "q = Cast<to = 2>(x) m = MatMulInteger(q, w, z) y = Cast<to = 1>(m)",
        w=np.ones((4, 2), np.uint8), z=np.ones((1, 2, 1), np.uint8),
    )),
    "a branch draws random numbers": ("If", model_of(
        "float[1,2] x, bool c",
        "r = If(c) " + branches("t = RandomNormal<shape = [1,2]>()", "t = Neg(w)") + " y = Add(x, r)", w=(1, 2),
    )),
}  # fmt: skip
REFUSED = {op: (op, model) for op, model in MIXED.items()} | NEAR_MISSES
REFUSED |= {f"unproved {op}": (op, model) for op, model in UNPROVED.items()}


@pytest.mark.parametrize("name", REFUSED)
def test_a_name_is_refused_with_the_node_in_the_way(name):
    op, model = REFUSED[name]
    with pytest.raises(onnxfold.ShapeError, match=f"from 1 to 'batch': {op} '"):
        unverified(model, {"x": ["batch", *dims(model.graph.input[0])[1:]]})


@pytest.mark.parametrize(("op", "model"), [*MIXED.items(), *UNPROVED.items()])
def test_a_number_is_refused_too(op, model):
    with pytest.raises(onnxfold.ShapeError, match=f"from 1 to 4: {op} '.*--skip follow-batch"):
        with_batch(model, 4)


def test_a_size_that_is_no_batch_can_be_overwritten():
    result = with_batch(MIXED["Softmax"], 4, skip="follow-batch")
    assert dims(result.model.graph.output[0]) == [4, 6]


@pytest.mark.parametrize("size", [4, "time"])
def test_a_first_axis_that_the_original_mixes_is_a_length(size):
    result = with_batch(of_shape("5,6", "y = Softmax<axis = 0>(x)"), size)
    assert dims(result.model.graph.output[0]) == [size, 6]
    assert "follow-batch" not in result.report.rewrites


def test_two_batches_are_refused():
    model = parse("(float[1,4] a, float[1,4] b) => (float[1,4] y) { y = Add(a, b) }")
    with pytest.raises(onnxfold.ShapeError, match="only one batch"):
        onnxfold.simplify(model, {"a": [2, 4], "b": [3, 4]})


@pytest.mark.parametrize("shape", [(0, 3, 8), (2, 0, 8)])
@pytest.mark.parametrize("target", [[1, -1, 2, 4], [-1, 8]])
def test_an_empty_batch_or_length_keeps_its_shape(target, shape):
    model = of_shape("1,T,8", "y = Reshape(x, s)", s=target)
    result = with_batch(model, "batch", allow_empty=True)
    expected = (*shape[:2], 2, 4) if len(target) == 4 else (0, 8)
    assert run(result.model, x=np.zeros(shape, "f"))[0].shape == expected


def test_rows_are_not_left_to_spill_into_another_axis():
    body = "n = RandomUniformLike(x) y = Reshape(n, s)"
    with pytest.raises(onnxfold.ShapeError, match="RandomUniformLike"):
        with_batch(of_shape("1,4,8", body, s=[1, -1, 2]), 4)


def test_a_number_on_a_later_axis_is_no_batch():
    model = of_shape("2,1", "y = Softmax(x)")
    result = onnxfold.simplify(model, {"x": [2, 3]})
    assert (ops(result.model), result.report.warnings) == (["Softmax"], ())


def test_a_name_marks_the_batch_on_any_axis_and_can_be_pinned():
    model = of_shape("4,1,6", "y = Reshape(x, s)", s=[4, 1, 2, 3])
    assert_row_by_row(model, with_batch(model, "n", axis=1).model, axis=1, out=1)
    pinned = with_batch(model, "n", axis=1, dims={"n": 3}).model
    assert dims(pinned.graph.output[0]) == [4, 3, 2, 3]


def batch_of_two(token):
    body = "c = Concat<axis = 1>(token, x) r = Reshape(c, s) a = Add(r, bias) y = Reshape(a, t)"
    bias = np.tile(np.float32([[1], [2], [3]]), (2, 4))
    return of_shape("2,2,4", body, token=token, s=[6, 4], bias=bias, t=[2, 12])


def test_a_larger_batch_is_followed_through_repeated_constants():
    model = batch_of_two(np.tile(np.float32([[[1, 2, 3, 4]]]), (2, 1, 1)))
    result = with_batch(model, "batch").model
    assert_row_by_row(model, result)
    x = random_feed(model, ())["x"]
    assert_close(run(model, x=x)[0][:1], run(result, x=x[:1])[0])


def test_rows_that_lie_differently_in_two_operands_are_refused():
    body = "a = Reshape(x, s) t = Transpose(x) b = Reshape(t, s) c = Add(a, b) y = Reshape(c, u)"
    with pytest.raises(onnxfold.ShapeError, match="Add 'c'"):
        with_batch(of_shape("2,3", body, s=[6], u=[2, 3]), "batch")


def test_a_shared_constant_and_an_output_without_the_batch_stay():
    model = parse("(float[2,3] x) => (float[2,3] y, float[1,3] w) { y = Add(x, w) }", w=(1, 3))
    result = with_batch(model, "batch", verify=True)
    assert "follow-batch" in result.report.rewrites
    assert [dims(value) for value in result.model.graph.output] == [["batch", 3], [1, 3]]


def test_a_batch_of_0_or_the_old_size_by_name_is_not_followed():
    for size, pins in ((0, {}), ("n", {"n": 1})):
        assert "follow-batch" not in with_batch(MIXED["Softmax"], size, dims=pins).report.rewrites


def test_a_constant_whose_rows_differ_is_named():
    with pytest.raises(onnxfold.ShapeError, match="Concat 'c' reads 'token', whose rows differ"):
        with_batch(batch_of_two((2, 1, 4)), "batch")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (FOLLOWED["left open by the exporter"], {"rename": {"x": "input", "batch": "n"}}),
        (FOLLOWED["heads"], {"outputs": "y"}),
        (batch_of_two(np.ones((2, 1, 4), np.float32)), {}),
    ],
)
def test_verification_goes_row_by_row(model, options):
    verification = with_batch(model, "batch", verify=True, **options).report.verification
    assert verification.verdict == "verified"
    assert "Each row was compared" in verification.reason


def test_verification_would_see_a_wrong_proof(monkeypatch):
    monkeypatch.setitem(INDEPENDENT_AXES, "ReduceMean", INDEPENDENT_AXES["Add"])
    with pytest.raises(onnxfold.VerificationError):
        with_batch(MIXED["ReduceMean"], "batch", verify=True)


def test_a_kept_node_is_not_rewritten():
    with pytest.raises(onnxfold.ShapeError, match="Reshape 'y' would have to change"):
        with_batch(FOLLOWED["reshape"], "batch", keep="Reshape")


def test_an_input_that_is_left_out_is_shared_and_mentioned():
    model = parse(
        "(float[1,4] x, float[1,4] mask) => (float[1,8] y) { y = Concat<axis=1>(x, mask) }"
    )
    result = onnxfold.simplify(model, {"x": ["batch", 4]})
    assert "All rows of the batch share 'mask'" in result.report.warnings[0]
    y = run(result.model, x=np.zeros((3, 4), "f"), mask=np.ones((1, 4), "f"))[0]
    assert y.sum(1).tolist() == [4, 4, 4]


def with_free_batch(model):
    return unverified(model, {each.name: ["B", *dims(each)[1:]] for each in model.graph.input})


def test_indices_that_pick_any_row_are_left_to_do_so():
    model = model_of("float[2,4] x, int64[2,3,2] i", "y = GatherND(x, i)")
    x, i = np.arange(12, dtype="f").reshape(3, 4), np.full((3, 3, 2), 2)
    assert (run(with_free_batch(model).model, x=x, i=i)[0] == x[2, 2]).all()


def test_no_rows_are_said_to_share_an_input_where_no_batch_was_followed():
    model = model_of("float[2,4] x, float[2,4] w", "y = Concat<axis = 0>(x, w)")
    assert not unverified(model, {"x": [3, 4]}).report.warnings


# fmt: off
ALSO_FOLLOWED = {
    "all is flattened": model_of("float[1,T,U] x", "y = Flatten<axis = 0>(x)"),
    "a product with a vector": model_of("float[1,3,4] x", "y = MatMul(x, w)", w=(4,)),
    "attention with no mask": model_of("float[1,2,3,4] x", "y = Attention(x, x, x)", 23),
    "a slice of another axis": model_of("float[1,4] x", "y = Slice(x, [1], [3], [1])"),
    "a slice of all rows": model_of("float[1,4] x", "y = Slice(x, [0], [END], [0])"),
    "an integer product": model_of("float[1,3,4] x", "q = Cast<to = 2>(x) y = MatMulInteger(q, w)", w=np.ones((4, 2), np.uint8)),
    "two views of dynamic sizes": model_of("float[1,T,U] x", "f = Flatten<axis = 1>(x) y = Unsqueeze(f, [1])"),
    "a 0 would copy the batch": model_of("float[1,4] x", "u = Unsqueeze(x, [0]) r = Reshape(u, [-1,0,2,2]) y = Concat<axis = 1>(r, r)"),
    "a 0 would copy twice the size": model_of("float[1,T] x", "c = Concat<axis = 1>(x, x) y = Reshape(c, [1,-1,2])"),
}
# fmt: on


@pytest.mark.parametrize("model", ALSO_FOLLOWED.values(), ids=ALSO_FOLLOWED)
def test_a_batch_is_followed(model):
    rows = [random_feed(model, (3, 2), seed)["x"] for seed in range(3)]
    expected = np.concatenate([run(model, x=each)[0] for each in rows])
    assert_close([expected], run(with_free_batch(model).model, x=np.concatenate(rows)))


# fmt: off
NOT_FOLLOWED = {
    "the columns of an integer product": model_of("uint8[1,4] x", "t = Transpose(x) y = MatMulInteger(w, t)", w=np.ones((2, 4), np.uint8)),
    "the axes around the batch are regrouped": model_of("float[1,2,3] x", "t = Transpose<perm = [1,0,2]>(x) y = Reshape(t, [3,1,2])"),
    "the inner axis of a product": model_of("float[1,4] x", "y = MatMul(w, x)", w=(3, 1)),
    "the only axis of a product": model_of("float[1] x", "y = MatMul(w, x)", w=(1, 1)),
}
# fmt: on


@pytest.mark.parametrize("model", NOT_FOLLOWED.values(), ids=NOT_FOLLOWED)
def test_rows_that_may_meet_are_refused(model):
    with pytest.raises(onnxfold.ShapeError, match="Cannot change axis 0"):
        with_free_batch(model)


def test_an_output_that_the_batch_never_reaches_is_no_obstacle():
    result = unverified(model_of("float[1,2] x, float w", "y = Neg(x) z = Abs(w)"), {"x": ["B", 2]})
    assert [dims(value) for value in result.model.graph.output] == [["B", 2], []]


def followed(shape, body, opset=17, axis=0, out=0, allow_empty=None, **weights):
    """With its batch of 1 freed, and held to the original row by row."""
    model = model_of(f"float[{shape}] x", body, opset, **weights)
    freed = dims(model.graph.input[0])
    freed[axis] = "B"
    result = unverified(model, {"x": freed}, allow_empty=allow_empty)
    rows = [random_feed(model, (4,), seed)["x"] for seed in range(2)]
    expected = np.concatenate([run(model, x=row)[0] for row in rows], out)
    assert_close(expected, run(result.model, x=np.concatenate(rows, axis))[0])
    return result


def test_the_rows_of_a_product_are_a_batch():
    followed("1,3", "y = MatMul(x, w)", w=(3, 2))


def batch_refusal(inputs, body, shape, opset=17, **weights):
    with pytest.raises(onnxfold.ShapeError) as caught:
        unverified(model_of(inputs, body, opset, **weights), {"x": shape})
    return str(caught.value)


def test_a_batch_is_no_target_of_a_reshape():
    assert "not known to keep" in batch_refusal("int64[1] x", "y = Reshape(w, x)", ["B"], w=(2,))


def test_a_squeezed_batch_is_carried_along():
    followed("1,3", "a = Squeeze(x, [0]) b = Sin(a) y = Unsqueeze(b, [0])")


def test_a_squeeze_without_axes_does_not_take_a_batch_of_one():
    result = unverified(model_of("float[2,1,3] x", "y = Squeeze(x)"), {"x": ["B", 1, 3]})
    assert run(result.model, x=np.ones((1, 1, 3), np.float32))[0].shape == (1, 3)


def test_a_fourth_input_is_no_size_unless_of_a_resize():
    followed("1,2", "y = Concat<axis = 1>(x, x, x, x)")


def test_a_constant_part_is_repeated_for_each_row():
    followed("1,2", "y = Concat<axis = 1>(w, x)", w=(1, 2))


def test_the_data_of_a_prelu_does_not_broadcast():
    assert "Expand" in ops(followed("1,2", "y = PRelu(w, x)", w=(1, 2)).model)


@pytest.mark.parametrize(
    ("length", "allow_empty", "is_assumed"),
    [(4, False, False), ("T", False, True), ("T", None, False)],
)
def test_a_dynamic_reshape_assumes_elements_only_on_request(length, allow_empty, is_assumed):
    report = followed(f"1,{length},2", "y = Reshape(x, [1,0,2,1])", allow_empty=allow_empty).report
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
    assert "across the rows" in batch_refusal(
        "float[3,1] x", "y = Softmax<axis = 0>(x)", [3, "B"], 12
    )


def test_a_batch_moves_up_when_an_axis_before_it_is_dropped():
    followed("3,1", "y = ReduceMax<axes = [0], keepdims = 0>(x)", axis=1)


def test_a_slice_that_reverses_the_rows_mixes_them():
    body = "y = Slice(x, [-1], [-9], [0], [-1])"
    assert "across the rows" in batch_refusal("float[2,3] x", body, ["B", 3])


def test_the_sizes_of_a_resize_follow_the_batch():
    followed("1,1,2,2", 'y = Resize(x, "", "", [1,1,4,4])')


def test_a_first_axis_that_is_given_as_it_is_changes_no_batch():
    model = model_of("float[1,N] x", "y = ReduceSum(x, [0])")
    assert dims(unverified(model, {"x": [1, 3]}).model.graph.input[0]) == [1, 3]


def test_a_static_size_left_open_is_not_the_batch():
    model = model_of("float[1,N] x", "y = ReduceSum(x, [0])")
    assert dims(unverified(model, {"x": [None, 3]}).model.graph.input[0]) == [1, 3]


def test_an_output_of_the_batch_s_size_alone_is_refused():
    assert "size alone" in batch_refusal("float[1,2] x", "y = Shape(x)", ["B", 2])


def test_kept_nodes_that_take_any_batch_need_not_change():
    model = model_of("float[1,2] x", "u = Unsqueeze(x, [1]) y = Neg(u)")
    result = unverified(model, {"x": ["B", 2]}, keep=["Unsqueeze", "Neg"])
    assert run(result.model, x=np.ones((3, 2), np.float32))[0].shape == (3, 1, 2)


def test_the_sizes_of_a_resize_are_no_scales():
    model = model_of("float[2,1,2,2] x", 'y = Resize(x, "", "", [2,1,4,4])')
    result = unverified(model, {"x": [3, 1, 2, 2]})
    assert run(result.model, x=np.ones((3, 1, 2, 2), np.float32))[0].shape == (3, 1, 4, 4)


def test_a_dynamic_first_axis_is_pinned_though_the_rows_meet():
    model = model_of("float[N,2] x", "y = Softmax<axis = 0>(x)")
    result = unverified(model, {"x": [3, 2]})
    assert (dims(result.model.graph.input[0]), result.report.warnings) == ([3, 2], ())


def test_the_search_for_a_place_gives_up(monkeypatch):
    monkeypatch.setattr(proof, "_MAX_RETRIES", 0)
    with pytest.raises(onnxfold.ShapeError, match="Concat 'y' works across the rows"):
        with_free_batch(ALSO_FOLLOWED["a 0 would copy the batch"])


def test_a_size_is_not_read_from_the_axis_that_has_the_batch_too():
    body = "f = Flatten<axis = 2>(x) g = Gemm(f, w) s = Shape(x) y = Reshape(g, s)"
    followed("1,T,4", body, allow_empty=False, w=(4, 4))


NEW_AXIS = "s = Shape<start = 1>(x) t = Concat<axis = 0>([1,1], s) y = Reshape<allowzero = 1>(x, t)"


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_either_of_two_dynamic_sizes_may_be_0(shape):
    result = with_free_batch(model_of("float[1,T,U] x", NEW_AXIS)).model
    assert run(result, x=np.zeros(shape, "f"))[0].shape == (2, 1, *shape[1:])


@pytest.mark.parametrize(
    ("shape", "first", "reason"),
    [
        ("T,U,1,V,W", "Neg(x)", "in a way that is not followed"),
        ("T,U,1,V", "Pad(x, [1,1,0,0,0,0,0,0])", "sizes of 0"),
    ],
)
def test_a_view_needs_a_source_for_its_sizes(shape, first, reason):
    body = f"p = {first} f = Flatten<axis = 2>(p) m = Softmax(f) s = Shape(p) y = Reshape<allowzero = 1>(m, s)"
    freed = ["B" if size == "1" else None for size in shape.split(",")]
    assert reason in batch_refusal(f"float[{shape}] x", body, freed)


def test_an_empty_view_has_no_place_for_the_batch():
    model = model_of("float[1,4] x", "e = Slice(x, [0], [0], [1]) y = Flatten(e)")
    with pytest.raises(onnxfold.ShapeError, match="Flatten 'y' is not known to keep"):
        unverified(model, {"x": ["B", 4]}, keep=["Slice", "Flatten"])


def test_the_columns_of_a_gemm_are_a_batch():
    followed("3,1", "y = Gemm(w, x, c)", axis=1, out=1, w=(2, 3), c=(2, 1))


def test_the_rows_of_a_quantised_gemm_are_a_batch():
    body = "q = QuantizeLinear(x, s, z) y = com.microsoft.QGemm(q, s, z, w, s, z, c)"
    weights = {"s": np.float32(0.1), "z": np.uint8(128), "w": np.full((3, 2), 130, np.uint8)}
    followed("1,3", body, c=np.int32([[1, 2]]), **weights)
