"""What TensorRT-RTX takes. Each limit was seen in its parser or its builder."""

from dataclasses import replace

from ..._graph import Model, Node
from ..._rewrite.profile import Violation
from ..fixes import RUN_ONNXFOLD
from ..op_table import table_named
from ..target import Target
from ..tensorrt.limits import MISREADINGS, PARSER, SEEN_ON_RTX
from ..tensorrt.limits.misreadings import GRID_MODES
from ..tensorrt.lowerings import LOWERINGS
from ..tensorrt.trtexec import trtexec_flags

_TABLE = table_named("tensorrt-rtx")


def _wanted_opset(model: Model) -> int:
    """The lowerings of these ops are written with ops that older opsets lack."""
    selects = any(node.op in ("NonMaxSuppression", "NonZero") for node in model.graph.walk())
    return max(model.opset, 13) if selects else model.opset


def _may_be_plugin(call: Node) -> bool:
    """Since 10.7, a registered plugin wins over the local function of its name."""
    has_attributes = not call.attributes.keys().isdisjoint(("plugin_version", "plugin_namespace"))
    return has_attributes or call.domain in _TABLE.partial_domains


# fmt: off
TARGET = Target(
    table=_TABLE,
    limits=(*PARSER, *SEEN_ON_RTX, *(replace(each, sure=False) for each in GRID_MODES)),
    model_limits=(
        Violation("zero-dimension", "TensorRT reads a dimension of 0 as empty, not as any size.",
                  RUN_ONNXFOLD),
        Violation("shared-name",
                  "Two of its dimensions have one name, so TensorRT runs only if they are equal.",
                  "If they may differ, export them under two names.", sure=False),
    ),
    reads_every_node=True,
    misreadings=MISREADINGS,
    keeps_call=_may_be_plugin,
    wanted_opset=_wanted_opset,
    lowerings=LOWERINGS,
    opts_out=("run-both-branches",),
    build_flags=trtexec_flags,
)
# fmt: on
