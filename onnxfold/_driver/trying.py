"""`--try-target`: the inputs on which a result is tried in the real runtime."""

import numpy as np

from .._graph import dtypes
from .._report.results import TargetTrial
from .._storage import Layout
from .._verify import measure
from .._verify.trial import Example, Runtime, try_in
from .reporting import fitting_pins
from .simplification import Simplification


def trial_of(work: Simplification, layout: Layout, runtime: Runtime) -> TargetTrial:
    examples = _from_the_original(work) or [_ones(work)]
    return try_in(runtime, work.model, layout, examples, work.options)


def _from_the_original(work: Simplification) -> list[Example]:
    """Take verification's inputs, first those whose outputs have the most to compare."""
    examples = [Example(each.feed, each.outputs) for each in work.verifier().trials]

    def telling_outputs(example: Example) -> int:
        return sum(measure(each, each, work.options).informative for each in example.expected or ())

    return sorted(examples, key=telling_outputs, reverse=True)


def _ones(work: Simplification) -> Example:
    """Make inputs of ones, for a model that onnxruntime cannot run."""
    pins, feed = fitting_pins(work), {}
    for value in work.model.inputs:
        shape = pins.get(value.name) or value.fact.static_shape or ()
        feed[value.name] = np.ones(shape, dtypes.to_numpy(value.fact.dtype or dtypes.FLOAT))
    return Example(feed, None)
