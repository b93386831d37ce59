"""Repeating sweeps until the graph stops changing."""

from collections.abc import Callable, Sequence

from .._base.errors import ShapeError
from .._base.limits import MAX_LOWERING_ROUNDS, MAX_ROUNDS
from .._base.options import Options
from .._graph import Model
from .._rewrite.gate import Gate
from .._rewrite.journal import Journal
from .._rewrite.legalize import Legalizer
from .._rewrite.profile import Table
from .._rewrite.rules import RuleSet
from .._shapes import Propagator, forget_ties, note_ties
from .._storage import Spill
from .fold.folding import ConstantFolder
from .simplify.columns import keep_column_axes
from .simplify.redundancy import remove_dead_code
from .simplify.shape_chains import rebuild_shape_chains
from .simplify.slices import split_siblings
from .simplify.sweep import Sweep
from .simplify.transposed_regions import relayout_regions

Progress = Callable[[str], None]


def propagator(model: Model, options: Options, trust_names: bool = False) -> Propagator:
    return Propagator(
        model,
        allow_empty=options.allow_empty is not False,
        trust_shapes=options.trust_shapes,
        trust_names=trust_names,
        max_dim=options.max_dim,
    )


class Rewriter:
    """Rewrites one model in place. After each method, every value has its fact."""

    last_gate: Gate  # the one that those facts belong to

    def __init__(
        self,
        model: Model,
        options: Options,
        journal: Journal,
        progress: Progress,
        tables: Sequence[Table] = (),
    ) -> None:
        self.model, self.options, self.journal, self.tables = model, options, journal, tables
        self._progress, self._spill, self._round = progress, Spill(), 0

    def without_tables(self) -> "Rewriter":
        return Rewriter(self.model, self.options, self.journal, self._progress)

    def gate(self, *more_tables: Table, minds_neighbours: bool = False) -> Gate:
        """Make a gate with fresh facts, which its first sweep fills in."""
        self.last_gate = Gate(
            propagator(self.model, self.options),
            self.journal,
            (*self.tables, *more_tables),
            spill=self._spill,
            growth=self.options.fold_limit,
            minds_neighbours=minds_neighbours,
        )
        return self.last_gate

    def simplify(self, rules: RuleSet, *more_tables: Table, minds_neighbours: bool = False) -> None:
        """Fold constants and apply the rules, in rounds, until nothing changes."""
        rules = rules.without(self.journal.skip).at(self.model.opset)
        folder = ConstantFolder(self.model.opset, self.options.fold_limit)
        for number in range(MAX_ROUNDS):
            gate = self.gate(*more_tables, minds_neighbours=minds_neighbours)
            if number == 0:
                remove_dead_code(gate)
            if not self._one_round(gate, rules, folder):
                return
            if gate.is_out_of_fuel:
                break
        self._warn_unfinished()
        self.gate().facts.infer_graph(self.model.graph)

    def fuse(self, layers: RuleSet, tidying: RuleSet) -> None:
        """Fuse layers, and tidy up if there were any."""
        layers = layers.without(self.journal.skip).at(self.model.opset)
        if layers and self.gate().apply_everywhere(layers):
            self.simplify(tidying + layers)

    def lower(
        self, lowerings: RuleSet, tidying: RuleSet, *more_tables: Table, required: bool = False
    ) -> None:
        """Lower the nodes that violate the tables, and tidy up with legal results only."""
        lowerings = lowerings.without(() if required else self.journal.skip)
        legalizer = Legalizer(lowerings, required=required)
        for _ in range(MAX_LOWERING_ROUNDS if lowerings else 0):
            self._progress("Lowering")
            if not legalizer.sweep(self.gate(*more_tables)):
                return
            self.simplify(tidying, *more_tables, minds_neighbours=True)

    def infer_afresh(self) -> None:
        """Keep only the facts that the graph still shows, as another run would find them."""
        knew_more = forget_ties(self.model)
        while knew_more:
            facts = self.gate().facts
            facts.infer_graph(self.model.graph)
            knew_more = note_ties(self.model, facts.context)

    def _one_round(self, gate: Gate, rules: RuleSet, folder: ConstantFolder) -> bool:
        self._round += 1
        self._progress(f"Simplifying, round {self._round}")
        journal, done = self.journal, len(self.journal)
        folder.begin(gate)
        sweep = Sweep(gate, rules, folder)
        sweep.run(self.model.graph)
        sweep.finish()
        if self._round == 1:
            self._report_contradiction(gate.facts)
        folder.finish()
        keep_column_axes(gate)
        split_siblings(gate)
        rebuild_shape_chains(gate)
        if len(journal) == done:  # it counts nodes, so it waits until the rest is done
            relayout_regions(gate)
        journal.assumptions |= gate.facts.context.assumptions
        return note_ties(self.model, gate.facts.context) or len(journal) > done

    def _report_contradiction(self, facts: Propagator) -> None:
        if (found := facts.contradiction) is None:
            return
        if self.options.input_shapes or self.options.dims:
            raise ShapeError(
                f"The pinned shapes do not fit the model. At {found.node}, {found}. "
                "Pin sizes that the model was exported for, or leave that dimension as ?."
            )
        self.journal.warnings.append(
            f"The model cannot run as it is declared. At {found.node}, {found}."
        )

    def _warn_unfinished(self) -> None:
        self.journal.warnings.append(
            f"Rewriting stopped at its limit, with {self.journal.steps[-1]} still at work. The "
            "result is right, but may not be the smallest. Run onnxfold on it again."
        )
