"""From tensor protos to tensors, with their sizes checked."""

import math
from collections.abc import Callable
from typing import TypeAlias

from google.protobuf.message import Message
from onnx import SparseTensorProto, TensorProto, numpy_helper

from .._base.errors import ModelError
from . import dtypes
from .tensor import Extent, Tensor, is_possible

Locate: TypeAlias = Callable[[TensorProto, int], Extent | bytes]
"""Finds the given number of bytes of a tensor whose data is external."""

DAMAGED = "The file is damaged; export the model again."


def read_tensor(proto: TensorProto, locate: Locate) -> Tensor:
    dtype, shape = proto.data_type, tuple(proto.dims)
    _check_type(proto, shape)
    count = math.prod(shape)
    if dtype == dtypes.STRING:
        _check_length(proto, len(proto.string_data), count, "strings")
        tensor = Tensor(dtype, shape, list(proto.string_data))
    else:
        wanted = dtypes.byte_size(dtype, count)
        if proto.data_location == TensorProto.EXTERNAL:
            tensor = Tensor(dtype, shape, locate(proto, wanted))
        else:
            tensor = Tensor(dtype, shape, proto.raw_data or _typed_data(proto))
        _check_length(proto, tensor.nbytes, wanted, "bytes")
    if proto.doc_string or proto.metadata_props:
        text = proto.doc_string if isinstance(proto.doc_string, str) else ""
        metadata = TensorProto(doc_string=text or None, metadata_props=proto.metadata_props)
        tensor.metadata = metadata.SerializeToString()
    return tensor


def read_sparse(proto: SparseTensorProto, locate: Locate) -> SparseTensorProto:
    _check_type(proto.values, tuple(proto.dims))
    sparse = SparseTensorProto()
    sparse.CopyFrom(proto)
    load_external_data(sparse, locate)
    return sparse


def load_external_data(message: Message, locate: Locate) -> None:
    """Inline the external tensors of a proto that will be written back as it is."""
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for inner in [value] if isinstance(value, Message) else value:
                    load_external_data(inner, locate)
    elif message.data_location == TensorProto.EXTERNAL and message.data_type != dtypes.STRING:
        message.raw_data = read_tensor(message, locate).read()
        message.ClearField("external_data")
        message.ClearField("data_location")


def _check_type(proto: TensorProto, shape: tuple[int, ...]) -> None:
    if proto.data_type not in dtypes.ALL:
        raise ModelError(
            f"Tensor '{proto.name}' has the unknown element type {proto.data_type}. "
            "Upgrade the onnx package, or export the model again."
        )
    if not is_possible(shape):
        raise ModelError(f"Tensor '{proto.name}' has the dimensions {list(shape)}. {DAMAGED}")


def _typed_data(proto: TensorProto) -> bytes:
    """Return the raw bytes of a tensor that lists its elements in float_data or the like."""
    try:
        data = Tensor.of(numpy_helper.to_array(proto), proto.data_type).data
    except (ValueError, TypeError, OverflowError, MemoryError):
        raise ModelError(
            f"The data of tensor '{proto.name}' does not match its dimensions "
            f"{list(proto.dims)}. {DAMAGED}"
        ) from None
    assert isinstance(data, bytes)
    return data


def _check_length(proto: TensorProto, found: int, wanted: int, unit: str) -> None:
    if found != wanted:
        raise ModelError(
            f"Tensor '{proto.name}' holds {found} {unit}, but {dtypes.name(proto.data_type)}"
            f"{list(proto.dims)} needs {wanted}. {DAMAGED}"
        )
