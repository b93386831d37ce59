"""The kinds of ops. Each set states a property of all its members, which a guard may rely on.

Build a narrower or wider set from these with `|` and `-`, and say why it differs.
"""

from .core import Node

# Ops that move elements. Each of these sets contains the one before it.

VIEW_OPS = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
"""The output has the elements of the first input, in the same order and in another shape."""

REORDERING_OPS = VIEW_OPS | {
    *("DepthToSpace", "Identity", "ReverseSequence", "SpaceToDepth", "Transpose"),
}
"""The output has each element of the first input exactly once, in some order."""

MOVING_OPS = REORDERING_OPS | {
    *("Compress", "Expand", "Gather", "GatherElements", "GatherND", "Slice", "Split", "Tile"),
}
"""Each element of an output is a copy of one of the first input. Some may be lost or repeated."""

SELECTING_OPS = MOVING_OPS | {"Clip", "Concat", "Max", "Min", "Pad", "Relu", "Trilu", "Where"}
"""Each element of an output is a copy of one of some operand, or is 0. So nothing is rounded."""

# Ops that work element by element.

UNARY_OPS = frozenset(
    {"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Cast", "Ceil"}
    | {"Celu", "Cos", "Cosh", "Elu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish"}
    | {"IsInf", "IsNaN", "LeakyRelu", "Log", "Mish", "Neg", "Not", "Reciprocal", "Relu", "Round"}
    | {"Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt"}
    | {"Swish", "Tan", "Tanh", "ThresholdedRelu"}
)
"""There is one input, and each element of the output is a function of the one in its place."""

COMPARISON_OPS = frozenset({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"})
"""Two inputs are compared element by element. The result is false wherever either is NaN."""

BROADCASTING_OPS = COMPARISON_OPS | {
    *("Add", "And", "Div", "Max", "Min", "Mod", "Mul", "Or", "Pow", "Sub", "Sum", "Where", "Xor"),
}
"""All inputs are broadcast to one shape, and then combined element by element."""

ELEMENTWISE_OPS = UNARY_OPS | BROADCASTING_OPS | {"Clip"}
"""Each element of the output depends only on the elements in its place, after broadcasting."""

COMMUTATIVE_OPS = frozenset({"Add", "And", "Equal", "Max", "Min", "Mul", "Or", "Xor"})
"""Two inputs may be swapped. ONNX does not say which of -0 and 0 a Max or a Min then gives."""

# Ops that work along axes.

REDUCTION_OPS = frozenset(
    {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean"}
    | {"ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}
)
"""The elements along `axes` become one, and `keepdims` says whether those axes stay."""

SOFTMAX_OPS = frozenset({"Hardmax", "LogSoftmax", "Softmax"})
"""The output has the shape of the input, and is normalised along `softmax_axes`."""

POOLING_OPS = frozenset({"AveragePool", "LpPool", "MaxPool"})
"""A window of `kernel_shape` slides over the axes after the first two, channel by channel."""

PRODUCT_OPS = frozenset({"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"})
"""Each element of the output is a sum of products of the inputs' elements, and perhaps a bias."""

RECURRENT_OPS = frozenset({"GRU", "LSTM", "RNN"})
"""The first six inputs are X, W, R, B, the lengths and the initial state; the outputs Y and Y_h."""

# Ops that need care.

SHAPE_OPS = frozenset({"Shape", "Size"})
"""The output depends on the shape of the input, and on none of its elements."""

DATA_SIZED_OPS = frozenset({"Compress", "NonMaxSuppression", "NonZero", "Unique"})
"""The size of the output depends on the elements of the inputs, and may be 0."""

RANDOM_OPS = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike"}
    | {"RandomUniform", "RandomUniformLike"}
)
"""Two runs on the same inputs may differ. `is_random` also knows a Dropout that is training."""

QUANTIZATION_OPS = frozenset(
    {"DequantizeLinear", "DequantizePacked", "DynamicQuantizeLinear", "QuantizeLinear"}
)
"""Runtimes find quantised layers by these, so they are never folded or merged."""


CONVOLUTION_WEIGHT_AT = {"Conv": 1, "ConvInteger": 1, "ConvTranspose": 1, "QLinearConv": 3}

_MAYBE_IMPURE = RANDOM_OPS | {"BatchNormalization", "Dropout"}


def is_random(node: Node) -> bool:
    """Say whether two runs on the same inputs may differ."""
    if node.op == "Dropout" and (training := node.input(2)):
        return training.fact.known_elements != (0,)
    return node.op in RANDOM_OPS


def is_training(node: Node) -> bool:
    """Say whether it is a BatchNormalization that may update its statistics in place."""
    return node.op == "BatchNormalization" and bool(
        node.attribute("training_mode") or not all(value.absent for value in node.outputs[1:])
    )


def is_pure(node: Node) -> bool:
    """Say whether the node may be evaluated ahead of time, merged with its twin, or repeated."""
    if node.kept or node.op != node.op_type or node.op in QUANTIZATION_OPS:
        return False
    if node.op in _MAYBE_IMPURE and (is_random(node) or is_training(node)):
        return False
    return not node.subgraphs or all(is_pure(inner) for graph in node.subgraphs for inner in graph)
