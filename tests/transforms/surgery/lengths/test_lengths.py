"""Heights, widths and lengths, changed or made dynamic, and compared with an export of that size."""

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
    parse,
    random_feed,
    run,
    unverified,
)

import onnxfold
from onnxfold._transforms.surgery.lengths import reshapes

END = 2**63 - 1
CONV = "c = Conv<pads = [1, 1, 1, 1]>(x, k)"
HALVED = "p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)"


def image(body, height=4, width=6, opset=17, **weights):
    """A model of one image of two channels. A list is a tensor of sizes."""
    weights = {n: np.array(w, np.int64) if isinstance(w, list) else w for n, w in weights.items()}
    text = f"(float[1,2,{height},{width}] x) => (float[] y) {{ {body} }}"
    return parse(text, opset, k=(4, 2, 3, 3), **weights)


# Each is a body, and its constants as an exporter would bake them for a height and a width.
FOLLOWED = {
    "no constant": (
        f"{HALVED} u = ConvTranspose<strides = [2, 2]>(p, w) y = Add(u, x)",
        lambda h, w: {"w": (2, 2, 2, 2)},
    ),
    "pixel shuffle": (
        f"{CONV} a = Reshape(c, s) t = Transpose<perm = [0, 1, 4, 2, 5, 3]>(a) y = Reshape(t, u)",
        lambda h, w: {"s": [-1, 1, 2, 2, h, w], "u": [-1, 1, 2 * h, 2 * w]},
    ),
    "attention over the pixels": (
        """f = Reshape(x, s) t = Transpose<perm = [0, 2, 1]>(f) m = MatMul(t, f) a = Softmax(m)
        o = MatMul(f, a) y = Reshape(o, u)""",
        lambda h, w: {"s": [1, 2, h * w], "u": [1, 2, h, w]},
    ),
    "merged the other way round": (
        "t = Transpose<perm = [0, 1, 3, 2]>(x) f = Flatten(t) r = Relu(f) y = Reshape(r, u)",
        lambda h, w: {"u": [1, 2, w, h]},
    ),
    "groups": (
        f"{CONV} g = Reshape(c, s) n = Softmax(g) y = Reshape(n, u)",
        lambda h, w: {"s": [0, 2, -1], "u": [1, 4, h, w]},
    ),
    "split by a -1": ("y = Reshape(x, s)", lambda h, w: {"s": [1, 2, h, -1, 2]}),
    "a class token": (
        """f = Reshape(x, s) j = Concat<axis = 2>(token, f) n = Softmax(j)
        r = Slice(n, one, end, two) y = Reshape(r, u)""",
        lambda h, w: {"s": [1, 2, -1], "token": (1, 2, 1), "one": [1], "end": [END], "two": [2]}
        | {"u": [1, 2, h, w]},
    ),
    "computed": ("s = Shape(x) f = Flatten(x) n = Softmax(f) y = Reshape(n, s)", lambda h, w: {}),
    "over its size": ("n = Size(x) f = Cast<to = 1>(n) y = Div(x, f)", lambda h, w: {}),
    "resized to a skip": (
        f"{HALVED} r = Resize(p, , , s) y = Add(r, x)", lambda h, w: {"s": [1, 2, h, w]}
    ),
    "resized from a global pool": (
        "g = GlobalAveragePool(x) r = Resize(g, , , s) y = Concat<axis = 1>(r, x)",
        lambda h, w: {"s": [1, 2, h, w]},
    ),
    "resized for fixed weights": (
        "r = Resize(x, , , s) f = Flatten(r) y = MatMul(f, w)",
        lambda h, w: {"s": [1, 2, 2, 2], "w": (8, 3)},
    ),
    "expanded along itself": (
        "m = ReduceMax<axes = [1]>(x) y = Expand(m, s)", lambda h, w: {"s": [1, 3, h, w]}
    ),
    "expanded to meet it": (
        "m = ReduceMax<axes = [2]>(x) e = Expand(m, s) y = Concat<axis = 1>(e, x)",
        lambda h, w: {"s": [1, 2, h, w]},
    ),
    "tiled to meet it": (
        "m = ReduceMax<axes = [2]>(x) e = Tile(m, s) y = Concat<axis = 1>(e, x)",
        lambda h, w: {"s": [1, 1, h, 1]},
    ),
    **{
        f"a pool of all, {flat}": (
            f"p = AveragePool<kernel_shape = [H, W]>(x) f = {flat} y = Gemm(f, w)",
            lambda h, w: {"w": (2, 3), "rows": [-1, 2], "columns": [1, -1]},
        )
        for flat in ("Flatten(p)", "Reshape(p, rows)", "Reshape(p, columns)")
    },
    "squeeze and excite": ("p = MaxPool<kernel_shape = [H, W]>(x) y = Mul(x, p)", lambda h, w: {}),
    "every other row": (
        "y = Slice(x, one, end, two, two)", lambda h, w: {"one": [1], "end": [END], "two": [2]}
    ),
    "the last row": ("y = Gather<axis = 2>(x, i)", lambda h, w: {"i": np.int64(-1)}),
    "in a branch": (
        """m = ReduceSum<keepdims = 0>(x) b = Cast<to = 9>(m) y = If(b) <
            then_branch = a () => (float[] p) { p = Relu(x) },
            else_branch = b () => (float[] q) { q = Neg(x) }>""",
        lambda h, w: {},
    ),
}  # fmt: skip


