"""The library's functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from onnx import ModelProto

from .._base.errors import OptionError, ShapeError, VerificationError
from .._base.options import (
    Checks,
    Feed,
    Options,
    PathLike,
    Shapes,
    byte_count,
    checked_shapes,
    checked_size,
    checked_tolerance,
    several,
)
from .._report.results import Comparison, Inspection, Report
from .._storage import Layout, ModelLike, to_proto
from .reporting import report_of
from .simplification import Simplification

TestData = Feed | PathLike | Sequence[Feed | PathLike]


class Result:
    """A simplified model. Its weights stay in the original's files until they are asked for."""

    def __init__(self, work: Simplification, layout: Layout, report: Report) -> None:
        self._work, self._layout, self.report = work, layout, report

    @cached_property
    def model(self) -> ModelProto:
        """The whole model in memory. Changing it does not change what `save` writes."""
        return to_proto(self._work.model)

    def save(self, path: PathLike) -> None:
        """Write the model atomically, with any external data beside it as PATH.data."""
        self._layout.save(Path(path), self._work.stored)


def simplify(
    model: ModelLike,
    input_shapes: Shapes | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    outputs: Iterable[str] = (),
    keep: Iterable[str] = (),
    skip: Iterable[str] = (),
    fold_limit: int | str | None = None,
    allow_empty: bool = False,
    max_dim: int | None = None,
    trust_shapes: bool = False,
    keep_initializer_inputs: bool = False,
    opset: int | None = None,
    target: str | None = None,
    external_data: bool | None = None,
    verify: bool = True,
    strict: bool = False,
    test_input_shapes: Shapes | None = None,
    test_data: TestData | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    custom_ops: PathLike | Iterable[PathLike] = (),
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Simplify a ModelProto, its bytes, or the file at a path. The model given is not changed.

    Each keyword is the command's flag of that name; docs/library.md lists them. Raises an
    OnnxfoldError, and never returns a model that is known to differ from the original.
    """
    options = Options(
        input_shapes=checked_shapes(input_shapes),
        dims=_checked_dims(dims),
        outputs=several(outputs),
        keep=several(keep),
        skip=several(skip),
        fold_limit=byte_count(fold_limit),
        allow_empty=allow_empty,
        max_dim=max_dim,
        trust_shapes=trust_shapes,
        keep_initializer_inputs=keep_initializer_inputs,
        opset=opset,
        target=target,
    )
    checks = _checks(test_input_shapes, test_data, rtol, atol, custom_ops)
    if strict and not verify:
        raise OptionError("Strict mode needs verification. Drop one of the two options.")
    work = Simplification(model, options, progress or (lambda _: None))
    work.run(checks if verify else None)
    if strict and work.verification.verdict != "verified":
        raise VerificationError(
            f"Strict mode refuses a result that is not verified. {work.verification.reason}"
        )
    layout = Layout(work.model, external_data)
    return Result(work, layout, report_of(work, layout.nbytes))


def inspect(
    model: ModelLike,
    input_shapes: Shapes | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    target: str | None = None,
    outputs: Iterable[str] = (),
    allow_empty: bool = False,
    max_dim: int | None = None,
    trust_shapes: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Inspection:
    """Describe a model, what simplifying would leave dynamic, and what a runtime will reject.

    The keywords are those of `simplify`. Nothing is written, and the model is not run.
    """
    from .inspection import inspect_model

    options = Options(
        input_shapes=checked_shapes(input_shapes),
        dims=_checked_dims(dims),
        outputs=several(outputs),
        allow_empty=allow_empty,
        max_dim=max_dim,
        trust_shapes=trust_shapes,
        target=target,
    )
    return inspect_model(model, options, progress or (lambda _: None))


def compare(
    first: ModelLike,
    second: ModelLike,
    *,
    test_input_shapes: Shapes | None = None,
    test_data: TestData | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    custom_ops: PathLike | Iterable[PathLike] = (),
) -> Comparison:
    """Compare two models' interfaces, ops and outputs. The first is taken as the truth."""
    from .comparison import compare_models

    checks = _checks(test_input_shapes, test_data, rtol, atol, custom_ops)
    return compare_models(first, second, checks)


def _checked_dims(dims: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(dims or {}, Mapping):
        raise ShapeError("The pinned dimensions must be a mapping, such as {'batch': 1}.")
    return {name: checked_size(name, size) for name, size in (dims or {}).items()}


def _checks(
    shapes: Shapes | None,
    data: TestData | None,
    rtol: float | None,
    atol: float | None,
    custom_ops: PathLike | Iterable[PathLike],
) -> Checks:
    return Checks(
        checked_shapes(shapes),
        several(data),
        checked_tolerance("rtol", rtol),
        checked_tolerance("atol", atol),
        tuple(map(Path, several(custom_ops))),
    )
