"""ncnn's tensors have four axes and a batch.

pnnx guesses which axis is the batch, most often the first, from the layers around a node. An op
along that axis is lost without an error. The guess cannot be seen from here, so none of these
limits is sure.

It starts from the layers that have a batch, such as a convolution, a lookup or a PRelu. From there
it follows that axis through views and Transposes, in both directions, and gives its position to
all operands and results of any other op.
"""

from contextlib import suppress

from ..._dims import Source
from ..._graph import EXIT, Node, Unknown, Value, behind, operand_ints
from ..._graph.op_kinds import BROADCASTING_OPS, RECURRENT_OPS, REDUCTION_OPS, VIEW_OPS
from ..._rewrite.rules import ANY_OP
from ..._transforms.lower import low_rank
from ..fixes import TRY_IT
from ..target import Limit
from ..traits import is_data, source

_IMAGE_OPS = {
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "GlobalAveragePool"),
    *("GlobalMaxPool", "GridSample", "InstanceNormalization", "MaxPool", "Resize"),
}
_REACH = 8  # for how many nodes after one of those pnnx is trusted to know the batch


def _has_many_axes(node: Node) -> bool:
    values = [*node.inputs, *node.outputs]
    if node.op in VIEW_OPS:  # two in a row are about to be merged
        values = [each for each in node.inputs if not each.made_by(*VIEW_OPS)]
        values += [node.output for user in node.output.users if user.op == EXIT]
    rank = max((len(each.fact.shape or ()) for each in values), default=0)
    return rank > (5 if _follows_image_op(node) else low_rank.MAX_RANK)


def _works_along_first_axis(node: Node) -> bool:
    fact = node.inputs[0].fact
    if not is_data(node.output) or _is_over_time(node.inputs[0]):
        return False
    if node.op == "Gather" and node.inputs[1].tensor is None:
        return False
    if node.op == "Expand":
        return fact.dims[:1] != node.output.fact.dims[:1] or fact.rank != node.output.fact.rank
    if node.op == "Pad":
        return any((operand_ints(node, "pads") or ())[:: fact.rank])
    if node.op == "Slice" or node.op in REDUCTION_OPS:
        return 0 in map(fact.axis, operand_ints(node, "axes") or ())
    return fact.axis(node.attribute("axis", -1 if "Softmax" in node.op else 0)) == 0


def _has_constant_for_each_sample(node: Node) -> bool:
    shape = node.output.fact.dims
    if not is_data(node.output) or (node.op == "MatMul" and len(shape) == 2):
        return False
    constants = (each.fact.dims for each in node.inputs if source(each) == Source.CONSTANTS)
    return len(shape) > 1 and any(len(dims) == len(shape) and dims[0] != 1 for dims in constants)


def _has_first_axis_as_columns(product: Node) -> bool:
    """The other operand, and all that it is made from, would get its last axis for a batch."""
    left, right = product.inputs
    is_of_matrices = left.fact.rank == right.fact.rank == 2
    return is_of_matrices and is_data(left) and right.made_by("Transpose") is not None


def _follows_image_op(node: Node) -> bool:
    """After a convolution or the like, pnnx knows that the first of five axes is the batch."""
    batch = (node.output.fact.shape or ())[:1]
    for _ in range(_REACH):
        data = next((each for each in node.inputs if each.tensor is None), None)
        if data is None or (data.fact.shape or ())[:1] != batch:
            return False
        if node.op in _IMAGE_OPS or any(user.op in _IMAGE_OPS for user in data.users):
            return True
        if data.producer is None:
            return False
        node = data.producer
    return False


def _is_over_time(value: Value) -> bool:
    """The batch of a recurrent layer's result is its second axis."""
    with suppress(Unknown):
        return bool(behind(value, ("Squeeze", "Reshape", "Transpose")).made_by(*RECURRENT_OPS))
    return False


# fmt: off
BATCH_LIMITS = (
    Limit("many-axes", [ANY_OP], _has_many_axes,
          "ncnn's tensors have at most four axes, besides the batch.", TRY_IT, sure=False,
          lowered=True),
    Limit("batch-axis",
          ["Concat", "Expand", "Gather", "LogSoftmax", "Pad", "Slice", "Softmax", "Split",
          *REDUCTION_OPS], _works_along_first_axis,
          "ncnn miscomputes an op along the first axis, if pnnx takes that for the batch.", TRY_IT,
          sure=False, lowered=True),
    Limit("batch-constant", [*BROADCASTING_OPS, "Concat", "MatMul"], _has_constant_for_each_sample,
          "ncnn miscomputes with a constant whose first axis pnnx takes for the batch.", TRY_IT,
          sure=False, lowered=True),
    Limit("batch-columns", ["MatMul"], _has_first_axis_as_columns,
          "pnnx may lose the batch axis at a product with a transposed matrix.", TRY_IT,
          sure=False, lowered=True),
    Limit("batch-einsum", ["Einsum"], lambda _: True,
          "ncnn miscomputes an Einsum, unless pnnx finds the same batch axis in all operands.",
          TRY_IT, sure=False, lowered=True),
)
# fmt: on
