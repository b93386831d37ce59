"""Models as things to run. Only one is in memory at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from .._base.limits import MIB
from .._base.options import Feed
from .._dims import Source, source_of
from .._graph import Model, Node, is_random
from .._runtime import CRASH_ON_EMPTY, Session
from .._storage import Layout, to_bytes
from .isolation import IsolatedSession

Run = Callable[[Feed], list[Any]]

_THROUGH_MEMORY = 32 * MIB
_LOOP_SECONDS = 10.0
_BYTES_PER_SECOND = 4 * MIB  # heavier models get longer


class Subject:
    """A sealed model, or with `file` the very bytes that it was read from."""

    def __init__(
        self,
        model: Model,
        libraries: Sequence[Path],
        file: Path | bytes | None = None,
        isolated: bool = False,
    ) -> None:
        self.model, self.libraries, self.file = model, libraries, file
        nodes = list(model.graph.walk())
        self.isolated = isolated or any(map(_may_crash, nodes))
        self.is_random = any(map(is_random, nodes))
        self.has_loops = any(node.op == "Loop" for node in nodes)

    @contextmanager
    def opened(self) -> Iterator[Run]:
        """Raises RunError if onnxruntime cannot load the model."""
        with ExitStack() as cleanup:
            source, seconds = self.file or self._written(cleanup), self._patience()

            def start() -> Session | IsolatedSession:
                kind = IsolatedSession if self.isolated else Session
                return cleanup.enter_context(closing(kind(source, libraries=self.libraries)))

            session, used = start(), False

            def run(feed: Feed) -> list[Any]:
                nonlocal session, used
                if used and self.is_random:  # random ops would go on from their last draw
                    session.close()
                    session = start()
                used = True
                return session.run(feed, seconds)

            yield run

    def _weight_bytes(self) -> int:
        constants = (value for graph in self.model.graph.graphs() for value in graph.constants)
        return sum(value.constant.nbytes for value in constants)

    def _patience(self) -> float | None:
        """Only a Loop can go on for ever."""
        if self.has_loops:
            return round(_LOOP_SECONDS + self._weight_bytes() / _BYTES_PER_SECOND)
        return None

    def _written(self, cleanup: ExitStack) -> Path | bytes:
        with _equal_seeds(self.model):
            if self._weight_bytes() <= _THROUGH_MEMORY:
                return to_bytes(self.model)
            folder = tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True)
            path = Path(cleanup.enter_context(folder)) / "model.onnx"
            Layout(self.model, external_data=True).save(path)
            return path


def _may_crash(node: Node) -> bool:
    shapes = (value.fact.shape for value in node.inputs)
    return node.op in CRASH_ON_EMPTY and any(
        shape is None or 0 in shape or source_of(shape) > Source.INPUT_SIZES for shape in shapes
    )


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
