"""Forms that TensorRT builds and computes otherwise, or that only its classic parser refuses."""

import numpy as np
import onnx
import pytest
from helpers import checked, ops, parse

import onnxfold

IMAGE, STEPS = "float[1,2,4,4] x", "float[5,2,3] x"
GRID = f"{IMAGE}, float[1,3,3,2] g"
HEADS = "float16[1,2,8,32] x, float16[1,2,8,32] k, float16[1,2,8,32] v"
PACKED = "float16[1,8,64] x, float16[1,8,64] k, float16[1,8,64] v"
PAIR = "q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z)"
INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
BOTH, CLASSIC, RTX = ("tensorrt", "tensorrt-rtx"), ("tensorrt",), ("tensorrt-rtx",)


def model(inputs, nodes, opset=19, result="float[?,?,?,?]", **weights):
    nodes = nodes if "y =" in nodes else f"y = {nodes}"
    return parse(f"({inputs}) => ({result} y) {{ {nodes} }}", opset, **weights)


def attention(call, inputs="", **weights):
    return model(HEADS + inputs, f"Attention{call}", 25, "float16[1,2,8,32]", **weights)


def pool(op, more, image="float[1,1,H,W] x"):
    return model(image, f"{op}<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1{more}>(x)")


def transposed(attributes):
    return model(IMAGE, f"ConvTranspose<strides = [2, 2], {attributes}>(x, w)", w=(2, 1, 3, 3))


def blocks(size, scales, dtype=np.int8):
    node = f"w = DequantizeLinear<axis = 0, block_size = {size}>(q, s)  y = MatMul(x, w)"
    levels = (np.arange(32).reshape(8, 4) % 16 - 8).astype(dtype)
    return model("float[2,8] x", node, 21, "float[2,4]", q=levels, s=np.full((2, 4), scales, "f"))


def skip_norm(attributes):
    node = f"com.microsoft.SkipSimplifiedLayerNormalization{attributes}(x, x, w)"
    return model(STEPS, node, 17, "float[5,2,3]", w=(3,))


def multi_head(rest):
    node = f"com.microsoft.MultiHeadAttention<num_heads = 2>(x, k, v{rest})"
    return model(PACKED.replace("float16", "float"), node, 17, "float[1,8,64]", b=(192,))


def scan(axes, state):
    body = f"""b ({state and "float[2] a, "}float[2] e) => ({state and "float[2] o, "}float[2] p)
        {{ p = Relu(e) {state and "o = Add(a, e)"} }}"""
    node = f"Scan<num_scan_inputs = 1, scan_output_axes = [{axes}], body = {body}>({state}x)"
    return model("float[N,2] x", f"{state and 't, '}y = {node}", 19, "float[?,?]", s=(2,))


def recurrent(op, attributes):
    gates = {"GRU": 6, "LSTM": 8}[op]
    return model(
        STEPS, f"{op}<hidden_size = 2, {attributes}>(x, w, r)", w=(1, gates, 3), r=(1, gates, 2)
    )


