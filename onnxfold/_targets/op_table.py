"""The ops that a runtime takes. `python -m tools.measure` writes those in measured/."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class OpTable:
    """An op that is not listed is illegal, and so is one with a trait that is listed beside it."""

    version: str
    refused: Mapping[str, frozenset[str]]

    @classmethod
    def parse(cls, text: str) -> "OpTable":
        """A line is "version 1.2", or an op and its refused traits: "Pad mode=wrap computed@1"."""
        rows = (line.partition("#")[0].split() for line in text.splitlines())
        refused = {row[0]: frozenset(row[1:]) for row in rows if row}
        return cls("".join(refused.pop("version", ())), refused)

    def amended(self, text: str) -> "OpTable":
        """With these lines in place of the measured ones, where real models showed more."""
        return OpTable(self.version, {**self.refused, **self.parse(text).refused})

    def plus(self, ops: str, domain: str = "") -> "OpTable":
        """With more ops, such as those that onnx has no cases for."""
        prefix = f"{domain}::" if domain else ""
        return self.amended("\n".join(prefix + op for op in ops.split()))

    def minus(self, ops: str) -> "OpTable":
        gone = ops.split()
        return OpTable(self.version, {k: v for k, v in self.refused.items() if k not in gone})


def measured(name: str) -> OpTable:
    return OpTable.parse((files(__package__) / "measured" / f"{name}.txt").read_text("utf-8"))
