"""Fusions: rules that replace several nodes by one."""

from ..._graph import Model
from ..._rewrite.rules import RuleSet
from . import (
    activations,
    affine,
    attention,
    attention_operands,
    branches,
    groups,
    linear,
    normalization,
    rotary,
    rotary_pairs,
    scales,
    steps,
    windows,
)

# These wait for a graph that is simplified and has its final opset.
LAYERS = RuleSet.of(
    activations.fuse_swish,
    normalization.fuse_rms_normalization,
    rotary,
    rotary_pairs,
    attention,
    attention_operands,
)
# The rules that bring each of the newer ops into a graph.
_WRITERS = {
    "Attention": ("fuse-attention",),
    "RMSNormalization": ("fuse-rms-normalization",),
    "RotaryEmbedding": ("fuse-rotary-embedding", "fuse-rotary-halves", "fuse-rotary-pairs"),
    "Swish": ("fuse-swish",),
}
# These run with the simplifications.
FUSIONS = RuleSet.of(
    activations, normalization, groups, affine, scales, steps, linear, branches, windows
).without({rule.name for rule in LAYERS})


def unasked_layers(model: Model) -> RuleSet:
    """Return the fusions of layers that run with neither an opset nor a target given.

    Some runtimes read an opset but lack its newer ops, so only those that the model has are safe.
    TensorRT takes an exported Attention, but none that has the caches.
    """
    layers = LAYERS.at(model.opset)
    # untestable: the condition is only a shortcut
    present = {node.op for node in model.graph.walk()} if layers else set()
    new = [name for op, names in _WRITERS.items() if op not in present for name in names]
    return layers.without([*new, "fuse-attention-cache"])
