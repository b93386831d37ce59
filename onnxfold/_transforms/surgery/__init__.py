"""The edits that the user asks for.

An edit changes what the model takes or gives, so the gate has nothing to compare it with.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ..._graph import Model
from ..._rewrite.journal import Journal
from ..._rewrite.mistakes import check_graph


@contextmanager
def edit(name: str, model: Model, journal: Journal) -> Iterator[None]:
    """Record an edit in the journal. In the tests, the graph is checked after it."""
    journal.admit(name, model.graph.exit, required=True)
    yield
    check_graph(model, f"'{name}'")
