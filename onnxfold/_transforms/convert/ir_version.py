"""Choosing the IR version that a model's content needs."""

from collections.abc import Iterator

import onnx
from onnx import ModelProto, SparseTensorProto, TensorProto, TypeProto, helper

from ..._base.errors import OptionError
from ..._graph import Model, Tensor, Value, dtypes

_OLDEST = 3  # the first with opsets
# The IR version that brought each type, by the start of its name.
_TYPES = {
    "bfloat16": 4,
    "float8e4": 9,
    "float8e5": 9,
    "int4": 10,
    "uint4": 10,
    "float4": 11,
    "float8e8": 12,
    "int2": 13,
    "uint2": 13,
    "float6": 14,
}


def set_ir_version(model: Model, asked: int | None) -> None:
    """Give a sealed model the IR version that is asked for, or else the lowest that will do."""
    lowest, cause = max(_needs(model), key=lambda need: need[0])
    if asked is not None and asked > onnx.IR_VERSION:
        raise OptionError(
            f"There is no IR version {asked} to write. Choose {lowest} to {onnx.IR_VERSION}."
        )
    if asked is not None and asked < lowest:
        raise OptionError(
            f"The model cannot have IR version {asked}, since {cause} came with version {lowest}. "
            + _advice(cause, asked, lowest)
        )
    model.header.ir_version = asked or lowest


def _advice(cause: str, asked: int, lowest: int) -> str:
    opsets = [row[2] for row in helper.VERSION_TABLE if _OLDEST < row[1] <= asked]
    if cause.startswith("opset") and opsets:
        return f"Choose {lowest}, or add --opset {max(opsets)}."
    return f"Choose {lowest} or later."


def _needs(model: Model) -> Iterator[tuple[int, str]]:
    """Yield each IR version that something in the model needs, with that thing in words."""
    yield from _needs_of_header(model.header)
    for graph in model.graph.graphs():
        if graph.constants or not set(graph.stored) <= set(graph.inputs):
            yield 4, "initializers that are not inputs"
        made = (value for node in graph for value in node.outputs)
        for value in (*graph.inputs, *graph.stored, *graph.constants, *made):
            yield from _needs_of_value(value)
        for node in graph:
            for attribute in node.attributes.values():
                if isinstance(attribute, Tensor):
                    yield from _needs_of_dtype(attribute.dtype)


def _needs_of_header(header: ModelProto) -> Iterator[tuple[int, str]]:
    for entry in header.opset_import:
        name = f"{entry.domain} opset" if entry.domain not in ("", "ai.onnx") else "opset"
        version = helper.find_min_ir_version_for([entry], ignore_unknown=True)
        yield version, f"{name} {entry.version}"
    yield _OLDEST, "opsets as such"
    for function in header.functions:
        yield 8, "local functions"
        if function.attribute_proto:
            yield 9, "the defaults of a function's attributes"
        if function.overload or function.value_info:
            yield 10, "a function's overloads and value_info"
    if header.configuration:
        yield 11, "device configurations"


def _needs_of_value(value: Value) -> Iterator[tuple[int, str]]:
    if isinstance(value.stored, SparseTensorProto):
        yield 6, "sparse initializers"
    yield from _needs_of_dtype(value.fact.dtype)
    inner: TypeProto | None = value.fact.container
    while inner is not None:
        kind = inner.WhichOneof("value") or ""
        if kind in ("optional_type", "sparse_tensor_type"):
            yield 8, "optional and sparse types"
        yield from _needs_of_dtype(inner.tensor_type.elem_type)
        is_nested = kind in ("sequence_type", "optional_type")
        inner = getattr(inner, kind).elem_type if is_nested else None


def _needs_of_dtype(dtype: int) -> Iterator[tuple[int, str]]:
    if dtype > TensorProto.COMPLEX128:
        name = dtypes.name(dtype)
        versions = (version for start, version in _TYPES.items() if name.startswith(start))
        yield next(versions, onnx.IR_VERSION), f"the type {name}"
