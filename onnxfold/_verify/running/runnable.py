"""Models as things to run. Each runs in a process of its own, and a heavy one in slices."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from ..._base.limits import MIB
from ..._base.options import Feed
from ..._graph import Model, Tensor, Value, is_random
from ..._runtime import EvaluatorSession, IsolatedSession, RunError, Session, newest_opset
from ..._storage import to_bytes
from .copies import ending_at
from .heavy_models import is_heavy, read_weights, slices_of, weight_bytes
from .widening import widened

Outputs = list[Any]
Outcome = Outputs | RunError
Run = Callable[[Feed], Outputs]

_SECONDS, _LOOP_SECONDS = 120.0, 10.0  # for one run; a Loop may never end on made-up inputs
_BYTES_PER_SECOND = 4 * MIB  # heavier models get longer
_FEEDS_PER_PASS = 4  # through the slices


class Adapter(Protocol):
    """Has a file take the inputs and give the outputs of the model that the user made of it."""

    sentence: str  # for the verdict

    def __call__(self, run: Run) -> Run: ...


@dataclass(eq=False)
class Subject:
    """A sealed model with its facts, or with `file` the very bytes that it was read from."""

    model: Model
    libraries: Sequence[Path] = ()
    file: Path | bytes | None = None
    adapt: Adapter | None = None
    in_float32: bool = False  # in place of bfloat16, for the inputs and outputs too
    in_evaluator: bool = False  # onnx's, in place of onnxruntime
    _session: IsolatedSession | None = field(default=None, init=False)

    def like(self, model: Model, file: Path | bytes | None = None) -> "Subject":
        """Another model, run in the same way if its opset allows."""
        is_too_new = model.opset > self.model.opset and model.opset > newest_opset()
        in_evaluator = self.in_evaluator or is_too_new
        return replace(self, model=model, file=file, adapt=None, in_evaluator=in_evaluator)

    @cached_property
    def is_random(self) -> bool:
        return any(map(is_random, self.model.graph.walk()))

    @cached_property
    def has_loops(self) -> bool:
        return any(node.op == "Loop" for node in self.model.graph.walk())

    @property
    def runs_file(self) -> bool:
        """A file cannot be seeded, sliced or widened."""
        is_changed = self.is_random or self.in_float32 or self.in_evaluator
        if self.file is None or is_changed:
            return False
        return not self._is_heavy or self.adapt is not None

    @property
    def is_loaded_as_written(self) -> bool:
        """Whether a run shows that onnxruntime loads the model as its user will."""
        return self._is_whole and not (self.in_float32 or self.in_evaluator)

    def run(self, feeds: Iterable[Feed]) -> list[Outputs]:
        """The outputs for each feed. Raises RunError if one does not run."""
        results = []
        with closing(self):
            for outcome in self.outcomes(feeds):
                if isinstance(outcome, RunError):
                    raise outcome
                results.append(outcome)
        return results

    def outcomes(self, feeds: Iterable[Feed]) -> Iterator[Outcome]:
        """Raises RunError only if the model does not load. It stays loaded until `close`."""
        if self._is_whole:
            return self._whole(feeds, {})
        pending = iter(feeds)
        passes = iter(lambda: list(islice(pending, _FEEDS_PER_PASS)), [])
        return (outcome for some in passes for outcome in self._in_slices(some))

    def preload(self) -> None:
        """Start loading in the background, unless it runs in slices."""
        if self._is_whole:
            self._session = self._start({})

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    @cached_property
    def _weight_bytes(self) -> int:
        return weight_bytes(self.model)

    @cached_property
    def _is_heavy(self) -> bool:
        return is_heavy(self.model)

    @property
    def _is_whole(self) -> bool:
        return self.runs_file or not self._is_heavy

    @cached_property
    def _runnable(self) -> Model:
        return widened(self.model) if self.in_float32 else self.model

    @cached_property
    def _source(self) -> Path | bytes:
        if self.file and self.runs_file:
            return self.file
        with _equal_seeds(self._runnable):
            return to_bytes(self._runnable)

    def _start(self, weights: dict[str, Tensor]) -> IsolatedSession:
        return IsolatedSession(
            self._source,
            libraries=self.libraries,
            weights=partial(read_weights, weights),
            engine=EvaluatorSession if self.in_evaluator else Session,
        )

    def _whole(self, feeds: Iterable[Feed], weights: dict[str, Tensor]) -> Iterator[Outcome]:
        size = self._weight_bytes + sum(tensor.nbytes for tensor in weights.values())
        seconds = round((_LOOP_SECONDS if self.has_loops else _SECONDS) + size / _BYTES_PER_SECOND)
        for feed in feeds:
            self._session = self._session or self._start(weights)
            self._session.wait()
            run = partial(self._session.run, seconds=seconds)
            try:
                outcome: Outcome = (self.adapt(run) if self.adapt and self.runs_file else run)(feed)
            except RunError as error:
                outcome = error
            if self.is_random:  # random ops would go on from their last draw
                self.close()
            yield outcome

    def _in_slices(self, feeds: list[Feed]) -> list[Outcome]:
        model, failures = self._runnable, dict[int, RunError]()
        known = {
            index: {value: feed[value.name] for value in model.inputs}
            for index, feed in enumerate(feeds)
        }
        for part in slices_of(model):
            names = [value.name for value in part.model.inputs]
            fed = [dict(zip(names, map(k.get, part.inputs), strict=False)) for k in known.values()]
            with closing(replace(self.like(part.model), in_float32=False)) as subject:
                outcomes = subject._whole(fed, part.weights)
                for index, outcome in zip(list(known), outcomes, strict=True):
                    if isinstance(outcome, RunError):
                        failures[index] = outcome
                        del known[index]
                        continue
                    known[index].update(zip(part.outputs, outcome, strict=True))
                    for value in part.spent:
                        del known[index][value]
        return [
            failures.get(index) or [known[index][value] for value in model.graph.outputs]
            for index in range(len(feeds))
        ]


def inner_values(subject: Subject, values: Sequence[Value], feeds: Iterable[Feed]) -> list[Outputs]:
    """For each feed, the elements of these values of the main graph. Raises RunError."""
    ends = {f"inner:{index}": value for index, value in enumerate(values)}
    return subject.like(ending_at(subject.model, ends)).run(feeds)


@contextmanager
def _equal_seeds(model: Model) -> Iterator[None]:
    """For a moment, seed each random node by its place in the original."""
    unseeded = [n for n in model.graph.walk() if is_random(n) and "seed" not in n.attributes]
    for node in unseeded:
        node.attributes["seed"] = node.serial if node.op == "Dropout" else float(node.serial)
    try:
        yield
    finally:
        for node in unseeded:
            del node.attributes["seed"]
