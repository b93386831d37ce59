# ruff: noqa: E501  (a row reads best on one line)

import numpy as np
import onnx
import pytest
from helpers import branches, checked, model_of, ops

import onnxfold

X, IMAGE = "float[2,4] x", "float[1,1,4,4] x"
GRID, BOXES = f"{IMAGE}, float[1,3,3,2] g", f"{IMAGE}, float[1,4] r"
HEADS, SCALE = "float[1,1,2,4] x", np.float32(0.1)
FLOORED = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
SCAN = "body = b (float[2] item) => (float[2] out) { out = Neg(item) }"
SAME_POOL = 'y = AveragePool<auto_pad = "SAME_UPPER", kernel_shape = [4], strides = [%d]>(x)'
COUNTING_POOL = "y = AveragePool<count_include_pad = 1, kernel_shape = [4], strides = [2]>(x)"
UNSHIFTED = 'coordinate_transformation_mode = "output_half_pixel"'


def case(old, new, inputs, body, expected, **weights):
    return pytest.param(model_of(inputs, body, old, **weights), new, expected, id=f"{old}-{new} {expected}")  # fmt: skip


# fmt: off
CONVERTED = [
    case(10, 11, IMAGE, "y = Resize(x, [1,1,0.5,1.25])", "Resize Resize"),
    case(10, 11, "float[1,1,4,N] x", "y = Resize(x, [1,1,0.5,2])", "Resize Resize"),
    case(20, 17, "bool[2,4] x", "y = ReduceMax(x, [1])", "Cast ReduceSum Greater"),
    case(11, 10, X, "y = ScatterElements<axis = -1>(x, i, u)", "Scatter", i=[[2]], u=(1, 1)),
    case(8, 7, IMAGE, "y, unused = MaxPool<kernel_shape = [2,2], storage_order = 1>(x)", "MaxPool"),
    case(16, 10, BOXES, f"y = RoiAlign<{UNSHIFTED}>(x, r, [0])", "RoiAlign"),
    case(16, 20, GRID, 'y = GridSample<mode = "bicubic">(x, g)', "GridSample"),
    case(20, 16, GRID, 'y = GridSample<mode = "cubic">(x, g)', "GridSample"),
    case(8, 7, X, "n = Neg(x) y = Max(x, n)", "Neg Max"),
    case(23, 24, HEADS, "y = Attention(x, x, x, m)", "Attention", m=(2, 2)),
    case(23, 24, HEADS, "y = Attention(x, x, x)", "Attention"),
    case(11, 10, X, "y = Slice(x, [1], [2])", "Slice"),
    case(11, 10, X, f"y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [1], {SCAN}>(x)", "Scan Neg"),
    case(13, 18, X, "y, z = Split<axis = 1>(x)", "Split"),
    case(13, 18, X, "y, z = Split<axis = 1>(x, [1,3])", "Split"),
    case(18, 13, X, "y, z = Split<axis = 1, num_outputs = 2>(x)", "Split"),
    case(20, 17, "float[1,2,4,1] x", "y = DFT(x)", "DFT"),
    case(20, 17, "float[1,2,4,1] x", "y = DFT(x, , 1)", "DFT"),
    case(11, 10, X, "y = Gemm<transB = 1>(x, x)", "Gemm"),
    case(11, 10, X, "y = Gemm<transB = 1>(x, x, [1.0,2.0])", "Gemm"),
    case(21, 19, X, "y = QuantizeLinear<output_dtype = 3>(x, s)", "QuantizeLinear", s=SCALE),
    case(21, 19, X, "y = QuantizeLinear(x, s)", "QuantizeLinear", s=SCALE),
    case(21, 19, X, "y = QuantizeLinear<output_dtype = 3>(x, s, o)", "QuantizeLinear", s=SCALE, o=np.int8(9)),
    case(23, 21, "int8[4] x", "y = DequantizeLinear<output_dtype = 1>(x, s)", "DequantizeLinear", s=SCALE),
    case(13, 10, f"{IMAGE}, float[4] s", f"a = Abs(s) m = Max(a, 1.0) y = Resize<{FLOORED}>(x, , m)", "Abs Max Resize"),
    case(18, 17, X, "y = ReduceMean(x, [])", "ReduceMean"),
    case(19, 17, "float[1,1,9] x", SAME_POOL % 5, "AveragePool"),
    case(19, 17, "float[1,1,T] x", SAME_POOL % 4, "AveragePool"),
    case(17, 19, "float[1,1,4] x", COUNTING_POOL, "AveragePool"),
    case(17, 19, "float[1,1,3] x", COUNTING_POOL.replace("pad = 1", "pad = 0"), "AveragePool"),
]
# fmt: on


