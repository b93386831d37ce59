"""What OpenCV 5 takes. Most of its limits are faults in the patterns that it fuses."""

from ..._graph import Node
from ..._rewrite.rules import RuleSet
from ..._transforms.lower import defaults, slices
from ..limits import SPARSE_INITIALIZER
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings
from .limits import GELU_FORM, GELU_ORDER, SPLIT_AXIS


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


def _adds_deep_bias(node: Node) -> bool:
    product, bias = sorted(node.inputs, key=lambda each: each.tensor is not None)
    if bias.tensor is None or bias.fact.rank < 3 or not product.made_only_by("MatMul"):
        return False
    return bias.fact.dims[-2] == 1 or bias.fact.rank > len(product.fact.shape or ())


# fmt: off
TARGET = Target(
    table=table_named("opencv"),
    lowerings=RuleSet.of(lowerings, slices.spell_out_split, defaults.spell_out_defaults),
    limits=(
        Limit("false-group-norm", ["InstanceNormalization"], _is_false_group_norm,
              "Between two Reshapes, OpenCV 5 may mistake it for a group normalisation.",
              lowered=True),
        Limit("bias-rank", ["Add"], _adds_deep_bias,
              "OpenCV 5 fails on a bias of three or more axes after a MatMul.", lowered=True),
        Limit("loop-counter", lowerings.counter_as_scalar.ops,
              lambda node: any(lowerings.is_counter(each, node) for each in node.inputs),
              "OpenCV 5 reads a Loop's counter as a vector, where it is a scalar.", lowered=True),
        GELU_FORM,
        GELU_ORDER,
        SPLIT_AXIS,
        SPARSE_INITIALIZER,
    ),
)
# fmt: on
