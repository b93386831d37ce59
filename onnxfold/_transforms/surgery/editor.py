"""Making the edits that the options ask for, and keeping a record of them for verification."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..._base.errors import ShapeError
from ..._base.options import Options, Shapes
from ..._base.wildcards import by_name, matching
from ..._graph import Array, Model, dtypes
from ..._report.wording import quoted
from ..._rewrite.journal import Journal
from ..._shapes import declared_dims
from ..passes import FOLLOW_BATCH
from ..rounds import propagator
from .changes import Change, Followed, SizePlan, joined, plans_for
from .cuts import cut_inputs, cut_outputs, drop_outputs
from .interface import dimension_names, freeze_initializers, pin_inputs, resolve_pins
from .metadata import strip_metadata
from .renaming import rename
from .values import arrays_for, drop_defaults, fix_inputs

_T = TypeVar("_T")


class Conversion(NamedTuple):
    """Says how to get from the edited model's input to the original's, or back for an output."""

    dtype: int
    order: tuple[int, ...] | None  # of the axes, if that changes


@dataclass
class Edits:
    """Tells verification how to feed and read the original, to get the edited model's results."""

    values: dict[str, Array] = field(default_factory=dict)  # of the inputs that are gone
    followed: Followed = field(default_factory=Followed)
    unproved: Sequence[Change] = ()  # the static sizes that were only written into the inputs
    former_names: Mapping[str, str] = field(default_factory=dict)  # of the inputs
    is_cut: bool = False
    former_floats: set[int] = field(default_factory=set)  # the types that became float32
    input_conversions: dict[str, Conversion] = field(default_factory=dict)
    output_conversions: dict[str, Conversion] = field(default_factory=dict)


