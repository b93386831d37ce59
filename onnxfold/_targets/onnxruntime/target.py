"""What onnxruntime takes, and the exporters' patterns that its own tools look for."""

from ..._graph import Node
from ..._rewrite.rules import RuleSet
from ..fixes import RUN_ONNXFOLD
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings

# These rules would hide the patterns that onnxruntime's tools look for.
_HIDE_PATTERNS = (
    # Its Attention starts from the scale between the MatMuls, and the mask's two Unsqueezes.
    *("fuse-distant-scale", "merge-operand-scales", "merge-views"),
    # Its EmbedLayerNormalization starts from the chain that counts the positions.
    *("unsqueeze-into-gather", "shape-chains"),
    # Its GroupNorm takes the unfused form, with the Sigmoid and the Mul after it.
    *("fuse-swish", "fuse-input-scale"),
    # Its 4-bit quantiser takes MatMul and not Gemm, which it fuses by itself later.
    "fuse-gemm",
)


def _ends_group_norm_otherwise(reshape: Node) -> bool:
    source = lowerings.grouped_input(reshape)
    # While its operands are being rewritten, the facts of its output are those of the last sweep.
    given = reshape.inputs[1].fact.known_elements, reshape.output.fact.shape
    if source is None or (source.fact.shape or ()) not in given:
        return False
    shape = reshape.inputs[1].made_by("Shape")
    return shape is None or shape.inputs[0] is not source


# fmt: off
TARGET = Target(
    table=table_named("onnxruntime"),
    lowerings=RuleSet.of(lowerings),
    opts_in=("drop-zero-state",),
    opts_out=_HIDE_PATTERNS,
    names_sizes=False,  # with names it fuses SkipLayerNormalization, which is slower on a CPU
    limits=(
        Limit("group-norm-pattern", ["Reshape"], _ends_group_norm_otherwise,
              "The transformer optimiser finds a GroupNorm only if it ends in its input's Shape.",
              RUN_ONNXFOLD, sure=False, lowered=True),
    ),
)
# fmt: on
