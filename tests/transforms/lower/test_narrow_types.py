import numpy as np
import onnx
import pytest
from cases import hit, miss
from helpers import (
    graph,
    model_of,
    ops,
    unverified,
)
from onnx.helper import make_sparse_tensor
from onnx.numpy_helper import from_array
from transforms.convert.models import converted
from transforms.lower.models import AS_GIVEN, on, reading

import onnxfold
from onnxfold._graph import dtypes
from onnxfold._targets.limits import reads_sparse_initializer

BYTES = np.array([[0, 1, 127], [128, 200, 255]], np.uint8)
SIGNED = BYTES.view(np.int8)


def computes_narrow(node):
    """Only an input may be narrow, and only a Cast may read it."""
    narrow = [value for value in node.inputs if value.fact.dtype in (2, 3, 4, 5, 12)]
    return node.op != "<exit>" and any(node.op != "Cast" or value.producer for value in narrow)


TO_FLOAT = "  y = Cast<to = 1>(t)"
NARROW_WEIGHTS = {"k": np.uint8(130), "s": np.array([1, 2], np.float32)}
TYPED_WEIGHTS = {"i": np.array([[0], [1]]), "s": np.array([1, 2], np.float32)}


def sparse_weights(places):
    indices = onnx.numpy_helper.from_array(np.array(places))
    return {
        "w": onnx.helper.make_sparse_tensor(
            onnx.numpy_helper.from_array(np.array([2, 3], np.float32), "w"), indices, [2, 3]
        )
    }


ADDS_WEIGHT = "(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }"
X = "float[2,4] x"


def is_narrow(node):
    if node.op == "Cast":
        return node.inputs[0].producer is None and node.output.fact.dtype != dtypes.INT64
    return node.op == "Add" and node.output.fact.dtype == dtypes.UINT8


COORDINATES = "coordinate_transformation_mode"
CROP = f'{COORDINATES} = "tf_crop_and_resize", extrapolation_value = 7.5'
SPARSE = make_sparse_tensor(from_array(np.float32([2]), "w"), from_array(np.int64([1])), [2, 4])
OF_BYTES = "(uint8[2,4] x, uint8[2,4] z) => (uint8[2,4] y) { y = %s(x, z) }"


def is_of_bytes(node):
    return node.op != "Cast" and any(str(x.fact).startswith("uint8") for x in node.inputs)


