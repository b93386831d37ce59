"""Parting items into two sides so that the fewest groups lie on both: a minimum cut."""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable

_Network = dict[Hashable, dict[Hashable, float]]  # the capacity left on each edge
_UNLIMITED = float("inf")


def smallest_side(
    groups: Iterable[Collection[Hashable]], source: Hashable, sink: Hashable
) -> set[Hashable]:
    """Return the items that must go with `source`. Those that are free go with `sink`."""
    network: _Network = defaultdict(dict)
    entries = []
    for group in groups:
        # One unit may flow through a group, from any member to any other.
        entry, way_out = object(), object()
        network[entry][way_out] = 1
        for item in group:
            if item is source:
                entries.append(entry)
            else:
                network[item][entry] = network[way_out][item] = _UNLIMITED
    side: set[Hashable] = set()
    for entry in entries:
        while entry not in side:
            _push(network, entry, sink, side)
    return side


def _push(network: _Network, start: Hashable, sink: Hashable, side: set[Hashable]) -> None:
    """Send one unit to the sink. If none gets there, all that it reached joins `side`."""
    came_from, pending = {start: start}, deque([start])
    while pending and sink not in came_from:
        here = pending.popleft()
        for there, capacity in network[here].items():
            if capacity and there not in came_from and there not in side:
                came_from[there] = here
                pending.append(there)
    if sink not in came_from:
        side.update(came_from)
        return
    there = sink
    while there is not start:
        here = came_from[there]
        network[here][there] -= 1
        network[there][here] = network[there].get(here, 0) + 1
        there = here
