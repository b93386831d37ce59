"""A small graph over ONNX's protos."""

from . import dtypes
from .core import EXIT, Graph, Model, Node, Value, standard_opset
from .dtypes import Array
from .extraction import extract, forget_inner_shapes
from .fact import MAX_AXES, MAX_CONTENTS, Fact, Shape, Unknown, from_front, integers, static
from .opsets import (
    OPERAND_SLOTS,
    attribute_defaults,
    is_pure,
    is_random,
    is_training,
    make_node,
    operand,
    operand_dims,
    operand_ints,
    operand_names,
    schema,
    type_string,
)
from .order import sort
from .protos import walk_protos, without
from .reading import Reader, read_model
from .reading_tensors import Locate
from .sealing import can_relay, seal
from .surgery import ancestors, copy_graph, copy_node, inherit, prune, remove, replace
from .tensor import SMALL_BYTES, Extent, Tensor
from .walks import MAX_WALK, behind, bounded_recursion, downstream, reachable, upstream
from .writing import constant_info, graphs_in, node_proto, tensor_proto, with_denotations

__all__ = [
    "EXIT",
    "MAX_AXES",
    "MAX_CONTENTS",
    "MAX_WALK",
    "OPERAND_SLOTS",
    "SMALL_BYTES",
    "Array",
    "Extent",
    "Fact",
    "Graph",
    "Locate",
    "Model",
    "Node",
    "Reader",
    "Shape",
    "Tensor",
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
    "extract",
    "forget_inner_shapes",
    "from_front",
    "graphs_in",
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