def exported(name, height, width):
    body, constants = FOLLOWED[name]
    body = body.replace("[H, W]", f"[{height}, {width}]")
    return image(body, height, width, **constants(height, width))


def assert_as_exported(name, result, height, width, batch=1):
    reference = exported(name, height, width)
    rows = [random_feed(reference, (), seed)["x"] for seed in range(batch)]
    expected = np.concatenate([run(reference, x=row)[0] for row in rows])
    assert_close(expected, run(result, x=np.concatenate(rows))[0])
    assert_true_claims(result, [{"x": np.concatenate(rows)}])
    onnx.checker.check_model(result)


@pytest.mark.parametrize("old", [(4, 6), (4, 4)])
@pytest.mark.parametrize("name", FOLLOWED)
def test_freed_sizes_are_followed(name, old):
    result = onnxfold.simplify(exported(name, *old), {"x": [1, 2, "h", "w"]}, verify=False)
    for size in (old, (6, 4), (8, 10)):
        assert_as_exported(name, result.model, *size)


@pytest.mark.parametrize("name", FOLLOWED)
def test_new_numbers_are_followed(name):
    result = onnxfold.simplify(exported(name, 4, 6), {"x": [1, 2, 8, 10]}, verify=False)
    assert not result.report.warnings
    assert_as_exported(name, result.model, 8, 10)


@pytest.mark.parametrize("shape", [["n", 2, "h", "w"], [3, 2, 8, 10], ["n", 2, 8, 10]])
@pytest.mark.parametrize(
    "name", ["pixel shuffle", "attention over the pixels", "resized to a skip"]
)
def test_the_batch_may_change_too(name, shape):
    result = onnxfold.simplify(exported(name, 4, 6), {"x": shape}, verify=False)
    assert_as_exported(name, result.model, 8, 10, batch=3)


LOOP = """y = Loop(n, , x) <body = b (int64 i, bool go, float[] a) => (bool on, float[] z) {
    on = Identity(go) z = Tanh(a) }>"""
BRANCH = """m = ReduceSum<keepdims = 0>(x) b = Cast<to = 9>(m) y = If(b) <
    then_branch = a () => (float[] p) { p = Reshape(x, s) },
    else_branch = b () => (float[] q) { q = Reshape(x, s) }>"""
