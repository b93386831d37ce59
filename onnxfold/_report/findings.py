"""Dynamic regions and unsupported ops, as plain frozen data, and the phrases for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from .document import Document
from .wording import counted, quoted

PIN_EFFECTS = {"yes": "a pin removes it", "maybe": "a pin may remove it", "no": "no pin removes it"}


@dataclass(frozen=True)
class Region:
    """Nodes of the simplified model whose sizes are unknown for one reason.

    A node with several reasons counts towards the region that starts last.
    """

    cause: Literal["input", "data", "control-flow", "unknown-op", "unproven"]
    op: str | None  # of the first origin; None for inputs
    origins: tuple[str, ...]  # the inputs or nodes at which it starts
    reason: str
    cure: str  # what to do; empty if the model is dynamic by its nature
    pin_removes: Literal["yes", "maybe", "no"]
    nodes: int
    outputs: tuple[str, ...]  # those that are computed from it
    shape_nodes: tuple[str, ...]  # the Shape and Size nodes that it keeps alive
    spans: tuple[tuple[int, int], ...]  # its runs of nodes, as half-open ranges of positions


@dataclass(frozen=True)
class Blocker:
    """An unsupported op or input that a runtime rejects. One that is not `sure` is a warning."""

    rule: str
    op: str | None  # None for an input, or for the model as a whole
    node: str
    reason: str
    cure: str  # what to do
    sure: bool
    simplifying_cures: bool = False
    position: int | None = None  # among the nodes of the model that was checked
    reproducer: str | None = None  # the file name of a tiny model that shows it, after a trial


@dataclass(frozen=True)
class Cure:
    """A lowering: nodes of one op that were decomposed or written in another form, and why."""

    rule: str
    op: str
    nodes: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class TargetTrial:
    """What happened to the result in the real runtime."""

    verdict: Literal["agrees", "runs", "builds", "differs", "fails"]
    reason: str
    version: str  # of the runtime
    node: str | None = None  # the first that is at fault
    runs: int = 1  # the models that were tried there, whole or tiny
    learnt: tuple[str, ...] = ()  # what the runtime does not take, in the words of a target file
    inference_seconds: float | None = None  # in a built-in runtime

    @property
    def failed(self) -> bool:
        return self.verdict in ("differs", "fails")


@dataclass(frozen=True, kw_only=True)
class Findings(Document):
    """What is left dynamic, and what stands between the model and a runtime."""

    regions: tuple[Region, ...] = ()
    unknown_ops: tuple[str, ...] = ()
    pin_flags: tuple[str, ...] = ()  # --input-shape words, with example sizes that fit the model
    value_flags: tuple[str, ...] = ()  # --input-value words, for inputs that choose a branch
    target: str | None = None
    target_version: str | None = None  # that its table is for
    target_basis: str | None = None  # the version and the source of the target's rules
    blockers: tuple[Blocker, ...] = ()
    cut: tuple[str, ...] = ()  # values for --outputs that end the model before the sure blockers
    trtexec_flags: tuple[str, ...] = ()

    @property
    def blocked(self) -> bool:
        """Whether the target is sure to reject the model."""
        return any(blocker.sure for blocker in self.blockers)


def trial_in_words(target: str | None, trial: TargetTrial) -> str:
    runtime = f"{target} {trial.version}".strip()
    words = f"Tried in {runtime}, with {counted(trial.runs, 'run')}. {trial.reason}"
    if trial.inference_seconds is None:
        return words
    return f"{words} One inference took {trial.inference_seconds * 1000:,.1f} ms."


def forecast_in_words(found: Findings) -> str:
    source = f"for version {found.target_version}" if found.target_version else "from its file"
    return f"This is a forecast {source}: the model was not run in {found.target}."


def origin_of(region: Region) -> str:
    """Name where a region starts, as in "NonZero 'a' and 2 more"."""
    return f"{region.op or 'input'} {quoted(region.origins, 1 if region.op else 3)}"


def alike(blockers: Iterable[Blocker]) -> list[list[Blocker]]:
    """Group the blockers that differ only in their node. Sure ones that stay come first."""
    groups: dict[object, list[Blocker]] = {}
    for each in blockers:
        groups.setdefault((each.op, each.reason, each.cure, each.sure), []).append(each)
    return sorted(
        groups.values(), key=lambda group: (not group[0].sure, group[0].simplifying_cures)
    )


def nodes_of(group: Sequence[Blocker], most: int | None) -> str:
    return f"{group[0].op or ''} {quoted([each.node for each in group], most)}".lstrip()
