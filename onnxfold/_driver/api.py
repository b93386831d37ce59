"""The library's functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any, Literal

from numpy.typing import DTypeLike

from .._base.errors import VerificationError
from .._base.option_kinds import TargetFunction
from .._base.options import Feed, Options, PathLike, Shapes
from .._report.results import Comparison, Inspection
from .._rewrite.rules import Rule
from .._storage import Fingerprint, Layout, ModelLike
from .phases import Progress
from .plan import Plan
from .result import Draft, Result
from .simplification import Simplification
from .users_rules import with_rules_loaded

Rules = Rule | ModuleType | PathLike
TestData = Feed | PathLike | Sequence[Feed | PathLike]


def simplify(
    model: ModelLike,
    input_shapes: Shapes | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    input_values: Mapping[str, Any] | None = None,
    inputs: Iterable[str] = (),
    outputs: Iterable[str] = (),
    unused_outputs: Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    strip_metadata: bool = False,
    input_types: Mapping[str, DTypeLike] | None = None,
    output_types: Mapping[str, DTypeLike] | None = None,
    channels_last: Iterable[str] = (),
    float32: bool = False,
    float16: bool = False,
    keep: Iterable[str] = (),
    skip: Iterable[str] = (),
    rules: Rules | Iterable[Rules] = (),
    explain: Iterable[str] = (),
    fold_limit: int | str | None = None,
    allow_empty: bool | None = None,
    max_dim: int | None = None,
    trust_shapes: bool = False,
    keep_initializer_inputs: bool | None = None,
    opset: int | Literal["latest"] | None = None,
    ir_version: int | None = None,
    target: PathLike | None = None,
    try_target: bool | None = None,
    target_command: str | Sequence[PathLike] | TargetFunction | None = None,
    save_target: PathLike | None = None,
    lower: Iterable[str] = (),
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
        input_shapes=input_shapes,
        dims=dims,
        input_values=input_values,
        inputs=inputs,
        outputs=outputs,
        unused_outputs=unused_outputs,
        rename=rename,
        strip_metadata=strip_metadata,
        input_types=input_types,
        output_types=output_types,
        channels_last=channels_last,
        float32=float32,
        float16=float16,
        keep=keep,
        skip=skip,
        rules=rules,
        explain=explain,
        fold_limit=fold_limit,
        allow_empty=allow_empty,
        max_dim=max_dim,
        trust_shapes=trust_shapes,
        keep_initializer_inputs=keep_initializer_inputs,
        opset=opset,
        ir_version=ir_version,
        target=target,
        try_target=try_target,
        target_command=target_command,
        save_target=save_target,
        lower=lower,
        external_data=external_data,
        verify=verify,
        strict=strict,
        test_input_shapes=test_input_shapes,
        test_data=test_data,
        rtol=rtol,
        atol=atol,
        custom_ops=custom_ops,
    )
    return simplify_model(model, options, progress or (lambda _: None))


def simplify_model(
    model: ModelLike, options: Options, progress: Progress, plan: Plan | None = None
) -> Result:
    """Do the work of `simplify`. A `plan` takes the place of the one that the options imply."""
    options = with_rules_loaded(options)
    simplified = partial(_simplified, model, progress=progress, plan=plan)
    if not options.has_target:
        return simplified(options).result()
    from .targeting import simplify_for_target

    return simplify_for_target(options, progress, simplified)


def _simplified(model: ModelLike, options: Options, progress: Progress, plan: Plan | None) -> Draft:
    work = Simplification(model, options, progress, plan)
    work.run()
    precision = None
    if options.float16:
        from .float16 import convert_to_float16

        precision = convert_to_float16(work, progress)
        if options.verify and (refusal := work.verifier().check_loading(work.model)):
            raise VerificationError(f"{refusal.reason} Nothing was written. Drop --float16.")
    if options.strict and work.verification.verdict != "verified":
        raise VerificationError(
            f"Strict mode refuses a result that is not verified. {work.verification.reason}"
        )
    if options.rules:
        work.write_custom_nodes()
    verified = Fingerprint(work.model) if options.verify else None
    return Draft(work, Layout(work.model, options.external_data, verified), precision)


def inspect(
    model: ModelLike,
    input_shapes: Shapes | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    target: PathLike | None = None,
    input_values: Mapping[str, Any] | None = None,
    inputs: Iterable[str] = (),
    outputs: Iterable[str] = (),
    allow_empty: bool | None = None,
    max_dim: int | None = None,
    trust_shapes: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Inspection:
    """Describe a model, what simplifying would leave dynamic, and what a runtime will reject.

    The keywords are those of `simplify`. Nothing is written, and the model is not run.
    """
    from .inspection import inspect_model

    options = Options(
        input_shapes=input_shapes,
        dims=dims,
        target=target,
        input_values=input_values,
        inputs=inputs,
        outputs=outputs,
        allow_empty=allow_empty,
        max_dim=max_dim,
        trust_shapes=trust_shapes,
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

    options = Options(
        test_input_shapes=test_input_shapes,
        test_data=test_data,
        rtol=rtol,
        atol=atol,
        custom_ops=custom_ops,
    )
    return compare_models(first, second, options)
