"""Lowerings of work on a type that is not supported to work on a wider one."""

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from ..._base.limits import MIB
from ..._graph import EXIT, Node, Value, ancestors, dtypes
from ..._graph.op_kinds import VIEW_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, lowering

_BYTES = (TensorProto.INT8, TensorProto.UINT8)
# Each is held exactly by the other. float32 is the one type that every op takes.
_WIDE: dict[int, int] = {
    **dict.fromkeys((*_BYTES, TensorProto.INT16, TensorProto.UINT16), dtypes.FLOAT),
    TensorProto.UINT32: dtypes.INT64,
}
# These pick or compare elements, and so do the same in any type that holds them.
_SELECTING = frozenset(VIEW_OPS) | {
    *("ArgMax", "ArgMin", "Clip", "Concat", "DepthToSpace", "Equal", "Expand", "Gather"),
    *("GatherElements", "GatherND", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual"),
    *("Max", "MaxPool", "Min", "NonZero", "Pad", "Resize", "Shape", "Size", "Slice"),
    *("SpaceToDepth", "Split", "Tile", "TopK", "Transpose", "Trilu", "Upsample", "Where"),
    *("ReverseSequence", "ScatterElements", "ScatterND"),
}
_ARITHMETIC = ("Abs", "Add", "Div", "Mod", "Mul", "Neg", "Sub")
_HALVES = (dtypes.FLOAT16, TensorProto.BFLOAT16)
_MAX_DENSE_BYTES = 256 * MIB
# These only pick or compare elements, so any type that holds them all will do.
_PICKING = (
    *("ArgMax", "ArgMin", "Clip", "Equal", "Flatten", "Greater", "IsInf", "IsNaN", "Less", "Max"),
    *("MaxPool", "Min", "Pad", "ReduceMax", "ReduceMin", "Relu", "TopK", "Where"),
)
_WRAPPING = ("Add", "CumSum", "Div", "Mul", "Sub")
_OF_FLOATS = (
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Cos", "GlobalAveragePool"),
    *("HardSigmoid", "InstanceNormalization", "Pow", "Round", "Sin", "Softplus"),
)


class _Widenable:
    """The nodes that make narrow values, and can make wide ones instead."""

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and _can_widen(node) and node.output.fact.dtype in _WIDE


def _can_widen(node: Node) -> bool:
    if node.op in ("Resize", "Upsample"):  # how integers are rounded is not specified
        crops = node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.attribute("mode", "nearest") == "nearest" and not crops
    if node.op in ("ScatterElements", "ScatterND"):
        return bool(node.attribute("reduction", "none") == "none")
    if node.op == "Mul":  # the product must fit int64
        return node.output.fact.dtype != TensorProto.UINT32
    return node.op in _SELECTING or node.op in (*_ARITHMETIC, "Cast")


@lowering(*_SELECTING, *_ARITHMETIC, "Cast")
def widen_integers(b: Patch, node: Node) -> list[Value] | None:
    """Work on integers of 8 or 16 bits, or uint32, is done in a wider type from its start."""
    narrow_inputs = [value for value in node.inputs if value.fact.dtype in _WIDE]
    if not narrow_inputs or not _can_widen(node) or not _ends_the_work(node):
        return None
    wide: dict[Value, Value] = {}
    for each in (*ancestors(narrow_inputs, _Widenable()), node):
        inputs = [wide.get(value) or _widened(b, value) for value in each.inputs]
        wide.update(zip(each.outputs, _on_wide_inputs(b, each, inputs), strict=True))
    return [v if v.absent else b.cast(wide[v], v.fact.dtype) for v in node.outputs]


def _ends_the_work(node: Node) -> bool:
    """Otherwise a later node does it all, with no need to narrow anything in between."""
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
    if node.op in _SELECTING:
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
    """What is left of an integer when only this type's bits are kept."""
    low, high = dtypes.INTEGER_RANGES[dtype]
    unsigned = b.Mod(value, high - low + 1)
    if not low:
        return unsigned
    return b.Where(b.Greater(unsigned, high), b.Add(unsigned, 2 * low), unsigned)


@lowering(
    *("ConvTranspose", "GlobalLpPool", "GRU", "HardSwish", "LpNormalization", "LpPool"),
    *("GridSample", "MeanVarianceNormalization", "Mish"),
)
def compute_in_float32(b: Patch, node: Node) -> list[Value] | None:
    """An op that is refused in 16 bits runs in float32, between two Casts."""
    half = node.inputs[0].fact.dtype
    if half not in _HALVES:
        return None
    inputs = (b.cast(v, dtypes.FLOAT) if v.fact.dtype == half else v for v in node.inputs)
    return [v if v.absent else b.cast(v, half) for v in b.remake(node, *inputs).outputs]


@lowering(ANY_OP)
def sparse_as_dense(b: Patch, node: Node) -> list[Value] | None:
    """A sparse initializer is written out with its zeros."""
    assert node.graph
    for value in dict.fromkeys(node.inputs):
        sparse = value.stored
        if isinstance(sparse, SparseTensorProto) and value not in node.graph.ancestry()[0].inputs:
            if (value.fact.nbytes or 0) <= _MAX_DENSE_BYTES:
                b.rewire(node, value, b.constant(_dense(sparse)))
    return [] if b.swaps else None


def _dense(sparse: SparseTensorProto) -> dtypes.Array:
    values, places = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, dense.shape)] = values
    return dense


@lowering(*_PICKING, *_WRAPPING)
def compute_in_int32(b: Patch, node: Node) -> list[Value] | None:
    """Narrow integers are worked on as int32. The Cast back wraps around as the op would."""
    narrow = _data_type(node)
    return _in_type(b, node, dtypes.INT32) if dtypes.holds_all(dtypes.INT32, narrow) else None


@lowering(*_PICKING, *_WRAPPING, *_OF_FLOATS)
def compute_in_floats(b: Patch, node: Node) -> list[Value] | None:
    """Half floats are worked on as float32, and integers are picked from floats that hold them."""
    narrow = _data_type(node)
    if narrow in (dtypes.FLOAT16, TensorProto.BFLOAT16):
        return _in_type(b, node, dtypes.FLOAT)
    wider = [wide for wide in (dtypes.FLOAT, dtypes.DOUBLE) if dtypes.holds_all(wide, narrow)]
    return _in_type(b, node, wider[0]) if wider and node.op in _PICKING else None


def _data_type(node: Node) -> int:
    return node.inputs[1 if node.op == "Where" else 0].fact.dtype


def _in_type(b: Patch, node: Node, wide: int) -> list[Value]:
    narrow = _data_type(node)
    inputs = (b.cast(x, wide) if x.fact.dtype == narrow else x for x in node.inputs)
    pairs = zip(b.remake(node, *inputs).outputs, node.outputs, strict=True)
    return [new if old.absent else b.cast(new, old.fact.dtype) for new, old in pairs]