COLUMN = "i = ArgMax<axis = 3>(x)"
# For each, the op that the message names, and the model.
REFUSED = {
    "weights for the old size": (
        "MatMul", image("f = Reshape(x, s) y = MatMul(f, w)", s=[-1, 48], w=(48, 2))
    ),
    "a position embedding": ("Add", image("y = Add(x, positions)", positions=(1, 2, 4, 6))),
    "a table for one position": ("Add", image("y = Add(x, positions)", 1, positions=(1, 2, 1, 1))),
    "a constant grid": ("Concat", image("y = Concat<axis = 1>(x, grid)", grid=(1, 2, 4, 6))),
    "a slope for each pixel": ("PRelu", image("y = PRelu(x, slope)", slope=(4, 6))),
    "a scale for each column": ("LayerNormalization", image("y = LayerNormalization(x, w)", w=(6,))),
    "two windows, or windows of two": ("Reshape", image("y = Reshape(x, [1,2,2,2,3,2])")),
    "a -1 of 1 next to the size": ("Reshape", image("y = Reshape(x, [1,2,4,-1,6])")),
    "a -1 that may grow instead": ("Reshape", image(f"{CONV} y = Reshape(c, [-1,48])")),
    "a 1 with no place": ("Reshape", image("y = Reshape(x, [1,2,6])", 1)),
    "a 1 with two places": ("Reshape", image("y = Reshape(x, [1,1,-1])", 1)),
    "merged in two orders": ("Reshape", image(
        """t = Transpose<perm = [0, 1, 3, 2]>(x) a = Reshape(x, s) b = Reshape(t, s)
        c = Add(a, b) y = Reshape(c, [1,2,4,-1])""", 4, 4, s=[1, 2, -1],
    )),
    "an entry computed from only one size": ("Reshape", image(
        "h = Shape<start = 2, end = 3>(x) n = Mul(h, [6]) s = Concat<axis = 0>([-1], n) "
        "y = Reshape(x, s)"
    )),
    "a target computed from only one size": ("Reshape", image(
        "w = Shape<start = 3>(x) s = Concat<axis = 0>(w, [-1,4]) y = Reshape(x, s)"
    )),
    "a target in a branch": ("Reshape", image(BRANCH, s=[1, 2, 24])),
    "the axis is squeezed": ("Squeeze", image("y = Squeeze(x, [2])", 1)),
    "resized to twice the size": ("Resize", image("y = Resize(x, , , [1,2,8,12])")),
    "resized to the same size": ("Resize", image("y = Resize(x, , , [1,2,4,6])")),
    "scaled from 1 to the size": (
        "Resize", image("g = GlobalMaxPool(x) y = Resize(g, , [1.0,1.0,4.0,6.0])")
    ),
    "expanded to the size": ("Expand", image("m = ReduceMax<axes = [2]>(x) y = Expand(m, [4,1])")),
    "tiled to the size": ("Tile", image("m = ReduceMax<axes = [2]>(x) y = Tile(m, [1,1,4,1])")),
    "a pool that may be a window": ("AveragePool", image("y = AveragePool<kernel_shape = [4, 6]>(x)")),
    "a pool that a -1 leaves open": (
        "MaxPool", image("p = MaxPool<kernel_shape = [4, 6]>(x) y = Reshape(p, [1,-1])")
    ),
    "a constant output shape": (
        "ConvTranspose", image("y = ConvTranspose<output_shape = [5, 7]>(x, w)", w=(2, 2, 2, 2))
    ),
    "a slice up to the size": ("Slice", image("y = Slice(x, [0], [4], [2])")),
    "a slice from the middle": ("Slice", image("y = Slice(x, [2], [END], [2])")),
    "half from the end": ("Slice", image("y = Slice(x, [-2], [END], [2])")),
    "a crop within long pads": (
        "Slice", image("p = Pad(x, [0,0,3,0,0,0,3,0]) y = Slice(p, [0], [4], [2])")
    ),
    "constant parts": ("Split", image("y, z = Split<axis = 2>(x, [1,3])")),
    "a part for each row": ("Split", image("y, a, b, c = Split<axis = 2>(x)")),
    "the last row by its number": ("Gather", image("y = Gather<axis = 2>(x, 3)")),
    "the only row": ("Gather", image("y = Gather<axis = 2>(x, 0)", 1)),
    "several constant indices": ("Gather", image("y = Gather<axis = 2>(x, [1,0])")),
    "constant coordinates": ("GatherND", image("y = GatherND(x, [0,1,3])")),
    "a table of indices": (
        "GatherElements", image("y = GatherElements(x, i)", i=np.zeros((1, 2, 4, 6), np.int64))
    ),
    "anchors by position": ("Gather", image(f"{COLUMN} y = Gather(anchors, i)", anchors=(6, 4))),
    "the top of all": ("TopK", image("y, i = TopK(x, [6])")),
    "a constant sampling grid": ("GridSample", image("y = GridSample(x, grid)", grid=(1, 3, 3, 2))),
    "a computed grid of the old size": (
        "GridSample", image("m = ReduceMax(x) g = Mul(grid, m) y = GridSample(x, g)", grid=(1, 4, 6, 2))
    ),
    "constant boxes": ("RoiAlign", image("y = RoiAlign(x, b, [0])", b=np.float32([[0, 0, 6, 4]]))),
    "a sum over its count": ("Div", image("t = ReduceSum(x, [2,3]) y = Div(t, 24.0)")),
    "a count behind a view and a Cast": (
        "Div", image("t = ReduceSum(x, [2,3]) f = Flatten(t) n = Cast<to = 1>(24) y = Div(f, n)")
    ),
    "an unbiased count": ("Div", image("t = ReduceSumSquare(x, [2,3]) y = Div(t, 23.0)", opset=18)),
    "a large size as a factor": ("Mul", image("m = ReduceMax(x) y = Mul(m, 32.0)", 32)),
    "a large size as a bound": ("Clip", image("m = ReduceMax(x) y = Clip(m, 0.0, 32.0)", 32)),
    "the size as an integer factor": ("Mul", image("c = Cast<to = 7>(x) y = Mul(c, 6)")),
    "a position modulo the size": ("Mod", image(f"{COLUMN} y = Mod(i, 6)")),
    "a position over the size": ("Div", image(f"{COLUMN} f = Cast<to = 1>(i) y = Div(f, 6.0)")),
    "a position up to the last": ("Min", image(f"{COLUMN} y = Min(i, 5)")),
    "a position from the last": ("Sub", image(f"{COLUMN} y = Sub(5, i)")),
    "a position as one-hot": ("OneHot", image(f"{COLUMN} y = OneHot(i, 6, [0.0,1.0])")),
    "an iteration for each row": ("Loop", image(LOOP, n=np.int64(4))),
    "a constant count whose counter is read": (
        "Loop", image(LOOP.replace("Tanh(a)", "Trilu(a, i)"), n=np.int64(2))
    ),
    "anchors as an output": ("the output", image("r = Relu(x) y = Neg(boxes)", boxes=(6, 4))),
    "an unknown op": ("Magic", image("y = vendor.Magic(x)")),
}  # fmt: skip


