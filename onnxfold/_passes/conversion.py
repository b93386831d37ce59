"""Converting a model to another opset, with its weights left on disk."""

from onnx import TensorProto, defs, helper, version_converter

from .._errors import OptionError
from .._graph import Extent, Model, read_model, seal
from .._storage import to_skeleton
from .old_opsets import OLDEST_OPSET


def convert_opset(model: Model, opset: int) -> Model:
    """`model` must have its facts declared, since the converter needs shapes."""
    newest = defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        raise OptionError(
            f"There is no opset {opset} to convert to. Choose {OLDEST_OPSET} to {newest}."
        )
    seal(model)
    proto, weights = to_skeleton(model)
    try:
        converted = version_converter.convert_version(proto, opset)
    except Exception as error:  # it raises whatever its C++ threw
        reason = str(error).rpartition("failed: ")[2].strip().rstrip(".")
        raise OptionError(
            f"The model cannot be converted from opset {model.opset} to {opset}: {reason}. "
            "Choose an opset nearer to its own, or export it again."
        ) from None

    def locate(tensor: TensorProto, length: int) -> Extent | bytes:
        data = weights[int(tensor.external_data[0].value)].data
        assert not isinstance(data, list)
        return data

    result = read_model(converted, locate)
    if broken := _newly_unknown(model, result):
        raise OptionError(
            f"The model cannot be converted from opset {model.opset} to {opset}: {broken} has no "
            "form there. Choose an opset nearer to its own, or export it again."
        )
    # The converter loses metadata, so only its graph is taken.
    result.header, result.graph.header = model.header, model.graph.header
    result.repairs, result.has_external_data = model.repairs, model.has_external_data
    for entry in result.header.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    result.header.ir_version = max(result.header.ir_version, needed)
    return result


def _newly_unknown(before: Model, after: Model) -> str:
    unknown = {node.op for node in before.graph.walk() if not node.is_standard}
    nodes = (node for node in after.graph.walk() if not node.is_standard)
    return next((str(node) for node in nodes if node.op not in unknown), "")
