"""How much a model's own outputs move when only rounding changes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from ..._base.limits import MIB
from ..._base.options import Checks
from ..._graph import Array, Model, Tensor, Value, dtypes
from ..._runtime import RunError
from ..inputs.uses import uses_of
from ..running.runnable import Outputs, Subject
from .gaps import TOLERANCES, Gap, measure
from .reference import Trial

Gaps = Mapping[Trial, Sequence[Gap]]
Fault = tuple[Trial, int]  # with the position of an output

_NUDGES = (8, 32, 32)  # in units of the last place, for each try
_MARGIN = 4
_PEAK = 30  # how far one element may exceed the cap, which holds for their mean square
_PARAMETER_BYTES = 64  # constants up to here may be sizes, scales or exponents
_NUDGED_BYTES = 16 * MIB  # of the weights, from the smallest up
# The share of an output's size that rounding may excuse, by the coarsest float type in the model.
_CAPS = {dtypes.BFLOAT16: 5e-2, dtypes.FLOAT16: 2e-2, dtypes.FLOAT: 1e-3, dtypes.DOUBLE: 1e-8}


def faults_in(gaps: Gaps) -> list[Fault]:
    """The outputs that are out of tolerance."""
    return [(trial, i) for trial, row in gaps.items() for i, gap in enumerate(row) if not gap.close]


def unexplained(subject: Subject, gaps: Gaps, faults: list[Fault]) -> list[Fault]:
    """Those whose gap is much wider than what nudging moves them by in `subject`."""
    left = faults
    unnudged = _unnudged(subject, list(dict.fromkeys(trial for trial, _ in left)))
    for attempt in range(len(_NUDGES)):
        due = dict.fromkeys(trial for trial, _ in left if len(trial.nudged) == attempt)
        _run_nudged(subject, list(due), attempt)
        left = [
            (t, i) for t, i in left if not _explains(unnudged[t], t.nudged[attempt], i, gaps[t][i])
        ]
    return left


def rounding_cap(model: Model, precision: int) -> float:
    types = {value.fact.dtype for node in model.graph.walk() for value in node.outputs}
    return max(_CAPS[dtype] for dtype in {precision, *types} & _CAPS.keys())


def is_slight(gap: Gap, cap: float) -> bool:
    """Whether a gap is small enough for rounding alone to excuse it."""
    return gap.typical <= cap * gap.signal and gap.largest <= _PEAK * cap * gap.signal


def _unnudged(subject: Subject, trials: Sequence[Trial]) -> dict[Trial, Outputs]:
    """The edited model's own outputs, so that a wrong edit does not pass for its noise."""
    if subject.adapt is None or not trials:
        return {trial: trial.outputs for trial in trials}
    try:
        outputs = subject.like(subject.model).run(trial.feed for trial in trials)
    except RunError:
        outputs = [[] for _ in trials]
    return dict(zip(trials, outputs, strict=True))


def _explains(plain: Outputs, nudged: Outputs, index: int, gap: Gap) -> bool:
    if not plain or not nudged:
        return False
    noise = measure(plain[index], nudged[index], Checks())
    return gap.largest <= _MARGIN * noise.largest and gap.typical <= _MARGIN * noise.typical


def _run_nudged(subject: Subject, trials: Sequence[Trial], attempt: int) -> None:
    """A trial that no longer runs gets no outputs."""
    if not trials:
        return
    random, units = np.random.default_rng(attempt), _NUDGES[attempt]
    # Both models see the very same input, so a tie with a constant is no matter of rounding.
    exact = {value.name for value in subject.model.inputs if uses_of(value).cases}
    feeds = [
        {k: v if k in exact else _nudged(v, units, random) for k, v in trial.feed.items()}
        for trial in trials
    ]
    for trial in trials:
        trial.nudged.append([])
    with (
        suppress(RunError),
        _nudged_weights(subject.model, units, random),
        closing(subject.like(subject.model)) as nudged,
    ):
        for trial, outcome in zip(trials, nudged.outcomes(feeds), strict=True):
            trial.nudged[attempt] = [] if isinstance(outcome, RunError) else outcome


def _nudged(array: Any, units: int, random: np.random.Generator) -> Any:
    """Whole numbers stay: masks and indices are exact, so no rounding would move them."""
    if not isinstance(array, np.ndarray) or dtypes.from_numpy(array.dtype) not in TOLERANCES:
        return array
    step = {2: 2.0**-10, 4: units * 2.0**-23, 8: units * 2.0**-52}[array.itemsize]
    step *= 8 if dtypes.from_numpy(array.dtype) == dtypes.BFLOAT16 else 1
    wide: Array = array.astype(np.float64)
    with np.errstate(all="ignore"):
        moved = np.asarray(wide * (1 + step * random.uniform(-1, 1, wide.shape))).astype(
            array.dtype
        )
        return np.where(np.isfinite(moved) & (wide != np.round(wide)), moved, array)


@contextmanager
def _nudged_weights(model: Model, units: int, random: np.random.Generator) -> Iterator[None]:
    constants = (value for graph in model.graph.graphs() for value in graph.constants)
    weights, total = dict[Value, Tensor](), 0
    for value in sorted(constants, key=lambda value: value.constant.nbytes):
        tensor = value.constant
        if tensor.dtype in TOLERANCES and tensor.nbytes > _PARAMETER_BYTES:
            if weights and total + tensor.nbytes > _NUDGED_BYTES:
                break
            weights[value], total = tensor, total + tensor.nbytes
    try:
        for value, tensor in weights.items():
            value.tensor = Tensor.of(_nudged(tensor.array(), units, random), tensor.dtype)
        yield
    finally:
        for value, tensor in weights.items():
            value.tensor = tensor