@pytest.mark.parametrize("size", [["h", "w"], [8, 12]])
@pytest.mark.parametrize("name", REFUSED)
def test_a_constant_with_no_meaning_or_two_is_refused(name, size):
    op, model = REFUSED[name]
    if dims(model.graph.input[0])[2] == 1:  # a name on it would mark a batch
        size = [8, size[1]]
    with pytest.raises(onnxfold.ShapeError, match=f"axis 2 of 'x'.*: {op} '.*Export the model"):
        onnxfold.simplify(model, {"x": [1, 2, *size]}, verify=False)


@pytest.mark.parametrize(("target", "shape"), [([-1, 8], (3, 8)), ([1, 1, 2, 4], (1, 3, 2, 4))])
def test_a_length_of_1_is_followed_where_its_place_is_plain(target, shape):
    model = parse("(float[1,1,8] x) => (float[] y) { y = Reshape(x, s) }", s=np.int64(target))
    result = onnxfold.simplify(model, {"x": [1, 3, 8]}, verify=False)
    assert run(result.model, x=np.ones((1, 3, 8), "f"))[0].shape == shape


def test_the_channels_are_held_by_the_weights():
    with pytest.raises(onnxfold.ShapeError, match=r"Conv 'c' .* size 2.*--skip follow-batch"):
        onnxfold.simplify(image(f"{CONV} y = Relu(c)"), {"x": [1, 3, 4, 6]})


def test_a_kept_node_is_not_rewritten():
    with pytest.raises(onnxfold.ShapeError, match="Reshape 'a' would have to change"):
        onnxfold.simplify(exported("pixel shuffle", 4, 6), {"x": [1, 2, 8, 6]}, keep="Reshape")


def test_a_fixed_value_has_the_new_length_and_is_shared_by_the_rows():
    model = parse(
        """(float[1,4] x, float[1,4] mask) => (float[1,4,1] y) {
            m = Reshape(mask, s) r = Reshape(x, s) y = Mul(r, m) }""",
        s=np.int64([1, 4, 1]),
    )
    options = {"input_values": {"mask": [1, 2, 3]}, "strict": True}
    result = onnxfold.simplify(model, {"x": [2, 3], "mask": [2, 3]}, **options)
    assert run(result.model, x=np.ones((2, 3), "f"))[0].tolist() == [[[1], [2], [3]]] * 2