# A rule, the targets that have it, a model that breaks it, and one that is nearly the same.
LOWERED = [
    ("other-default", BOTH, model(IMAGE, "Trilu(x)"), model(IMAGE, "Trilu<upper = 0>(x)")),
    ("other-default", CLASSIC, *(model(f"{IMAGE}, float[2,4] r", f"RoiAlign{a}(x, r, i)",
                                       i=np.int64([0, 0])) for a in ("", "<sampling_ratio = 2>"))),
    ("other-default", CLASSIC,
     *(model(IMAGE, PAIR, s=np.ones(n, "f"), z=np.zeros(n, "b")) for n in (2, ()))),
    ("other-default", RTX, skip_norm(""), skip_norm("<epsilon = 0.5>")),
    ("grid-mode", BOTH,
     *(model(GRID, f'GridSample<mode = "{m}">(x, g)', 20) for m in ("linear", "nearest"))),
    ("grid-mode", CLASSIC, model(GRID, 'GridSample<mode = "cubic">(x, g)', 21),
     model(GRID, 'GridSample<mode = "bicubic">(x, g)')),
    ("ignored-attribute", RTX,
     *(attention(f"<is_causal = 1, left_window_size = {n}>(x, k, v)") for n in (2, -1))),
    ("ignored-attribute", RTX,
     *(attention(f"<right_window_size = {n}>(x, k, v)") for n in (0, -1))),
    ("ignored-attribute", BOTH,
     *(model(IMAGE, f'SpaceToDepth<blocksize = 2, mode = "{m}">(x)', 28) for m in ("CRD", "DCR"))),
    ("ignored-attribute", BOTH, pool("LpPool", ""), pool("MaxPool", "")),
    ("key-lengths", RTX, attention('(x, k, v, "", "", "", n)', n=np.int64([5])),
     attention("(x, k, v)")),
    ("attention-form", RTX, *(attention("(x, k, v, m)", f", float16[8,{n}] m") for n in (5, 8))),
    ("attention-form", RTX, multi_head(", b"), multi_head("")),
    ("last-window", BOTH, *(pool("MaxPool", f", pads = [1, 1, {n}, {n}]") for n in (1, 0))),
    ("last-window", BOTH,
     *(pool("MaxPool", ", pads = [1, 1, 1, 1]", f"float[1,1,{n},{n}] x") for n in (5, 4))),
    ("transposed-pads", BOTH, *(transposed(f"output_shape = [{n}, 7]") for n in (8, 7))),
    ("transposed-pads", BOTH,
     *(transposed(f'auto_pad = "VALID", output_padding = [{n}, 0]') for n in (1, 0))),
    ("transposed-pads", BOTH, transposed('auto_pad = "SAME_UPPER", output_shape = [7, 7]'),
     transposed('auto_pad = "SAME_UPPER"')),
    ("unsigned-levels", BOTH,
     *(model(IMAGE, PAIR, s=np.float32(0.01), z=t(0)) for t in (np.uint8, np.int8))),
    ("short-block", BOTH, blocks(5, 1), blocks(4, 1)),
    ("scale", CLASSIC, blocks(4, -1, INT4), blocks(4, 1, INT4)),
    ("scale", RTX, blocks(4, -1), blocks(4, -1, INT4)),
    ("deform-pads", CLASSIC, *(model(f"{IMAGE}, float[1,8,{n + 4},5] o",
        f"DeformConv<pads = [1, 1, {n}, 1]>(x, w, o)", w=(1, 2, 2, 2)) for n in (0, 1))),
    ("scatter-indices", CLASSIC, *(model(f"float[4] x, {t}[4] i",
        'ScatterElements<reduction = "add">(x, i, x)', 18, "float[4]")
        for t in ("int32", "int64"))),
    ("scatter-reduction", CLASSIC, *(model("float[4] x, int64[1,1] i, float[1] u",
        f"ScatterND{a}(x, i, u)", 18, "float[4]") for a in ('<reduction = "none">', ""))),
    ("integer-power", CLASSIC,
     *(model(f"{t}[4] x", "Pow(x, n)", 18, f"{t}[4]", n=np.int32(3)) for t in ("int32", "float"))),
    ("group-scales", CLASSIC, *(model(IMAGE, f"GroupNormalization<num_groups = {n}>(x, w, w)", 21,
                                      w=(2,)) for n in (1, 2))),
    ("scan-axis", BOTH, scan(-1, "s, "), scan(1, "s, ")),
    ("scan-state", BOTH, scan(0, ""), scan(0, "s, ")),
    ("activation", BOTH,
     *(recurrent("GRU", f'activations = ["Sigmoid", "{a}"]') for a in ("Softplus", "Relu"))),
    ("activation-parameters", CLASSIC,
     *(recurrent("GRU", f'activations = ["{a}", "Elu"], activation_alpha = [{given}]')
       for a, given in (("Sigmoid", "0.5"), ("Elu", "0.5, 0.5")))),
    ("clipped-cell", BOTH, recurrent("LSTM", "clip = 0.5"), recurrent("GRU", "clip = 0.5")),
    ("grid-mode", RTX, *(model(GRID, f'GridSample<mode = "{m}">(x, g)', 20)
                         for m in ("cubic", "nearest"))),
]  # fmt: skip
REPORTED = [
    ("last-window", BOTH, *(pool("AveragePool", f", count_include_pad = 1, pads = [1, 1, {n}, 0]")
                            for n in (1, 0))),
    ("integer-power", CLASSIC,
     *(model(f"{t}[4] x", "Pow(x, x)", 18, f"{t}[4]") for t in ("int32", "float"))),
    ("deform-rank", CLASSIC, *(model(f"float[1,1{n}] x, float[1,{len(n) // 2}{n}] o",
        "DeformConv(x, w, o)", 19, f"float[1,1{n}]", w=(1,) * (2 + len(n) // 2))
        for n in (",2,2,2", ",2,2"))),
]  # fmt: skip


def each(cases):
    rows = [(rule, target, *models) for rule, targets, *models in cases for target in targets]
    ids = [f"{rule}-{target}" for rule, target, *_ in rows]
    return pytest.mark.parametrize(("rule", "target", "misread", "read"), rows, ids=ids)


def rules(findings):
    return {each.rule for each in findings.blockers} - {"opset"}


@each(LOWERED + REPORTED)
def test_a_form_is_found_and_its_neighbour_is_not(rule, target, misread, read):
    found = [rule in rules(onnxfold.inspect(given, target=target)) for given in (misread, read)]
    assert found == [True, False]


@each(LOWERED)
def test_a_form_is_rewritten(rule, target, misread, read):
    result = checked(misread, target=target)
    assert rules(result.report) | rules(onnxfold.inspect(result.model, target=target)) == set()


@each(REPORTED)
def test_a_form_with_no_lowering_is_reported(rule, target, misread, read):
    assert rules(onnxfold.simplify(misread, target=target, verify=False).report) == {rule}


def test_a_newer_opset_does_not_name_the_default_mode_of_grid_sample():
    result = checked(model(GRID, 'GridSample<mode = "bilinear">(x, g)', 16), opset=21)
    assert list(result.model.graph.node[0].attribute) == []


def test_an_opset_that_renames_a_cubic_grid_sample_is_lowered_or_warned_of():
    given = model(GRID, 'GridSample<mode = "bicubic">(x, g)')
    assert "grid-sample-as-gathers" in checked(given, opset=21, target="tensorrt").report.rewrites
    assert "runs as nearest" in checked(given, opset=21).report.warnings[0]
    assert checked(given, opset=17).report.warnings == ()


@pytest.mark.parametrize(
    ("sizes", "pins", "found"),
    [
        ("n,n", None, {"shared-name"}),
        ("h,w", None, set()),
        ("n,n", {"x": [2, 3]}, set()),
    ],
)
def test_two_dimensions_of_one_name_are_reported(sizes, pins, found):
    given = model(f"float[{sizes}] x", "Relu(x)", result="float[?,?]")
    assert rules(onnxfold.simplify(given, pins, target="tensorrt").report) == found


@pytest.mark.parametrize("target", [None, *BOTH])
def test_a_default_that_is_written_out_stays(target):
    given = model(IMAGE, "a = Trilu<upper = 1>(x)  b = Trilu<upper = 1>(x)  y = Add(a, b)")
    result = checked(given, opset=21, target=target).model
    assert ops(result) == ["Trilu", "Add"]
    assert [(each.name, each.i) for each in result.graph.node[0].attribute] == [("upper", 1)]
