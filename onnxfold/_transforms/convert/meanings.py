"""Converting the ops whose meaning changed, or which do more without a new attribute or type."""

from functools import partial

import numpy as np

from ..._dims import bounds
from ..._graph import Graph, If, Node, Value, dtypes, integers, is_training
from ..._graph.op_kinds import SOFTMAX_OPS
from ..._shapes.ops.spatial import windows
from .form import Form, NoForm, down_from, dropping, known, refusing, refusing_values, up_to

_GRID_MODES = {"bilinear": "linear", "bicubic": "cubic"}


down_from(19, "Pad")(refusing_values("mode", "wrap"))
down_from(18, "ScatterElements", "ScatterND")(refusing_values("reduction", "max", "min"))
down_from(29, "ScatterElements", "ScatterND")(refusing_values("reduction", "mean"))
down_from(9, "Scan")(refusing("it scanned a batch of sequences"))
down_from(21, "GroupNormalization")(refusing("ONNX withdrew its older version"))
down_from(29, "HammingWindow")(refusing("it had other coefficients"))
down_from(11, "TopK")(dropping("sorted"))  # it was always sorted
# This is onnxruntime's bug, and no change in ONNX. It counts for every target, since a result
# that onnxruntime cannot load fails verification. A test fails once onnxruntime loads it.
up_to(25, "Swish")(refusing("onnxruntime, which verifies the result, loads it in opset 24 alone"))


def _span_one_axis(default: int, form: Form) -> None:
    """Check that the axes from `axis` on, which these spanned before opset 13, are as one."""
    axis = form.attributes.setdefault("axis", default)
    if axis != -1:
        fact = form.data.fact
        if any(size != 1 for size in fact.dims[fact.axis(axis) + 1 :]):
            raise NoForm("its axis is not the last")


up_to(13, *SOFTMAX_OPS)(partial(_span_one_axis, 1))
down_from(13, *SOFTMAX_OPS)(partial(_span_one_axis, -1))


@up_to(11, "Scatter")
def _rename_to_scatter_elements(form: Form) -> None:
    form.op = "ScatterElements"


@down_from(11, "ScatterElements")
def _rename_to_scatter(form: Form) -> None:
    form.op = "Scatter"
    if (axis := form.attributes.get("axis", 0)) < 0:
        form.attributes["axis"] = form.data.fact.axis(axis)


@up_to(21, "GroupNormalization")
def _scale_each_channel(form: Form) -> None:
    """Repeat the scale and the bias, which were those of groups, for each channel."""
    members = integers(form.data.fact.dims[1:2])[0] // form.attributes["num_groups"]
    for position, name in ((1, "scale"), (2, "bias")):
        given = form.inputs[position]
        form.put(position, np.repeat(known(given, name), members), given.fact.dtype)


@up_to(14, "BatchNormalization")
@down_from(14, "BatchNormalization")
def _refuse_training(form: Form) -> None:
    if is_training(form.node):
        raise NoForm("it is in training mode, which had other outputs")


@up_to(10, "Dropout")
@up_to(12, "Dropout")
@down_from(10, "Dropout")
@down_from(12, "Dropout")
def _drop_unused_mask(form: Form) -> None:
    if any(mask.users for mask in form.outputs[1:]):
        raise NoForm("its mask is used, and had another meaning")
    del form.outputs[1:]


@down_from(8, "MaxPool")
def _drop_unused_indices(form: Form) -> None:
    if not any(indices.users for indices in form.outputs[1:]):
        del form.outputs[1:]
        form.attributes.pop("storage_order", None)


@down_from(19, "AveragePool")
def _refuse_negative_padding(form: Form) -> None:
    """Refuse a SAME that can come to less than no padding, with a stride beyond the kernel.

    onnxruntime refuses that in the older op, and runtimes disagree on where the windows start.
    """
    kernel, strides = (form.attributes.get(name, ()) for name in ("kernel_shape", "strides"))
    if form.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER"):
        for axis, (reach, stride) in enumerate(zip(kernel, strides, strict=False), 2):
            if stride > reach:
                length = form.data.fact.dims[axis]
                if not isinstance(length, int) or (length - 1) % stride >= reach:
                    raise NoForm("its stride exceeds its kernel, so SAME padding may be negative")


