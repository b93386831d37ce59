"""Removing and merging Casts."""

from ..._graph import Node, Value, dtypes
from ..._rewrite.patch import Patch
from ..._rewrite.rules import rule


@rule("Cast")
def drop_idle_cast(b: Patch, node: Node) -> Value | None:
    """A Cast to the type that the value already has is removed."""
    data = node.inputs[0]
    # A Cast among the 8-bit floats may still saturate.
    is_float8 = "float8" in dtypes.name(data.fact.dtype)
    return data if data.fact.dtype == node.attribute("to") and not is_float8 else None


@rule("CastLike")
def cast_like_to_cast(b: Patch, node: Node) -> Value | None:
    """CastLike with a known type is a Cast."""
    data, like = node.inputs
    return b.Cast(data, to=like.fact.dtype, **node.attributes) if like.fact.dtype else None


@rule("Cast")
def merge_casts(b: Patch, outer: Node) -> Value | None:
    """A Cast that loses nothing need not come before another."""
    inner = outer.inputs[0].made_by("Cast")
    if inner is None:
        return None
    data = inner.inputs[0]
    first, middle, last = data.fact.dtype, inner.attribute("to"), outer.attribute("to")
    if last not in dtypes.NATIVE or not dtypes.holds_all(middle, first):
        return None
    # Out of range, integers wrap around and floats do not.
    via_float = first not in dtypes.FLOATS and middle in dtypes.FLOATS and last not in dtypes.FLOATS
    if via_float and not dtypes.holds_all(last, first):
        return None
    return b.Cast(data, to=last)
