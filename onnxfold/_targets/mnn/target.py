"""What MNN takes. Most of its limits are silent: the model converts, and computes wrongly."""

from ..._graph import Node, downstream, dtypes
from ..._graph.op_kinds import RECURRENT_OPS
from ..._rewrite.rules import RuleSet
from ..._transforms.lower.defaults import spell_out_defaults
from .. import limits
from ..fixes import TRY_IT
from ..op_table import table_named
from ..target import Limit, Target
from . import lowerings


def _starts_with_one_element(node: Node) -> bool:
    """It fails only beside a tensor in a convolution's layout, which is hard to tell here."""
    first, last = node.inputs[0].fact, node.inputs[-1].fact
    rank = len(first.shape or ())
    return first.size == 1 and last.size != 1 and rank > 2 and rank == len(last.shape or ())


def _starts_gelu(erf: Node) -> bool:
    return any(user.op == "Add" for user in erf.output.users)


def _rounds_exactly(node: Node) -> bool:
    """A Round into a Clip quantises, where runtimes differ by a level in any case."""
    shifted = downstream(node.outputs, ["Add"])
    return any(user.op not in ("Add", "Clip") for value in shifted for user in value.users)


def _lacks_outputs(node: Node) -> bool:
    is_short = node.op == "LSTM" and len(node.outputs) < 3
    return is_short or any(value.absent for value in node.outputs)


def _tests_for_nan(equal: Node) -> bool:
    return equal.inputs[0] is equal.inputs[1] and equal.inputs[0].fact.dtype in dtypes.FLOATS


_TABLE = table_named("mnn")
# fmt: off
TARGET = Target(
    table=_TABLE,
    wanted_opset=limits.at_least_for({"RoiAlign": 16, "Upsample": 11}),
    lowerings=RuleSet.of(lowerings, spell_out_defaults),
    limits=(
        *limits.denied_by(_TABLE),
        Limit("one-element-first", ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min"],
              _starts_with_one_element,
              "After a convolution, MNN miscomputes a first operand of one element and full rank.",
              TRY_IT, sure=False, lowered=True),
        Limit("rough-gelu", ["Erf"], _starts_gelu,
              "MNN approximates the Gelu that it finds here, to within 5e-4.", TRY_IT, sure=False,
              lowered=True),
        Limit("rough-gelu", ["Gelu"], lambda node: node.attribute("approximate") != "tanh",
              "MNN approximates Gelu, to within 5e-4.", TRY_IT, sure=False, lowered=True),
        Limit("less-of-floats", ["Less"], lambda node: node.inputs[0].fact.dtype in dtypes.FLOATS,
              "MNN's Less puts negative floats in the wrong order.", lowered=True),
        Limit("nan-equals-itself", ["Equal"], _tests_for_nan,
              "MNN takes NaN to equal itself.", lowered=True),
        Limit("rounding", ["Round"], _rounds_exactly,
              "MNN rounds halves away from 0, not to even.", TRY_IT, sure=False, lowered=True),
        limits.SLOPE_AXIS,
        Limit("missing-outputs", RECURRENT_OPS, _lacks_outputs,
              "MNN crashes, or mixes the outputs up, if a recurrent layer leaves some out.",
              lowered=True),
        limits.SPARSE_INITIALIZER,
    ),
)
# fmt: on
