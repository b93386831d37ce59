"""A small graph over ONNX's protos."""

from . import dtypes
from .consistency import inconsistencies
from .control_flow import If, Loop, Scan, State
from .core import EXIT, Graph, Model, Node, Value, standard_opset
from .dtypes import Array
from .extraction import extract, forget_inner_shapes
from .fact import MAX_AXES, MAX_KNOWN_ELEMENTS, Fact, Shape, Unknown, from_front, integers, static
from .op_kinds import is_pure, is_random, is_training
from .order import sort
from .parameters import (
    OPERAND_SLOTS,
    einsum_labels,
    make_node,
    operand,
    operand_dims,
    operand_ints,
    operand_names,
    softmax_axes,
)
from .protos import walk_protos, without
from .reading import Reader, read_model
from .reading_tensors import Locate
from .schemas import OLDEST_OPSET, attribute_defaults, formal_at, schema, type_string
from .sealing import can_relay, seal
from .surgery import ancestors, copy_graph, copy_node, inherit, prune, remove, replace
from .tensor import SMALL_BYTES, Extent, Tensor
from .ties import InputAxis, Ties
from .walks import MAX_WALK, behind, bounded_recursion, downstream, reachable, upstream
from .writing import constant_info, graphs_in, node_proto, tensor_proto, with_denotations

__all__ = [
    "EXIT",
    "MAX_AXES",
    "MAX_KNOWN_ELEMENTS",
    "MAX_WALK",
    "OLDEST_OPSET",
    "OPERAND_SLOTS",
    "SMALL_BYTES",
    "Array",
    "Extent",
    "Fact",
    "Graph",
    "If",
    "InputAxis",
    "Locate",
    "Loop",
    "Model",
    "Node",
    "Reader",
    "Scan",
    "Shape",
    "State",
    "Tensor",
    "Ties",
    "Unknown",
    "Value",
    "ancestors",
    "attribute_defaults",
    "behind",
    "bounded_recursion",
    "can_relay",
    "constant_info",
    "copy_graph",
    "copy_node",
    "downstream",
    "dtypes",
    "einsum_labels",
    "extract",
    "forget_inner_shapes",
    "formal_at",
    "from_front",
    "graphs_in",
    "inconsistencies",
    "inherit",
    "integers",
    "is_pure",
    "is_random",
    "is_training",
    "make_node",
    "node_proto",
    "operand",
    "operand_dims",
    "operand_ints",
    "operand_names",
    "prune",
    "reachable",
    "read_model",
    "remove",
    "replace",
    "schema",
    "seal",
    "softmax_axes",
    "sort",
    "standard_opset",
    "static",
    "tensor_proto",
    "type_string",
    "upstream",
    "walk_protos",
    "with_denotations",
    "without",
]
