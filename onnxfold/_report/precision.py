"""What `--float16` did, as plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from .wording import counted, some


@dataclass(frozen=True)
class Float32Nodes:
    """The nodes that stayed float32 for one reason."""

    cause: str
    reason: str
    ops: Mapping[str, int]
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Precision:
    """Weights are counted in elements. The error of each output is in the verification."""

    converted: int  # nodes
    casts: int  # between float16 and float32
    float16_weights: int
    float32_weights: int
    measured_on: str  # "test data" or "made-up inputs"
    error: float | None  # the largest root mean square error, as a share of its output's size
    stayed: tuple[Float32Nodes, ...]


def precision_in_words(found: Precision) -> list[str]:
    share = found.float16_weights / max(found.float16_weights + found.float32_weights, 1)
    error = "not measured" if found.error is None else f"{found.error:.2%} of the outputs' size"
    is_generated = found.measured_on != "test data"
    advice = " up to pixel range; --test-data measures them on real ones"
    return [
        f"Converted {counted(found.converted, 'node')}, with {counted(found.casts, 'Cast')}. "
        f"{share:.0%} of the float weights are float16.",
        f"Typical error: {error}.",
        f"Ranges were measured on {found.measured_on}{advice if is_generated else ''}.",
    ]


def ops_in_words(group: Float32Nodes) -> str:
    return some([f"{count:,} {op}" for op, count in group.ops.items()])
