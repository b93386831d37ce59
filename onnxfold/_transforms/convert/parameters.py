"""Converting parameters that moved between attributes and inputs, or that gained new values."""

from functools import partial

import numpy as np
from onnx import defs

from ..._graph import OPERAND_SLOTS, dtypes, is_random, schema
from ..._graph.op_kinds import REDUCTION_OPS
from ..._rewrite.ranges.intervals import LARGEST
from .form import Form, NoForm, down_from, dropping, known, up_to

_OPS_WITH_AXES = (
    *("ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Gather", "Hardmax", "LogSoftmax"),
    *("OneHot", "Scatter", "Softmax", "Split", "Squeeze", "TopK", "Unsqueeze", *REDUCTION_OPS),
)
_SINGLE_FLOAT = defs.OpSchema.AttrType.FLOAT
_LARGEST = LARGEST[dtypes.FLOAT]


def _to_input(name: str, form: Form) -> None:
    slot = OPERAND_SLOTS[form.op][name]
    if (numbers := form.attributes.pop(name, None)) is not None:
        with np.errstate(over="ignore"):  # float32's largest means "no limit" to float16 too
            dtype = slot.dtype or form.data.fact.dtype
            form.put(slot.position, [numbers] if name == "k" else numbers, dtype)


def _to_attribute(name: str, form: Form) -> None:
    slot = OPERAND_SLOTS[form.op][name]
    if not (value := form.take(slot.position)):
        return
    numbers = known(value, name).ravel()
    older = schema(form.op, slot.since - 1)
    assert older
    formal = older.attributes.get(name)
    if formal and formal.type == _SINGLE_FLOAT:
        form.attributes[name] = _as_float32(numbers[0], name)
    elif name == "k":
        form.attributes[name] = int(numbers[0])
    elif numbers.size:
        form.attributes[name] = tuple(numbers.tolist())
    elif form.op not in REDUCTION_OPS:
        raise NoForm(f"its input '{name}' is empty")


def _as_float32(number: float, name: str) -> float:
    with np.errstate(over="ignore"):
        narrow = float(np.float32(number))
    if narrow != float(number) and not np.isnan(narrow):
        raise NoForm(f"its '{name}' would be rounded to float32")
    return narrow


for _op, _slots in OPERAND_SLOTS.items():
    for _name, _slot in _slots.items():
        up_to(_slot.since, _op)(partial(_to_input, _name))
        down_from(_slot.since, _op)(partial(_to_attribute, _name))

# Each of these is about a type alone, which is refused by itself where the opset lacks it.
down_from(19, "Cast", "CastLike", "QuantizeLinear")(dropping("saturate"))
down_from(24, "Cast", "CastLike")(dropping("round_mode"))
down_from(27, "Range")(dropping("stash_type"))


@down_from(11, "Clip")
def _refuse_crossed_bounds(form: Form) -> None:
    """Refuse a minimum above the maximum, which onnxruntime does not load as attributes."""
    if form.attributes.get("min", -_LARGEST) > form.attributes.get("max", _LARGEST):
        raise NoForm("its minimum is above its maximum")


@down_from(13, "ReduceSum")
@down_from(18, *REDUCTION_OPS - {"ReduceSum"})
def _drop_idle_noop_flag(form: Form) -> None:
    if form.attributes.get("axes"):
        form.attributes.pop("noop_with_empty_axes", None)


@down_from(11, *_OPS_WITH_AXES)
def _count_axes_from_the_front(form: Form) -> None:
    counted = form.outputs[0] if form.op in ("Unsqueeze", "OneHot") else form.data
    if (axis := form.attributes.get("axis", 0)) < 0:
        form.attributes["axis"] = counted.fact.axis(axis)
    if min(axes := form.attributes.get("axes") or [0]) < 0:
        form.attributes["axes"] = tuple(sorted(map(counted.fact.axis, axes)))


@down_from(11, "Slice")
def _count_slice_axes_from_the_front(form: Form) -> None:
    if (given := form.input(3)) and min(axes := known(given, "axes").tolist(), default=0) < 0:
        form.put(3, [form.data.fact.axis(axis) for axis in axes], given.fact.dtype)


@down_from(11, "Scan")
def _count_scan_axes_from_the_front(form: Form) -> None:
    states = len(form.inputs) - form.attributes["num_scan_inputs"]
    for name, values in (("scan_input_axes", form.inputs), ("scan_output_axes", form.outputs)):
        if axes := form.attributes.get(name):
            pairs = zip(values[states:], axes, strict=False)
            form.attributes[name] = tuple(value.fact.axis(a) if a < 0 else a for value, a in pairs)


@down_from(11, "Gather", "ScatterElements", "Scatter", "OneHot")
def _refuse_negative_indices(form: Form) -> None:
    """Refuse constant ones. Computed ones are left, since wrapping costs a lookup four nodes."""
    indices = form.inputs[0 if form.op == "OneHot" else 1].tensor
    if indices and indices.array().min(initial=0) < 0:
        raise NoForm("it counts indices from the back")


@up_to(12, "Dropout")
def _ratio_as_input(form: Form) -> None:
    if (ratio := form.attributes.pop("ratio", None)) is not None:
        form.put(1, ratio, dtypes.FLOAT)


@down_from(12, "Dropout")
def _refuse_training(form: Form) -> None:
    if is_random(form.node):
        raise NoForm("it may be in training mode")
    form.take(2)
    form.attributes.pop("seed", None)
    if (ratio := form.take(1)) and ratio.tensor:  # outside training it has no effect
        form.attributes["ratio"] = float(ratio.tensor.array().item())


@up_to(18, "Split")
def _count_the_parts(form: Form) -> None:
    if not form.input(1):
        form.attributes["num_outputs"] = len(form.outputs)


@down_from(18, "Split")
def _refuse_unequal_parts(form: Form) -> None:
    if count := form.attributes.pop("num_outputs", None):
        size = form.data.fact.dims[form.data.fact.axis(form.node.attribute("axis"))]
        if not isinstance(size, int) or size % count:
            raise NoForm("its parts may be unequal")


@up_to(20, "DFT")
def _axis_as_input(form: Form) -> None:
    form.put(2, form.attributes.pop("axis", 1), dtypes.INT64)


@down_from(20, "DFT")
def _axis_as_attribute(form: Form) -> None:
    given = form.take(2)
    form.attributes["axis"] = form.data.fact.axis(known(given, "axis").item() if given else -2)


@down_from(11, "Gemm")
def _add_zero_bias(form: Form) -> None:
    if not form.input(2):
        form.put(2, [0], form.data.fact.dtype)


@down_from(21, "QuantizeLinear")
def _type_by_zero_point(form: Form) -> None:
    if (dtype := form.attributes.pop("output_dtype", 0)) and not form.input(2):
        if (shape := form.inputs[1].fact.static_shape) is None:
            raise NoForm("the shape of its scale is not known")
        form.put(2, np.zeros(shape), dtype)


@down_from(23, "DequantizeLinear")
def _type_by_scale(form: Form) -> None:
    if form.attributes.get("output_dtype") == form.inputs[1].fact.dtype:
        del form.attributes["output_dtype"]


@down_from(13, "QuantizeLinear", "DequantizeLinear")
def _refuse_scales_by_channel(form: Form) -> None:
    if form.inputs[1].fact.size != 1:
        raise NoForm("it has a scale for each channel")
    form.attributes.pop("axis", None)