def test_a_change_that_the_cut_would_lose_is_refused():
    with pytest.raises(onnxfold.ShapeError, match="does not carry over the cut"):
        onnxfold.simplify(exported("pixel shuffle", 4, 6), {"x": [1, 2, 8, 6]}, inputs=["c"])


@pytest.mark.parametrize(
    ("shape", "options", "sentence"),
    [
        ([1, 2, "h", "w"], {"rename": {"x": "image", "h": "rows"}}, "the result agrees with"),
        (["n", 2, "h", "w"], {"rename": {"x": "image"}}, "Each row was compared"),
        ([1, 2, 8, 6], {"rename": {"x": "image"}}, "that agrees with the original"),
        ([1, 2, 8, 6], {"skip": "follow-batch"}, "a change that is not proved"),
    ],
)
def test_verification_says_what_it_compared(shape, options, sentence):
    result = onnxfold.simplify(exported("pixel shuffle", 4, 6), {"x": shape}, **options)
    assert result.report.verification.verdict == "verified"
    assert sentence in result.report.verification.reason


@pytest.mark.parametrize("size", [["h", "w"], [8, 12]])
def test_verification_would_see_a_wrong_target(monkeypatch, size):
    def swapped(gate, node, position, entries):
        rewrite(gate, node, position, dict(zip(entries, reversed(entries.values()), strict=True)))

    rewrite = reshapes.rewrite_entries
    monkeypatch.setattr(reshapes, "rewrite_entries", swapped)
    with pytest.raises(onnxfold.VerificationError, match="original's own sizes"):
        onnxfold.simplify(image("y = Reshape(x, s)", s=[2, 4, 6]), {"x": [1, 2, *size]})


def case(name, body, refusal=None, *, x="1,2,{h},6", old=4, more="", opset=17, **weights):
    """A model in which one length changes. In the texts, {h} stands for it and {h-1} for less."""

    def export(h):
        texts = (f"float[{x}] x{more}", body)
        filled = [text.replace("{h}", str(h)).replace("{h-1}", str(h - 1)) for text in texts]
        return model_of(*filled, opset, **weights)

    return pytest.param(export, old, refusal, id=name)


def loop(count, step="z = Tanh(a)"):
    return f"""y = Loop({count}, , x) <body = b (int64 i, bool go, float[] a) => (bool on, float[] u) {{
        on = Identity(go) {step.replace("z =", "u =")} }}>"""


ROWS = "n = Shape<start = 2, end = 3>(x)"
ROW = "i = ArgMax<axis = 2>(x)"
POOLED = "p = MaxPool<kernel_shape = [{h},6]>(x)"
CACHED = "c = Concat<axis = 2>(cache, x)"
CACHE = {"cache": (1, 2, 10, 6)}
ACCEPTED = "no refusal, but the model cannot be run here"
OLD_SIZE = "made for the old size"
UNKNOWN = "not known to take another size"

