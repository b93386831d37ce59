"""`--try-target`: the inputs on which a result is tried in the real runtime."""

import numpy as np

from .._graph import dtypes
from .._report.results import TargetTrial
from .._storage import Layout
from .._verify.judging.reference import Example, has_elements
from .._verify.judging.target_trial import try_in
from .._verify.running.target_runtime import Runtime
from .reporting import fitting_pins
from .simplification import Simplification


def trial_of(work: Simplification, layout: Layout, runtime: Runtime) -> TargetTrial:
    """Try the result, first on the examples whose outputs have the most to compare."""
    examples = work.verifier().examples or [_ones(work)]
    examples = sorted(examples, key=lambda each: sum(map(has_elements, each.outputs)), reverse=True)
    return try_in(runtime, work.model, layout, examples, work.options)


def _ones(work: Simplification) -> Example:
    """Make inputs of ones, for a model that onnxruntime cannot run."""
    pins, feed = fitting_pins(work), {}
    for value in work.model.inputs:
        shape = pins.get(value.name) or value.fact.static_shape or ()
        feed[value.name] = np.ones(shape, dtypes.to_numpy(value.fact.dtype or dtypes.FLOAT))
    return Example(feed, [])
