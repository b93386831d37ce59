"""Reading the TOML files that users write: the hook's settings, and target files."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .errors import OptionError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise OptionError(f"{path}: This is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise OptionError(
            f"{path}: This is not valid TOML: {error}. Correct that, and save it as UTF-8."
        ) from None


def as_table(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise OptionError(f"'{key}' is {value!r}. Make it a table.")
    return value


def unknown(kind: str, name: str, known: Collection[str], otherwise: str = "") -> OptionError:
    """Make the error for a misspelt key or name. `otherwise` is the fix if none is close to it."""
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    fix = otherwise or f"The {kind}s are: {', '.join(known)}."
    return OptionError(
        f"The {kind} '{name}' is unknown. "
        + (f"Did you mean '{by_lower_case[close[0]]}'?" if close else fix)
    )