@up_to(19, "AveragePool")
@down_from(19, "AveragePool")
def _refuse_partial_windows(form: Form) -> None:
    """Refuse a window beyond the padding, which ONNX lacks and onnxruntime's kernels differ on."""
    if form.attributes.get("count_include_pad") and form.data.fact.shape:
        if not form.attributes.get("auto_pad", "").startswith("SAME"):
            axes = windows(form.node, form.attributes["kernel_shape"])
            if any(bounds(axis.room)[1] < 0 for axis in axes):
                raise NoForm("its window is longer than its data")


@up_to(16, "RoiAlign")
def _keep_boxes_unshifted(form: Form) -> None:
    form.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@down_from(16, "RoiAlign")
def _refuse_shifted_boxes(form: Form) -> None:
    if form.attributes.pop("coordinate_transformation_mode", None) != "output_half_pixel":
        raise NoForm("it shifts its boxes by half a pixel")


@up_to(20, "GridSample")
def _use_newer_mode_name(form: Form) -> None:
    """Rename the mode, but leave the default out: TensorRT up to 11.1 reads it as nearest."""
    if (mode := form.attributes.pop("mode", "bilinear")) != "bilinear":
        form.attributes["mode"] = _GRID_MODES.get(mode, mode)


@down_from(20, "GridSample")
def _use_older_mode_name(form: Form) -> None:
    if form.data.fact.rank != 4:
        raise NoForm("its data is not an image of rank 4")
    if (mode := form.attributes.get("mode")) in _GRID_MODES.values():
        form.attributes["mode"] = f"bi{mode}"


@down_from(8, "Max", "Min", "Sum", "Mean")
def _refuse_broadcasting(form: Form) -> None:
    if len({value.fact.dims for value in form.inputs}) > 1:
        raise NoForm("it broadcasts")


@down_from(11, "If")
def _refuse_differing_branches(form: Form) -> None:
    for pair in If(form.node).choices:
        if len({value.fact.static_shape for value in pair} - {None}) > 1:
            raise NoForm("its branches give different shapes")


@up_to(24, "Attention")
@down_from(24, "Attention")
def _refuse_short_mask(form: Form) -> None:
    """Refuse a mask that is shorter than the keys: it was broadcast, and is now padded."""
    if mask := form.input(3):
        keys = sum(value.fact.dims[-2] for value in (form.inputs[1], form.input(4)) if value)
        if mask.fact.dims[-1] != keys:
            raise NoForm("its mask may be shorter than its keys")


@up_to(13, "MeanVarianceNormalization")
@down_from(29, "MeanVarianceNormalization")
def _spell_out_axes(form: Form) -> None:
    """Write the axes out, since between these opsets onnx's checker fails on their default."""
    form.attributes.setdefault("axes", (0, 2, 3))


@down_from(28, "Mod")
def _refuse_floats_without_fmod(form: Form) -> None:
    if form.data.fact.dtype not in dtypes.INTEGER_RANGES and not form.attributes.get("fmod"):
        raise NoForm("it takes floats to the divisor's sign")


@up_to(29, "HammingWindow")
def _keep_older_coefficients(form: Form) -> None:
    form.attributes |= {"alpha": 25 / 46, "beta": 21 / 46}


@down_from(29, "Gemm")
def _refuse_batched_gemm(form: Form) -> None:
    if form.data.fact.rank != 2:
        raise NoForm("its first operand is no matrix")


@up_to(9, "Scan")
def _scan_the_batch(form: Form) -> None:
    """Nest it in a Scan over the batch, since in opset 8 it scanned each sequence of one."""
    if not form.inputs.pop(0).absent:
        raise NoForm("its sequences have lengths of their own")
    if directions := form.attributes.pop("directions", None):
        form.attributes["scan_input_directions"] = directions
    form.afterwards = _nest


def _nest(scan: Node) -> None:
    body = Graph()
    body.inputs = [Value() for _ in scan.inputs]
    inner = body.insert(Node("Scan", body.inputs, len(scan.outputs), scan.attributes))
    body.set_outputs(inner.outputs)
    body.owner, scan.subgraphs = scan, (body,)
    scan.attributes = {"body": body, "num_scan_inputs": len(scan.inputs)}
