"""A baked batch, changed or freed. Each result is held to the original, a few rows at a time."""

import numpy as np
import onnx
import pytest
from helpers import assert_close, assert_true_claims, dims, ops, parse, random_feed, run

import onnxfold
from onnxfold._transforms.surgery.batch.tracks import TRACKS


def ints(*numbers):
    return np.array(numbers, np.int64)


def model_of(shape, body, opset=17, **weights):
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
    "reshape": model_of("1,4,8", "y = Reshape(x, s)", s=[1, 16, 2]),
    "minus one elsewhere": model_of("1,4,8", "y = Reshape(x, s)", s=[1, -1, 2]),
    "dynamic, minus one elsewhere": model_of("1,T,8", "y = Reshape(x, s)", s=[1, -1, 2]),
    "dynamic, copied": model_of("1,T,8", "y = Reshape(x, s)", s=[1, 0, 2, -1]),
    "left open by the exporter": model_of("1,4,8", "y = Reshape(x, s)", s=[-1, 8]),
    "flattened": model_of("1,4,8", "y = Flatten<axis = 2>(x)"),
    "merged for a Gemm": model_of(
        "1,4,8", "a = Reshape(x, s) b = Gemm(a, w, c) y = Reshape(b, t)",
        s=[4, 8], w=(8, 3), c=(4, 3), t=[1, 4, 3],
    ),
    "merged behind the time axis": model_of(
        "1,4,8",
        """t = Transpose<perm = [1, 0, 2]>(x) a = Reshape(t, s) b = Gemm(a, w, c)
        r = Reshape(b, u) y = Transpose<perm = [1, 0, 2]>(r)""",
        s=[4, 8], w=(8, 3), c=(4, 3), u=[4, 1, 3],
    ),
    "behind a leading 1": model_of(
        "1,4,8", "t = Transpose<perm = [1, 0, 2]>(x) y = Reshape(t, s)", s=[1, -1]
    ),
    "heads": model_of(
        "1,2,3,4",
        """a = Reshape(x, s) t = Transpose<perm = [0, 2, 1]>(a) m = MatMul(a, t) b = Add(m, bias)
        p = Softmax(b) y = Reshape(p, u)""",
        s=[2, 3, 4], bias=(2, 3, 3), u=[1, 2, 3, 3],
    ),
    "a Transpose written as a Reshape": model_of(
        "1,5,3", "t = Reshape(x, s) a, h = GRU<hidden_size = 2>(t, w, r, , , h0) y = Reshape(h, u)",
        s=[5, 1, 3], w=(1, 6, 3), r=(1, 6, 2), h0=(1, 1, 2), u=[1, 2],
    ),
    "moved into the middle of an axis": model_of(
        "1,6", "t = Reshape(x, s) a, h = RNN<hidden_size = 2>(t, w, r) y = Reshape(h, u)",
        s=[2, 1, 3], w=(1, 2, 3), r=(1, 2, 2), u=[1, 2],
    ),
    "gathered from a flat mask": model_of(
        "1,T", "f = Flatten<axis = 2>(x) g = Gather(f, i) y = Reshape(g, s)",
        i=ints(2, 0, 1).reshape(1, 3), s=[1, 3],
    ),
    "flat behind a dynamic size": model_of(
        "1,T", "t = Transpose(x) f = Reshape(t, m) s = Shape(x) y = Reshape(f, s)", m=[-1]
    ),
    "gathered by row and column": model_of(
        "1,4", "y = GatherND(x, i)", i=ints(0, 3, 0, 1).reshape(1, 2, 2)
    ),
    "squeezed and restored": model_of(
        "1,4,8", "a = Squeeze(x, z) b = Softmax(a) y = Unsqueeze(b, z)", z=[0]
    ),
    "squeezed without axes": model_of("1,4,1", "a = Squeeze(x) y = Unsqueeze(a, z)", z=[0]),
    "class token": model_of("1,4,8", "y = Concat<axis = 1>(token, x)", token=(1, 1, 8)),
    "expanded": model_of("1,1,8", "y = Expand(x, s)", s=[1, 3, 8]),
    "resized": model_of("1,2,3,3", "y = Resize(x, , , s)", s=[1, 2, 6, 6]),
    "scaled": model_of("1,2,3,3", "y = Resize(x, , s)", s=np.float32([1, 1, 2, 2])),
    "sliced on every axis": model_of("1,6", "y = Slice(x, a, b)", a=[0, 2], b=[1, 5]),
    "padded": model_of("1,6", "y = Pad(x, p)", p=[0, 1, 0, 2]),
    "reduced": model_of("1,4,8", "y = ReduceMax<axes = [1], keepdims = 0>(x)"),
    "einsum": model_of("1,4,8", 'y = Einsum<equation = "btk,bko->bto">(x, w)', w=(1, 8, 2)),
    "an ellipsis": model_of("1,4,8", 'y = Einsum<equation = "...k,ko->...o">(x, w)', w=(8, 2)),
    "no arrow": model_of("1,4,8", 'y = Einsum<equation = "...k,ko">(x, w)', w=(8, 2)),
    "beside a diagonal": model_of("1,2,2", 'y = Einsum<equation = "bii->bi">(x)'),
    "resized on some axes": model_of(
        "1,1,2,2", "y = Resize<axes = [2, 3]>(x, , , s)", 18, s=[4, 6]
    ),
    "one hot": model_of(
        "1,4", "p = Greater(x, z) i = Cast<to = 7>(p) y = OneHot(i, n, v)",
        z=np.float32(0), n=np.int64(2), v=(2,),
    ),
    "normalised": model_of("1,2,3,3", "y = MeanVarianceNormalization<axes = [2, 3]>(x)"),
    "onnxruntime's normalisation": model_of(
        "1,3,4", "y = com.microsoft.SkipLayerNormalization(x, skip, w)", skip=(1, 3, 4), w=(4,)
    ),
    "onnxruntime's quantised sum": model_of(
        "1,4",
        """q = QuantizeLinear(x, s, z) a = com.microsoft.QLinearAdd(q, s, z, q, s, z, s, z)
        y = DequantizeLinear(a, s, z)""",
        s=np.float32(0.1), z=np.uint8(128),
    ),
    "its own size as a number": model_of(
        "1,T", "s = Shape(x) n = ReduceProd(s) f = Cast<to = 1>(n) y = Div(x, f)"
    ),
    "zeros like it": model_of(
        "1,T", "s = Shape(x) z = ConstantOfShape(s) y = Concat<axis = 1>(z, x)"
    ),
    "assigned to": model_of(
        "1,4", "a = Slice(x, z, two, one) b = Neg(a) y = ScatterND(x, i, b)",
        z=[0], two=[2], one=[1], i=ints(0, 0, 0, 1).reshape(1, 2, 2),
    ),
    "gathered by rows already": model_of(
        "1,4,2", "y = GatherND<batch_dims = 1>(x, i)", i=ints(3, 1, 0, 0).reshape(1, 2, 2)
    ),
    "as indices": model_of(
        "1,4,2", "p = Greater(x, z) i = Cast<to = 7>(p) y = GatherND(table, i)",
        z=np.float32(0), table=(2, 2, 3),
    ),
    "split": model_of("1,6", "a, b = Split<axis = 1>(x) y = Mul(a, b)"),
    "top k": model_of("1,6", "y, i = TopK(x, k)", k=[2]),
    "sampled": model_of("1,2,3,3", "y = GridSample(x, grid)", grid=(1, 2, 2, 2)),
    "quantised": model_of(
        "1,2", "q = QuantizeLinear<axis = 0>(x, one) y = DequantizeLinear(q, each)",
        one=np.float32(0.1), each=(2,),
    ),
    "on the right of a product": model_of(
        "1,6", "t = Transpose(x) m = MatMul(w, t) y = Transpose(m)", w=(2, 6)
    ),
    "attention": model_of("1,2,3,4", "y = Attention(x, k, x, m)", 23, k=(1, 2, 3, 4), m=(2, 3, 3)),
    "attention's own mask": model_of("1,2,3,3", "y = Attention(k, k, k, x)", 23, k=(1, 2, 3, 4)),
    "onnxruntime's attention": model_of(
        "1,3,4", "y = com.microsoft.Attention<num_heads = 2>(x, w, b)", w=(4, 12), b=(12,)
    ),
    "rotated": model_of("1,2,3,4", "y = RotaryEmbedding(x, c, c)", 23, c=(1, 3, 2)),
    "rotated by position": model_of(
        "1,2,3,4", "y = RotaryEmbedding(x, c, c, p)", 23, c=(5, 2), p=ints(4, 0, 1)[None]
    ),
    "a dynamic size from the target": model_of(
        "1,T,4",
        """t = Shape<start = 1, end = 2>(x) d = Mul(t, two) s = Concat<axis = 0>(one, d, two)
        y = Reshape(x, s)""",
        one=[1], two=[2],
    ),
    "merged with a dynamic size": model_of(
        "1,T,4",
        """f = Flatten<axis = 2>(x) s = Shape(f) r = Reshape(f, s) g = Gemm(r, w) o = Shape(x)
        y = Reshape(g, o)""",
        w=(4, 4),
    ),
    "a branch on its size": model_of(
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
    "Softmax": model_of("1,6", "y = Softmax<axis = 0>(x)"),
    "LogSoftmax": model_of("1,6", "y = LogSoftmax<axis = 0>(x)", 11),
    "ReduceMean": model_of("1,6", "m = ReduceMean(x) y = Sub(x, m)"),
    "LayerNormalization": model_of("1,6", "y = LayerNormalization<axis = 0>(x, w)", w=(1, 6)),
    "Concat": model_of("1,6", "y = Concat<axis = 0>(x, x)"),
    "CumSum": model_of("1,6", "y = CumSum(x, z)", z=np.int64(0)),
    "Slice": model_of("1,6", "y = Slice(x, a, b, a)", a=[0], b=[1]),
    "Pad": model_of("1,6", "y = Pad(x, p)", p=[1, 0, -1, 0]),
    "MatMul": model_of("1,6", "t = Transpose(x) y = MatMul(x, t)"),
    "Gemm": model_of("1,6", "y = Gemm<transA = 1>(x, w)", w=(1, 2)),
    "Split": model_of("1,6", "y = Split(x)"),
    "BatchNormalization": model_of(
        "1,2,3", "y, m, v = BatchNormalization<training_mode = 1>(x, w, w, w, w)", w=(2,)
    ),
    "Trilu": model_of("1,6", "y = Trilu(x)"),
    "Add": model_of("1,1", "t = Transpose(x) y = Add(x, t)"),
}
UNPROVED = {
    "Reshape": model_of("1,6", "r = Reshape(x, s) y = Add(r, table)", s=[3, 2], table=(3, 2)),
    "Add": model_of("1,6", "y = Add(x, table)", table=(3, 6)),
    "Tile": model_of("1,6", "y = Tile(x, r)", r=[2, 1]),
    "Gather": model_of("1,6", "y = Gather(x, z)", z=np.int64(0)),
    "NonZero": model_of("1,6", "n = NonZero(x) y = Cast<to = 1>(n)"),
    "MaxPool": model_of("1,1,4", "a, i = MaxPool<kernel_shape = [2]>(x) y = Cast<to = 1>(i)"),
    "ConstantOfShape": model_of("1,6", "s = Shape(x) y = ConstantOfShape(s)"),
    "RandomNormal": model_of("1,6", "n = RandomNormal<shape = [1, 6]>() y = Add(x, n)"),
    "Magic": model_of("1,6", "y = vendor.Magic(x)"),
}


