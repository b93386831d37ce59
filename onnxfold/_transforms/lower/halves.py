"""Lowering work in float16 to float32, for a runtime that has no float16 at all."""

from typing import Any

from ..._graph import EXIT, Node, Value, ancestors, dtypes, is_pure
from ..._rewrite.patch import Patch
from ..._rewrite.rules import ANY_OP, lowering

_BY_TYPE = {EXIT, "BitCast", "Cast", "CastLike", "EyeLike"}  # the type is part of what they do


@lowering(ANY_OP, provisional=True)
def widen_float16(b: Patch, node: Node) -> list[Value] | None:
    """Where there is no float16, work in it is done in float32, with no rounding in between.

    That is how onnxruntime runs it on a CPU. The Casts that are left for later nodes go once
    those are lowered too.
    """
    halves = [value for value in node.inputs if _is_half(value)]
    if not halves or not _lacks_float16(b, halves[0]):
        return None
    widenable = _Widenable(node)
    chain = ancestors(halves, widenable)
    if node in widenable:
        chain.append(node)
    elif node.op != "Cast" or not chain:
        return None  # a round trip through float16 stays
    wide: dict[Value, Value] = {}
    for each in chain:
        b.anchor = each
        inputs = [wide.get(value) or _in_float32(b, value) for value in each.inputs]
        outputs = b.remake(each, *inputs).outputs
        wide.update(zip(each.outputs, outputs, strict=True))
        b.replace(each, [_stand_in(b, old, wide[old]) for old in each.outputs])
    b.anchor = node
    return []


class _Widenable:
    """Contains the nodes beside one that read float16, and would do the same with float32."""

    def __init__(self, node: Node) -> None:
        self._graph = node.graph

    def __contains__(self, node: Any) -> bool:
        is_plain = is_pure(node) and not node.subgraphs and node.op not in _BY_TYPE
        are_tensors = not any(value.fact.container for value in (*node.inputs, *node.outputs))
        reads_half = any(map(_is_half, node.inputs))
        return is_plain and are_tensors and reads_half and node.graph is self._graph


def _is_half(value: Value) -> bool:
    return value.fact.dtype == dtypes.FLOAT16


def _lacks_float16(b: Patch, half: Value) -> bool:
    """Say whether the target cannot add in float16, or cannot cast to it."""
    with b.without_folding():
        wide = b.Cast(half, to=dtypes.FLOAT)
        back = b.Cast(wide, to=dtypes.FLOAT16)
        probes = b.Add(wide, wide), b.Add(back, back), back
    usual, *narrow = (set(b.profile.violations(probe.node)) for probe in probes)
    return any(each.sure for found in narrow for each in found - usual)


def _in_float32(b: Patch, value: Value) -> Value:
    if not _is_half(value):
        return value
    if value.tensor is not None:
        return b.constant(value.tensor.array(), dtypes.FLOAT)
    if cast := value.made_by("Cast"):
        return b.cast(cast.inputs[0], dtypes.FLOAT)
    wide = b.Cast(value, to=dtypes.FLOAT)
    if b.profile.violations(wide.node):
        b.decline("it is given float16, which the target cannot cast")
    return wide


def _stand_in(b: Patch, old: Value, wide: Value) -> Value:
    """Give the wide value in the type of the old one. Casts of the old one take it as it is."""
    if not _is_half(old):
        return wide
    for cast in old.users:
        if cast.op == "Cast" and not cast.kept:
            b.replace(cast, [b.cast(wide, cast.attribute("to"))])
    return b.cast(wide, dtypes.FLOAT16)
