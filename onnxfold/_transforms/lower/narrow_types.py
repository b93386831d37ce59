"""Lowerings of work on a type that is not supported to work on a wider one."""

from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from ..._base.limits import MIB
from ..._dims import nonnegative
from ..._graph import EXIT, Node, Value, ancestors, dtypes
from ..._graph.op_kinds import COMPARISON_OPS, SELECTING_OPS, SHAPE_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, lowering
from ..._shapes import reduced_axes

_BYTES = (TensorProto.INT8, TensorProto.UINT8)
# Each is held exactly by the other. float32 is the one type that every op takes.
_WIDE: dict[int, int] = {
    **dict.fromkeys((*_BYTES, TensorProto.INT16, TensorProto.UINT16), dtypes.FLOAT),
    TensorProto.UINT32: dtypes.INT64,
}
# These pick or compare elements, and so do the same in any type that holds them.
_EXACT_OPS = SELECTING_OPS | COMPARISON_OPS | SHAPE_OPS
_EXACT_OPS |= {"ArgMax", "ArgMin", "IsInf", "IsNaN", "MaxPool", "NonZero", "TopK"}
_EXACT_IN_SOME_MODES = {"Resize", "ScatterElements", "ScatterND", "Upsample"}
_EXTREMES = {"ReduceMax", "ReduceMin"}  # exact, unless they reduce no elements
# Cutting the result to the narrow type's bits wraps it around as these would.
_ARITHMETIC = {"Abs", "Add", "Div", "Mod", "Mul", "Neg", "Sub"}
# Some opset or runtime takes these in float32, but not in 16 bits.
_FLOAT_OPS = (
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Cos", "GlobalAveragePool"),
    *("GlobalLpPool", "GridSample", "GRU", "HardSigmoid", "HardSwish", "InstanceNormalization"),
    *("LpNormalization", "LpPool", "MeanVarianceNormalization", "Mish", "Pow", "Round", "Sin"),
    "Softplus",
)
_HALVES = (dtypes.FLOAT16, TensorProto.BFLOAT16)
_MAX_DENSE_BYTES = 256 * MIB


@lowering(*_EXACT_OPS, *_EXTREMES, *_ARITHMETIC, "CumSum", *_FLOAT_OPS)
def compute_in_wider_type(b: Patch, node: Node) -> list[Value] | None:
    """An op runs in the first wider type in which it is supported, between Casts."""
    narrow, twins = node.inputs[1 if node.op == "Where" else 0].fact.dtype, []
    for wide in _wider_types(node.op, narrow):
        inputs = (b.cast(x, wide) if x.fact.dtype == narrow else x for x in node.inputs)
        twins.append(b.remake(node, *inputs))
    if not twins:
        return None
    # If none is legal as it stands, another lowering may yet make the first one so.
    outputs = min(twins, key=lambda twin: bool(b.profile.violations(twin))).outputs
    if node.op in _EXTREMES and narrow in dtypes.INTEGER_RANGES and _may_reduce_nothing(node):
        low, high = dtypes.INTEGER_RANGES[narrow]  # the result is then the limit of the type
        outputs = [b.Max(outputs[0], low) if node.op == "ReduceMax" else b.Min(outputs[0], high)]
    pairs = zip(outputs, node.outputs, strict=True)
    return [new if old.absent else b.cast(new, old.fact.dtype) for new, old in pairs]


def _wider_types(op: str, narrow: int) -> list[int]:
    """List the types in which the op gives what it does in the narrow one, the cheapest first."""
    if narrow in _HALVES:
        return [dtypes.FLOAT]
    is_exact = op in _EXACT_OPS | _EXTREMES
    types = (dtypes.INT32, dtypes.FLOAT, dtypes.DOUBLE) if is_exact else (dtypes.INT32,)
    wider = [wide for wide in types if wide != narrow and dtypes.holds_all(wide, narrow)]
    return wider if narrow in dtypes.INTEGER_RANGES else []


def _may_reduce_nothing(node: Node) -> bool:
    return not all(nonnegative(node.inputs[0].fact.dims[axis] - 1) for axis in reduced_axes(node))


class _Widenable:
    """Contains the nodes that make narrow values, and can make wide ones instead."""

    def __contains__(self, node: Any) -> bool:
        return _can_widen(node) and node.output.fact.dtype in _WIDE