def resized(attribute, sizes=(1, 1, 4, 4)):
    return model_of("1,1,2,2", f"y = Resize<{attribute}>(x, , , s)", 18, s=list(sizes))


NEAR_MISSES = [
    ("Resize", resized('keep_aspect_ratio_policy = "not_larger"', (1, 1, 2, 2))),
    ("Resize", resized("axes = [3, 2, 1, 0]", (4, 4, 1, 1))),
    ("Resize", resized('coordinate_transformation_mode = "tf_half_pixel_for_nn"')),
    ("BiasGelu", model_of("1", "y = com.microsoft.BiasGelu(x, b)", b=(1,))),
    (
        "Attention",
        model_of(
            "1,3,4", "y = com.microsoft.Attention<num_heads = 2>(x, w, b, m)",
            w=(4, 12), b=(12,), m=np.int32([2]),
        ),
    ),
    ("Einsum", model_of("1,2", 'y = Einsum<equation = "bi,bj">(x, x)')),
    ("Einsum", model_of("1,1,2", 'y = Einsum<equation = "bbi->bi">(x)')),
    ("MeanVarianceNormalization", model_of("1,2,2,2", "y = MeanVarianceNormalization(x)")),
    (
        "Softmax",
        model_of(
            "1,6", 'a = Einsum<equation = "...i,ij->...j">(x, w) f = Reshape(a, s) y = Softmax(f)',
            w=(6, 6), s=[-1],
        ),
    ),
    ("GatherND", model_of("1,4", "y = GatherND(x, i)", i=ints(0)[None])),
    ("GatherND", model_of("1,4", "y = GatherND(x, i)", i=ints(0, 3))),
    ("Reshape", model_of("1,2", "i = Cast<to = 7>(x) s = Squeeze(i) y = Reshape(x, s)")),
    ("Reshape", model_of("1,1", "y = Reshape(x, s)", s=np.zeros(0, np.int64))),
    ("Reshape", model_of("1,4", "e = Slice(x, z, z, a) y = Reshape(e, s)", z=[0], a=[1], s=[1, 0])),
    (
        "QuantizeLinear",
        model_of(
            "1,4", "q = QuantizeLinear<block_size = 2>(x, s) y = Cast<to = 1>(q)", 21, s=(1, 2)
        ),
    ),
    (
        "MatMulInteger",
        model_of(
            "1,2,4", "q = Cast<to = 2>(x) m = MatMulInteger(q, w, z) y = Cast<to = 1>(m)",
            w=np.ones((4, 2), np.uint8), z=np.ones((1, 2, 1), np.uint8),
        ),
    ),
]  # fmt: skip


