"""Making rules of users' functions. Such a rule is not trusted, so what it gives is checked."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from ..._base.errors import OutputError, RuleMistakeError
from ..._base.option_kinds import several
from ..._base.suggestions import suggest
from ..._dims import Source
from ..._graph import (
    EXIT,
    STAND_IN,
    Node,
    Unknown,
    Value,
    ancestors,
    as_model,
    downstream,
    dtypes,
    inputs_of,
    is_custom,
    reachable,
    sort,
    upstream,
)
from ..._graph.op_kinds import SHAPE_OPS
from ..._report.wording import counted
from ..mistakes import disagree, misspelling
from ..patch import Patch, Replacement
from ..patterns import Formula, Pattern
from ..rules import Place, Proposal, Propose, Rule
from .builder import Builder, MistakeError, add_stand_in

Replace: TypeAlias = Callable[..., Value | Sequence[Value] | None]
Decorator: TypeAlias = Callable[[Replace], Rule]


def rewrite(pattern: Callable[..., Pattern]) -> Decorator:
    """Make a rule that replaces each match of a pattern, as in `lambda x: x * op.Sigmoid(x)`.

    The function takes a Builder and then, by name, the pattern's variables that it needs. It
    returns a value for each output of the last node, or None to leave the match as it is.
    """
    formula = _formula(pattern)

    def make(function: Replace) -> Rule:
        parameters = [
            name
            for name, each in inspect.signature(function).parameters.items()
            if each.default is each.empty or name in formula.variables
        ]
        if not parameters or parameters[0] in formula.variables:
            raise TypeError(
                f"{function.__name__} must take the builder first, as in (b, x), under a name that "
                "is no variable of the pattern."
            )
        if unknown := [name for name in parameters[1:] if name not in formula.variables]:
            raise TypeError(f"The pattern of {function.__name__} has no variable '{unknown[0]}'.")
        propose = partial(_replace_match, formula, function, parameters[1:])
        return replace(_rule(function, sorted(formula.pattern.ops), propose), formula=formula)

    return make


def lowering(pattern: Callable[..., Pattern]) -> Decorator:
    """Do as `rewrite`, but only where the target or the opset does not support the last node."""
    make = rewrite(pattern)
    return lambda function: replace(make(function), is_users_lowering=True)


def region(*, inputs: str | Sequence[str], outputs: str | Sequence[str]) -> Decorator:
    """Make a rule that replaces all between some named values of the main graph.

    The function takes a Builder and then the inputs, in order. It returns a value for each output.
    """
    starts, ends = several(inputs), several(outputs)
    if not ends or not all(isinstance(name, str) for name in (*starts, *ends)):
        raise TypeError("A region needs the names of its inputs, and of at least one output.")

    def make(function: Replace) -> Rule:
        try:
            inspect.signature(function).bind(Builder, *starts)
        except TypeError:
            raise TypeError(f"{function.__name__} must take the builder and each input.") from None
        return _rule(function, [EXIT], partial(_replace_region, starts, ends, function))

    return make


def _formula(function: Callable[..., Pattern]) -> Formula:
    example = "such as `lambda x: op.Relu(x)`"
    if not inspect.isfunction(function) or _takes_a_builder(function):
        raise TypeError(f"The decorator needs a pattern in brackets, {example}.")
    formula = Formula(function)
    if not isinstance(formula.pattern, Pattern) or not formula.pattern.ops:
        raise TypeError(f"A pattern must end in an op, {example}.")
    for op, attributes in formula.pattern.nodes():
        if "::" not in op and (mistake := misspelling(op, attributes)):
            raise TypeError(mistake)
    return formula


def _takes_a_builder(function: Callable[..., Pattern]) -> bool:
    """Tell the rule's own function, which a decorator without brackets gets, from a pattern."""
    return function.__name__ != "<lambda>" and function.__code__.co_varnames[:1] == ("b",)


def _rule(function: Replace, ops: Sequence[str], propose: Propose) -> Rule:
    name, summary = function.__name__.replace("_", "-"), function.__doc__ or ""
    place = Place(function.__code__.co_filename, function.__code__.co_firstlineno)

    def guarded(b: Patch, node: Node) -> Proposal:
        with shown_at(place, partial(_lead, name, b)):
            return propose(b, node)

    return Rule(name, summary.partition("\n")[0], tuple(ops), guarded, place=place)


def _lead(name: str, b: Patch) -> str:
    return f"In the rule '{name}'" + (": " if b.node.op == EXIT else f", at {b.node}: ")


@contextmanager
def shown_at(place: Place, lead: Callable[[], str] = str) -> Iterator[None]:
    """Raise whatever a user's code does as a RuleMistakeError, with the last line of their file."""
    try:
        yield
    except (Unknown, OutputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == place.file]
        text = " ".join(str(error).split())
        if isinstance(error, SyntaxError) and error.filename == place.file:
            lines, text = [error.lineno or place.line], error.msg
        if not isinstance(error, MistakeError):
            text = f"{type(error).__name__}: {text}" if text else type(error).__name__
        where = place._replace(line=lines[-1]) if lines else place
        sentence = text if text.endswith((".", "?")) else f"{text}."
        raise RuleMistakeError(f"{where}: {lead()}{sentence}") from error


