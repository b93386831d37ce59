"""Converting a model to another opset, with its weights left on disk."""

from onnx import TensorProto, defs, helper, version_converter

from ..._base.errors import OptionError
from ..._graph import Extent, Model, Value, read_model, seal
from ..._rewrite.gate import Gate
from ..._shapes import declare_facts
from ..._storage import to_skeleton
from ..repair.old_opsets import OLDEST_OPSET


def convert_opset(model: Model, opset: int, gate: Gate) -> Model:
    newest = defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        raise OptionError(
            f"There is no opset {opset} to convert to. Choose {OLDEST_OPSET} to {newest}."
        )
    if model.header.functions:
        raise _refusal(model, opset, "its local functions were not inlined")
    gate.facts.infer_graph(model.graph)
    if opset < 13 <= model.opset:
        _normalize_last_axes(model, opset, gate)
    roundings = _resize_roundings(model, opset) if model.opset < 11 <= opset else {}
    seal(model)
    declare_facts(model)  # the converter needs shapes
    proto, weights = to_skeleton(model)
    try:
        converted = version_converter.convert_version(proto, opset)
    except Exception as error:  # it raises whatever its C++ threw
        reason = str(error).rpartition("failed: ")[2].strip().rstrip(".")
        raise _refusal(model, opset, reason) from None

    def locate(tensor: TensorProto, length: int) -> Extent | bytes:
        data = weights[int(tensor.external_data[0].value)].data
        assert not isinstance(data, list)
        return data

    result = read_model(converted, locate)
    if broken := _newly_unknown(model, result):
        raise _refusal(model, opset, f"{broken} has no form there")
    by_name = {value.name: rounding for value, rounding in roundings.items()}
    for node in result.graph.walk():
        if node.op == "Resize" and (rounding := by_name.get(node.output.name)):
            node.attributes["coordinate_transformation_mode"] = "asymmetric"
            node.attributes["nearest_mode"] = rounding
    # The converter loses metadata, so only its graph is taken.
    result.header, result.graph.header = model.header, model.graph.header
    result.repairs, result.has_external_data = model.repairs, model.has_external_data
    for entry in result.header.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    result.header.ir_version = max(result.header.ir_version, needed)
    return result


def _refusal(model: Model, opset: int, reason: str) -> OptionError:
    return OptionError(
        f"The model cannot be converted from opset {model.opset} to {opset}: {reason}. "
        "Choose an opset nearer to its own, or export it again."
    )


def _normalize_last_axes(model: Model, opset: int, gate: Gate) -> None:
    """Before opset 13 these ops span all axes from `axis` on, which the converter overlooks."""
    for node in list(model.graph.walk()):
        if node.op not in ("Softmax", "LogSoftmax", "Hardmax"):
            continue
        data = node.inputs[0]
        if not data.fact.shape:
            raise _refusal(model, opset, f"the rank at {node} is unknown")
        order, axis = list(range(data.fact.rank)), node.attribute("axis", -1) % data.fact.rank
        order[axis], order[-1] = order[-1], order[axis]
        patch = gate.patch(node)
        swapped = patch.remake(node, patch.add("Transpose", data, perm=order), axis=len(order) - 1)
        patch.replace(node, [patch.add("Transpose", swapped.output, perm=order)])
        gate.commit("convert-opset", patch, required=True)


def _resize_roundings(model: Model, opset: int) -> dict[Value, str]:
    """Before opset 11, a nearest Resize rounds down to grow an axis and up to shrink one."""
    roundings = {}
    for node in model.graph.walk():
        if node.op == "Resize" and node.attribute("mode", "nearest") == "nearest":
            scales = node.inputs[1].tensor.array() if node.inputs[1].tensor else None
            if scales is not None and scales.min() < 1 < scales.max():
                raise _refusal(model, opset, f"{node} both shrinks and grows")
            shrinks = scales is not None and scales.min() < 1
            roundings[node.output] = "ceil" if shrinks else "floor"
        elif node.op in ("Resize", "Upsample"):
            roundings[node.output] = "floor"
    return roundings


def _newly_unknown(before: Model, after: Model) -> str:
    unknown = {node.op for node in before.graph.walk() if not node.is_standard}
    nodes = (node for node in after.graph.walk() if not node.is_standard)
    return next((str(node) for node in nodes if node.op not in unknown), "")
