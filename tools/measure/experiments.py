"""Which cases to run for an op, and which of their traits to blame for the failures."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from .cases import Case

_TYPES = ("int32", "int64", "bool", "float16")
_TYPE_NAMES = ("int", "uint", "float", "bool")
_MAX_ALIKE = 2  # cases with the same traits
_HOPELESS = 4  # failures of the plainest cases, with no pass
_MAX_POSITION = 6
# These are mostly given constants, and a runtime may take them only so.
_GENERATORS = ("Constant", "ConstantOfShape", "Range", "MelWeightMatrix")
_GENERATORS += ("BlackmanWindow", "HammingWindow", "HannWindow")


def experiment(
    cases: Sequence[Case], passes: Callable[[Case], bool]
) -> tuple[list[Case], list[Case]]:
    """Run an op's cases, and variants of one that passes. Return the passed and the failed."""
    passed: list[Case] = []
    failed: list[Case] = []

    def attempt(case: Case | None) -> None:
        if case is not None:
            (passed if passes(case) else failed).append(case)

    chosen = _distinct(cases)
    for case in chosen:
        if passed or len(failed) < _HOPELESS or case.name.startswith("exported"):
            attempt(case)
    first = chosen[0]
    if not passed and first.op in _GENERATORS:
        attempt(first.computing())
    for case in failed[:_HOPELESS] if passed else failed[:1]:
        # It may be a constant that fails, and not the type or the attribute beside it.
        if len(case.positions) > 1 and _suspects(case, passed):
            attempt(case.computing(*case.positions))
    if not passed:
        return passed, failed
    plain = list(passed)
    for position in range(1, _MAX_POSITION):
        base = next((case for case in plain if position in case.positions), None)
        if base and position not in base.computed:
            attempt(base.computing(*base.computed, position))
    for dtype in _TYPES if plain[0].computed and plain[0].positions else ():
        attempt(plain[0].retyped(dtype))
    return passed, failed


def _distinct(cases: Iterable[Case]) -> list[Case]:
    """Drop repeats, and put the plainest first: in float32, of a usual rank, with few traits."""
    seen: Counter[frozenset[str]] = Counter()
    chosen = []
    for case in cases:
        seen[case.traits] += 1
        if seen[case.traits] <= _MAX_ALIKE:
            chosen.append(case)

    def oddness(case: Case) -> tuple[bool, bool, int]:
        is_usual = not case.traits.isdisjoint(("rank=2", "rank=3", "rank=4"))
        return "float32@0" not in case.traits, not is_usual, len(case.traits)

    return sorted(chosen, key=oddness)


def blame(passed: Sequence[Case], failed: Sequence[Case]) -> tuple[list[str], list[Case]]:
    """Return the fewest traits that explain the failures, and the failures that are left.

    A trait that some passing cases have too, but no more of them than fail, gets a "?".
    """
    blamed: list[str] = []
    for find_suspects, mark in ((_suspects, ""), (partial(_doubts, failed=failed), "?")):
        while counts := Counter(t for case in failed for t in find_suspects(case, passed)):
            lists = (find_suspects(case, passed) for case in failed)
            alone = {each[0] for each in lists if len(each) == 1}
            trait = min(counts, key=lambda t: (t not in alone, -counts[t], *_precedence(t)))
            blamed.append(trait + mark)
            failed = [case for case in failed if trait not in case.traits]
    return sorted(blamed), list(failed)


def _suspects(case: Case, passed: Sequence[Case]) -> list[str]:
    return [*filter(_may_be_blamed, case.traits.difference(*(each.traits for each in passed)))]


def _doubts(case: Case, passed: Sequence[Case], failed: Sequence[Case]) -> list[str]:
    def share(cases: Sequence[Case], trait: str) -> int:
        return sum(trait in each.traits for each in cases)

    return [
        trait
        for trait in filter(_may_be_blamed, case.traits)
        if not trait.startswith(("float32@", "computed@"))
        and share(passed, trait) <= share(failed, trait)
        and 2 * share(passed, trait) < len(passed)
    ]


def _may_be_blamed(trait: str) -> bool:
    """Cases differ in rank, and in which inputs are constant, without meaning anything by it."""
    if trait.startswith("rank="):
        return int(trait.removeprefix("rank=")) > 4
    return not trait.startswith("constant@")


def _precedence(trait: str) -> tuple[bool, str, str]:
    """The type of the first input comes before all else."""
    kind, _, position = trait.partition("@")
    return not (kind.startswith(_TYPE_NAMES) and position == "0"), position, kind
