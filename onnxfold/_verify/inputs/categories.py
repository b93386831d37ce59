"""Finding the categories that the encoders of ai.onnx.ml know, for each column of an input."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..._graph import Node, Tensor, Unknown, Value, dtypes, operand_ints, reachable
from .uses import PASSING_OPS, is_data_of

_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_KEYS = (
    *("cats_int64s", "cats_strings", "classes_strings"),
    *("keys_int64s", "keys_floats", "keys_strings", "keys_tensor"),
)
_FOREIGN = -1  # a column that comes from another value


class Categories(NamedTuple):
    known: list[Any]
    is_closed: bool  # the model fails on any other


class _Columns(NamedTuple):
    """The columns of the input that a value holds."""

    places: tuple[int, ...]
    is_ordered: bool = True  # they make up its last axis, in this order


def categories_of(value: Value) -> dict[int | None, Categories]:
    """List them by place on the last axis, or under None if that axis has no fixed size."""
    found = defaultdict(list)
    for encoder, columns in _encoders(value):
        is_closed = encoder.op_type == "OneHotEncoder" and not encoder.attribute("zeros", 1)
        if known := _keys(encoder, value.fact.dtype):
            for place in sorted(set(columns.places) - {_FOREIGN}):
                found[place].append(Categories(known, is_closed))
    return {place if _width(value) else None: _merged(each) for place, each in found.items()}


def _merged(several: list[Categories]) -> Categories:
    known = list(dict.fromkeys(key for each in several for key in each.known))
    closed = [set(each.known) for each in several if each.is_closed]
    shared = [key for key in known if all(key in keys for keys in closed)]
    return Categories(shared or known, bool(closed))


def _keys(encoder: Node, dtype: int) -> list[Any]:
    """Give an encoder's keys in the input's type, since a Cast may stand between."""
    lists = [encoder.attributes[name] for name in _KEYS if name in encoder.attributes]
    arrays = [np.ravel(each.array() if isinstance(each, Tensor) else each) for each in lists]
    # A CategoryMapper has a list of either type, and reads the one that it is given.
    reads_text = encoder.inputs[0].fact.dtype == dtypes.STRING
    arrays.sort(key=lambda keys: (keys.dtype.kind in "OU") != reads_text)
    try:
        return list(arrays[0].astype(str if dtype == dtypes.STRING else float).tolist())
    except (IndexError, ValueError, TypeError):
        return []


def _encoders(value: Value) -> Iterator[tuple[Node, _Columns]]:
    width = _width(value)
    columns = {value: _Columns(tuple(range(width or 1)), bool(width))}

    def later(source: Value) -> Iterator[Value]:
        for node in source.users:
            if node.op in PASSING_OPS and is_data_of(node, source):
                for result in node.outputs:
                    columns.setdefault(result, _passed(node, source, result, columns[source]))
                    yield result

    for source in reachable([value], later, bounded=False):
        for node in source.users:
            if node.op_type in _ENCODERS and is_data_of(node, source):
                yield node, columns[source]


def _passed(node: Node, source: Value, result: Value, columns: _Columns) -> _Columns:
    """Follow columns through a node. Where their order is lost, the result may hold any."""
    with suppress(Unknown, LookupError, TypeError):
        if columns.is_ordered:
            places = _picked(node, source, result, np.array(columns.places))
            return _Columns(tuple(places.ravel().tolist()), _width(result) == places.size)
    return columns._replace(is_ordered=False)


def _picked(node: Node, source: Value, result: Value, places: Any) -> Any:
    fact = source.fact
    is_last = fact.rank and fact.axis(node.attribute("axis", 0)) == fact.rank - 1
    if node.op_type == "ArrayFeatureExtractor" or (node.op == "Gather" and is_last):
        return places[node.inputs[1].constant.array()]
    if node.op == "Split" and is_last:
        start = sum(_width(each) or 0 for each in node.outputs[: node.outputs.index(result)])
        return places[start:][: _width(result)]
    if node.op == "Concat" and is_last:
        parts = (places if v is source else np.full(_width(v) or 0, _FOREIGN) for v in node.inputs)
        return np.concatenate(list(parts))
    if node.op == "Slice":
        starts, ends, axes, steps = (
            operand_ints(node, name) or () for name in ("starts", "ends", "axes", "steps")
        )
        for index, axis in enumerate(axes or range(len(starts))):
            if fact.axis(axis) == fact.rank - 1:
                return places[starts[index] : ends[index] : steps[index] if steps else 1]
    if node.op == "Transpose":
        raise Unknown
    return places


def _width(value: Value) -> int | None:
    last = value.fact.shape[-1] if value.fact.shape else None
    return last if isinstance(last, int) else None
