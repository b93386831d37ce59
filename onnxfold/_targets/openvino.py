"""What OpenVINO rejects. tests/test_consumers.py holds these rules to the installed version."""

from .._analysis.tracing import Trace
from .._graph import Node
from .rulebook import (
    MAKE_CONSTANT,
    NO_IF,
    RUN_ONNXFOLD,
    SPARSE_INITIALIZER,
    TENSOR_LIST_LOOP,
    TRAINING_DROPOUT,
    ModelRule,
    Rule,
    Runtime,
    attribute_in,
    branch_ranks_differ,
    not_foldable,
    words,
)


def _passes_input_on(loop: Node, _: Trace) -> bool:
    body = loop.attribute("body")
    return not set(body.inputs).isdisjoint(body.outputs)


def _carries_empty_constant(node: Node, _: Trace) -> bool:
    results = [value for graph in node.subgraphs for value in graph.outputs]
    results += [v.producer.inputs[0] for v in results if v.producer and v.producer.op == "Identity"]
    return any(v.tensor is not None and not v.tensor.size for v in (*node.inputs, *results))


_SEQUENCE_OPS = words("""
    ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
    SequenceLength SplitToSequence
""")

# fmt: off
RUNTIME = Runtime(
    name="OpenVINO",
    basis="The rules were found by loading small models in OpenVINO 2026.5.1, on its CPU device.",
    missing=words("""
        Bernoulli BitCast CausalConvWithState CumProd DequantizePacked Det Expm1 GeGLU GroupedMatMul
        ImageDecoder LinearAttention Log1p LogCumSumExp MelWeightMatrix Optional OptionalGetElement
        OptionalHasElement Pack RegexFullMatch SequenceMap StringConcat StringNormalizer StringSplit
        SwiGLU TfIdfVectorizer Unpack ArrayFeatureExtractor Binarizer CastMap CategoryMapper
        DictVectorizer FeatureVectorizer Imputer LabelEncoder LinearClassifier LinearRegressor
        OneHotEncoder SVMClassifier SVMRegressor Scaler TreeEnsemble TreeEnsembleClassifier
        TreeEnsembleRegressor ZipMap
    """),
    doubtful=dict.fromkeys(_SEQUENCE_OPS, "OpenVINO takes sequences only in some patterns."),
    extra=words("Affine ATen ConstantFill Crop ImageScaler SimplifiedLayerNormalization") | {
        f"com.microsoft::{op}" for op in words("""
            Attention BiasAdd BiasGelu BifurcationDetector DequantizeLinear DynamicQuantizeLSTM
            DynamicQuantizeMatMul EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul
            GatherBlockQuantized GatherND Gelu GroupNorm GroupQueryAttention MatMulIntegerToFloat
            MatMulNBits MultiHeadAttention Pad QLinearAdd QLinearAveragePool QLinearConcat
            QLinearLeakyRelu QLinearMul QLinearReduceMean QLinearSigmoid QLinearSoftmax QLinearWhere
            QuantizeLinear QuickGelu Range RotaryEmbedding SkipLayerNormalization
            SkipSimplifiedLayerNormalization Trilu
        """)
    },
    domains=("org.openvinotoolkit", "org.pytorch.aten", "mmdeploy"),
    extension="Add the op as an OpenVINO extension",
    model_rules=(
        ModelRule("zero-dimension", "OpenVINO reads a dimension of 0 as empty, not as any size.",
                  RUN_ONNXFOLD, sure=False),
        ModelRule("local-function", "OpenVINO may not expand local functions.",
                  RUN_ONNXFOLD, sure=False),
    ),
    rules=(
        Rule("loop-passes-input", ["Loop"], _passes_input_on,
             "OpenVINO fails on a body that returns one of its inputs as it is.",
             "Put an Identity between the two."),
        Rule("empty-constant", ["If", "Loop"], _carries_empty_constant,
             "OpenVINO reads an empty constant as a scalar, and may give wrong results.",
             "Write the constant as a ConstantOfShape.", sure=False),
        Rule("if-ranks", ["If"], branch_ranks_differ,
             "OpenVINO needs the same rank from both branches.", NO_IF),
        Rule("computed-axes", ["Unsqueeze"], not_foldable(1),
             "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Rule("computed-axes", ["Slice"], not_foldable(3),
             "OpenVINO needs the axes as constants.", MAKE_CONSTANT),
        Rule("pad-mode", ["Pad"], attribute_in("mode", "wrap"), "OpenVINO has no mode 'wrap'."),
        SPARSE_INITIALIZER,
        TENSOR_LIST_LOOP,
        TRAINING_DROPOUT,
    ),
)
# fmt: on
