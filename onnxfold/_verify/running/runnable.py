"""Running a model in onnxruntime, in a process of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from ..._base.limits import MIB
from ..._base.options import Feed
from ..._graph import Model, Tensor, Value, dtypes, is_random
from ..._runtime import EvaluatorSession, IsolatedSession, RunError, Session, newest_opset
from ..._storage import to_bytes
from .copies import cut, in_float32, signed_weights, with_unsigned_weights, without_custom_nodes
from .heavy_models import is_heavy, read_weights, slices_of, weight_bytes, with_weights_as_inputs

Outputs = list[Any]
Outcome = Outputs | RunError
Run = Callable[[Feed], Outputs]

_SECONDS, _LOOP_SECONDS = 120.0, 10.0  # for one run; a Loop may never end on generated inputs
_BYTES_PER_SECOND = 4 * MIB  # heavier models get longer
_FEEDS_PER_PASS = 4  # through the slices


class Adapter(Protocol):
    """Makes the user's file take the inputs, and give the outputs, of the model after its edits."""

    sentence: str  # says so in the verdict

    def __call__(self, run: Run) -> Run: ...


@dataclass(eq=False)
class Runnable:
    """A sealed model with its facts, and the way to run it. A heavy one runs in slices."""

    model: Model
    libraries: Sequence[Path] = ()
    file: Path | bytes | None = None  # what the model was read from, which is run if it can be
    adapter: Adapter | None = None  # for the file
    in_float32: bool = False  # in place of bfloat16, for the inputs and outputs too
    in_evaluator: bool = False  # onnx's, in place of onnxruntime
    feeds_per_pass: int = _FEEDS_PER_PASS
    _session: IsolatedSession | None = field(default=None, init=False)

    def with_model(self, model: Model, file: Path | bytes | None = None) -> "Runnable":
        """Return another model that is run in the same way, if its opset allows."""
        is_too_new = model.opset > self.model.opset and model.opset > newest_opset()
        in_evaluator = self.in_evaluator or is_too_new
        return replace(self, model=model, file=file, adapter=None, in_evaluator=in_evaluator)

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self.model.graph.declared_outputs]

    @cached_property
    def is_random(self) -> bool:
        return any(map(is_random, self.model.graph.walk()))

    @cached_property
    def has_loops(self) -> bool:
        return any(node.op == "Loop" for node in self.model.graph.walk())

    @property
    def runs_file(self) -> bool:
        """Whether the file itself is run. It cannot be seeded, sliced or given other types."""
        if self.file is None or self.is_random or self.in_float32 or self.in_evaluator:
            return False
        return not (self._is_heavy or signed_weights(self.model)) or self.adapter is not None

    @property
    def is_loaded_as_written(self) -> bool:
        """Whether a run shows that onnxruntime loads the model as its user will."""
        return self._is_whole and not (self.in_float32 or self.in_evaluator)

    def run(self, feeds: Iterable[Feed]) -> list[Outputs]:
        """Return the outputs for each feed. Raises RunError if one does not run."""
        results = []
        with closing(self):
            for outcome in self.outcomes(feeds):
                if isinstance(outcome, RunError):
                    raise outcome
                results.append(outcome)
        return results

    def inner_values(self, values: Sequence[Value], feeds: Iterable[Feed]) -> list[Outputs]:
        """Does as `run`, with these values of the main graph in place of the outputs."""
        outputs = {f"inner:{index}": value for index, value in enumerate(values)}
        return self.with_model(cut(self.model, outputs)).run(feeds)

    def outcomes(self, feeds: Iterable[Feed]) -> Iterator[Outcome]:
        """Yield the outputs or the error for each feed. The model stays loaded until `close`.

        Raises RunError only if the model does not load.
        """
        if self._is_whole:
            return self._whole(feeds, {})
        pending = iter(feeds)
        passes = iter(lambda: list(islice(pending, self.feeds_per_pass)), [])
        return (outcome for some in passes for outcome in self._in_slices(some))

    def preload(self) -> None:
        """Start loading in the background, unless the model runs in slices."""
        if self._is_whole:
            self._session = self._start({})

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    @cached_property
    def _is_heavy(self) -> bool:
        return is_heavy(self.model)

    @property
    def _is_whole(self) -> bool:
        return self.runs_file or not self._is_heavy

    @cached_property
    def _as_run(self) -> Model:
        model = with_unsigned_weights(without_custom_nodes(self.model))
        return in_float32(model, dtypes.BFLOAT16) if self.in_float32 else model

    @cached_property
    def _source(self) -> Path | bytes:
        return self.file if self.file and self.runs_file else _with_seeds(self._as_run)

    def _start(self, weights: Mapping[str, Tensor]) -> IsolatedSession:
        return IsolatedSession(
            self._source,
            libraries=self.libraries,
            weights=partial(read_weights, weights),
            engine=EvaluatorSession if self.in_evaluator else Session,
        )

    def _whole(self, feeds: Iterable[Feed], weights: Mapping[str, Tensor]) -> Iterator[Outcome]:
        size = weight_bytes(self.model) + sum(tensor.nbytes for tensor in weights.values())
        seconds = round((_LOOP_SECONDS if self.has_loops else _SECONDS) + size / _BYTES_PER_SECOND)
        for feed in feeds:
            self._session = self._session or self._start(weights)
            self._session.wait()
            run: Run = partial(self._session.run, seconds=seconds)
            if self.adapter and self.runs_file:
                run = self.adapter(run)
            try:
                outcome: Outcome = run(feed)
            except RunError as error:
                outcome = error
            if self.is_random:  # random ops would go on from their last draw
                self.close()
            yield outcome

    def _in_slices(self, feeds: list[Feed]) -> list[Outcome]:
        model, failures = self._as_run, dict[int, RunError]()
        known = {
            index: {value: feed[value.name] for value in model.inputs}
            for index, feed in enumerate(feeds)
        }
        for part in slices_of(model):
            fed = [{name: its[v] for name, v in part.inputs.items()} for its in known.values()]
            with closing(replace(self.with_model(part.model), in_float32=False)) as runnable:
                outcomes = runnable._whole(fed, part.weights)
                for index, outcome in zip(list(known), outcomes, strict=True):
                    if isinstance(outcome, RunError):
                        failures[index] = outcome
                        del known[index]
                        continue
                    known[index].update(zip(part.outputs, outcome, strict=True))
                    for value in part.last_reads:
                        del known[index][value]
        return [
            failures.get(index) or [known[index][value] for value in model.graph.outputs]
            for index in range(len(feeds))
        ]


def load_error(model: Model | Path | bytes, libraries: Sequence[Path]) -> RunError | None:
    """Return onnxruntime's reason for not loading a sealed model or a file whole, if any."""
    try:
        if isinstance(model, Model):
            model = without_custom_nodes(model)
            model = with_weights_as_inputs(model) if is_heavy(model) else to_bytes(model)
        with closing(IsolatedSession(model, libraries=libraries)) as session:
            session.wait()
    except RunError as error:
        return error
    return None


def _with_seeds(model: Model) -> bytes:
    """Encodes a model with each random node seeded by its place in the original."""
    unseeded = [n for n in model.graph.walk() if is_random(n) and "seed" not in n.attributes]
    for node in unseeded:
        node.attributes["seed"] = node.serial if node.op == "Dropout" else float(node.serial)
    try:
        return to_bytes(model)
    finally:
        for node in unseeded:
            del node.attributes["seed"]
