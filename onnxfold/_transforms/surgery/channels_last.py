"""Taking and giving images with the channels last, by a Transpose at each.

Such an input or output gets ONNX's denotation for channels on its last axis. That tells a later
run that it is done.
"""

from collections.abc import Collection, Sequence
from typing import TypeAlias, TypeVar

from onnx import TypeProto

from ..._base.errors import OptionError
from ..._graph import InputAxis, Model, Node, Value, downstream, upstream, without
from ..._graph.op_kinds import ELEMENTWISE_OPS, SHAPE_OPS
from ..._rewrite.journal import Journal
from ..._shapes import declared_dims
from . import edit
from .adapters import after_input, before_output
from .changes import Pin

Order: TypeAlias = tuple[int, ...]  # the perm of a Transpose
_T = TypeVar("_T")

_CHANNELS = "DATA_CHANNEL"
# By rank: CHW, NCHW and NCDHW.
_TO_LAST: dict[int, Order] = {3: (1, 2, 0), 4: (0, 2, 3, 1), 5: (0, 2, 3, 4, 1)}
_TO_FIRST: dict[int, Order] = {3: (2, 0, 1), 4: (0, 3, 1, 2), 5: (0, 4, 1, 2, 3)}
_LARGE = 16  # from here on, a size may be a height or a width
_PASSED = ELEMENTWISE_OPS | {"Identity"}


def inputs_channels_last(
    model: Model, values: Collection[Value], journal: Journal
) -> dict[str, Order]:
    """Change inputs that have facts. Return, by name, the order that gives each its old layout."""
    orders = {}
    for value in values:
        assert value.declared
        if _is_done(value.declared):
            continue
        if _takes_channels_last(value):
            journal.warnings.append(_already(value.name))
            continue
        rank = _rank_of_image(value, value.name)
        with edit("channels-last", model, journal):
            after_input(model, value, "Transpose", {"perm": _TO_FIRST[rank]}, "channels_first")
            value.declared = without(value.declared)
            _declare(value.declared, rank)
            _move_ties(model, value, _TO_FIRST[rank])
        orders[value.name] = _TO_FIRST[rank]
    return orders


def outputs_channels_last(
    model: Model, names: Collection[str], journal: Journal
) -> dict[str, Order]:
    """Change outputs that have facts. Return, by name, the order that gives each its new layout."""
    graph, orders = model.graph, {}
    outputs = {i.name: (i, v) for i, v in zip(graph.declared_outputs, graph.outputs, strict=True)}
    for name in names:
        info, value = outputs[name]
        if _is_done(info.type):
            continue
        if _are_transposes(_last_makers(value), _TO_LAST):
            journal.warnings.append(_already(name))
            continue
        rank = _rank_of_image(value, name)
        orders[name], perm = _TO_LAST[rank], {"perm": _TO_LAST[rank]}
        with edit("channels-last", model, journal):
            for declared in before_output(model, name, "Transpose", perm, "channels_first"):
                _declare(declared, rank)
    return orders


def in_declared_layout(value: Value, shape: Sequence[Pin]) -> Sequence[Pin]:
    """Bring the shape for an input whose channels are to be last into the layout that it has now.

    The shape has the channels last, unless they have a static size that it has only in front.
    """
    dims = declared_dims(value)
    if dims is None or len(dims) != len(shape) or (rank := len(dims)) not in _TO_LAST:
        return shape
    assert value.declared
    is_done, front = _is_done(value.declared), _TO_LAST[rank][-1]
    if not is_done and _takes_channels_last(value):
        return shape
    channels = dims[-1 if is_done else front]
    if isinstance(channels, int) and shape[front] == channels != shape[-1]:
        return _permuted(shape, _TO_LAST[rank]) if is_done else shape
    return shape if is_done else _permuted(shape, _TO_FIRST[rank])


def _is_done(declared: TypeProto) -> bool:
    return any(dim.denotation == _CHANNELS for dim in declared.tensor_type.shape.dim[-1:])


def _already(name: str) -> str:
    return f"'{name}' has its channels last already, so it stays as it is."


def _takes_channels_last(value: Value) -> bool:
    """Say whether an input is transposed at once, or looks like [N, 224, 224, 3] to no Conv."""
    readers, dims = _first_readers(value), declared_dims(value) or []
    is_large = [not isinstance(size, int) or size >= _LARGE for size in dims]
    looks_so = len(dims) > 2 and dims[-1] == 3 and all(is_large[-3:-1])
    return _are_transposes(readers, _TO_FIRST) or (
        looks_so and all(node.op != "Conv" for node in readers)
    )


def _first_readers(value: Value) -> list[Node]:
    users = (user for each in downstream([value], _PASSED, bounded=False) for user in each.users)
    return [user for user in users if user.op not in _PASSED | SHAPE_OPS]


def _last_makers(value: Value) -> list[Node]:
    makers = (each.producer for each in upstream([value], _PASSED, bounded=False))
    return [maker for maker in makers if maker and maker.op not in _PASSED]


def _are_transposes(nodes: Sequence[Node], orders: dict[int, Order]) -> bool:
    perms = [node.attribute("perm") if node.op == "Transpose" else None for node in nodes]
    return bool(perms) and all(perm in orders.values() for perm in perms)


def _rank_of_image(value: Value, name: str) -> int:
    """Three axes may also be a batch of sequences, so they count only with three channels."""
    shape = value.fact.shape or ()
    if len(shape) not in _TO_LAST or (len(shape) == 3 and shape[0] != 3):
        raise OptionError(
            f"'{name}' is {value.fact}, which is no image. "
            "--channels-last takes NCHW, NCDHW, or CHW with 3 channels."
        )
    return len(shape)


def _declare(declared: TypeProto, rank: int) -> None:
    dims = declared.tensor_type.shape.dim
    old = [without(dim) for dim in dims]
    del dims[:]
    for axis in _TO_LAST[rank]:
        dim = dims.add()
        if len(old) == rank:
            dim.CopyFrom(old[axis])
    dims[-1].denotation = _CHANNELS


def _move_ties(model: Model, value: Value, new_axes: Order) -> None:
    def moved(axis: InputAxis) -> InputAxis:
        return (value, new_axes[axis[1]]) if axis[0] is value else axis

    for ties in (graph.ties for graph in model.graph.graphs()):
        ties.equal = {moved(axis): moved(first) for axis, first in ties.equal.items()}
        ties.absorbs = {(moved(one), moved(other)) for one, other in ties.absorbs}
        ties.not_all_empty = {frozenset(map(moved, axes)) for axes in ties.not_all_empty}


def _permuted(items: Sequence[_T], order: Order) -> list[_T]:
    return [items[axis] for axis in order]
