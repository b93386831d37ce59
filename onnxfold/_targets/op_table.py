"""The ops that a runtime takes. `python -m tools.measure` writes those in measured/."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files

# Later forms of an old op are left out: they fail for their opset, and a trait would be blamed.
MEASURED_OPSETS = range(7, 26)


@dataclass(frozen=True)
class OpTable:
    """An op that is not listed is illegal, and so is one with a trait that is listed beside it.

    A trait that ends in "?" failed in only some cases, and is no sure blocker.
    """

    version: str
    refused: Mapping[str, frozenset[str]]
    unmeasured: frozenset[str] = frozenset()  # ops that onnx has no plain case for

    @classmethod
    def parse(cls, text: str) -> "OpTable":
        """A line is "version 1.2", or an op and its refused traits: "Pad mode=wrap computed@1"."""
        rows = (line.partition("#")[0].split() for line in text.splitlines())
        refused = {row[0]: frozenset(row[1:]) for row in rows if row}
        version, unmeasured = (refused.pop(key, frozenset()) for key in ("version", "unmeasured"))
        return cls("".join(version), refused, unmeasured)

    def amended(self, text: str) -> "OpTable":
        """With these lines in place of the measured ones, where real models showed more."""
        return replace(self, refused={**self.refused, **self.parse(text).refused})

    def allowing(self, text: str) -> "OpTable":
        """Less the traits in these lines: a limit tells them better, or models cleared them."""
        cleared = self.parse(text).refused
        left = {op: traits - cleared.get(op, set()) for op, traits in self.refused.items()}
        return replace(self, refused=left)

    def plus(self, ops: str, domain: str = "") -> "OpTable":
        """With more ops, such as those that onnx has no cases for."""
        prefix = f"{domain}::" if domain else ""
        return self.amended("\n".join(prefix + op for op in ops.split()))

    def doubting(self, ops: Iterable[str] = ()) -> "OpTable":
        """Of the ops that have no case, the runtime was seen to lack all but these."""
        return replace(self, unmeasured=self.unmeasured.intersection(ops))

    def minus(self, ops: str) -> "OpTable":
        gone = ops.split()
        refused = {op: traits for op, traits in self.refused.items() if op not in gone}
        return OpTable(self.version, refused, self.unmeasured.difference(gone))


def measured(name: str) -> OpTable:
    return OpTable.parse(
        (files(__package__) / name.replace("-", "_") / "ops.toml").read_text("utf-8")
    )
