"""Ops whose meaning changed, or which came to do more without a new attribute or type."""

import numpy as np

from ..._dims import bounds
from ..._graph import Graph, Node, Value, dtypes, integers, is_training
from ..._graph.op_kinds import SOFTMAX_OPS
from ..lower.pools import room_for_windows
from .form import Change, Form, NoForm, down_from, known, up_to

_GRID_MODES = {"bilinear": "linear", "bicubic": "cubic"}


def _refuse_values(name: str, *values: str) -> Change:
    def change(form: Form) -> None:
        if (given := form.attributes.get(name)) in values:
            raise NoForm(f"it has {name} '{given}'")

    return change


down_from(19, "Pad")(_refuse_values("mode", "wrap"))
down_from(18, "ScatterElements", "ScatterND")(_refuse_values("reduction", "max", "min"))
down_from(29, "ScatterElements", "ScatterND")(_refuse_values("reduction", "mean"))


def _on_one_axis(form: Form, default: int) -> None:
    """Before opset 13 these span all axes from `axis` on, and since then that axis alone."""
    axis = form.attributes.setdefault("axis", default)
    if axis != -1:
        fact = form.data.fact
        if any(size != 1 for size in fact.dims[fact.axis(axis) + 1 :]):
            raise NoForm("its axis is not the last")


@up_to(13, *SOFTMAX_OPS)
def _spanned_one_axis(form: Form) -> None:
    _on_one_axis(form, 1)


@down_from(13, *SOFTMAX_OPS)
def _spans_one_axis(form: Form) -> None:
    _on_one_axis(form, -1)


@up_to(11, "Scatter")
def _scatter_elements(form: Form) -> None:
    form.op = "ScatterElements"


@down_from(11, "ScatterElements")
def _scatter(form: Form) -> None:
    form.op = "Scatter"
    if (axis := form.attributes.get("axis", 0)) < 0:
        form.attributes["axis"] = form.data.fact.axis(axis)


@up_to(21, "GroupNormalization")
def _scale_each_channel(form: Form) -> None:
    """The scale and the bias were those of groups."""
    members = integers(form.data.fact.dims[1:2])[0] // form.attributes["num_groups"]
    for position, name in ((1, "scale"), (2, "bias")):
        given = form.inputs[position]
        form.put(position, np.repeat(known(given, name), members), given.fact.dtype)


@down_from(21, "GroupNormalization")
def _withdrawn(form: Form) -> None:
    raise NoForm("ONNX withdrew its older version")


@up_to(14, "BatchNormalization")
@down_from(14, "BatchNormalization")
def _for_inference(form: Form) -> None:
    if is_training(form.node):
        raise NoForm("it is in training mode, which had other outputs")


@up_to(10, "Dropout")
@up_to(12, "Dropout")
@down_from(10, "Dropout")
@down_from(12, "Dropout")
def _without_mask(form: Form) -> None:
    if any(mask.users for mask in form.outputs[1:]):
        raise NoForm("its mask is used, and had another meaning")
    del form.outputs[1:]


@down_from(8, "MaxPool")
def _without_indices(form: Form) -> None:
    if not any(indices.users for indices in form.outputs[1:]):
        del form.outputs[1:]
        form.attributes.pop("storage_order", None)


@down_from(19, "AveragePool")
def _never_pads_negatively(form: Form) -> None:
    """With a stride beyond the kernel, SAME can come to less than no padding.

    onnxruntime refuses that in the older op, and runtimes disagree on where the windows start.
    """
    kernel, strides = (form.attributes.get(name, ()) for name in ("kernel_shape", "strides"))
    if form.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER"):
        for axis, (reach, stride) in enumerate(zip(kernel, strides, strict=False), 2):
            if stride > reach:
                length = form.data.fact.dims[axis]
                if not isinstance(length, int) or (length - 1) % stride >= reach:
                    raise NoForm(
                        "its SAME padding may be negative, as its stride exceeds its kernel"
                    )