class Editor:
    """Makes the edits. Options use the file's names, and pins also those that renaming gives."""

    def __init__(self, model: Model, options: Options, journal: Journal) -> None:
        self._model, self._options, self._journal = model, options, journal
        self._changes: list[Change] = []  # of static sizes, until they are followed
        self.edits = Edits(is_cut=bool(options.inputs or options.outputs or options.unused_outputs))
        inputs, self._dims = {value.name for value in model.inputs}, dimension_names(model.inputs)
        self._shapes = self._by_former_name(options.input_shapes, inputs.union(options.inputs))
        self._sizes = self._by_former_name(options.dims, self._dims)
        inner = (name for name in options.inputs if name not in inputs)
        self._inner_shapes = {n: self._shapes.pop(n) for n in inner if n in self._shapes}

    def freeze_weights(self) -> None:
        drop_defaults(self._model, self._options.input_values)
        keep = self._options.keep_initializer_inputs
        if not keep:
            freeze_initializers(self._model, self._journal, is_asked=keep is False)

    def pin_inputs(self) -> None:
        """Pin the inputs' shapes, and then their values, whose shapes are pins too."""
        model, edits = self._model, self.edits
        shapes = self._in_declared_layout(self._shapes)
        self._postpone(pin_inputs(model, shapes, self._sizes, self._journal))
        if not self._options.input_values:  # untestable: only a shortcut
            return
        # A value has the new lengths, but the old batch, as all rows share it.
        lengths = plans_for(self._changes)[0].lengths
        for change in lengths:
            change.declare(model)
        edits.values = arrays_for(model, self._options.input_values)
        pin_inputs(model, {n: a.shape for n, a in edits.values.items()}, {}, self._journal)
        for change in lengths:
            change.declare_old_size(model)
        waiting = {name for change in lengths for name, _ in change.axes}
        ready = {name: array for name, array in edits.values.items() if name not in waiting}
        fix_inputs(model, ready, self._journal)

    def cut_outputs(self) -> None:
        if self._options.outputs:
            cut_outputs(self._model, self._options.outputs, self._journal)
        elif self._options.unused_outputs:
            drop_outputs(self._model, self._options.unused_outputs, self._journal)

    def cut_inputs(self) -> None:
        if not self._options.inputs:
            return
        propagator(self._model, self._options).infer_graph(self._model.graph)
        cut_inputs(self._model, self._options.inputs, self._inner_shapes, self._journal)
        earlier = self._changes
        shapes = self._in_declared_layout(self._inner_shapes)
        self._postpone(pin_inputs(self._model, shapes, {}, self._journal))
        left = {(each.was, each.size) for each in self._pending()}
        if lost := [each for each in earlier if (each.was, each.size) not in left]:
            raise ShapeError(
                f"The change of {lost[0]} does not carry over the cut. "
                "Give the new inputs' shapes instead."
            )

    def change_sizes(self, only: SizePlan | None = None) -> None:
        """Follow the changes of static sizes, or else `only` these, which may be none."""
        model, edits = self._model, self.edits
        plans = plans_for(self._pending()) if only is None else [only]
        if not plans[0].changes:  # untestable: only a shortcut
            return
        from .following import follow  # few runs need it

        edits.followed = follow(model, plans, edits.values, self._options, self._journal)
        if batch := edits.followed.batch:
            self._warn_of_shared_inputs(batch)

    def _postpone(self, changes: list[Change]) -> None:
        """Keep the changes for later, but for those that are to be written with no proof."""
        skips = FOLLOW_BATCH in self._options.skip
        unproved = [each for each in changes if skips and not each.is_named]
        for change in unproved:
            change.declare(self._model)
        self.edits.unproved = [*self.edits.unproved, *unproved]
        self._changes = joined([*self._changes, *(c for c in changes if c not in unproved)])

    def _pending(self) -> list[Change]:
        names = {value.name for value in self._model.inputs}
        return joined(change.among(names) for change in self._changes)

    def _warn_of_shared_inputs(self, batch: Change) -> None:
        others = (value for value in self._model.inputs if value.name not in dict(batch.axes))
        if alike := [v.name for v in others if (declared_dims(v) or [])[:1] == [batch.was]]:
            self._journal.warnings.append(
                f"All rows of the batch share {quoted(alike)}. If each is to have its own, "
                "give the batch in that shape too."
            )

    def relabel(self) -> None:
        if self._options.rename:
            before = {value: value.name for value in self._model.inputs}
            given = {each.size for each in self._changes if isinstance(each.size, str)}
            rename(self._model, self._options.rename, self._dims | given, self._journal)
            self.edits.former_names = {value.name: name for value, name in before.items()}
        if self._options.strip_metadata:
            strip_metadata(self._model, self._journal)

    def convert_floats(self) -> None:
        if self._options.float32:
            from .float32 import convert_to_float32

            propagator(self._model, self._options).infer_graph(self._model.graph)
            self.edits.former_floats = convert_to_float32(self._model, self._journal)

    def convert_interface(self) -> None:
        """Change the layouts of the inputs and outputs, and then their types."""
        model, options, journal = self._model, self._options, self._journal
        if not (options.input_types or options.output_types or options.channels_last):
            return
        from .channels_last import inputs_channels_last, outputs_channels_last
        from .retyping import retype_inputs, retype_outputs

        propagator(model, options).infer_graph(graph := model.graph)
        inputs = {value.name: value for value in model.inputs}
        pairs = zip(graph.declared_outputs, graph.outputs, strict=True)
        outputs = {info.name: value.fact.dtype for info, value in pairs}
        images = self._chosen(
            dict.fromkeys(options.channels_last), [*inputs, *outputs], "input or output"
        )
        input_types = self._chosen(options.input_types, inputs, "input")
        output_types = self._chosen(options.output_types, outputs, "output")
        given = {name: dtypes.named(each) for name, each in output_types.items()}

        orders = inputs_channels_last(model, [inputs[n] for n in images if n in inputs], journal)
        orders |= outputs_channels_last(model, [n for n in images if n in outputs], journal)
        retype_inputs(model, {inputs[n]: dtypes.named(t) for n, t in input_types.items()}, journal)
        retype_outputs(model, given, journal)

        for name, value in inputs.items():
            if name in orders or name in model.former_types:
                self.edits.input_conversions[name] = Conversion(value.fact.dtype, orders.get(name))
        for name, old in outputs.items():
            if name in orders or given.get(name, old) != old:
                conversion = Conversion(given.get(name, old), orders.get(name))
                self.edits.output_conversions[name] = conversion

    def _chosen(self, given: Mapping[str, _T], names: Iterable[str], kind: str) -> dict[str, _T]:
        """Match patterns to the names that inputs or outputs had, and return those they have."""
        former = {new: old for old, new in self._options.rename.items()}
        current = {former.get(name, name): name for name in names}
        found = by_name(self._by_former_name(given, set(current)), current, kind)
        return {current[name]: each for name, each in found.items()}

    def _in_declared_layout(self, shapes: Shapes) -> Shapes:
        """Reorder the shapes of the inputs whose channels are going to be last."""
        if not (self._options.channels_last and shapes):
            return shapes
        from .channels_last import in_declared_layout

        names = {value.name for value in self._model.inputs}
        patterns = self._by_former_name(dict.fromkeys(self._options.channels_last), names)
        images = {name for pattern in patterns for name in matching(pattern, names)}
        return {
            value.name: in_declared_layout(value, shape) if value.name in images else shape
            for value, shape in resolve_pins(self._model, shapes).items()
        }

    def _by_former_name(self, given: Mapping[str, _T], known: set[str]) -> dict[str, _T]:
        renames = self._options.rename.items()
        found: dict[str, _T] = {}
        for name, each in given.items():
            former = [] if name in known else [old for old, new in renames if new == name]
            found |= dict.fromkeys(former or [name], each)
        return found
