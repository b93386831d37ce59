"""Finding out how the input dimensions of one name are really related.

A name proves nothing: exporters call height and width both "None", or two lengths "sequence", and
onnxruntime runs such a model at any sizes. So each dynamic axis has a symbol of its own, and two
of one name are tied only if a graph cannot run otherwise.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import combinations

from .._dims import (
    Atom,
    Call,
    Dim,
    Expr,
    Symbol,
    arguments_of,
    divide_exactly,
    equal,
    evaluate,
    substitute,
    symbols_of,
    total,
)
from .._graph import Graph, InputAxis, Model, Ties, Value
from .context import Context


def note_ties(model: Model, context: Context) -> bool:
    """Record the ties that an inference has shown, and say whether any is new."""
    news = [
        _note(graph.ties, one, other, context)
        for graph, equations in context.equations.items()
        if context.has_twin_names and _is_outside_loops(graph)
        for one, other in _equal_atoms(equations, context)
    ]
    return _note_not_empty(model.graph.ties, context) or any(news)


def _note_not_empty(ties: Ties, context: Context) -> bool:
    """Keep what a later node has shown of a size, for the earlier nodes of the next inference."""
    known = len(ties.not_all_empty)
    for size in context.maybe_zero:
        symbols = symbols_of([size])
        is_sum = size == total(symbol.as_dim() for symbol in symbols)
        if is_sum and symbols <= context.input_axes.keys() and equal(size, 0) is False:
            ties.not_all_empty.add(frozenset(context.input_axes[each] for each in symbols))
    return len(ties.not_all_empty) > known


def assume_ties(
    context: Context, values: Iterable[Value], axes: Container[InputAxis]
) -> set[InputAxis]:
    """Assume that these axes equal those of their name that the graph sets against them.

    That is where the two cancel, in the sizes of `values` or between two sizes that must fit.
    Returns the axes that were tied anew.
    """
    sizes = [(v.producer.graph, size) for v in values if v.producer for size in v.fact.dims]
    for where, pairs in (*context.broadcasts.items(), *context.equations.items()):
        sizes += [(where, gap) for pair in pairs for gap in _gaps(*pair)]
    tied: set[InputAxis] = set()
    for graph, size in dict.fromkeys(sizes):
        symbols = sorted(each for each in symbols_of([size]) if each in context.input_axes)
        for one, other in combinations(symbols, 2) if graph and _is_outside_loops(graph) else ():
            both = context.input_axes[one], context.input_axes[other]
            wanted = [each for each in both if each in axes]
            if one.name == other.name and wanted and _cancel(one, other, size):
                if graph and graph.ties.join(*both):
                    tied.update(wanted)
    return tied


def _gaps(left: Dim, right: Dim) -> Iterator[Dim]:
    """Return the differences between the sizes that broadcast to these two."""
    for one in arguments_of(left, "broadcast") or [left]:
        yield from (one - other for other in arguments_of(right, "broadcast") or [right])


def _cancel(one: Symbol, other: Symbol, size: Dim) -> bool:
    """Say whether a size changes with two symbols only while they differ, as a - b and a / b do."""

    def at(first: int, second: int) -> int:
        return evaluate(size, dict.fromkeys(symbols_of([size]), 720) | {one: first, other: second})

    try:
        return at(60, 60) == at(360, 360) and len({at(60, 60), at(60, 360), at(360, 60)}) > 1
    except ZeroDivisionError:
        return False


def equate(model: Model, axes: Sequence[InputAxis]) -> None:
    """Take these input axes to be equal, as the user gave them one name or size."""
    for axis in axes:
        model.graph.ties.join(axes[0], axis)


def forget_ties(model: Model) -> bool:
    """Say whether there were any."""
    tied = [graph for graph in model.graph.graphs() if graph.ties != Ties()]
    for graph in tied:
        graph.ties = Ties()
    return bool(tied)


def _is_outside_loops(graph: Graph) -> bool:
    """Say whether no loop encloses a graph. A body's shapes are guesses, and prove nothing."""
    return all(each.owner is None or each.owner.op == "If" for each in graph.ancestry())


def _note(ties: Ties, one: Atom, other: Atom, context: Context) -> bool:
    """Tie an input's dimension to another, or to a broadcast of some, and say if that is new."""
    parts = other.arguments if isinstance(other, Call) else (other.as_dim(),)
    symbols = [part.atom for part in parts if isinstance(part, Expr)]
    axes = [context.input_axes[each] for each in symbols if each in context.input_axes]
    if len(axes) < len(parts) or any(str(each) != str(one) for each in symbols):
        return False
    axis = context.input_axes[one]
    if isinstance(other, Symbol):
        return ties.join(axis, axes[0])
    if one not in symbols:
        return False
    new = {(axis, each) for each in axes if each != axis} - ties.absorbs
    ties.absorbs.update(new)
    return bool(new)


def _equal_atoms(
    equations: Iterable[tuple[Dim, Dim]], context: Context
) -> Iterator[tuple[Atom, Atom]]:
    """Yield the input dimensions that equal another, or a broadcast, if the equations hold."""

    def is_unknown(atom: Atom) -> bool:
        is_broadcast = isinstance(atom, Call) and atom.function == "broadcast"
        return atom not in context.input_axes and not is_broadcast

    # Most often the -1 of a Reshape, which a later node shows to be a number.
    solved = {
        one.atom: other
        for pair in equations
        for one, other in (pair, pair[::-1])
        if isinstance(one, Expr) and one.atom and is_unknown(one.atom) and isinstance(other, int)
    }
    for gap in dict.fromkeys(substitute(left - right, solved) for left, right in equations):
        atoms = set(gap.atoms()) if isinstance(gap, Expr) else set()
        for one, other in combinations(sorted(a for a in atoms if not is_unknown(a)), 2):
            factor = divide_exactly(gap, one.as_dim() - other.as_dim())
            if one in context.input_axes and factor is not None:
                if any(context.is_nonzero(each, (each,)) for each in (factor, -factor)):
                    yield one, other
