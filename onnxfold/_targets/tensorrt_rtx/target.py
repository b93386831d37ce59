"""What TensorRT-RTX takes. Each line was seen in its parser or its builder."""

from dataclasses import replace

from ..._graph import Model, Node
from ..._rewrite.rules import RuleSet
from ..._transforms.lower import (
    attributes,
    branches,
    fixed_sizes,
    loop_inputs,
    narrow_types,
    pools,
    recurrent_forms,
    resize_sampling,
    selection,
    spellings,
    symmetric,
    unit_axes,
)
from ..limits import words
from ..op_table import OpTable, measured
from ..target import RUN_ONNXFOLD, ModelLimit, Target
from ..tensorrt.limits import PARSER, SEEN_ON_RTX
from ..tensorrt.limits.misreadings import GRID_MODES

# Limits say more exactly what these traits stood for in onnx's cases.
_LEFT_TO_LIMITS = ("int16@", "uint8@", "uint16@", "uint32@", "uint64@")
_AMENDMENTS = """
    Attention
    Celu float16@0 bfloat16@0
    ConvTranspose bfloat16@0
    DepthToSpace bool@0
    DequantizeLinear int32@0
    Dropout
    GRU bfloat16@0
    Gemm int32@0 int64@0
    GlobalLpPool bfloat16@0
    GridSample int32@0 int64@0 bool@0
    HardSwish bfloat16@0
    Loop
    LayerNormalization
    LpNormalization bfloat16@0
    LpPool dilations bfloat16@0
    MeanVarianceNormalization float16@0 bfloat16@0
    Mish bfloat16@0
    OneHot
    QuantizeLinear int32@0
    Range float16@0 bfloat16@0
    SpaceToDepth bool@0
    Squeeze
    Unsqueeze
    Upsample int32@0 int64@0 bool@0
"""
_UNMEASURED = """
    RandomNormal RandomUniform ImageScaler ParametricSoftplus ScaledTanh
    TRT_FP8DequantizeLinear TRT_FP8QuantizeLinear TRT_INT4DequantizeLinear TRT_INT4QuantizeLinear
"""


def _shared_ops() -> OpTable:
    table = measured("tensorrt-rtx")
    refused = {
        op: frozenset(trait for trait in traits if not trait.startswith(_LEFT_TO_LIMITS))
        for op, traits in table.refused.items()
    }
    for op in (op for op in refused if op.startswith("Reduce") or op == "Resize"):
        refused[op] -= words("computed@1 computed@2")
    refused["Resize"] |= words("int64@0 bool@0")
    # Its parser has none of the ops that the script could not try, but for those added here.
    return OpTable(table.version, refused).amended(_AMENDMENTS).plus(_UNMEASURED)


def _wanted_opset(model: Model) -> int:
    """The cures of these ops are written with ops that older opsets lack."""
    selects = any(node.op in ("NonMaxSuppression", "NonZero") for node in model.graph.walk())
    return max(model.opset, 13) if selects else model.opset


def _may_be_plugin(call: Node) -> bool:
    """Since 10.7, a registered plugin wins over the local function of its name."""
    has_attributes = not call.attributes.keys().isdisjoint(("plugin_version", "plugin_namespace"))
    return has_attributes or call.domain in _PLUGIN_DOMAINS


_PLUGIN_DOMAINS = ("trt", "trt.plugins")
SHARED_OPS = _shared_ops()
# These keep the op that TensorRT has a kernel for, so they come before those that spell it out.
_CURES = RuleSet.of(
    attributes,
    pools.drop_unused_outputs,
    symmetric,
    unit_axes,
    recurrent_forms,
    loop_inputs,
    resize_sampling.resize_by_half_pixels,
    resize_sampling.resize_last_axes,
    narrow_types,
    selection,
    fixed_sizes,
    branches.run_both_light_branches,
    spellings.power_as_products,
)

# fmt: off
TARGET = Target(
    name="TensorRT-RTX",
    basis="The rules were measured on the parser and builder of TensorRT-RTX {version}, without a "
    "GPU, so no engine was run.",
    extension="Load a plugin of that name",
    ops=SHARED_OPS.plus(
        "MultiHeadAttention SimplifiedLayerNormalization SkipSimplifiedLayerNormalization"
    ),
    limits=(*PARSER, *SEEN_ON_RTX, *(replace(each, sure=False) for each in GRID_MODES)),
    model_limits=(
        ModelLimit("zero-dimension", "TensorRT reads a dimension of 0 as empty, not as any size.",
                   RUN_ONNXFOLD, sure=True),
        ModelLimit("shared-name",
                   "Two of its dimensions have one name, so TensorRT runs only if they are equal.",
                   "If they may differ, export them under two names.", sure=False),
    ),
    domains=_PLUGIN_DOMAINS,
    ignores_domains=True,
    reads_every_node=True,
    keeps_call=_may_be_plugin,
    opsets=range(7, 26),
    wanted_opset=_wanted_opset,
    cures=_CURES,
    opts_out=("run-both-branches",),
)
# fmt: on