# fmt: off
ONE_LENGTH = [
    # Shapes
    case("a fixed value is reshaped by any target", "y = Neg(x) z = Reshape(w, s)", more=", int64[0] s", w=(1,)),
    case("a fixed value has no known rank", "y = Neg(x) c = vendor.Magic(w) z = Reshape(w, c)", ACCEPTED, w=(1,)),
    case("the rank depends on a branch", "y = If(c) " + branches("t = Relu(x)", "t = Flatten(x)"), UNKNOWN, more=", bool c"),
    case("data meets data at a length of 1", "y = Add(x, x)", old=1),
    case("one number is no table", "y = Add(x, w)", old=1, w=(1, 1, 1, 1)),
    case("a dynamic size was checked at run time before", "c = Concat<axis = 2>(x, past) y = Add(c, w)", ACCEPTED, more=", float[1,2,P,6] past", w=(1, 2, 12, 6)),
    case("one scale for the whole tensor", "q = QuantizeLinear<axis = 2>(x, 0.5) y = DequantizeLinear<axis = 2>(q, 0.5)"),
    case("a scale for each row", "y = QuantizeLinear<axis = 2>(x, s)", "size 4 on its axis 2", s=(4,)),
    case("a scale for each block", "y = QuantizeLinear<axis = 3, block_size = 2>(x, s)", UNKNOWN, opset=21, s=(1, 2, 4, 3)),
    case("a mask of the old length", "y = Attention(x, x, x, m)", OLD_SIZE, opset=23, m=(4, 4)),
    case("the old length as a number", "y = com.microsoft.Attention<num_heads = 2>(x, w, b, m)", OLD_SIZE, x="1,{h},6", w=(6, 18), b=(18,), m=np.int32([4])),
    case("attention with no mask", "y = Attention(x, x, x)", opset=23),
    case("a constant part as long as the data", "y = Concat<axis = 2>(x, w)", OLD_SIZE, w=(1, 2, 4, 6)),
    case("constant lengths of sequences", "y = ReverseSequence<batch_axis = 0, time_axis = 1>(x, [4,4])", OLD_SIZE, x="2,{h}"),
    # Positions
    case("the new rows of a cache", CACHED + " y = Slice(c, [-{h}], [END], [2])", "position -4", **CACHE),
    case("the last row before many tokens", "c = Concat<axis = 2>(x, cache) y = Gather<axis = 2>(c, {h-1})", "position 3", **CACHE),
    case("a computed bound", ROWS + " y = Slice(x, [1], n, [2])"),
    case("the last of two rows", "y = Gather<axis = 2>(x, -1)", old=2),
    case("computed parts", ROWS + " m = Sub(n, [1]) s = Concat<axis = 0>([1], m) z, y = Split<axis = 2>(x, s)"),
    case("computed indices", ROW + " y = GatherElements<axis = 2>(x, i)"),
    case("a table by another index", "y = Neg(x) z = Gather(w, k)", more=", int64 k", w=(4,)),
    case("a table by channel", "i = ArgMax<axis = 1>(x) y = Gather(w, i)", w=(4,)),
    case("a table on a later axis", "g = Greater(x, 0.0) n = NonZero(g) i = Transpose(n) y = GatherND(w, i)", "table of the old size", w=(1, 2, 4, 6)),
    case("a table of another size", ROW + " y = Gather(w, i)", w=(9, 4)),
    # Arithmetic
    case("many numbers are weights", "c = Cast<to = 7>(x) y = Mul(c, [1,2,3,4,5,6])"),
    case("text is no size", "y = Neg(x) z = Equal(t, w)", ACCEPTED, more=", string[1] t", opset=19, w=np.array(["a"], object)),
    case("a factor after no reduction", "s = Softmax(x) y = Div(s, 48.0)"),
    case("a sum over fixed axes", "s = ReduceSum(x, [3]) y = Div(s, 6.0)"),
    case("a sum of a fixed value", "y = Neg(x) s = ReduceSum(v, a) z = Div(s, 6.0)", ACCEPTED, more=", float[2] v, int64[1] a"),
    case("scales of a constant", "y = Neg(x) r = Resize(w, , [1.0,4.0]) z = Mul(r, v)", more=", float v", w=(1, 1)),
    case("scales with an unknown result", "y = Neg(x) m = vendor.Magic(v) z = Resize(m, , [1.0,4.0])", ACCEPTED, more=", float[1,1] v"),
    case("a constant output of no known shape", "y = Neg(x) c = Abs(s) z = Squeeze(w, c)", ACCEPTED, s=np.zeros(65, np.int64), w=(1,)),
    # Loops
    case("no limit", loop(""), ACCEPTED),
    case("a computed limit", ROWS + " k = Squeeze(n) " + loop("k", "z = Trilu(a, i)")),
    case("a limit that is another number", loop(2)),
    case("a limit that is the old length of 1", loop(1), "has 1 iterations", old=1),
    case("a bound in the body", loop(2, "z = Trilu(a, {h-1})"), "reads 3"),
    case("a float in the body", loop(2, "z = Add(a, 4.0)")),
    case("several integers in the body", loop(2, "t = Tile(a, [1,1,1,1]) z = Neg(t)")),
    # Reshapes
    case("a 0 beyond the rank", "y = Reshape(x, [1,2,{h},6,0])", ACCEPTED),
    case("all is computed in another order", ROWS + " s = Concat<axis = 0>([3], n, [4]) y = Reshape(x, s)"),
    case("a computed entry from elsewhere", ROWS + " m = Div(n, [2]) s = Concat<axis = 0>([2,{h},2], m) y = Reshape(x, s)", "two things", x="1,2,{h},4"),
    case("a -1 takes the length and a part is computed", ROWS + " s = Concat<axis = 0>([-1,6], n) t = Tile(x, [1,1,1,4]) y = Reshape(t, s)", ACCEPTED),
    case("all is computed, though a constant looks like the length", ROWS + " s = Concat<axis = 0>([2,4], n) y = Reshape(x, s)", x="1,2,{h},4"),
    case("a -1 that ends within the length", "y = Reshape(x, [-1,4])", "splits the size"),
    case("a first size that is no factor", "y = Reshape(x, [2,-1])", "splits the size", x="3,{h}"),
    case("a merge of a part of the length", "f = Reshape(x, [-1,12]) y = Reshape(f, [{h},3,4])"),
    case("a pooled 1 with no place", POOLED + " f = Reshape(p, [1,-1,1]) y = MatMul(w, f)", w=(3, 2)),
    case("a cut across the length", "y = Reshape(x, [3,-1])", "splits the size"),
    case("a cut that misses the factors", "y = Reshape(x, [-1,2,2])", "splits the size", x="3,{h},1", old=4),
    case("a length of 1 next to a computed entry", "y = Reshape(x, [1,2,{h},-1])", old=1),
    case("a -1 of 1 apart from the length", "y = Reshape(x, [1,{h},2,-1,3])", x="1,{h},6"),
    case("a column of positions", "y = Reshape(x, [-1,1,1,6])", x="6,{h}", old=1, refusal="splits"),
    case("a -1 before the length of 1", "y = Reshape(x, [-1,3])", "splits the size 1", x="2,3,{h}", old=1),
    case("a -1 after the length of 1", "y = Reshape(x, [6,-1])", "splits the size 1", x="2,{h},12", old=1),
    case("a -1 of many and another 1", "y = Reshape(x, [1,-1])", "splits the size 1", x="2,{h},3", old=1),
    case("a -1 of 1 among other ones", "y = Reshape(x, [6,1,1,-1])", "splits the size 1", x="6,1,{h}", old=1),
    case("a merge through a pool", "f = Reshape(x, [1,2,-1]) p = Pad(f, [0,0,0,0,0,1]) q = MaxPool<kernel_shape = [2]>(p) y = Reshape(q, [2,{h},6])", "splits"),
    case("a split length merged again", "a = Reshape(x, [2,-1,2,6]) f = Flatten<axis = 2>(a) y = Reshape(f, [2,-1,12])"),
    # Undecided constants
    case("an Expand of a constant", "y = Neg(x) e = Expand(w, [4]) z = Mul(e, v)", more=", float v", w=(1,)),
    case("a pool of an unknown value", "y = Neg(x) m = vendor.Magic(v) z = MaxPool<kernel_shape = [2]>(m)", ACCEPTED, more=", float[1,1,2] v"),
    case("a Resize by scales", "y = Resize(x, , [1.0,1.0,2.0,2.0])"),
    case("a Resize by scales with empty sizes", "y = Resize(x, e, [1.0,1.0,2.0,2.0], n)", ACCEPTED, opset=11, e=(0,), n=np.zeros(0, np.int64)),
    case("a Resize by computed sizes", "s = Shape(x) d = Mul(s, [1,1,2,2]) y = Resize(x, , , d)"),
    case("a Resize by unknown sizes", "s = Cast<to = 7>([1.5,2.5,8.5,6.5]) y = Resize(x, , , s)", UNKNOWN),
    case("a Resize within bounds", 'y = Resize<keep_aspect_ratio_policy = "not_larger">(x, , , [1,2,4,6])', UNKNOWN, opset=18),
    case("a Resize that meets weights and the length", "r = Resize(x, , , [1,2,4,6]) y = Add(r, x) z = Add(r, w)", "constant sizes", w=(4, 6)),
    case("a Resize that meets a later length", "r = Resize(x, , , [1,2,2,6]) p = MaxPool<kernel_shape = [2,1], strides = [2,1]>(x) y = Add(r, p)", "constant sizes"),
    case("a Resize that a length of 1 broadcasts to", "r = Resize(x, , , [1,2,4,6]) y = Add(r, x)", "constant sizes", old=1),
    case("an Expand of a length of 1", "y = Expand(x, [5,6])", "for the size 5", old=1),
    case("an Expand of fewer axes", "y = Expand(x, [6])"),
    case("an Expand that adds an axis", "y = Expand(x, [3,1,2,1,6])"),
    case("an Expand to a computed size", "s = Shape(x) y = Expand(x, s)"),
    case("a squeezed pool", POOLED + " y = Squeeze(p, [2,3])"),
    case("a pool whose size is copied", POOLED + " y = Reshape(p, [1,2,0])", "global or a window"),
    case("a pool whose target is computed", POOLED + " s = Shape(p) y = Reshape(p, s)", "global or a window"),
    case("a Resize that is reshaped", "r = Resize(x, , , [1,2,3,6]) y = Reshape(r, [2,18])", "constant sizes"),
    case("a pool that is a window", "y = MaxPool<kernel_shape = [2,2]>(x)"),
    case("a pool over varying channels", "y = MaxPool<kernel_shape = [2,4]>(x)", x="1,{h},4,6"),
    case("a pool of one axis", "p = MaxPool<kernel_shape = [{h},1]>(x) y = Mul(x, p)", "global or a window"),
    case("a pool with pads", "p = MaxPool<kernel_shape = [{h},6], pads = [0,1,0,1]>(x) y = Squeeze(p, [2])", "global or a window"),
    case("a pool with indices", "p, z = MaxPool<kernel_shape = [{h},6]>(x) y = Mul(x, p)", "global or a window"),
    case("a pool of 1 that meets a length of 1", "p = MaxPool<kernel_shape = [{h},6]>(x) y = Mul(x, p)", "global or a window", old=1),
]
# fmt: on


