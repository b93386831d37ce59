"""Verifying an edited model against the one that the user gave, not against our own edit of it."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import PLEASE_REPORT, VerificationError
from .._base.options import Feed, Options
from .._graph import Model, dtypes, forget_inner_shapes, seal
from .._report.results import Verification
from .._report.wording import some
from .._rewrite.journal import Journal
from .._runtime import RunError
from .._storage import Layout, StoredModel
from .._transforms.surgery.changes import Change, SizePlan
from .._transforms.surgery.editor import Conversion, Edits
from .._verify.running.runnable import Run
from .._verify.verifier import Verifier
from . import phases


class Unedited:
    """An adapter that runs the original on the edited model's inputs, for its expected outputs."""

    def __init__(self, edits: Edits, outputs: Sequence[str], is_the_file: bool = True) -> None:
        """Unless it `is_the_file`, the original lacks only the new batch, types and layouts."""
        self._edits, self._outputs, self._is_the_file = edits, outputs, is_the_file
        self.sentence = "The original was fed under its own names."
        if edits.followed.batch:
            self.sentence = "Each row was compared with the original's result for that row."
        elif edits.values:
            self.sentence = "The original was fed the fixed values."
        elif edits.input_conversions or edits.output_conversions:
            self.sentence = "The original was run in its own types and layouts."

    def __call__(self, run: Run) -> Run:
        edits = self._edits

        def run_as_it_was(feed: Feed) -> list[Any]:
            given = {edits.former_names.get(name, name): each for name, each in feed.items()}
            return run(given | {name: np.array(array) for name, array in edits.values.items()})

        at_old_batch = run_as_it_was if self._is_the_file else run
        by_rows = partial(self._by_rows, at_old_batch) if edits.followed.batch else at_old_batch
        return partial(self._with_conversions, by_rows)

    def _with_conversions(self, run: Run, feed: Feed) -> list[Any]:
        inputs, outputs = self._edits.input_conversions, self._edits.output_conversions
        results = run({name: _converted(each, inputs.get(name)) for name, each in feed.items()})
        return list(map(_converted, results, map(outputs.get, self._outputs)))

    def _by_rows(self, run: Run, feed: Feed) -> list[Any]:
        """Run as many rows at a time as the old batch had, filling the last run with repeats."""
        batch, output_axes = self._edits.followed.batch, self._edits.followed.output_axes
        assert batch
        found = ((n, dict(batch.axes).get(self._edits.former_names.get(n, n))) for n in feed)
        axes = {name: axis for name, axis in found if axis is not None}
        count = next(feed[name].shape[axis] for name, axis in axes.items())
        if not count:
            raise RunError("the batch is empty")
        results = []
        for start in range(0, count, batch.was):
            rows = np.arange(start, start + batch.was) % count
            results.append(run({**feed, **{n: feed[n].take(rows, a) for n, a in axes.items()}}))
        return [
            parts[0] if axis is None else _joined(parts, axis, batch.was, count)
            for axis, parts in zip(output_axes, zip(*results, strict=True), strict=True)
        ]


def _converted(given: Any, conversion: Conversion | None) -> Any:
    if conversion is None:
        return given
    array = given if conversion.order is None else np.transpose(given, conversion.order)
    with np.errstate(all="ignore"):
        return np.array(array, dtypes.to_numpy(conversion.dtype), order="C")


def _joined(parts: tuple[Any, ...], axis: int, batch: int, count: int) -> Any:
    """Join the first `count` rows. Each may take up several entries of the axis."""
    per_row = parts[0].shape[axis] // batch
    return np.concatenate(parts, axis).take(range(count * per_row), axis)


def reference_file(
    stored: StoredModel, prepared: Model, edits: Edits, options: Options
) -> tuple[Path | bytes | None, Unedited | None]:
    """Return a file without our edits, and its adapter. If there is none, `prepared` is run."""
    batch = edits.followed.batch
    cannot_be_fed = edits.is_cut or edits.followed.lengths or edits.unproved or edits.former_floats
    outputs = [output.name for output in prepared.graph.declared_outputs]
    if batch and (cannot_be_fed or prepared.repairs or stored.as_given() is None):
        return _at_old_batch(stored, edits, options, outputs)
    if cannot_be_fed:
        return None, None
    is_edited = edits.values or edits.former_names or batch
    is_converted = edits.input_conversions or edits.output_conversions
    return stored.as_given(), Unedited(edits, outputs) if is_edited or is_converted else None


def with_old_lengths(
    found: Verification, result: Model, stored: StoredModel, edits: Edits, options: Options
) -> Verification:
    """Add to a verdict how an original was compared that does not run at the new sizes."""
    followed, remarks = edits.followed, []
    if edits.unproved:
        changes = some(list(map(str, edits.unproved)))
        remarks.append(f"The original was run with {changes}, a change that is not proved.")
    if followed.lengths:
        what = "its inputs resized"
        if followed.rewrote_lengths:
            what = "the new sizes followed through it"
        remarks.append(f"The original takes only its old sizes, so it was run with {what}.")
        remarks += _compare_at_old_lengths(result, stored, edits, options)
    return replace(found, reason=" ".join([found.reason, *remarks]))


def _compare_at_old_lengths(
    result: Model, stored: StoredModel, edits: Edits, options: Options
) -> list[str]:
    """Compare the original with the result, or with its dynamic form if the result is pinned."""
    batch, lengths, _, rewrote = edits.followed
    is_free = all(isinstance(each.size, str) for each in SizePlan(batch, lengths).changes)
    has_new_values = any(change.among(edits.values).axes for change in lengths)
    if has_new_values or not (is_free or rewrote):
        return []
    if not is_free:
        result, _ = _prepared(stored, options, lengths, new_interface=False)
        for change in lengths:
            change.renamed(edits.former_names).declare_old_size(result)
        _finish(result, options)
    original, its_edits = _prepared(stored, options, (), new_interface=is_free)
    file, adapter = reference_file(stored, original, its_edits, options)
    generated = replace(options, test_input_shapes={}, test_data=())
    found = Verifier(original, file, generated, adapter).check(result)
    if found.verdict == "differs":
        raise VerificationError(
            f"At the original's own sizes, the result differs from it. {found.reason} Nothing was "
            f"written. Export the model again with the new sizes. {PLEASE_REPORT}"
        )
    if found.verdict != "verified":
        return [f"At the old sizes nothing was compared. {found.reason}"]
    return [f"At the old sizes, {'the result' if is_free else 'that'} agrees with the original."]


def _at_old_batch(
    stored: StoredModel, edits: Edits, options: Options, outputs: Sequence[str]
) -> tuple[Path, Unedited]:
    model, _ = _prepared(stored, options, edits.followed.lengths, new_interface=False)
    _finish(model, options)
    folder = tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
    path = Path(folder.name) / "model.onnx"
    Layout(model, external_data=None).save(path)
    adapter = Unedited(edits, outputs, is_the_file=False)
    weakref.finalize(adapter, folder.cleanup)
    return path, adapter


def _prepared(
    stored: StoredModel, options: Options, lengths: tuple[Change, ...], new_interface: bool
) -> tuple[Model, Edits]:
    """Read the model and make all the edits, but with no other new static sizes than these."""
    model, only = stored.read(), SizePlan(None, lengths)
    return model, phases.prepare(model, stored, options, Journal(), only, new_interface)


def _finish(model: Model, options: Options) -> None:
    phases.propagator(model, options).infer_graph(model.graph)
    seal(model)
    forget_inner_shapes(model)
