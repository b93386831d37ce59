"""What following a batch and following a length both need to know about ops."""

from collections.abc import Callable
from typing import TypeVar

from ..._graph import Node, Unknown
from ..._graph.op_kinds import BROADCASTING_OPS, UNARY_OPS

_Handler = TypeVar("_Handler")

# The output has the shape of the first input. Any other input is a scalar, or only gives a type.
POINTWISE = UNARY_OPS | {"CastLike", "Clip", "Dropout", "Identity"}
# Only shapes matter here, so the ops that no rewrite looks through count too.
BROADCASTING = BROADCASTING_OPS | {"Mean", "PRelu"}
BROADCASTING |= {"BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
LAYER_NORMS = {"LayerNormalization", "RMSNormalization"}
LAYER_NORMS |= {"::LayerNormalization", "::SimplifiedLayerNormalization"}  # of onnxruntime
GLOBAL_POOLS = {"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}


class ByOp(dict[str, _Handler]):
    """Maps each op to the function that handles it."""

    def register(self, *ops: str) -> Callable[[_Handler], _Handler]:
        def add(handler: _Handler) -> _Handler:
            self.update(dict.fromkeys(ops, handler))
            return handler

        return add


def contrib(*ops: str) -> list[str]:
    """Put ops into onnxruntime's domain."""
    return [f"com.microsoft::{op}" for op in ops]


def scaled_axes(quantization: Node) -> list[int]:
    """List the axes on which a QuantizeLinear or a DequantizeLinear has a scale for each entry."""
    if quantization.attribute("block_size"):
        raise Unknown
    return [] if quantization.inputs[1].fact.size == 1 else [quantization.attribute("axis", 1)]


def resize_sizes_are_given(resize: Node) -> bool:
    """Say whether a Resize has sizes and not scales. Raise Unknown if they are only bounds."""
    if resize.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unknown
    return (sizes := resize.input(3)) is not None and sizes.fact.size != 0