def _replace_match(
    formula: Formula, function: Replace, wanted: Sequence[str], patch: Patch, node: Node
) -> Proposal:
    outputs, declined = [value for value in node.outputs if not value.absent], None
    for found, matched in formula.matches_with_nodes(node.output):
        b = Builder(patch, matched, outputs)
        present = {name: value for name, value in found.items() if not value.absent}
        try:
            given = function(b, **{name: present.get(name) for name in wanted})
            if _replace(patch, matched, outputs, given):
                return []
        except Unknown as reason:
            declined = reason
        patch.discard()
    if declined:
        raise declined
    return None


def _replace_region(
    starts: Sequence[str], ends: Sequence[str], function: Replace, patch: Patch, exit_: Node
) -> Proposal:
    graph = patch.model.graph
    if exit_ is not graph.exit:
        return None
    values = {v.name: v for node in graph for v in (*node.inputs, *node.outputs) if not v.absent}
    for name in (*starts, *ends):
        if name not in values:
            patch.decline(f"there is no value '{name}' among {suggest(name, values, 3)}")
    inputs, outputs = [values[name] for name in starts], [values[name] for name in ends]
    nodes = _nodes_between(inputs, outputs, patch)
    patch.node = nodes[-1]
    if kept := [node for node in nodes if node.kept]:
        patch.decline(f"{kept[0]} is to be kept")
    if not _replace(patch, nodes, outputs, function(Builder(patch, nodes, outputs), *inputs)):
        return None
    patch.then(partial(sort, graph))  # the new nodes are last, as only there all inputs are made
    return []


def _nodes_between(inputs: list[Value], outputs: list[Value], patch: Patch) -> list[Node]:
    """List a region's nodes in order. It may read sizes and weights besides its inputs."""
    graph, before = patch.model.graph, set(upstream(inputs, lambda _: True, bounded=False))
    for value in outputs:
        if value in before or value.producer is None:
            raise MistakeError(f"The output '{value.name}' does not come after the inputs.")

    def earlier(value: Value) -> list[Value]:
        node = value.producer
        return node.reads() if node and node.op not in SHAPE_OPS and value not in inputs else []

    others = set(patch.model.inputs).difference(inputs)
    for value in reachable(outputs, earlier, bounded=False):
        if value in others:
            raise MistakeError(
                f"Its outputs depend on '{value.name}' by a path that passes none of its inputs. "
                "Add a value of that path to them."
            )
    return ancestors(outputs, set(graph) - {value.producer for value in inputs})


def _replace(patch: Patch, matched: list[Node], outputs: list[Value], given: Any) -> bool:
    """Have what a function gave replace the outputs, and say whether it gave anything."""
    if given is None:
        if patch.added:
            patch.decline("it added nodes, but returned None")
        return False
    results = list(given) if isinstance(given, list | tuple) else [given]
    if strays := [each for each in results if not isinstance(each, Value)]:
        raise MistakeError(
            f"It returns {type(strays[0]).__name__}, not a Value. Give what the builder gives."
        )
    if len(results) > len(outputs) or any(value.users for value in outputs[len(results) :]):
        raise MistakeError(f"It must return {counted(len(outputs), 'value')}, not {len(results)}.")
    pairs = {old: new for old, new in zip(outputs, results, strict=False) if old is not new}
    used = ancestors(pairs.values(), set(patch.added))
    for old, new in pairs.items():
        if any(old in node.inputs for node in used) or old in pairs.values():
            raise MistakeError(f"It reads '{old.name}', which it replaces. Build on the inputs.")
        if disagree(old.fact, new.fact):
            raise MistakeError(f"It gives {new.fact} in place of {old.fact}. They must be equal.")
    customs = [node.output for node in used if is_custom(node)]
    unproved = set(downstream(customs, used.__contains__, bounded=False))
    if olds := [old for old, new in pairs.items() if new in unproved]:
        _warn_of_unread(patch, ancestors(olds, set(matched)), used)
        news = add_stand_in(patch, [pairs[old] for old in olds], olds, matched)
        pairs |= zip(olds, news, strict=True)
    elif pairs:
        patch.replacement = _replacement(pairs, set(matched), patch)
    for old, new in pairs.items():
        patch.replace_value(old, new)
    return bool(pairs)


def _warn_of_unread(patch: Patch, old: list[Node], new: list[Node]) -> None:
    """Warn if a custom node lacks data that it needs. Verification runs the old nodes instead."""
    reads = (
        node.inputs[: len(node.outputs)] if node.op == STAND_IN else node.inputs for node in new
    )
    read = [value for values in reads for value in values]
    computing = [node for node in old if node.op not in SHAPE_OPS]
    covered = set(upstream(read, old.__contains__, bounded=False))
    for value in inputs_of(computing, ()):
        is_data = value.source == Source.DATA and value.fact.dtype not in dtypes.INTEGER_RANGES
        if is_data and value not in covered:
            patch.warn(
                f"The custom node for {patch.node} does not get '{value.name}', which it needs."
            )


def _replacement(pairs: dict[Value, Value], matched: set[Node], patch: Patch) -> Replacement:
    old, new = ancestors(pairs, matched), ancestors(pairs.values(), matched.union(patch.added))
    inputs, header = inputs_of([*old, *new], [*pairs, *pairs.values()]), patch.model.header
    return Replacement(
        [(value.name, value.fact) for value in inputs],
        as_model(old, inputs, pairs, header),
        as_model(new, inputs, pairs.values(), header),
    )
