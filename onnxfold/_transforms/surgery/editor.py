"""Making the edits that the options ask for, and keeping a record of them for verification."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..._base.errors import ShapeError
from ..._base.options import Options
from ..._graph import Array, Model
from ..._report.wording import quoted
from ..._rewrite.gate import Gate
from ..._rewrite.journal import Journal
from ..._shapes import declared_dims
from ..rounds import propagator
from .cuts import cut_inputs, cut_outputs, drop_outputs
from .interface import Batch, dimension_names, freeze_initializers, pin_inputs
from .notes import strip_notes
from .renaming import rename
from .values import arrays_for, drop_defaults, fix_inputs

_T = TypeVar("_T")


@dataclass
class Edits:
    """How the file is to be fed and read, to give what the edited model should."""

    values: dict[str, Array] = field(default_factory=dict)  # of the inputs that are gone
    batch: Batch | None = None
    output_axes: list[int | None] | None = None  # once the batch has been followed
    at_old_batch: Options | None = None  # these make all the edits that came before that
    former_names: Mapping[str, str] = field(default_factory=dict)  # of the inputs
    is_cut: bool = False
    overwrites_sizes: bool = False


class Editor:
    """Options speak of the file's names. Pins may also use those that renaming will give."""

    def __init__(self, model: Model, options: Options, journal: Journal) -> None:
        self._model, self._options, self._journal = model, options, journal
        self.edits = Edits(is_cut=bool(options.inputs or options.outputs or options.unused_outputs))
        inputs, self._dims = {value.name for value in model.inputs}, dimension_names(model.inputs)
        self._shapes = self._by_former_name(options.input_shapes, inputs.union(options.inputs))
        self._sizes = self._by_former_name(options.dims, self._dims)
        inner = (name for name in options.inputs if name not in inputs)
        self._inner_shapes = {n: self._shapes.pop(n) for n in inner if n in self._shapes}

    def freeze_weights(self) -> None:
        drop_defaults(self._model, self._options.input_values)
        if not self._options.keep_initializer_inputs:
            freeze_initializers(self._model, self._journal)

    def pin_inputs(self) -> None:
        """Their shapes, and then their values, whose shapes are pins too."""
        model, edits = self._model, self.edits
        edits.batch, edits.overwrites_sizes = pin_inputs(
            model, self._shapes, self._sizes, self._journal
        )
        if self._options.input_values:
            edits.values = arrays_for(model, self._options.input_values)
            pin_inputs(model, {n: a.shape for n, a in edits.values.items()}, {}, self._journal)
            fix_inputs(self._gate(), edits.values)

    def cut_outputs(self) -> None:
        if self._options.outputs:
            cut_outputs(self._gate(), self._options.outputs)
        elif self._options.unused_outputs:
            drop_outputs(self._gate(), self._options.unused_outputs)

    def cut_inputs(self) -> None:
        if not self._options.inputs:
            return
        cut_inputs(self._gate(), self._options.inputs, shaped=self._inner_shapes)
        batch, _ = pin_inputs(self._model, self._inner_shapes, {}, self._journal)
        if batch and (other := self.edits.batch) and other[1:] == batch[1:]:
            batch = batch._replace(axes={**other.axes, **batch.axes})
        elif self.edits.batch:
            raise ShapeError(
                f"The batch of {quoted(list(self.edits.batch.axes))} does not carry over the cut. "
                "Give the new inputs' shapes, with the same batch."
            )
        self.edits.batch = batch

    def change_batch(self) -> None:
        model, batch = self._model, self.edits.batch
        if batch is None or batch.axes.keys().isdisjoint(value.name for value in model.inputs):
            return
        from .batch import follow_batch

        self.edits.at_old_batch = self._at_old_batch(batch)
        self.edits.output_axes = follow_batch(model, batch, self._options, self._journal)
        others = (value for value in model.inputs if value.name not in batch.axes)
        alike = [value.name for value in others if (declared_dims(value) or [])[:1] == [batch.was]]
        if alike and self.edits.output_axes is not None:
            self._journal.warnings.append(
                f"All rows of the batch share {quoted(alike)}. If each is to have its own, "
                "give the batch in that shape too."
            )

    def relabel(self) -> None:
        if self._options.rename:
            before = {value: value.name for value in self._model.inputs}
            rename(self._gate(), self._options.rename, erased=self._dims)
            self.edits.former_names = {value.name: name for value, name in before.items()}
        if self._options.strip_metadata:
            strip_notes(self._gate())

    def _gate(self) -> Gate:
        return Gate(propagator(self._model, self._options), self._journal)

    def _by_former_name(self, given: Mapping[str, _T], known: set[str]) -> dict[str, _T]:
        renames = self._options.rename.items()
        found: dict[str, _T] = {}
        for name, each in given.items():
            former = [] if name in known else [old for old, new in renames if new == name]
            found |= dict.fromkeys(former or [name], each)
        return found

    def _at_old_batch(self, batch: Batch) -> Options:
        now = {v.name: declared_dims(v) or () for v in self._model.inputs if v.name in batch.axes}
        shapes = {name: shape for name, shape in self._shapes.items() if name}
        sizes = {name: size for name, size in self._sizes.items() if name in self._dims}
        shapes = {**shapes, **self._inner_shapes, **now}
        return replace(self._options, input_shapes=shapes, dims=sizes, rename={})
