"""What OpenVINO takes."""

from ..._graph import Node
from ..._rewrite.profile import Violation
from ..._rewrite.rules import RuleSet
from ..._shapes import permutation
from ..._transforms.lower.spellings import separate_by_maximum
from .. import limits
from ..fixes import MAKE_CONSTANT, RUN_ONNXFOLD
from ..op_table import table_named
from ..target import Limit, Target


def _passes_input_on(loop: Node) -> bool:
    body = loop.attribute("body")
    return not set(body.inputs).isdisjoint(body.outputs)


def _carries_empty_constant(node: Node) -> bool:
    results = [value for graph in node.subgraphs for value in graph.outputs]
    results += [v.producer.inputs[0] for v in results if v.producer and v.producer.op == "Identity"]
    return any(v.tensor is not None and not v.tensor.size for v in (*node.inputs, *results))


def _swaps_as_many_heads_as_tokens(transpose: Node) -> bool:
    product = transpose.inputs[0].made_by("MatMul")
    if product is None or not product.inputs[0].made_by("Softmax"):
        return False
    sizes = product.output.fact.dims
    return permutation(transpose) == (0, 2, 1, 3) and sizes[1] == sizes[2] != 1


def _has_partial_block(node: Node) -> bool:
    shape, block = node.inputs[0].fact.static_shape, node.attribute("block_size")
    return bool(shape and block and shape[node.attribute("axis") % len(shape)] % block)


# fmt: off
TARGET = Target(
    table=table_named("openvino"),
    lowerings=RuleSet.of(separate_by_maximum),
    opts_in=("drop-zero-state", "raise-transpose-rank"),
    model_limits=(
        Violation("zero-dimension", "OpenVINO reads a dimension of 0 as empty, not as any size.",
                  RUN_ONNXFOLD, sure=False),
        limits.LOCAL_FUNCTION,
    ),
    limits=(
        Limit("loop-passes-input", ["Loop"], _passes_input_on,
              "OpenVINO fails on a body that returns one of its inputs as it is.",
              "Put an Identity between the two.", lowered=True),
        Limit("empty-constant", ["If", "Loop"], _carries_empty_constant,
              "OpenVINO reads an empty constant as a scalar, and may give wrong results.",
              "Write the constant as a ConstantOfShape.", sure=False, lowered=True),
        Limit("heads-and-tokens", ["Transpose"], _swaps_as_many_heads_as_tokens,
              "OpenVINO loses the Transpose after an attention with as many tokens as heads.",
              lowered=True),
        Limit("condition-rank", ["If"], lambda node: node.inputs[0].fact.rank > 1,
              "OpenVINO refuses a condition of more than one axis.", lowered=True),
        limits.IF_RANKS,
        Limit("computed-axes", ["Unsqueeze"], limits.not_foldable(1),
              "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Limit("computed-axes", ["Slice"], limits.not_foldable(3),
              "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Limit("scale-by-channel", ["QLinearConv"], lambda node: node.inputs[4].fact.size != 1,
              "OpenVINO takes a QLinearConv only with one scale for all weights.", lowered=True),
        Limit("partial-block", ["DequantizeLinear"], _has_partial_block,
              "OpenVINO needs the axis to be a whole number of blocks.", lowered=True),
        limits.WRAPPING_PAD,
        limits.SPARSE_INITIALIZER,
        limits.TENSOR_LIST_LOOP,
        limits.TRAINING_DROPOUT,
    ),
)
# fmt: on
