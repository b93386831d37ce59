"""Just enough of protobuf's wire format to leave weights where they are."""

from collections.abc import Iterator
from typing import IO

from onnx import TensorProto

from .._base.limits import KIB

IN_THIS_FILE = "\0"  # the external data location that no real file has
LEFT_ON_DISK = 16 * KIB  # from this size on

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_MAX_DEPTH = 80
_DATA_TYPE, _FLOAT_DATA, _RAW_DATA = 2, 4, 9
_PLAIN_TENSOR_FIELDS = {1, _DATA_TYPE, 8, 12, 14, 16}  # dims, name, doc string, location, metadata
# For each message, the fields that can lead to a tensor.
_ROUTES = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
}


class UnusualEncodingError(Exception):
    """The bytes are not what writers normally make. Protobuf's own parser must judge them."""


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field_header(number: int, length: int) -> bytes:
    """Encode the tag and the length that precede a nested message or a run of bytes."""
    if length < 0x80 and number < 0x10:
        return bytes((number << 3 | _BYTES, length))
    return varint(number << 3 | _BYTES) + varint(length)


def strip_weights(stream: IO[bytes], size: int) -> bytes:
    """Return the serialised model, with each large tensor pointing to its data in `stream`."""
    return _strip(stream, "model", 0, size, 0)


def _strip(stream: IO[bytes], message: str, start: int, end: int, depth: int) -> bytes:
    if depth > _MAX_DEPTH:
        raise UnusualEncodingError
    if message == "tensor":
        return _strip_tensor(stream, start, end)
    routes, parts, copied = _ROUTES[message], [], start
    seen: set[int] = set()
    for number, kind, field, body, stop in _fields(stream, start, end):
        if number in routes and message in ("model", "attribute"):
            if number in seen:  # protobuf would merge the two
                raise UnusualEncodingError
            seen.add(number)
        if stop - body >= LEFT_ON_DISK and kind == _BYTES and number in routes:
            inner = _strip(stream, routes[number], body, stop, depth + 1)
            parts += [_read(stream, copied, field), field_header(number, len(inner)), inner]
            copied = stop
    return b"".join([*parts, _read(stream, copied, end)])


def _strip_tensor(stream: IO[bytes], start: int, end: int) -> bytes:
    payloads = [f for f in _fields(stream, start, end) if f[0] not in _PLAIN_TENSOR_FIELDS]
    if len(payloads) == 1:
        number, kind, field, body, stop = payloads[0]
        if kind == _BYTES and number in (_RAW_DATA, _FLOAT_DATA):
            tensor = TensorProto.FromString(_read(stream, start, field) + _read(stream, stop, end))
            # Packed floats are laid out just as raw ones are.
            is_raw = number == _RAW_DATA or tensor.data_type == TensorProto.FLOAT
            if is_raw and not tensor.data_location and tensor.data_type != TensorProto.STRING:
                point_to(tensor, IN_THIS_FILE, body, stop - body)
                return bytes(tensor.SerializeToString())
    return _read(stream, start, end)


def point_to(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _fields(stream: IO[bytes], position: int, end: int) -> Iterator[tuple[int, int, int, int, int]]:
    """Yield each field's number and wire type, and the offsets of its start, body and end."""
    while position < end:
        stream.seek(position)
        head = stream.read(20)
        tag, used = _varint_at(head, 0)
        kind = tag & 7
        if kind == _BYTES:
            length, used = _varint_at(head, used)
        elif kind == _VARINT:
            length = _varint_at(head, used)[1] - used
        elif kind in (_FIXED32, _FIXED64):
            length = 4 if kind == _FIXED32 else 8
        else:
            raise UnusualEncodingError
        stop = position + used + length
        if stop > end or (kind == _BYTES and used > 7):
            raise UnusualEncodingError
        yield tag >> 3, kind, position, position + used, stop
        position = stop


def _varint_at(data: bytes, start: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise UnusualEncodingError


def _read(stream: IO[bytes], start: int, end: int) -> bytes:
    stream.seek(start)
    return stream.read(end - start)
