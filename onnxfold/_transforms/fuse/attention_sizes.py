"""Fusing the Attention that a user has asked for, although it takes fewer sizes than its formula.

The op refuses an empty batch, and operands whose batches or lengths only broadcast. An export shows
its attention only once those cases are ruled out, so that comes first.
"""

from collections.abc import Collection, Iterable, Iterator

from ..._dims import Source, symbols_of
from ..._graph import Graph, InputAxis, Model, Node, Value
from ..._rewrite.rules import RuleSet
from ..._shapes import Assumption, Propagator, assume_ties
from ..rounds import Rewriter

NamedAxis = tuple[str, int]


class NothingFused(Exception):  # noqa: N818
    """Sizes of these input axes were ruled out for nothing. Start again, and leave them alone."""

    def __init__(self, axes: set[NamedAxis]) -> None:
        self.axes = axes


def fuse_with_attention(
    rewriter: Rewriter, layers: RuleSet, tidying: RuleSet, left_alone: Collection[NamedAxis]
) -> None:
    """Fuse the layers, assuming of the inputs' sizes what Attention needs."""
    model, journal = rewriter.model, rewriter.journal

    def allowed(axes: Iterable[InputAxis]) -> set[InputAxis]:
        return {(value, axis) for value, axis in axes if (value.name, axis) not in left_alone}

    # untestable: the search for scores is only a shortcut
    if rewriter.options.allow_empty is None and any(map(_scores_of, model.graph.walk())):
        Propagator(model, allow_empty=False).infer_graph(model.graph)
        model.never_empty = allowed(_axes_of_every_run(model.graph, model))
        rewriter.simplify(tidying)
    rewriter.fuse(layers, tidying)
    tied: set[InputAxis] = set()
    while unfused := [value for node in model.graph.walk() for value in _scores_of(node)]:
        axes = assume_ties(
            rewriter.last_gate.facts.context, unfused, allowed(_axes_in(unfused, model))
        )
        if not axes:
            break
        tied |= axes
        rewriter.simplify(tidying)
        rewriter.fuse(layers, tidying)
    if model.never_empty or tied:
        journal.assumptions.add(Assumption.ATTENTION_SIZES)
        _check_axes_were_needed(model, tied, is_complete=journal.limit is None)


def _check_axes_were_needed(model: Model, tied: set[InputAxis], is_complete: bool) -> None:
    attentions = (node for node in model.graph.walk() if node.op == "Attention")
    operands = [value for node in attentions for value in node.inputs]
    shapes = filter(None, (value.fact.shape for value in operands))
    names = {symbol.name for shape in shapes for symbol in symbols_of(shape)}
    axes = (*model.never_empty, *tied)
    needless = {
        (value.name, axis) for value, axis in axes if str(value.fact.dims[axis]) not in names
    }
    if needless and is_complete:
        raise NothingFused(needless)


def _scores_of(node: Node) -> list[Value]:
    """Return the input of a Softmax that may be attention's, or else nothing."""
    shape = node.inputs[0].fact.shape if node.op == "Softmax" else None
    # untestable: axes that no Attention needs are given back in the end
    return node.inputs if shape is not None and len(shape) >= 3 else []


def _axes_of_every_run(graph: Graph, model: Model) -> set[InputAxis]:
    """Return the input axes that size some scores on every run. A cache may still be empty."""
    found: set[InputAxis] = set()
    for node in graph:
        if node.op == "If":
            found |= set.intersection(*(_axes_of_every_run(each, model) for each in node.subgraphs))
        found.update(_axes_in(_scores_of(node), model, up_to=Source.INPUT_SIZES))
    return found


def _axes_in(values: list[Value], model: Model, up_to: Source = Source.DATA) -> Iterator[InputAxis]:
    symbols = symbols_of(size for value in values for size in value.fact.dims)
    sizes = {symbol.as_dim() for symbol in symbols if symbol.source <= up_to}
    if not sizes:  # untestable: only a shortcut
        return
    for value in model.inputs:
        if shape := value.fact.shape:
            yield from ((value, axis) for axis, size in enumerate(shape) if size in sizes)
