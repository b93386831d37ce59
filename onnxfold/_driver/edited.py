"""Holding an edited model to the one that the user gave, rather than to our own edit of it."""

import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._base.options import Feed
from .._graph import Model, forget_inner_shapes, seal
from .._rewrite.journal import Journal
from .._runtime import RunError
from .._storage import Layout, StoredModel
from .._transforms.surgery.editor import Edits
from .._verify import Run
from . import phases


class Unedited:
    """Feeds the model as it was, and reads from it what the edited one must give."""

    def __init__(self, edits: Edits) -> None:
        self._edits = edits
        self.sentence = "The original was fed under its own names."
        if edits.output_axes is not None:
            self.sentence = "Each row was compared with the original's result for that row."
        elif edits.values:
            self.sentence = "The original was fed the fixed values."

    def __call__(self, run: Run) -> Run:
        edits = self._edits

        def run_as_edited(feed: Feed) -> list[Any]:
            given = {edits.former_names.get(name, name): each for name, each in feed.items()}
            given |= {name: np.array(array) for name, array in edits.values.items()}
            return run(given) if edits.output_axes is None else self._by_rows(run, given)

        return run_as_edited

    def _by_rows(self, run: Run, feed: Feed) -> list[Any]:
        """As many rows at a time as the old batch had; the last run is filled up with repeats."""
        batch, output_axes = self._edits.batch, self._edits.output_axes
        assert batch
        assert output_axes
        axes = {name: axis for name, axis in batch.axes.items() if name in feed}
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


def _joined(parts: tuple[Any, ...], axis: int, batch: int, count: int) -> Any:
    """The first `count` rows. Each may take up several entries of the axis."""
    per_row = parts[0].shape[axis] // batch
    return np.concatenate(parts, axis).take(range(count * per_row), axis)


def witness(
    stored: StoredModel, prepared: Model, edits: Edits
) -> tuple[Path | bytes | None, Unedited | None]:
    """A file that is free of our edits, and how to run it. With none, `prepared` is the truth."""
    needs_our_help = edits.is_cut or edits.overwrites_sizes or prepared.repairs
    if edits.output_axes is not None and (needs_our_help or stored.as_given() is None):
        return _at_old_batch(stored, edits)
    if edits.is_cut:
        return None, None
    is_edited = edits.values or edits.former_names or edits.output_axes is not None
    return stored.as_given(), Unedited(edits) if is_edited else None


def _at_old_batch(stored: StoredModel, edits: Edits) -> tuple[Path, Unedited]:
    assert edits.at_old_batch
    model = stored.read()
    phases.prepare(model, stored, edits.at_old_batch, Journal())
    phases.propagator(model, edits.at_old_batch).infer_graph(model.graph)
    seal(model)
    forget_inner_shapes(model)
    folder = tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
    path = Path(folder.name) / "model.onnx"
    Layout(model, external_data=None).save(path)
    adapter = Unedited(replace(edits, values={}))
    weakref.finalize(adapter, folder.cleanup)
    return path, adapter
