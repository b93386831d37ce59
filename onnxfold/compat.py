"""onnxsim's `simplify` and OnnxSlim's `slim`, so that switching takes one changed import."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx import ModelProto

from . import __version__
from ._base.errors import OptionError
from ._base.option_kinds import SHAPES, Shapes, several
from ._base.shape_text import is_named_shape, parse_shapes
from ._base.value_text import parse_test_data
from ._driver import api
from ._driver.foreign_names import FOLDING, every_rule, precision_notices, split_types, translate
from ._report.results import Report

__all__ = ["__version__", "simplify", "slim"]

_Shapes = Mapping[Any, Sequence[int]]

# onnxsim's other keywords. The first kind cannot change what a result computes.
_IGNORED = (
    *("certify", "external_data_threshold", "extra_optimizers", "gemm_fusion_backend"),
    *("import_custom_schemas", "input_fill", "merge_ort_profile", "ort_profile", "profile"),
    *("providers", "range_opt", "skip_shape_inference"),
)
_ONLY_VALUES = {
    "check_gradients": False,
    "check_hazards": False,
    "custom_rewriter": None,
    "function_rewrite_rules": None,
    "gradient_precision": "fp32",
    "initializers_as_constants": True,
}


def simplify(
    model: ModelProto | str | Path | bytes,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: _Shapes | None = None,
    test_input_shapes: _Shapes | None = None,
    skipped_optimizers: Iterable[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str | None = None,
    mutable_initializer: bool = False,
    *,
    inline_functions: bool = True,
    input_shapes: _Shapes | None = None,
    target_opset_version: int | None = None,
    check_rtol: float | None = None,
    check_atol: float | None = None,
    output_path: str | Path | None = None,
    **others: Any,
) -> tuple[ModelProto, bool]:
    """Simplify a model, and return it with whether the check found nothing amiss.

    The result is always verified. `ok` is False only when `check_n` asks for a check and none
    could be made; a result known to differ raises VerificationError instead.
    """
    others["skip_shape_inference"] = skip_shape_inference
    for name, value in others.items():
        if name not in _IGNORED and (name, value) not in _ONLY_VALUES.items():
            raise OptionError(f"onnxfold has nothing like the argument '{name}'. Leave it out.")
    skip, unmatched = translate(several(skipped_optimizers))
    skip += [] if inline_functions else ["inline-functions"]
    skip += FOLDING if skip_constant_folding else ()
    skip += ["fuse-batch-norm"] if skip_fuse_bn else []
    skip += [] if perform_optimization else every_rule()
    for name in [*unmatched, *(name for name in _IGNORED if others.get(name))]:
        warnings.warn(_meaningless(name), stacklevel=2)
    if dynamic_input_shape:  # which made the given shapes ones to test with, not to pin
        test_input_shapes, input_shapes = test_input_shapes or input_shapes, None
    result = api.simplify(
        model,
        _by_name(overwrite_input_shapes or input_shapes),
        unused_outputs=several(unused_output),
        skip=skip,
        fold_limit=tensor_size_threshold,
        keep_initializer_inputs=mutable_initializer or None,
        opset=target_opset_version,
        test_input_shapes=_by_name(test_input_shapes),
        test_data=input_data,
        rtol=check_rtol,
        atol=check_atol,
        custom_ops=custom_lib or (),
    )
    _pass_on(result.report)
    if output_path is not None:
        result.save(output_path)
    return result.model, not check_n or result.report.verification.verdict == "verified"


def slim(
    model: ModelProto | str | Path | bytes,
    output_model: str | Path | None = None,
    *,
    input_shapes: Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    dtype: str | None = None,
    skip_optimizations: Iterable[str] | None = None,
    skip_fusion_patterns: Iterable[str] | None = None,
    no_constant_folding: bool = False,
    size_threshold: int | str | None = None,
    save_as_external_data: bool = False,
    model_check: bool = False,
    model_check_inputs: Iterable[str] | None = None,
    no_shape_infer: bool = False,
    inspect: bool = False,
    dump_to_disk: bool = False,
    verbose: bool = False,
) -> ModelProto | None:
    """Simplify a model, and return it, or else write it to `output_model`.

    The result is always verified, and one known to differ raises VerificationError.
    """
    if isinstance(model, list):
        raise OptionError("slim takes one model. To set two side by side, call onnxfold.compare.")
    skip, unmatched = translate([*several(skip_optimizations), *several(skip_fusion_patterns)])
    skip += FOLDING if no_constant_folding else ()
    starts, input_types = split_types(several(inputs))
    ends, output_types = split_types(several(outputs))
    idle = {"no_shape_infer": no_shape_infer, "inspect": inspect, "dump_to_disk": dump_to_disk}
    ignored = [*unmatched, *(name for name, given in idle.items() if given)]
    for notice in [*map(_meaningless, ignored), *(precision_notices(dtype) if dtype else ())]:
        warnings.warn(notice, stacklevel=2)
    samples = several(model_check_inputs)
    result = api.simplify(
        model,
        parse_shapes(several(input_shapes)),
        inputs=starts,
        outputs=ends,
        input_types=input_types,
        output_types=output_types,
        float32=dtype == "fp32",
        float16=dtype == "fp16",
        skip=skip,
        fold_limit=size_threshold or None,
        external_data=save_as_external_data or None,
        test_input_shapes=parse_shapes(filter(is_named_shape, samples)),
        test_data=parse_test_data(each for each in samples if not is_named_shape(each)),
    )
    _pass_on(result.report)
    if not output_model:
        return result.model
    result.save(output_model)
    return None


def _pass_on(report: Report) -> None:
    """Warn of what the command would print, since the caller gets no report."""
    for warning in report.warnings:
        warnings.warn(warning, stacklevel=3)
    if report.verification.verdict != "verified":
        warnings.warn(f"Not verified: {report.verification.reason}", stacklevel=3)


def _meaningless(name: str) -> str:
    return f"'{name}' has no meaning in onnxfold and is ignored."


def _by_name(shapes: _Shapes | None) -> Shapes:
    """Read onnxsim's shapes: an only input may be named None, and a 0 keeps a dimension."""
    checked = SHAPES.read(shapes, "A shapes argument").items()
    return {name or "": [size or None for size in shape] for name, shape in checked}
