"""A small graph over ONNX's protos."""

from . import dtypes
from .consistency import inconsistencies
from .control_flow import If, Loop, Scan, ScanOutput, State
from .core import EXIT, Graph, InputAxis, Model, Node, Ties, Value, standard_opset
from .dtypes import Array
from .editing import (
    as_model,
    copy_graph,
    copy_node,
    extract,
    forget_inner_shapes,
    inherit,
    inputs_of,
    prune,
    remove,
)
from .fact import MAX_AXES, MAX_KNOWN_ELEMENTS, Fact, Shape, Unknown, from_front, integers, static
from .op_kinds import is_pure, is_random, is_training
from .order import ancestors, sort
from .parameters import (
    OPERAND_SLOTS,
    einsum_labels,
    make_node,
    operand,
    operand_dims,
    operand_ints,
    softmax_axes,
)
from .protos import walk_protos, without
from .reading import Reader, read_model
from .reading_tensors import Locate
from .schemas import OLDEST_OPSET, attribute_defaults, formal_at, schema, type_string
from .sealing import can_relay, seal
from .stand_ins import (
    STAND_IN,
    is_custom,
    meaning_of,
    meanings_in,
    stand_in,
    use_custom_nodes,
    use_replaced_nodes,
)
from .tensor import SMALL_BYTES, Extent, Tensor
from .walks import MAX_WALK, behind, bounded_recursion, downstream, reachable, upstream
from .writing import constant_info, graphs_in, node_proto, tensor_proto, with_denotations
