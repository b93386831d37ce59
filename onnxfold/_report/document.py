"""Results as JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from .. import __version__

SCHEMA_VERSION = 1  # keys may be added under it, but never removed or given another meaning


class Document:
    def to_dict(self) -> dict[str, Any]:
        """Return plain data that is valid as strict JSON. docs/reports.md describes it."""
        head = {"schema_version": SCHEMA_VERSION, "kind": type(self).__name__.lower()}
        return {**head, "onnxfold": __version__, **_plain(self)}


def to_json(document: Document) -> str:
    import json

    return json.dumps(document.to_dict(), indent=2, allow_nan=False)


def _plain(item: Any) -> Any:
    if is_dataclass(item):
        return {field.name: _plain(getattr(item, field.name)) for field in fields(item)}
    if isinstance(item, Mapping):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, tuple):
        return [_plain(each) for each in item]
    if isinstance(item, float):
        return float(item) if math.isfinite(item) else None
    return item