def _can_widen(node: Node) -> bool:
    if node.op in ("Resize", "Upsample"):  # how integers are rounded is not specified
        crops = node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.attribute("mode") == "nearest" and not crops
    if node.op in ("ScatterElements", "ScatterND"):
        return bool(node.attribute("reduction") == "none")
    if node.op == "Mul":  # the product must fit int64
        return node.output.fact.dtype != TensorProto.UINT32
    return node.op in _EXACT_OPS | _ARITHMETIC | {"Cast"}


@lowering(*_EXACT_OPS, *_EXACT_IN_SOME_MODES, *_ARITHMETIC, "Cast")
def widen_integers(b: Patch, node: Node) -> list[Value] | None:
    """Work on integers of 8 or 16 bits, or uint32, is done in a wider type from its start.

    Unlike `compute_in_wider_type`, this is for a runtime that cannot even hold the narrow type
    between two nodes. So it takes a whole chain at once, and wraps around by Mod.
    """
    narrow_inputs = [value for value in node.inputs if value.fact.dtype in _WIDE]
    if not narrow_inputs or not _can_widen(node) or not _ends_the_work(node):
        return None
    wide: dict[Value, Value] = {}
    for each in (*ancestors(narrow_inputs, _Widenable()), node):
        inputs = [wide.get(value) or _widened(b, value) for value in each.inputs]
        wide.update(zip(each.outputs, _on_wide_inputs(b, each, inputs), strict=True))
    return [v if v.absent else b.cast(wide[v], v.fact.dtype) for v in node.outputs]


def _ends_the_work(node: Node) -> bool:
    """Say whether the chain ends here. Otherwise a later node widens all of it."""
    dtype = node.output.fact.dtype
    is_output = any(user.op == EXIT for user in node.output.users)
    return is_output or dtype not in _WIDE or dtype == TensorProto.INT8


def _widened(b: Patch, value: Value) -> Value:
    dtype = _WIDE.get(value.fact.dtype)
    if dtype is None:
        return value
    return b.constant(value.tensor.array(), dtype) if value.tensor else b.cast(value, dtype)


def _on_wide_inputs(b: Patch, node: Node, inputs: list[Value]) -> list[Value]:
    narrow = node.output.fact.dtype
    if node.op in _EXACT_OPS | _EXACT_IN_SOME_MODES:
        return b.remake(node, *inputs).outputs
    if narrow not in _WIDE:
        return [b.cast(inputs[0], narrow)]
    source = node.inputs[0].fact.dtype
    if node.op == "Cast" and dtypes.holds_all(narrow, source):
        return [b.cast(inputs[0], _WIDE[narrow])]
    exact = dtypes.INT32 if narrow in _BYTES and dtypes.bits(source) < 64 else dtypes.INT64
    inputs = [b.cast(value, exact) for value in inputs]
    result = inputs[0] if node.op == "Cast" else b.remake(node, *inputs).output
    return [b.cast(_wrapped(b, result, narrow), _WIDE[narrow])]


def _wrapped(b: Patch, value: Value, dtype: int) -> Value:
    """Give what is left of an integer when only this type's bits are kept."""
    low, high = dtypes.INTEGER_RANGES[dtype]
    unsigned = b.Mod(value, high - low + 1)
    if not low:
        return unsigned
    return b.Where(b.Greater(unsigned, high), b.Add(unsigned, 2 * low), unsigned)


@lowering(ANY_OP)
def sparse_as_dense(b: Patch, node: Node) -> list[Value] | None:
    """A sparse initializer is written out with its zeros."""
    assert node.graph
    for value in dict.fromkeys(node.inputs):
        if isinstance(sparse := value.stored, SparseTensorProto):
            if value in node.graph.ancestry()[0].inputs:
                b.decline("the sparse initializer is an input too, which a caller may override")
            if (value.fact.nbytes or 0) > _MAX_DENSE_BYTES:
                b.decline(f"with its zeros it would take over {_MAX_DENSE_BYTES // MIB} MiB")
            b.rewire(node, value, b.constant(_dense(sparse)))
    return [] if b.swaps else None  # untestable: only a shortcut


def _dense(sparse: SparseTensorProto) -> dtypes.Array:
    values, places = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, dense.shape)] = values
    return dense
