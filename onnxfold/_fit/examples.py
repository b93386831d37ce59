"""The inputs on which a result is tried in the real runtime, with the original's outputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._graph import Model, dtypes, is_random
from .._runtime import RunError
from .._verify.inputs.uses import uses_of
from .._verify.judging.gaps import is_float, measure
from .._verify.judging.reference import Example, Reference, has_elements
from .._verify.judging.tolerances import Tolerance, in_target
from .._verify.running.copies import copied
from .._verify.running.runnable import Runnable
from .._verify.running.target_runtime import shapes_of

_MAX_EXAMPLES = 3
_RANKING_OPS = ("ArgMax", "ArgMin", "NonMaxSuppression", "TopK")
_ROUNDING = 1e-5  # by which another runtime's kernels may differ
_OTHER_SEEDS = range(1001, 1009)  # enough that a coin seldom falls alike for all


def examples_from(reference: Reference) -> list[Example]:
    """Choose a few at two sizes at most, first those whose outputs have the most to compare.

    An example whose outputs are random has none to expect.
    """
    original = reference.original
    examples = [
        each if _is_repeatable(each, original) else replace(each, outputs=[])
        for each in reference.examples
    ]
    if len(examples) > 1 and any(node.op in _RANKING_OPS for node in original.model.graph.walk()):
        steady = [each for each in examples if _is_steady(each, original)]
        examples = steady if any(has_elements(each.outputs) for each in steady) else examples
    first, *rest = sorted(examples, key=lambda each: -sum(map(has_elements, each.outputs)))
    alike = [each for each in rest if shapes_of(each.feed) == shapes_of(first.feed)]
    resized = [each for each in rest if each not in alike][:1]
    alike = [first, *_with_short_lengths(first, original), *alike]
    return [*alike[: _MAX_EXAMPLES - len(resized)], *resized]


def example_of_ones(model: Model, pins: Mapping[str, Sequence[int]]) -> Example:
    """Make inputs for a model that onnxruntime cannot run."""
    feed = {}
    for value in model.inputs:
        shape = pins.get(value.name) or value.fact.static_shape or ()
        feed[value.name] = np.ones(shape, dtypes.to_numpy(value.fact.dtype or dtypes.FLOAT))
    return Example(feed, [])


def _with_short_lengths(example: Example, original: Runnable) -> Iterator[Example]:
    """Yield it with sequences that end before their padding, which some runtimes ignore."""
    names = [value.name for value in original.model.inputs if uses_of(value).is_length]
    halved = {name: np.asarray((example.feed[name] + 1) // 2) for name in names}
    if halved and example.outputs:
        feed = {**example.feed, **halved}
        with suppress(RunError):
            yield Example(feed, original.run([feed])[0])


def _is_steady(example: Example, original: Runnable) -> bool:
    """Say whether no near tie decides the outputs, which a right runtime may break otherwise."""
    random = np.random.default_rng(0)
    feeds = [dict(example.feed), dict(example.feed)]
    for name, array in example.feed.items():
        if is_float(array):
            noise = random.uniform(-_ROUNDING, _ROUNDING, array.shape) * array
            for feed, moved in zip(feeds, (array + noise, array - noise), strict=True):
                feed[name] = np.asarray(moved, array.dtype)
    try:
        runs = original.run(feeds)
    except RunError:
        return False
    tolerance = Tolerance(default=in_target(list(original.model.graph.walk())))
    pairs = (pair for outputs in runs for pair in zip(example.outputs, outputs, strict=False))
    return all(measure(*pair, tolerance).is_close for pair in pairs)


def _is_repeatable(example: Example, original: Runnable) -> bool:
    """Say whether other seeds give the same outputs, as where an input scales noise to 0."""
    for seed in _OTHER_SEEDS if original.is_random else ():
        reseeded = copied(original.model)
        for node in filter(is_random, reseeded.graph.walk()):
            node.attributes["seed"] = seed if node.op == "Dropout" else float(seed)
        try:
            (outputs,) = original.with_model(reseeded).run([example.feed])
        except RunError:
            return False
        pairs = zip(example.outputs, outputs, strict=True)
        if not all(measure(*pair, Tolerance()).is_close for pair in pairs):
            return False
    return True