@pytest.mark.parametrize(("op", "model"), [*MIXED.items(), *UNPROVED.items(), *NEAR_MISSES])
def test_a_name_is_refused_with_the_node_in_the_way(op, model):
    with pytest.raises(onnxfold.ShapeError, match=f"from 1 to 'batch': {op} '"):
        with_batch(model, "batch")


@pytest.mark.parametrize(("op", "model"), [*MIXED.items(), *UNPROVED.items()])
def test_a_number_is_refused_too(op, model):
    with pytest.raises(onnxfold.ShapeError, match=f"from 1 to 4: {op} '.*--skip follow-batch"):
        with_batch(model, 4)


def test_a_size_that_is_no_batch_can_be_overwritten():
    result = with_batch(MIXED["Softmax"], 4, skip="follow-batch")
    assert dims(result.model.graph.output[0]) == [4, 6]


@pytest.mark.parametrize("size", [4, "time"])
def test_a_first_axis_that_the_original_mixes_is_a_length(size):
    result = with_batch(model_of("5,6", "y = Softmax<axis = 0>(x)"), size)
    assert dims(result.model.graph.output[0]) == [size, 6]
    assert "follow-batch" not in result.report.rewrites


def test_two_batches_are_refused():
    model = parse("(float[1,4] a, float[1,4] b) => (float[1,4] y) { y = Add(a, b) }")
    with pytest.raises(onnxfold.ShapeError, match="only one batch"):
        onnxfold.simplify(model, {"a": [2, 4], "b": [3, 4]})