@up_to(19, "AveragePool")
@down_from(19, "AveragePool")
def _has_whole_windows(form: Form) -> None:
    """The standard has no window beyond the padding, and onnxruntime's kernels differ on one."""
    if form.attributes.get("count_include_pad") and form.data.fact.shape:
        if not form.attributes.get("auto_pad", "").startswith("SAME"):
            if any(bounds(room)[1] < 0 for room in room_for_windows(form.node)):
                raise NoForm("its window is longer than its data")


@down_from(11, "TopK")
def _sorted_anyway(form: Form) -> None:
    form.attributes.pop("sorted", None)


@up_to(16, "RoiAlign")
def _unshifted(form: Form) -> None:
    form.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@down_from(16, "RoiAlign")
def _only_unshifted(form: Form) -> None:
    if form.attributes.pop("coordinate_transformation_mode", None) != "output_half_pixel":
        raise NoForm("it shifts its boxes by half a pixel")


@up_to(20, "GridSample")
def _newer_mode(form: Form) -> None:
    """The default is left out, since TensorRT up to 11.1 reads its new name as nearest."""
    if (mode := form.attributes.pop("mode", "bilinear")) != "bilinear":
        form.attributes["mode"] = _GRID_MODES.get(mode, mode)


@down_from(20, "GridSample")
def _older_mode(form: Form) -> None:
    if form.data.fact.rank != 4:
        raise NoForm("its data is not an image of rank 4")
    if (mode := form.attributes.get("mode")) in _GRID_MODES.values():
        form.attributes["mode"] = f"bi{mode}"


@down_from(8, "Max", "Min", "Sum", "Mean")
def _no_broadcasting(form: Form) -> None:
    if len({value.fact.dims for value in form.inputs}) > 1:
        raise NoForm("it broadcasts")


@down_from(11, "If")
def _branches_of_one_shape(form: Form) -> None:
    for pair in zip(*(graph.outputs for graph in form.node.subgraphs), strict=True):
        if len({value.fact.static_shape for value in pair} - {None}) > 1:
            raise NoForm("its branches give different shapes")


@up_to(24, "Attention")
@down_from(24, "Attention")
def _mask_for_every_key(form: Form) -> None:
    """A shorter mask was broadcast, and is now padded."""
    if mask := form.input(3):
        keys = sum(value.fact.dims[-2] for value in (form.inputs[1], form.input(4)) if value)
        if mask.fact.dims[-1] != keys:
            raise NoForm("its mask may be shorter than its keys")


@up_to(25, "Swish")
def _loads_in_24_alone(form: Form) -> None:
    raise NoForm("onnxruntime 1.32 loads it in opset 24 alone")


@up_to(13, "MeanVarianceNormalization")
@down_from(29, "MeanVarianceNormalization")
def _spell_out_axes(form: Form) -> None:
    """Between these opsets onnx's checker fails on its default."""
    form.attributes.setdefault("axes", (0, 2, 3))


@down_from(28, "Mod")
def _floats_need_fmod(form: Form) -> None:
    if form.data.fact.dtype not in dtypes.INTEGER_RANGES and not form.attributes.get("fmod"):
        raise NoForm("it takes floats to the divisor's sign")


@up_to(29, "HammingWindow")
def _older_coefficients(form: Form) -> None:
    form.attributes |= {"alpha": 25 / 46, "beta": 21 / 46}


@down_from(29, "HammingWindow")
def _newer_coefficients(form: Form) -> None:
    raise NoForm("it had other coefficients")


@down_from(29, "Gemm")
def _of_matrices(form: Form) -> None:
    if form.data.fact.rank != 2:
        raise NoForm("its first operand is no matrix")


@down_from(9, "Scan")
def _scanned_a_batch(form: Form) -> None:
    raise NoForm("it scanned a batch of sequences")


@up_to(9, "Scan")
def _scan_the_batch(form: Form) -> None:
    """It scanned each sequence of a batch, so one Scan over the batch now holds it."""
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
