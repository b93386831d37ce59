"""Checking that a saved file or a proto is the graph that was verified.

Both are described as graphs, the one as it lies in memory and the other as the reader finds it. The
encoder has no part in either description, so it cannot hide a fault of its own. A weight counts
by the checksum of the bytes that verification ran.
"""

import hashlib
from array import array
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from onnx import AttributeProto, ModelProto, NodeProto, SparseTensorProto, TensorProto

from .._base.errors import PLEASE_REPORT, ModelError, VerificationError
from .._graph import SMALL_BYTES, Graph, Model, Reader, Tensor, Value, dtypes, graphs_in, without
from .loading import StoredModel


class Fingerprint:
    """A digest of a sealed model's header, nodes, wiring, declared types and weights."""

    def __init__(self, model: Model) -> None:
        self._digest = _digest(model.header, model.graph)
        self._opset = model.opset

    def check(self, written: Path | ModelProto) -> None:
        """Read the model back, and raise VerificationError unless it is the same."""
        try:
            stored = StoredModel(written)
            reader = _ChecksumReader(self._opset, stored.locate, ())
            graph = reader.graph(stored.proto.graph, ChainMap())
            is_same = _digest(without(stored.proto, "graph"), graph) == self._digest
        except ModelError:
            is_same = False
        if not is_same:
            raise VerificationError(
                "The result was read back, and is not the model that was verified, so it was "
                "discarded. Run again, and leave the original's files alone until the result is "
                f"saved. If the disk is sound and it happens again, it is a bug. {PLEASE_REPORT}"
            )


class _ChecksumReader(Reader):
    """A reader that keeps only each weight's checksum, so that no second copy is in memory."""

    def tensor(self, proto: TensorProto) -> Tensor:
        return _shortened(super().tensor(proto))

    def attribute(self, proto: AttributeProto, scope: ChainMap[str, Value]) -> Any:
        """Read an attribute, but do not infer a missing type: runtimes need it in the file."""
        return super().attribute(proto, scope) if proto.type else proto


def _shortened(tensor: Tensor) -> Tensor:
    if tensor.nbytes <= SMALL_BYTES or tensor.dtype == dtypes.STRING:
        return tensor
    return Tensor.of([tensor.dtype, *tensor.shape, tensor.checksum()], dtypes.INT64)


def _digest(header: ModelProto, graph: Graph) -> bytes:
    digest = hashlib.sha256(header.SerializeToString())
    for entry in _entries(graph):
        digest.update(ascii(entry).encode())
    return digest.digest()


def _entries(main: Graph) -> Iterator[object]:
    outputs = {value for graph in main.graphs() for value in graph.outputs}
    numbers: dict[Value, int] = {}

    def described(value: Value) -> object:
        """Spell a value out once and number it after that, so that namesakes stay apart."""
        if value.absent or value in numbers:
            return numbers.get(value)
        numbers[value] = len(numbers)
        declared = None if value in outputs else value.declared  # the graph declares its outputs
        return value.name, _plain(value.tensor or value.stored or declared)

    def entries_of(graph: Graph) -> Iterator[object]:
        yield _plain(graph.header), [*map(described, graph.inputs)]
        for node in graph:
            overload = NodeProto.FromString(node.metadata).overload if node.metadata else ""
            op = node.domain.removeprefix("ai.onnx"), node.op_type, overload
            yield op, node.name, [*map(described, node.inputs)], [*map(described, node.outputs)]
            for name in sorted(node.attributes):
                inner = graphs_in(node.attributes[name])
                yield name, len(inner) or _plain(node.attributes[name])
                for each in inner:
                    yield from entries_of(each)
        yield [*map(described, graph.outputs)], [*map(_plain, graph.declared_outputs)]

    return entries_of(main)


def _plain(held: Any) -> object:
    """Turn an attribute, a tensor or a type into plain data, at the precision of a file."""
    match held:
        case None:
            return b""
        case int():
            return int(held)
        case float():
            return array("f", [held])
        case str():
            return held.encode(errors="surrogateescape")
        case Tensor():
            short = _shortened(held)
            data = short.data if isinstance(short.data, list) else short.read()
            return int(short.dtype), [*map(int, short.shape)], data
        case SparseTensorProto():  # saving gives it the name of its value
            return [*held.dims], _plain(held.indices), _plain(without(held.values, "name"))
        case Message():
            return held.SerializeToString()
        case (float(), *_):
            return array("f", held)
        case (str() | Tensor(), *_):
            return [*map(_plain, held)]
    return [*map(int, held)]
