"""Naming what the user may have meant."""

import difflib
from collections.abc import Iterable


def suggest(name: str, real: Iterable[str], most: int = 12) -> str:
    """List the real names, the likeliest first, for a message about a wrong one."""
    names = list(real)
    close = difflib.get_close_matches(name, names[:5000], n=3, cutoff=0.5)
    shown = list(dict.fromkeys([*close, *names]))[:most]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{each}'" for each in shown) + more if names else "none"
