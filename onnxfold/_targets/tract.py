"""What tract rejects. tests/test_consumers.py holds these rules to the installed version."""

from .._analysis.tracing import DATA, Trace
from .._graph import REDUCTIONS, Node
from .rulebook import (
    CUT,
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
    branch_sizes_differ,
    not_foldable,
    words,
)

_SHAPE_OPERANDS = {"ConstantOfShape": 0, "Expand": 1, "Reshape": 1, "Tile": 1, "Resize": 3}


def _shape_is_data(node: Node, trace: Trace) -> bool:
    shape = node.input(_SHAPE_OPERANDS[node.op])
    return shape is not None and trace.elements(shape) == DATA and shape.stored is None


def _has_scalar_limits(node: Node, _: Trace) -> bool:
    return any(value.fact.shape == () for value in node.inputs[2:])


# fmt: off
RUNTIME = Runtime(
    name="tract",
    basis="The rules were found by loading small models in tract 0.23.9.",
    missing=words("""
        AffineGrid Bernoulli BitCast CausalConvWithState CenterCropPad Col2Im ConcatFromSequence
        CumProd DeformConv DequantizePacked Det Expm1 GeGLU GroupedMatMul ImageDecoder
        LinearAttention Log1p LogCumSumExp Loop LpPool MaxRoiPool MaxUnpool
        NegativeLogLikelihoodLoss Optional OptionalGetElement OptionalHasElement Pack RegexFullMatch
        ReverseSequence RoiAlign SequenceAt SequenceConstruct SequenceEmpty SequenceErase
        SequenceInsert SequenceLength SequenceMap SoftmaxCrossEntropyLoss SplitToSequence
        StringConcat StringNormalizer StringSplit SwiGLU TensorScatter TfIdfVectorizer Unique Unpack
        Upsample Binarizer CastMap DictVectorizer FeatureVectorizer Imputer LabelEncoder
        OneHotEncoder SVMClassifier SVMRegressor Scaler TreeEnsemble TreeEnsembleRegressor ZipMap
    """),
    doubtful={},
    extra=words("""
        Attention BiasGelu ConstantLike FastGelu GatherBlockQuantized GroupQueryAttention
        MatMulNBits MultiHeadAttention ParametricSoftplus QuickGelu RotaryEmbedding ScaledTanh
        SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization
    """),
    ignores_domains=True,
    extension="Register the op with tract in Rust",
    cures={"Upsample": "Simplify with --opset 11, which writes it as Resize."},
    model_rules=(
        ModelRule("dynamic-input", "tract fails on much arithmetic with unknown sizes.",
                  "Pin it with --input-shape, or give tract an input fact.", sure=False),
        ModelRule("named-sizes", "tract refuses input facts once value_info has named those sizes.",
                  RUN_ONNXFOLD, sure=False),
        ModelRule("local-function", "tract does not expand local functions.",
                  RUN_ONNXFOLD, sure=False),
    ),
    rules=(
        Rule("if-ranks", ["If"], branch_ranks_differ,
             "tract needs the same rank from both branches.", NO_IF),
        Rule("if-sizes", ["If"], branch_sizes_differ,
             "tract needs the same shape from both branches.", NO_IF),
        Rule("computed-pads", ["Pad"], not_foldable(1),
             "tract needs the pads as constants.", MAKE_CONSTANT),
        Rule("computed-axes", ["Squeeze", "Unsqueeze", "CumSum", *REDUCTIONS], not_foldable(1),
             "tract needs the axes as constants.", MAKE_CONSTANT),
        Rule("computed-axes", ["Slice"], not_foldable(3, 4),
             "tract needs the axes and steps as constants.", MAKE_CONSTANT),
        Rule("computed-sizes", ["Split", "OneHot"], not_foldable(1),
             "tract needs the sizes as constants.", MAKE_CONSTANT),
        Rule("shape-from-data", _SHAPE_OPERANDS, _shape_is_data,
             "tract cannot take a shape from the elements of a tensor.", MAKE_CONSTANT),
        Rule("scalar-limits", ["NonMaxSuppression"], _has_scalar_limits,
             "tract needs the limit and the thresholds with rank 1.",
             f"Give them the shape [1] in the export, or {CUT}."),
        Rule("pad-mode", ["Pad"], attribute_in("mode", "wrap"), "tract has no mode 'wrap'."),
        SPARSE_INITIALIZER,
        TENSOR_LIST_LOOP,
        TRAINING_DROPOUT,
    ),
)
# fmt: on
