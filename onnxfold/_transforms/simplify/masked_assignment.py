"""Assignment through a mask, which exporters write with NonZero though no size depends on it."""

from ..._graph import Node, Unknown, Value, bounded_recursion, dtypes
from ..._graph.op_kinds import ELEMENTWISE_OPS
from ..._rewrite.patch import Patch
from ..._rewrite.queries import fill_of
from ..._rewrite.rules import rule

_SELECTABLE = {*dtypes.FLOATS, dtypes.INT32, dtypes.INT64, dtypes.UINT8}  # by onnxruntime's Where


@rule("ScatterND", since=9)
def masked_assignment_as_where(b: Patch, node: Node) -> Value | None:
    """`x[mask] = g(x[mask])` is `Where(mask, g(x), x)`, if g works on each element alone."""
    data, indices, updates = node.inputs
    turn = indices.made_by("Transpose")
    found = turn.inputs[0].made_by("NonZero") if turn else None
    if not turn or not found or tuple(turn.attribute("perm", (1, 0))) != (1, 0):
        return None
    if node.attribute("reduction", "none") != "none" or data.fact.dtype not in _SELECTABLE:
        return None
    mask, rank = found.inputs[0], data.fact.rank
    if not mask.fact.rank or mask.fact.dims != data.fact.dims[: mask.fact.rank]:
        return None
    everywhere = _Everywhere(b, indices, mask, data).of(updates)
    condition = b.unsqueeze(b.cast(mask, dtypes.BOOL), range(mask.fact.rank, rank))
    return b.Where(condition, everywhere, data)


class _Everywhere:
    """Computes for all elements what the model computes for those that a mask selects."""

    def __init__(self, b: Patch, indices: Value, mask: Value, data: Value) -> None:
        self._b, self._indices, self._mask, self._rank = b, indices, mask, data.fact.rank
        self._done: dict[Value, Value] = {}

    def of(self, value: Value) -> Value:
        if value not in self._done:
            self._done[value] = self._compute(value)
        return self._done[value]

    @bounded_recursion
    def _compute(self, value: Value) -> Value:
        masked = self._mask.fact.dims
        trailing = self._rank - len(masked)
        if value.absent or value.fact.rank <= trailing or value.fact.dims[0] == 1:
            return value  # it is the same for all that are selected
        if (gather := value.made_by("GatherND")) and gather.inputs[1] is self._indices:
            source = gather.inputs[0]
            if source.fact.dims[: len(masked)] == masked and not gather.attribute("batch_dims"):
                return source
        if expand := value.made_by("Expand"):
            return self.of(expand.inputs[0])
        if filling := value.made_by("ConstantOfShape"):
            return Value(tensor=fill_of(filling))
        node = value.made_by(*ELEMENTWISE_OPS)
        if node is None or _may_fail(node):
            raise Unknown
        return self._b.remake(node, *map(self.of, node.inputs)).output


def _may_fail(node: Node) -> bool:
    """Say whether an element that the mask leaves out could stop the op, as a divisor of 0 does."""
    dtype = node.inputs[0].fact.dtype
    return dtype == dtypes.STRING or (
        node.op in ("Div", "Mod", "Pow") and dtype not in dtypes.FLOATS
    )
