"""Whether onnxruntime loads a model whole, for when it was run only in parts, or not at all."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from onnx import helper

from ..._graph import Model, tensor_proto
from ..._runtime import IsolatedSession, RunError
from ..._storage import graph_protos_in, to_bytes, to_skeleton
from .heavy_models import FED_FROM, is_heavy


def load_error(model: Model | Path | bytes, libraries: Sequence[Path]) -> RunError | None:
    """Give onnxruntime's reason for not loading a sealed model or a file, if it has one."""
    if isinstance(model, Model):
        model = _with_weights_as_inputs(model) if is_heavy(model) else to_bytes(model)
    try:
        with closing(IsolatedSession(model, libraries=libraries)) as session:
            session.wait()
    except RunError as error:
        return error
    return None


def _with_weights_as_inputs(model: Model) -> bytes:
    """Loading needs only the type and the shape of a large weight. Its name is unique."""
    proto, weights = to_skeleton(model)
    listed = {value.name for value in proto.graph.input}
    for graph in graph_protos_in(proto.graph):
        for index, tensor in reversed(list(enumerate(graph.initializer))):
            if not tensor.external_data:
                continue
            weight = weights[int(tensor.external_data[0].value)]
            if weight.nbytes < FED_FROM:
                tensor.CopyFrom(tensor_proto(weight, tensor.name))
                continue
            if tensor.name not in listed:
                info = helper.make_tensor_value_info(tensor.name, weight.dtype, weight.shape)
                proto.graph.input.append(info)
            del graph.initializer[index]
    return bytes(proto.SerializeToString())
