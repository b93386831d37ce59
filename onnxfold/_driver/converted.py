"""Verifying what new types may lose, which a comparison in those same types cannot show."""

from contextlib import suppress
from dataclasses import replace

from .._base.errors import VerificationError
from .._base.options import Options
from .._graph import Model, dtypes, seal
from .._report.results import Verification
from .._rewrite.journal import Journal
from .._runtime import RunError
from .._storage import StoredModel
from .._transforms.surgery.editor import Edits
from .._transforms.surgery.retyping import retype_inputs, retype_outputs
from .._transforms.surgery.values import first_misfit
from .._verify.judging.reference import Reference
from .._verify.judging.tolerances import BY_TYPE
from .._verify.running.copies import with_same_outputs
from .._verify.verifier import Verifier
from . import phases
from .edited import reference_file


def check_outputs_fit(verifier: Verifier, edits: Edits) -> None:
    """Raise VerificationError if the original gives a number that an output's new type lacks."""
    if not isinstance(reference := verifier.reference, Reference):
        return
    casts = {
        value.name: cast
        for value in reference.original.model.graph.outputs
        if value.name in edits.output_conversions and (cast := value.made_by("Cast"))
        if not dtypes.holds_all(value.fact.dtype, cast.inputs[0].fact.dtype)
    }
    if not casts:
        return
    runs = []
    with suppress(RunError):
        before = [cast.inputs[0] for cast in casts.values()]
        runs = reference.original.inner_values(before, reference.feeds)
    for run in runs:
        for (name, cast), array in zip(casts.items(), run, strict=True):
            new = cast.output.fact.dtype
            if (misfit := first_misfit(array, new, may_round=array.dtype.kind == "f")) is not None:
                raise VerificationError(
                    f"The output '{name}' holds {misfit:.9g}, which {dtypes.name(new)} cannot. "
                    "Nothing was written. Choose another type, or give real inputs with "
                    "--test-data if they yield no such number."
                )


def with_old_floats(
    found: Verification, result: Model, stored: StoredModel, edits: Edits, options: Options
) -> Verification:
    """Add to the verdict on a float32 model how it compares with the original in its own types."""
    if not edits.former_floats or not found.runs:
        return found
    original, options = stored.read(), replace(options, float32=False)
    its_edits = phases.prepare(original, stored, options, Journal(options.skip))
    file, adapter = reference_file(stored, original, its_edits, options)
    verifier = Verifier(original, file, options, adapter)
    coarsest = max(BY_TYPE[dtype] for dtype in (dtypes.FLOAT, *edits.former_floats))
    verifier.tolerance = verifier.tolerance._replace(default=coarsest)
    other = verifier.check(_with_types_of(original, result, options))

    types = " and ".join(sorted(map(dtypes.name, edits.former_floats)))
    lead = f"{found.reason} That was with the original in float32 too."
    if other.verdict == "verified":
        error = max(output.error for output in other.outputs)
        remark = f"In {types}, it is up to {error:.3g} away, which its rounding accounts for."
        return replace(found, reason=f"{lead} {remark}")
    if other.verdict == "differs" and dtypes.DOUBLE in edits.former_floats:
        raise VerificationError(
            f"Float32 is too coarse for this model. {other.reason} Nothing was written. Give real "
            "inputs with --test-data, loosen --rtol and --atol, or drop --float32."
        )
    # The original may overflow or round where float32 does not, which is no fault of the result.
    reason = f"{lead} In {types}, it was not shown to agree. {other.reason}"
    return replace(found, verdict="not verified", reason=reason)


def _with_types_of(original: Model, result: Model, options: Options) -> Model:
    """Return a copy of the result that takes and gives the types that the original does."""
    copy, journal = with_same_outputs(result), Journal()
    tensors = (*original.inputs, *original.graph.outputs)
    types = {value.name: value.fact.dtype for value in tensors if value.fact.dtype}
    retype_inputs(copy, {v: types[v.name] for v in copy.inputs if v.name in types}, journal)
    names = (output.name for output in copy.graph.declared_outputs)
    retype_outputs(copy, {name: types[name] for name in names if name in types}, journal)
    phases.propagator(copy, options).infer_graph(copy.graph)
    seal(copy)
    return copy
