"""Removing sizes that depend on data from a Loop body whose results have fixed sizes.

Mask R-CNN resizes each mask to its box, crops it, and pads it to the image. Instead, each element
of the image is traced back through those steps to the elements of the mask that it comes from.
"""

import math

from ...._graph import (
    Loop,
    Node,
    Unknown,
    Value,
    bounded_recursion,
    copy_node,
    dtypes,
    integers,
    operand_ints,
    prune,
)
from ...._rewrite.patch import Patch
from ...._rewrite.queries import fill_of
from ...._rewrite.rules import lowering
from ...._shapes import squeezed_axes

_MAX_NODES = 2000  # that the lowering may add


@lowering("Loop")
def trace_back_varying_sizes(b: Patch, node: Node) -> list[Value] | None:
    """In a Loop, Resize, Slice and Concat at varying sizes are Gathers at the fixed final size."""
    twin = b.insert(copy_node(node, {}))
    tracer, traced = _Tracer(b.within(Loop(twin).body)), []
    for inner in Loop(twin).body:
        if _ends_varying_sizes(inner):
            inner.output.replace_with(tracer.stand_in(inner))
            traced.append(inner)
    prune(traced)
    return twin.outputs if traced else None


def _ends_varying_sizes(node: Node) -> bool:
    if node.op not in ("Concat", "Reshape", "Shape", "Slice"):
        return False
    return node.inputs[0].fact.static_shape is None and node.output.fact.static_shape is not None


