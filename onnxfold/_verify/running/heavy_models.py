"""Running and loading a model with heavy weights, without having them all in memory at once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from onnx import helper

from ..._base.limits import KIB, MIB
from ..._graph import (
    Array,
    Model,
    Node,
    Tensor,
    Value,
    ancestors,
    dtypes,
    extract,
    is_random,
    tensor_proto,
)
from ..._storage import graph_protos_in, to_skeleton

WHOLE_BYTES = 32 * MIB  # of weights, up to which a model is loaded in one piece
SLICE_BYTES = 64 * MIB
_FED_FROM = 64 * KIB  # the size from which a weight is fed as an input
_ALIGNMENT = 64


class Slice(NamedTuple):
    """Some consecutive nodes of a model, as a model of their own."""

    model: Model
    weights: dict[str, Tensor]  # inputs of `model`, which saves two copies of each
    inputs: dict[str, Value]  # the whole model's values that its other inputs stand for
    outputs: list[Value]
    last_reads: list[Value]  # the inputs that no later slice reads


def weight_bytes(model: Model) -> int:
    return sum(tensor.nbytes for tensor in _weights(model.graph.walk()))


def is_heavy(model: Model) -> bool:
    return weight_bytes(model) > WHOLE_BYTES


def slices_of(model: Model) -> Iterator[Slice]:
    """Divide a model that has its facts. A node with subgraphs is never divided."""
    nodes = _constants_last(model)
    last_read = {value: place for place, node in enumerate(nodes) for value in node.reads()}
    last_read |= dict.fromkeys(model.graph.outputs, len(nodes))
    for start, stop in _bounds(nodes, last_read):
        part = nodes[start:stop]
        made = dict.fromkeys(value for node in part for value in node.outputs)
        read = dict.fromkeys(v for node in part for v in node.reads() if v not in made)
        outputs = [value for value in made if last_read.get(value, 0) >= stop]
        if stop == len(nodes):  # it also gives the outputs that no node makes
            ready = [value for value in dict.fromkeys(model.graph.outputs) if not value.producer]
            outputs += ready
            read |= dict.fromkeys(ready)
        inputs = [v for v in read if v.tensor is None and v.stored is None and not v.absent]
        weights = {f"weight:{n}": value for n, value in enumerate(read) if _is_fed(value)}
        fed = {f"in:{n}": value for n, value in enumerate(inputs)}
        ends = {f"out:{n}": value for n, value in enumerate(outputs)}
        yield Slice(
            extract(part, fed | weights, ends, model.header),
            {name: value.constant for name, value in weights.items()},
            fed,
            outputs,
            [value for value in inputs if last_read[value] < stop],
        )


def read_weights(weights: Mapping[str, Tensor]) -> dict[str, Array]:
    """Read them into one block of memory, which is much faster to get than many small ones."""
    block = np.empty(sum(tensor.nbytes + _ALIGNMENT for tensor in weights.values()), np.uint8)
    arrays, end = {}, 0
    for name, tensor in weights.items():
        start = end = end + -end % _ALIGNMENT
        for chunk in tensor.checked_chunks():
            block.data[end : end + len(chunk)] = chunk
            end += len(chunk)
        stored = dtypes.to_numpy(tensor.dtype).newbyteorder("<")
        arrays[name] = block[start:end].view(stored).reshape(tensor.shape)
    return arrays


def with_weights_as_inputs(model: Model) -> bytes:
    """Encodes a model only to be loaded, for which the type and shape of a large weight will do."""
    proto, weights = to_skeleton(model)
    listed = {value.name for value in proto.graph.input}
    for graph in graph_protos_in(proto.graph):
        for index, tensor in reversed(list(enumerate(graph.initializer))):
            if not tensor.external_data:
                continue
            weight = weights[int(tensor.external_data[0].value)]
            if weight.nbytes < _FED_FROM:
                tensor.CopyFrom(tensor_proto(weight, tensor.name))
                continue
            if tensor.name not in listed:  # a sealed model has no name twice
                info = helper.make_tensor_value_info(tensor.name, weight.dtype, weight.shape)
                proto.graph.input.append(info)
            del graph.initializer[index]
    return bytes(proto.SerializeToString())


def _constants_last(model: Model) -> list[Node]:
    """Orders the live nodes so that what follows from weights alone is put off until it is read."""
    needed = set(ancestors(model.graph.outputs, set(model.graph)))
    waiting: set[Node] = set()
    ordered: list[Node] = []
    for node in (*(node for node in model.graph if node in needed), model.graph.exit):
        reads = node.reads()
        if node.outputs and all(v.tensor or v.absent or v.producer in waiting for v in reads):
            waiting.add(node)
            continue
        ordered += (due := ancestors(reads, waiting))
        waiting.difference_update(due)
        ordered.append(node)
    return ordered[:-1]


def _bounds(nodes: list[Node], last_read: dict[Value, int]) -> Iterator[tuple[int, int]]:
    """Yield where each slice starts and stop.

    A random node stands alone where it can, since it must be loaded anew for each run.
    """
    start, size, uncut_until, follows_random = 0, 0, 0, False
    for place, node in enumerate(nodes):
        more, draws = sum(t.nbytes for t in _weights(node.walk())), any(map(is_random, node.walk()))
        is_due = size + more > SLICE_BYTES or draws or follows_random
        if is_due and place > max(start, uncut_until):
            yield start, place
            start, size = place, 0
        size, follows_random = size + more, draws
        for value in node.outputs:
            if value.fact.dtype not in dtypes.NATIVE:  # it could not be handed on
                uncut_until = max(uncut_until, min(last_read.get(value, 0), len(nodes)))
    yield start, len(nodes)


def _weights(nodes: Iterable[Node]) -> list[Tensor]:
    read = {value for node in nodes for value in node.inputs}
    held = (value.tensor or value.stored for value in read)
    return [tensor for tensor in held if isinstance(tensor, Tensor)]


def _is_fed(value: Value) -> bool:
    tensor = value.tensor
    return tensor is not None and tensor.nbytes >= _FED_FROM and tensor.dtype in dtypes.NATIVE
