"""A model at a glance, as plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Port:
    """An input or output. A dimension is a size, a name or None; an unknown rank has no shape."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None

    @property
    def type(self) -> str:
        """The type as text, such as "float32[batch, 3]"."""
        sizes = ["..."] if self.shape is None else ["?" if d is None else d for d in self.shape]
        return f"{self.dtype}[{', '.join(map(str, sizes))}]"


@dataclass(frozen=True)
class Summary:
    """A model at a glance. Nodes are counted in every subgraph, Constant left out."""

    nodes: int
    ops: Mapping[str, int]
    bytes: int
    opset: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    parameters: int = 0
    multiply_adds: int | str | None = None  # a formula where sizes are dynamic; None if unknown
    note_bytes: int = 0  # of the metadata of nodes and their outputs


@dataclass(frozen=True)
class NamedValue(Port):
    """A value of the file as given. Sizes that only a run can tell are named ?1, ?2 and so on."""

    op: str  # of the node that makes it
    inside: str | None  # the node in whose subgraph it is; a model cannot be cut there


def paired_ops(first: Summary, second: Summary) -> dict[str, tuple[int, int]]:
    """Count each op of either model in both."""
    return {op: (first.ops.get(op, 0), second.ops.get(op, 0)) for op in {**first.ops, **second.ops}}