@pytest.mark.parametrize(("model", "opset", "left"), CONVERTED)
def test_it_has_a_form(model, opset, left):
    result = checked(model, opset=opset, sizes=[(2,)]).model
    onnx.checker.check_model(result, full_check=True)
    assert (result.opset_import[0].version, ops(result)) == (opset, left.split())


# fmt: off
REFUSED = [
    case(19, 17, "float[1,1,10] x", SAME_POOL % 5, "may be negative"),
    case(19, 17, "float[1,1,T] x", SAME_POOL % 5, "may be negative"),
    case(17, 19, "float[1,1,3] x", COUNTING_POOL, "longer than its data"),
    case(18, 17, X, "y = Pad(x, [1,1], , [1])", "needs the attribute 'axes'"),
    case(10, 11, X, "v = vendor.Op(x) y = Clip<min = 1.0>(v)", "type of its data is not known"),
    case(13, 12, f"{X}, int64[1] a", "y = Unsqueeze(x, a)", "computed at run time"),
    case(13, 12, "float[1,N] x", "y = Squeeze(x, [])", "'axes' is empty"),
    case(19, 18, X, 'y = Pad<mode = "wrap">(x, [0,1,0,1])', "has mode 'wrap'"),
    case(18, 17, X, 'y = ScatterElements<reduction = "max">(x, i, u)', "has reduction 'max'", i=[[1]], u=(1, 1)),
    case(14, 13, X, "y, m, v = BatchNormalization<training_mode = 1>(x, s, s, s, s)", "training mode", s=(4,)),
    case(12, 11, X, "y, m = Dropout(x) z = Not(m)", "mask is used"),
    case(12, 11, f"{X}, bool train", "y = Dropout(x, 0.5, train)", "may be in training mode"),
    case(8, 7, IMAGE, "y, i = MaxPool<kernel_shape = [2,2]>(x) z = Identity(i)", "has 2 outputs"),
    case(16, 15, BOXES, "y = RoiAlign(x, r, [0])", "half a pixel"),
    case(20, 19, "float[1,1,2,2,2] x, float[1,1,1,1,3] g", "y = GridSample(x, g)", "not an image"),
    case(8, 7, X, "y = Max(x, 1.0)", "it broadcasts"),
    case(11, 10, f"{X}, bool c", "y = If(c) " + branches("t = Neg(x)", "t = Transpose(x)"), "different shapes"),
    case(23, 24, HEADS, "y = Attention(x, x, x, m)", "may be shorter", m=(2, 1)),
    case(28, 27, X, "y = Mod(x, 3.0)", "divisor's sign"),
    case(29, 28, "float[2,2,4] x", "y = Gemm(x, w)", "no matrix", w=(4, 4)),
    case(18, 17, "float[N] x", "y, z = Split<num_outputs = 2>(x)", "may be unequal"),
    case(18, 17, "float[5] x", "y, z = Split<num_outputs = 2>(x)", "may be unequal"),
    case(21, 19, f"{X}, float[N] s", "y = QuantizeLinear<output_dtype = 3>(x, s)", "shape of its scale"),
    case(23, 21, "int8[4] x", "y = DequantizeLinear<output_dtype = 10>(x, s)", "needs the attribute", s=SCALE),
    case(18, 17, IMAGE, "y = Resize<axes = [3]>(x, , [2.0])", "names its axes"),
    case(19, 18, IMAGE, 'y = Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, , [1,1,1,1.7])', "half_pixel_symmetric"),
    case(10, 11, IMAGE, "y = Resize(x, [1,1,0.7,1.7])", "both shrink and grow"),
    case(13, 10, "float[1,1,1,7] x", f"y = Resize<{FLOORED}>(x, , , [1,1,1,31])", "no scales give its sizes"),
    case(14, 13, "float[N,4] x, int64[2] s", "y = Reshape<allowzero = 1>(x, s)", "needs the attribute 'allowzero'"),
    case(9, 8, "int64[2] x", "y = Less(x, x)", r"is of the type int64\."),
    case(18, 17, "", "y = OptionalHasElement()", "has 0 inputs"),
    case(12, 11, X, "y = Pow(x, d)", "mixes types", d=np.float64(1.5)),
    case(14, 13, "seq(float[2]) x", "y = Identity(x)", "is of the type|cannot pass on"),
    case(16, 14, "optional(float[2]) x", "y = Identity(x)", "is of the type|cannot pass on"),
]
# fmt: on


@pytest.mark.parametrize(("model", "opset", "reason"), REFUSED)
def test_it_has_no_form(model, opset, reason):
    """It is kept, so that no lowering hides the reason."""
    if model.opset_import[0].version > onnx.defs.onnx_opset_version():
        pytest.skip("onnx is too old")
    with pytest.raises(onnxfold.OptionError, match=reason):
        onnxfold.simplify(model, opset=opset, keep=["y"])
