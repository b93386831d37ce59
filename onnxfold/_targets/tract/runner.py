"""Runs a model in tract, with a fact for each input."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from ..._base.options import Feed
from ..runner import Run

PACKAGE = "tract"
INSTALL = "pip install tract"


def start() -> str:
    import tract  # noqa: F401

    return version("tract")


def load(path: str, feed: Feed, outputs: Sequence[str]) -> Run:
    import tract

    model = tract.onnx().load(path)
    names = [*map(model.input_name, range(model.input_count()))]
    for position, name in enumerate(names):
        model.set_input_fact(position, _fact(feed[name]))
    for position in range(len(outputs)):
        model.set_output_fact(position, None)  # a named size there would contradict the inputs'
    plan = model.into_model().into_runnable()
    return lambda feed: [np.array(each.to_numpy()) for each in plan.run([feed[n] for n in names])]


def _fact(array: Any) -> str:
    """Spell the shape and the type as tract does, such as "1,3,f32"."""
    dtype = array.dtype
    spelled = "bool" if dtype == np.bool_ else f"{dtype.kind}{8 * dtype.itemsize}"
    return "".join(f"{size}," for size in array.shape) + spelled