class _Tracer:
    """Builds the nodes that compute a value's sizes, and its elements at given places.

    A size is a scalar. Places are an index tensor for each axis, and may be out of range.
    """

    def __init__(self, b: Patch) -> None:
        self._b = b
        self._sizes: dict[Value, list[Value]] = {}

    def stand_in(self, node: Node) -> Value:
        b = self._b
        b.anchor = node
        source = node.inputs[0] if node.op in ("Reshape", "Shape") else node.output
        sizes = self.sizes(source)
        if node.op == "Shape":
            chosen = sizes[node.attribute("start") : node.attribute("end")]
            return b.vector([b.Unsqueeze(size, axes=[0]) for size in chosen])
        shape, places = integers(node.output.fact.shape), list[Value]()
        rest = b.Reshape(b.Range(0, math.prod(shape), 1), shape)
        for size in (self._at_least(size, 1) for size in reversed(sizes[1:])):
            places.insert(0, b.Mod(rest, size))
            rest = b.Div(rest, size)
        return b.Expand(self._made_by(_maker(source), [rest, *places]), shape)

    def sizes(self, value: Value) -> list[Value]:
        if value not in self._sizes:
            shape = value.fact.static_shape
            found = self._sizes_by(_maker(value)) if shape is None else map(self._b.ints, shape)
            self._sizes[value] = list(found)
        return self._sizes[value]

    @bounded_recursion
    def _sizes_by(self, node: Node) -> list[Value]:
        b = self._b
        if node.op in ("ConstantOfShape", "Resize"):
            return [b.Gather(node.inputs[-1], axis) for axis in range(node.output.fact.rank)]
        sizes = list(self.sizes(node.inputs[0]))
        if node.op == "Squeeze":
            return [size for axis, size in enumerate(sizes) if axis not in squeezed_axes(node)]
        if node.op == "Slice":
            for axis, (start, end) in self._bounds(node).items():
                sizes[axis] = self._at_least(b.Sub(end, start), 0)
            return sizes
        axis = node.attribute("axis")
        for part in node.inputs[1:]:
            sizes[axis] = b.Add(sizes[axis], self.sizes(part)[axis])
        return sizes

    def _at_least(self, number: Value, low: int) -> Value:
        """Before opset 12, Max takes no integers."""
        return self._b.Where(self._b.Less(number, low), low, number)

    def _clamped(self, number: Value, high: Value | int) -> Value:
        return self._b.Where(self._b.Less(high, number), high, self._at_least(number, 0))

    def _bounds(self, node: Node) -> dict[int, list[Value]]:
        """Return the start and the end of a Slice by axis, counted from the front and clamped."""
        b, sizes, bounds = self._b, self.sizes(node.inputs[0]), {}
        (count,) = integers(node.inputs[1].fact.shape)
        limits = [b.cast(each, dtypes.INT64) for each in node.inputs[1:3]]
        for position, axis in enumerate(operand_ints(node, "axes") or range(count)):
            size, given = sizes[axis], [b.Gather(each, position) for each in limits]
            from_front = (b.Add(at, b.Where(b.Less(at, 0), size, 0)) for at in given)
            bounds[axis] = [self._clamped(at, size) for at in from_front]
        return bounds

    def elements(self, value: Value, places: list[Value]) -> Value:
        if len(self._b.added) > _MAX_NODES:
            raise Unknown
        if value.fact.size:
            return self._stored(value, places)
        return self._made_by(_maker(value), list(places))

    def _made_by(self, node: Node, places: list[Value]) -> Value:
        b = self._b
        if node.op == "ConstantOfShape":
            return Value(tensor=fill_of(node))
        if node.op == "Resize":
            return self._interpolated(node, places, len(places))
        if node.op == "Concat":
            return self._joined(node.inputs, places, node.attribute("axis"))
        if node.op == "Squeeze":
            for axis in squeezed_axes(node):
                places.insert(axis, b.ints(0))
        else:
            for axis, (start, _) in self._bounds(node).items():
                places[axis] = b.Add(places[axis], start)
        return self.elements(node.inputs[0], places)

    def _stored(self, value: Value, places: list[Value]) -> Value:
        b = self._b
        flat = b.ints(0)
        for place, size in zip(places, integers(value.fact.shape), strict=True):
            flat = b.Add(b.Mul(flat, size), self._clamped(place, size - 1))
        return b.Gather(b.Reshape(value, [-1]), flat)

    def _joined(self, parts: list[Value], places: list[Value], axis: int) -> Value:
        b, first = self._b, self.elements(parts[0], places)
        if len(parts) == 1:
            return first
        size, later = self.sizes(parts[0])[axis], list(places)
        later[axis] = b.Sub(places[axis], size)
        return b.Where(b.Less(places[axis], size), first, self._joined(parts[1:], later, axis))

    def _interpolated(self, node: Node, places: list[Value], axes: int) -> Value:
        """Interpolate along the first `axes` axes of a Resize."""
        b, data, axis = self._b, node.inputs[0], axes - 1
        if axes == 0:
            return self.elements(data, places)
        old = integers(data.fact.shape)[axis]
        if node.output.fact.dims[axis] == old:
            return self._interpolated(node, places, axis)
        new = b.Cast(self._at_least(self.sizes(node.output)[axis], 1), to=dtypes.FLOAT)
        centre = b.Div(b.Add(b.Cast(places[axis], to=dtypes.FLOAT), 0.5), b.Div(new, old))
        exact = b.Min(b.Max(b.Sub(centre, 0.5), 0), old - 1)
        below = b.Cast(exact, to=dtypes.INT64)
        low, high = (
            self._interpolated(node, [*places[:axis], at, *places[axes:]], axis)
            for at in (below, b.Add(below, 1))
        )
        share = b.Sub(exact, b.Floor(exact))
        return b.Add(b.Mul(low, b.Sub(1, share)), b.Mul(high, share))


def _maker(value: Value) -> Node:
    """Return the producer, or raise Unknown if the tracer cannot follow it."""
    node = value.made_by("Concat", "ConstantOfShape", "Resize", "Slice", "Squeeze")
    if node is None or (node.op == "Resize" and not _is_plain_linear(node)):
        raise Unknown
    if node.op == "Slice" and ("starts" in node.attributes or _has_steps(node)):
        raise Unknown
    return node


def _has_steps(node: Node) -> bool:
    return any(step != 1 for step in operand_ints(node, "steps") or ())


def _is_plain_linear(node: Node) -> bool:
    if not node.input(3) or node.attribute("antialias") or "axes" in node.attributes:
        return False
    modes = node.attribute("mode"), node.attribute("coordinate_transformation_mode", "half_pixel")
    is_stretched = node.attribute("keep_aspect_ratio_policy") == "stretch"
    is_float32 = node.output.fact.dtype == dtypes.FLOAT
    return modes == ("linear", "half_pixel") and is_stretched and is_float32
