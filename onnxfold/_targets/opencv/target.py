"""What OpenCV 5 takes. Most of its limits are faults in the patterns that it fuses."""

from ..._graph import Loop, Node, behind, upstream
from ..._graph.op_kinds import ELEMENTWISE_OPS
from ..._rewrite.rules import RuleSet
from ..._transforms.lower import defaults, slices
from ..fixes import TRY_IT
from ..limits import SPARSE_INITIALIZER, denied_by
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings
from .limits import GELU_FORM, GELU_ORDER, LONG_SCATTER


def _is_false_group_norm(node: Node) -> bool:
    """OpenCV fuses Reshape, InstanceNormalization, Reshape and Mul, whatever the shapes."""
    parting = node.inputs[0].made_by("Reshape")
    if parting is None:
        return False
    shape = parting.inputs[0].fact.shape or ()
    for restoring in (user for user in node.output.users if user.op == "Reshape"):
        for scaling in (user for user in restoring.output.users if user.op == "Mul"):
            by_channel = any((each.fact.size,) == shape[1:2] for each in scaling.inputs)
            if not by_channel or restoring.output.fact.rank != len(shape):
                return True
    return False


def _normalises_no_image_after_conv(node: Node) -> bool:
    data = behind(node.inputs[0], ["Reshape"])
    sources = upstream([data], ELEMENTWISE_OPS)
    return data.fact.rank != 4 and any(each.made_by("Conv") for each in sources)


def _gives_constant(loop: Node) -> bool:
    return any(behind(each, ["Identity"]).tensor is not None for each in Loop(loop).body.outputs)


def _adds_deep_bias(node: Node) -> bool:
    product, bias = sorted(node.inputs, key=lambda each: each.tensor is not None)
    if bias.tensor is None or bias.fact.rank < 3 or not product.made_only_by("MatMul"):
        return False
    return bias.fact.dims[-2] == 1 or bias.fact.rank > len(product.fact.shape or ())


_TABLE = table_named("opencv")
# fmt: off
TARGET = Target(
    table=_TABLE,
    lowerings=RuleSet.of(lowerings, slices.spell_out_split, defaults.spell_out_defaults,
                         defaults.respell_default),
    limits=(
        *denied_by(_TABLE),
        Limit("false-group-norm", ["InstanceNormalization"], _is_false_group_norm,
              "Between two Reshapes, OpenCV 5 may mistake it for a group normalisation.",
              lowered=True),
        Limit("norm-after-conv", ["InstanceNormalization"], _normalises_no_image_after_conv,
              "OpenCV 5 fails on this op behind a 1-D or a 3-D Conv.", lowered=True),
        Limit("constant-from-body", ["Loop"], _gives_constant,
              "OpenCV 5 may fail on a Loop whose body gives a constant.", TRY_IT, sure=False,
              lowered=True),
        Limit("bias-rank", ["Add"], _adds_deep_bias,
              "OpenCV 5 fails on a bias of three or more axes after a MatMul.", lowered=True),
        Limit("loop-counter", lowerings.counter_as_scalar.ops,
              lambda node: any(lowerings.is_counter(each, node) for each in node.inputs),
              "OpenCV 5 reads a Loop's counter as a vector, where it is a scalar.", lowered=True),
        GELU_FORM,
        GELU_ORDER,
        LONG_SCATTER,
        SPARSE_INITIALIZER,
    ),
)
# fmt: on