@pytest.mark.parametrize("shape", [(0, 3, 8), (2, 0, 8)])
@pytest.mark.parametrize("target", [[1, -1, 2, 4], [-1, 8]])
def test_an_empty_batch_or_length_keeps_its_shape(target, shape):
    model = model_of("1,T,8", "y = Reshape(x, s)", s=target)
    result = with_batch(model, "batch", allow_empty=True)
    expected = (*shape[:2], 2, 4) if len(target) == 4 else (0, 8)
    assert run(result.model, x=np.zeros(shape, "f"))[0].shape == expected


def test_rows_are_not_left_to_spill_into_another_axis():
    body = "n = RandomUniformLike(x) y = Reshape(n, s)"
    with pytest.raises(onnxfold.ShapeError, match="RandomUniformLike"):
        with_batch(model_of("1,4,8", body, s=[1, -1, 2]), 4)


def test_a_number_on_a_later_axis_is_no_batch():
    model = model_of("2,1", "y = Softmax(x)")
    result = onnxfold.simplify(model, {"x": [2, 3]})
    assert (ops(result.model), result.report.warnings) == (["Softmax"], ())


def test_a_name_marks_the_batch_on_any_axis_and_can_be_pinned():
    model = model_of("4,1,6", "y = Reshape(x, s)", s=[4, 1, 2, 3])
    assert_row_by_row(model, with_batch(model, "n", axis=1).model, axis=1, out=1)
    pinned = with_batch(model, "n", axis=1, dims={"n": 3}).model
    assert dims(pinned.graph.output[0]) == [4, 3, 2, 3]


def batch_of_two(token):
    body = "c = Concat<axis = 1>(token, x) r = Reshape(c, s) a = Add(r, bias) y = Reshape(a, t)"
    bias = np.tile(np.float32([[1], [2], [3]]), (2, 4))
    return model_of("2,2,4", body, token=token, s=[6, 4], bias=bias, t=[2, 12])


def test_a_larger_batch_is_followed_through_repeated_constants():
    model = batch_of_two(np.tile(np.float32([[[1, 2, 3, 4]]]), (2, 1, 1)))
    result = with_batch(model, "batch").model
    assert_row_by_row(model, result)
    x = random_feed(model, ())["x"]
    assert_close(run(model, x=x)[0][:1], run(result, x=x[:1])[0])


def test_rows_that_lie_differently_in_two_operands_are_refused():
    body = "a = Reshape(x, s) t = Transpose(x) b = Reshape(t, s) c = Add(a, b) y = Reshape(c, u)"
    with pytest.raises(onnxfold.ShapeError, match="Add 'c'"):
        with_batch(model_of("2,3", body, s=[6], u=[2, 3]), "batch")


def test_a_shared_constant_and_an_output_without_the_batch_stay():
    model = parse("(float[2,3] x) => (float[2,3] y, float[1,3] w) { y = Add(x, w) }", w=(1, 3))
    result = with_batch(model, "batch", verify=True).model
    assert [dims(value) for value in result.graph.output] == [["batch", 3], [1, 3]]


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
    monkeypatch.setitem(TRACKS, "ReduceMean", TRACKS["Relu"])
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
