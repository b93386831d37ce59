"""Converting Upsample and Resize, which changed in opsets 9, 10, 11, 13, 18 and 19."""

import numpy as np

from ..._graph import Array, Value, dtypes, integers
from ..lower.resize import (
    AS_TENSORFLOW,
    COORDINATES,
    ROUNDING,
    samples_like_tensorflow,
    unless_empty,
)
from .form import Form, NoForm, down_from, refusing_values, up_to

_ROI, _SCALES, _SIZES = 1, 2, 3
# With whole scales, each of these repeats every element.
_REPEATING = {
    ("asymmetric", "floor"),
    *(
        (coordinates, rounding)
        for coordinates in ("half_pixel", "pytorch_half_pixel")
        for rounding in ("round_prefer_floor", "round_prefer_ceil")
    ),
}

down_from(19, "Resize")(refusing_values(COORDINATES, "half_pixel_symmetric"))


@up_to(10, "Upsample")
def _rename_to_resize(form: Form) -> None:
    form.op = "Resize"
    if form.attributes.get("mode") == "bilinear":
        form.attributes["mode"] = "linear"


@down_from(10, "Resize")
def _rename_to_upsample(form: Form) -> None:
    if _direction(form.inputs[1]) != "grows":
        raise NoForm("it may shrink an axis")
    form.op = "Upsample"


@up_to(11, "Resize")
def _spell_out_the_sampling(form: Form) -> None:
    """Write out how opset 10 sampled: down to grow an axis, and up to shrink one."""
    form.attributes[COORDINATES] = "asymmetric"
    if form.node.attribute("mode") == "nearest":
        direction = "grows" if form.node.op == "Upsample" else _direction(form.inputs[1])
        if direction is None:
            raise NoForm("it may both shrink and grow")
        form.attributes[ROUNDING] = "floor" if direction == "grows" else "ceil"
    form.inputs.insert(_ROI, Value.omitted())
    form.put(_ROI, [], dtypes.FLOAT)


@down_from(11, "Resize")
def _refuse_newer_sampling(form: Form) -> None:
    if unless_empty(form.input(_SIZES)):
        form.put(_SCALES, _scales_for_sizes(form), dtypes.FLOAT)
    scales, attributes = form.inputs[_SCALES], form.attributes
    form.inputs = [form.data, scales]
    mode, coordinates = form.node.attribute("mode"), attributes.get(COORDINATES, "half_pixel")
    rounding = attributes.get(ROUNDING, "round_prefer_floor")
    if mode != "nearest":
        fits = (mode, coordinates) == ("linear", "asymmetric")
    elif scales.tensor and not (scales.tensor.array() % 1).any():
        fits = (coordinates, rounding) in _REPEATING
    else:
        older = {"grows": "floor", "shrinks": "ceil", None: None}[_direction(scales)]
        fits = (coordinates, rounding) == ("asymmetric", older)
    if not fits:
        raise NoForm(f"it samples in another way ({mode}, {coordinates})")
    form.attributes = {"mode": mode}


@up_to(13, "Resize")
def _leave_out_empty_inputs(form: Form) -> None:
    for position in (_ROI, _SCALES):
        if not unless_empty(form.input(position)):
            form.take(position)
    if form.attributes.get(COORDINATES) == "tf_half_pixel_for_nn":
        if not samples_like_tensorflow(form.node):
            raise NoForm("tf_half_pixel_for_nn was removed")
        form.attributes |= AS_TENSORFLOW


@down_from(13, "Resize")
def _fill_in_empty_inputs(form: Form) -> None:
    for position in (_ROI, _SCALES):
        if not form.input(position):
            form.put(position, [], dtypes.FLOAT)


@down_from(18, "Resize")
def _refuse_newer_attributes(form: Form) -> None:
    if form.attributes.get("axes"):
        raise NoForm("it names its axes")
    policy = form.attributes.pop("keep_aspect_ratio_policy", "stretch")
    if policy != "stretch" and unless_empty(form.input(_SIZES)):
        raise NoForm("it needs the attribute 'keep_aspect_ratio_policy'")
    if form.attributes.pop("antialias", 0):
        raise NoForm("it needs the attribute 'antialias'")


def _direction(scales: Value) -> str | None:
    """Return "grows" if no scale is below 1, "shrinks" if none is above, and otherwise None."""
    if bound := scales.made_by("Max", "Min"):
        if any(each.tensor and each.tensor.is_filled_with(1) for each in bound.inputs):
            return "grows" if bound.op == "Max" else "shrinks"
    if scales.tensor is None:
        return None
    numbers = scales.tensor.array()
    return "grows" if (numbers >= 1).all() else "shrinks" if (numbers <= 1).all() else None


def _scales_for_sizes(form: Form) -> Array:
    sizes = form.inputs[_SIZES]
    pairs = zip(form.data.fact.dims, sizes.fact.elements, strict=False)
    ratios = [(1, 1) if old == new else integers((old, new)) for old, new in pairs]
    before, after = np.array(ratios, np.float32).T
    scales: Array = after / np.maximum(before, 1)
    if (np.floor(before * scales) != after).any():
        raise NoForm("no scales give its sizes")
    return scales
