"""What OpenVINO rejects. tests/test_consumers.py holds these rules to the installed version."""

from ..._graph import Node
from ..limits import (
    NO_IF,
    SEQUENCE_OPS,
    SPARSE_INITIALIZER,
    TENSOR_LIST_LOOP,
    TRAINING_DROPOUT,
    attribute_in,
    branch_ranks_differ,
    not_foldable,
    words,
)
from ..op_table import MEASURED_OPSETS, measured
from ..target import MAKE_CONSTANT, RUN_ONNXFOLD, Limit, ModelLimit, Target


def _passes_input_on(loop: Node) -> bool:
    body = loop.attribute("body")
    return not set(body.inputs).isdisjoint(body.outputs)


def _carries_empty_constant(node: Node) -> bool:
    results = [value for graph in node.subgraphs for value in graph.outputs]
    results += [v.producer.inputs[0] for v in results if v.producer and v.producer.op == "Identity"]
    return any(v.tensor is not None and not v.tensor.size for v in (*node.inputs, *results))


def _has_partial_block(node: Node) -> bool:
    shape, block = node.inputs[0].fact.static_shape, node.attribute("block_size")
    return bool(shape and block and shape[node.attribute("axis", 1) % len(shape)] % block)


_TOLD_BY_LIMITS = """
    Pad mode=wrap
    Slice computed@3
    Unsqueeze computed@1
"""

# fmt: off
TARGET = Target(
    name="OpenVINO",
    basis="Measured with OpenVINO {version}, on its CPU device.",
    doubtful=dict.fromkeys(SEQUENCE_OPS, "OpenVINO takes sequences only in some patterns.") | {
        f"com.microsoft::{op}": f"OpenVINO refuses or miscomputes some forms of {op}."
        for op in words("""
            Attention EmbedLayerNormalization FusedMatMul GroupQueryAttention QLinearAdd
            QLinearAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid RotaryEmbedding
        """)
    },
    ops=measured("openvino").doubting().allowing(_TOLD_BY_LIMITS).plus("""
        Affine ATen ConstantFill Crop ImageScaler Multinomial Normalizer RandomNormal RandomUniform
        SimplifiedLayerNormalization
    """).plus("""
        BiasAdd BiasGelu BifurcationDetector DequantizeLinear DynamicQuantizeLSTM
        DynamicQuantizeMatMul FastGelu FusedConv FusedGemm GatherBlockQuantized GatherND Gelu
        GroupNorm MatMulIntegerToFloat MatMulNBits MultiHeadAttention Pad QLinearConcat
        QLinearReduceMean QLinearSoftmax QLinearWhere QuantizeLinear QuickGelu Range
        SkipLayerNormalization SkipSimplifiedLayerNormalization Trilu
    """, "com.microsoft"),
    domains=("org.openvinotoolkit", "org.pytorch.aten", "mmdeploy"),
    extension="Add the op as an OpenVINO extension",
    opsets=MEASURED_OPSETS,
    opts_in=("drop-zero-state", "raise-transpose-rank"),
    model_limits=(
        ModelLimit("zero-dimension", "OpenVINO reads a dimension of 0 as empty, not as any size.",
                  RUN_ONNXFOLD, sure=False),
        ModelLimit("local-function", "OpenVINO may not expand local functions.",
                  RUN_ONNXFOLD, sure=False),
    ),
    limits=(
        Limit("loop-passes-input", ["Loop"], _passes_input_on,
             "OpenVINO fails on a body that returns one of its inputs as it is.",
             "Put an Identity between the two."),
        Limit("empty-constant", ["If", "Loop"], _carries_empty_constant,
             "OpenVINO reads an empty constant as a scalar, and may give wrong results.",
             "Write the constant as a ConstantOfShape.", sure=False),
        Limit("if-ranks", ["If"], branch_ranks_differ,
             "OpenVINO needs the same rank from both branches.", NO_IF),
        Limit("computed-axes", ["Unsqueeze"], not_foldable(1),
             "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Limit("computed-axes", ["Slice"], not_foldable(3),
             "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Limit("scale-by-channel", ["QLinearConv"], lambda node: node.inputs[4].fact.size != 1,
             "OpenVINO takes a QLinearConv only with one scale for all weights."),
        Limit("partial-block", ["DequantizeLinear"], _has_partial_block,
             "OpenVINO needs the axis to be a whole number of blocks."),
        Limit("pad-mode", ["Pad"], attribute_in("mode", "wrap"), "OpenVINO has no mode 'wrap'."),
        SPARSE_INITIALIZER,
        TENSOR_LIST_LOOP,
        TRAINING_DROPOUT,
    ),
)
# fmt: on
