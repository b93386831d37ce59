"""The traits of a node: the words in which a table says what an op refuses.

`int64@0`     input 0 has this type        `mode=wrap`   an attribute has this value
`computed@1`  input 1 reads tensors        `axis<0`      an attribute is negative
`constant@0`  input 0 is a constant        `dilations`   a list is more than zeros or ones
`rank=5`      of input 0                   `output@1`    output 1 is asked for
`sized@1`     input 1 depends on sizes alone
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._dims import Source, source_of
from .._graph import MAX_KNOWN_ELEMENTS, Node, Unknown, Value, dtypes, reachable
from .._graph.op_kinds import SHAPE_OPS

_NEUTRAL = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}
# Integers that choose a behaviour, though they are not just 0 or 1.
_CHOICES = ("to", "dtype", "output_dtype")
_NUMBERS = ("axis", "k", "seed", "hidden_size", "num_outputs", "size", "blocksize", "group")


def source(value: Value) -> Source:
    """Tell what the elements depend on. An initializer is a constant, even if it is an input."""
    if value.stored is not None:
        return Source.CONSTANTS
    return (
        value.source if value.fact.known_elements is None else source_of(value.fact.known_elements)
    )


def is_stored(value: Value) -> bool:
    return value.tensor is not None or value.stored is not None


def is_data(value: Value) -> bool:
    """Say whether the elements depend on those of an input, as far as a runtime can see."""
    return source(value) == Source.DATA


def reads_elements(value: Value) -> bool:
    """Say whether a value may come from a tensor's elements, rather than from sizes alone."""
    try:
        return not all(map(_is_size_arithmetic, data_behind([value], _is_size_arithmetic)))
    except Unknown:
        return True


def data_behind(
    values: Iterable[Value], passes: Callable[[Value], bool], bounded: bool = True
) -> Iterator[Value]:
    """Yield the data among these values, and behind those that pass. Sizes are not data."""

    def data(values: Iterable[Value]) -> list[Value]:
        return [each for each in values if is_data(each) and not each.made_by(*SHAPE_OPS)]

    def operands(value: Value) -> list[Value]:
        return data(value.producer.inputs) if value.producer and passes(value) else []

    return reachable(data(values), operands, bounded=bounded)


def _is_size_arithmetic(value: Value) -> bool:
    maker = value.producer
    return (
        maker is not None and not maker.subgraphs and value.fact.size in range(MAX_KNOWN_ELEMENTS)
    )


def _origin(value: Value) -> str:
    if source(value) == Source.CONSTANTS:
        return "constant"
    return "computed" if reads_elements(value) else "sized"


def traits_of(node: Node) -> Iterator[str]:
    for position, value in enumerate(node.inputs):
        if not value.absent:
            yield f"{_origin(value)}@{position}"
            if value.fact.dtype:
                yield f"{dtypes.name(value.fact.dtype)}@{position}"
    if node.inputs and node.inputs[0].fact.shape is not None:
        yield f"rank={node.inputs[0].fact.rank}"
    for position, value in enumerate(node.outputs[1:], 1):
        if not value.absent:
            yield f"output@{position}"
    for name, given in node.attributes.items():
        if trait := attribute_trait(name, given):
            yield trait


def attribute_trait(name: str, given: Any) -> str | None:
    if name in _CHOICES:
        return f"{name}={dtypes.name(given)}"
    if name in _NUMBERS:
        return f"{name}<0" if given < 0 else None
    if isinstance(given, str) and name != "equation":
        return f"{name}={given}"
    if name.endswith("_size"):
        return name if given > 0 else None
    if isinstance(given, int):
        return f"{name}={given}" if given in (0, 1) else name
    if name in _NEUTRAL:
        return name if any(each != _NEUTRAL[name] for each in given) else None
    return name


def in_words(trait: str) -> str:
    """Phrase a trait so that it can follow the name of an op."""
    kind, _, position = trait.partition("@")
    if kind == "output":
        return f"with output {position}"
    if kind == "sized":
        return f"whose input {position} is computed from sizes"
    if position:
        return f"whose input {position} is {kind}"
    if rank := re.fullmatch(r"rank=(\d+)", trait):
        return f"of rank {rank[1]}"
    return f"with {trait}"