@pytest.mark.parametrize(("export", "old", "refusal"), ONE_LENGTH)
def test_one_length_is_followed_or_refused(export, old, refusal):
    assert_followed_or_refused(export, old, refusal)


def assert_followed_or_refused(export, old, refusal):
    model, reference = export(old), export(8)
    shape = dims(reference.graph.input[0])
    if refusal and refusal != ACCEPTED:
        with pytest.raises(onnxfold.ShapeError, match=f"Cannot change.*{refusal}"):
            unverified(model, {"x": shape})
        return
    result = unverified(model, {"x": shape}).model
    assert dims(result.graph.input[0]) == shape
    if not refusal:
        feed = random_feed(reference, ())
        assert_close(run(reference, **feed), run(result, **feed))


def check(body, refusal=None, **options):
    assert_followed_or_refused(*case(body, body, refusal, **options).values)


def test_only_a_view_shows_that_a_pool_is_global():
    check(POOLED + " y = Relu(p)", "global or a window")


def test_a_0_in_a_target_copies_the_length():
    check("y = Reshape(x, [1,2,0,2,3])")


def test_a_slice_keeps_what_a_size_was_merged_from():
    check(
        "f = Flatten(x) c = Concat<axis = 1>(w, f) s = Slice(c, [1], [END], [1]) y = Reshape(s, [2,{h},6])",
        w=(1, 1),
    )


def test_an_old_size_of_2_is_not_suspected():
    check("c = Cast<to = 7>(x) y = Mul(c, 2)", old=2)


def test_a_position_stays_one_through_other_ops():
    check(ROW + " a = Abs(i) y = Gather(w, a)", "table of the old size", w=(4,))


def test_indices_that_are_computed_from_the_size_are_not_constants():
    check(ROWS + " k = Squeeze(n) i = Range(0, k, 2) y = Gather<axis = 2>(x, i)")


def test_a_count_from_the_data_is_no_length():
    check("n = NonZero(x) y = Slice(n, [0], [3], [1])")


def test_an_expand_of_later_axes_need_not_change():
    model = model_of("float[1,2,4,4] x", "y = Expand(x, [4])")
    assert dims(unverified(model, {"x": [1, 2, 8, 4]}, keep="Expand").model.graph.output[0]) == [
        1,
        2,
        8,
        4,
    ]