# fmt: off
CASES = [
    hit("widen-integers", "a Transpose",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, "t = Transpose(x)" + TO_FLOAT)),
    hit("widen-integers", "a Transpose that gives the output",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, "y = Transpose(x)", "uint8[3,2]")),
    hit("widen-integers", "sums wrap around",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, "a = Add(x, x)  t = Sub(a, k)" + TO_FLOAT)),
    hit("widen-integers", "a comparison",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, "y = Less(x, k)", "bool[2,3]")),
    hit("widen-integers", "an int8 product",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(SIGNED, "y = Mul(x, x)", "int8[2,3]")),
    hit("widen-integers", "a Cast between bytes",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, "t = Cast<to = 3>(x)" + TO_FLOAT)),
    hit("widen-integers", "a Cast from int64 wraps",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES.astype(np.int64) * 3 - 2 ** 40, "t = Cast<to = 2>(x)" + TO_FLOAT)),
    hit("widen-integers", "int16",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES.astype(np.int32) * 999, "a = Cast<to = 5>(x)  t = Neg(a)" + TO_FLOAT)),
    hit("widen-integers", "uint32",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES.astype(np.int64) << 24, "a = Cast<to = 12>(x)  t = Add(a, a)" + TO_FLOAT)),
    hit("widen-integers", "a nearest Resize",
        weights=NARROW_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, 't = Resize(x, "", s)' + TO_FLOAT)),
    hit("widen-integers", "an int64 wraps around before it is narrowed",
        graph("int64[2] x", "b = Cast<to = 2>(x) y = Add(b, b)"), illegal=is_narrow,
        feeds=[{"x": np.array([2 ** 40 + 200, 7])}]),
    hit("widen-integers", "a Cast of a computed int32",
        graph("int32[4] x", "n = Neg(x) b = Cast<to = 2>(n) y = Add(b, b)"),
        **reading("Add", dtypes.UINT8)),
    miss("widen-integers", "a linear Resize rounds",
        weights=TYPED_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, 't = Resize<mode = "linear">(x, "", s)' + TO_FLOAT)),
    miss("widen-integers", "a ScatterND that adds",
        weights=TYPED_WEIGHTS, illegal=computes_narrow,
        **on(BYTES, 't = ScatterND<reduction = "add">(x, i, x)' + TO_FLOAT)),
    miss("widen-integers", "a uint32 product may overflow",
        weights=TYPED_WEIGHTS, illegal=computes_narrow,
        **on(BYTES.astype(np.int64) << 24, "a = Cast<to = 12>(x)  t = Mul(a, a)" + TO_FLOAT)),
    miss("widen-integers", "floats", graph(X, "y = Add(x, x)"), **AS_GIVEN),
    miss("widen-integers", "the narrow work goes on",
        graph("uint8[4] x, uint8[4] k", "a = Add(x, k) y = Cast<to = 1>(a)"),
        illegal=lambda node: node.op == "Add" and node.output.fact.dtype == dtypes.UINT8),
    miss("widen-integers", "a Resize that crops",
        graph("uint8[1,1,4,4] x", f"y = Resize<{CROP}>(x, [0,0,0,0,1,1,2,2.0], , [1,1,3,3])"),
        **reading("Resize", dtypes.UINT8)),

    hit("compute-in-wider-type", "float16",
        "(float16[2,3] x) => (float16[2,3] y) { y = Mish(x) }", 18,
        illegal=lambda node: node.op == "Mish" and node.inputs[0].fact.dtype != 1,
        left="Cast Mish Cast"),
    miss("compute-in-wider-type", "float32",
        "(float[2,3] x) => (float[2,3] y) { y = Mish(x) }", 18),
    miss("compute-in-wider-type", "float64",
        graph("double[2,4] x", "y = LpNormalization(x)"), **AS_GIVEN),

    hit("sparse-as-dense", "flat indices",
        ADDS_WEIGHT, weights=sparse_weights([1, 5]), illegal=reads_sparse_initializer),
    hit("sparse-as-dense", "coordinates",
        ADDS_WEIGHT, weights=sparse_weights([[0, 1], [1, 2]]), illegal=reads_sparse_initializer),
    miss("sparse-as-dense", "an input may override it",
        graph(f"{X}, float[2,4] w", "y = Add(x, w)"), weights={"w": SPARSE},
        illegal=lambda node: any(each.stored is not None for each in node.inputs), runs=False,
        keep_initializer_inputs=True),

    hit("compute-in-wider-type", "a product of bytes",
        OF_BYTES % "Mul", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-wider-type", "int64 does not fit", OF_BYTES.replace("uint8", "int64") % "Mul"),

    hit("compute-in-wider-type", "a maximum of bytes",
        OF_BYTES % "Max", illegal=is_of_bytes, left={"Cast": 3}),
    miss("compute-in-wider-type", "a product would not wrap around in floats",
        OF_BYTES % "Mul", illegal=lambda node: node.op == "Mul" and node.output.fact.dtype != 1),
    hit("compute-in-wider-type", "floats are taken where int32 is refused too",
        OF_BYTES % "Max", illegal=lambda node: node.op == "Max" and node.output.fact.dtype != 1),
    miss("compute-in-wider-type", "float32 is not widened",
        graph(X, "y = Max(x, 1.0)"), **reading("Max", dtypes.FLOAT)),
    *(
        hit("compute-in-wider-type", f"{op} of an axis that may be empty",
            graph("int8[N,2] x", f"y = {op}<axes = [0]>(x)"), sizes=[(0,), (3,)],
            **reading(op, onnx.TensorProto.INT8))
        for op in ["ReduceMax", "ReduceMin"]
    ),
    hit("compute-in-wider-type", "a ReduceMax of some elements needs no limit",
        graph("int8[3,N] x", "y = ReduceMax<axes = [0]>(x)"), left="Cast ReduceMax Cast",
        **reading("ReduceMax", onnx.TensorProto.INT8)),
    hit("compute-in-wider-type", "a ReduceMax of floats needs no limit",
        graph("float16[N] x", "y = ReduceMax(x)"), left="Cast ReduceMax Cast",
        **reading("ReduceMax", dtypes.FLOAT16)),
    miss("sparse-as-dense", "it would be too large",
        graph(X, "y = vendor.Op(x, w)"), illegal=reads_sparse_initializer, runs=False,
        weights={"w": make_sparse_tensor(SPARSE.values, SPARSE.indices, [2**27])}),
    hit("sparse-as-dense", "beside a dense initializer that is kept",
        graph(X, "y = Sum(x, w, k)"), weights={"w": SPARSE, "k": (4,)}, keep=["k"],
        illegal=reads_sparse_initializer),
    hit("compute-in-wider-type", "another lowering needs the wider type",
        graph("float16[1,1,4] x", "y = LpPool<kernel_shape = [2]>(x)"), illegal=["LpPool"],
        then=["norm-pool-by-average"]),
]
# fmt: on


@pytest.mark.parametrize(
    ("call", "dtype", "new"),
    [("Mul(x, x)", "uint8", 13), ("Clip(x, k)", "int8", 11), ("Pad(x, p)", "int32", 10)],
)
def test_a_type_that_the_op_once_lacked_is_widened(call, dtype, new):
    text, x = f"({dtype}[3] x) => ({dtype}[?] y) {{ y = {call} }}", np.array([3, 100, 127], dtype)
    weights = {"k": np.array(7, dtype), "p": [1, 2]}
    converted(text, 14, new, weights, feeds=[{"x": x}])


def test_integers_are_not_computed_in_floats_that_would_round_them():
    text = "(int64[3] x) => (int64[?] y) { y = Pad(x, p) }"
    converted(text, 14, 10, {"p": [1, 2]}, feeds=[{"x": np.int64([2**53 + 1, 1, -(2**62) - 1])}])


def test_int64_is_not_narrowed_to_find_a_form():
    model = model_of("int64[2] x, int64[2] w", "y = Less(x, w)", 9)
    with pytest.raises(onnxfold.OptionError, match="is of the type int64"):
        unverified(model, opset=8)


def test_half_floats_are_summed_as_float32():
    model = model_of("float16[4] x", "y = CumSum(x, 0)", 14)
    assert ops(unverified(model, opset=13).model) == ["Cast", "CumSum", "Cast"]


def test_a_chain_of_bytes_is_widened_once_for_tensorrt():
    model = model_of("uint8[2,3] x", "t = Transpose(x) y = Cast<to = 1>(t)")
    assert ops(unverified(model, target="tensorrt").model) == ["Cast", "Transpose"]


def test_the_smallest_integers_are_found_as_floats_before_opset_11():
    converted(
        "(int32[5] x) => (int32[2] y, int64[2] i) { y, i = TopK<largest = 0>(x, [2]) }", 11, 10
    )
