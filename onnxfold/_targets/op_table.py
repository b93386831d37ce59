"""The ops that a runtime takes, as its `ops.toml` lists them.

`[measured]` is written by `python -m tools.measure`. A table without it names another as its
`base`. `[corrections]` is written by hand, where real models showed more than onnx's node cases:

`add`, `remove`     ops that the runtime has, or lacks
`allow`, `refuse`   for an op, or a glob of ops, the traits that work, or fail (see traits.py)
`doubt`             ops that it may lack, with the reason
`unmeasured`        of the ops that have no case, the only ones that it may have

Each `[[deny]]` is a limit that the forms of a target file can say (see forms.py), and for which a
lowering exists. Its other keys are those of a `Limit`.
"""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._base.wildcards import matching
from .._graph import Node
from .._rewrite.profile import Violation
from . import folder_of
from .fixes import CUT, EXPORT_WITHOUT, MAKE_CONSTANT, PIN, TRY_IT
from .traits import in_words, traits_of

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


@dataclass(frozen=True, kw_only=True)
class OpTable:
    """An op that is not listed is unsupported, and so is one with a trait listed beside it.

    A trait that ends in "?" failed in only some cases, and gives a warning.
    """

    name: str = ""  # of the runtime, as its makers spell it
    version: str
    basis: str = ""  # how the table was found; "{version}" stands for the version
    extension: str = ""  # how a user adds an op
    refused: Mapping[str, frozenset[str]]  # the ops that it has, with their refused traits
    unmeasured: Collection[str]  # the ops that it may have, since onnx has no plain case for them
    doubtful: Mapping[str, str] = field(default_factory=dict)  # the ops that it may lack, and why
    opsets: tuple[int, int] | None = None  # the first and the last that it is known to take
    partial_domains: Collection[str] = ()  # it has some ops of these, which are not listed
    whole_domains: Collection[str] = ()  # it has every op of these
    ignores_domains: bool = False
    deny: Sequence[Mapping[str, Any]] = ()
    has_every_op: bool = False  # for a target file, which lists the ops itself or denies some

    def corrected(self, corrections: Mapping[str, Any]) -> "OpTable":
        """Apply the `[corrections]` of a file."""
        ops = dict.fromkeys(corrections.get("add", ()), frozenset[str]()) | {**self.refused}
        for pattern, traits in corrections.get("allow", {}).items():
            ops |= {op: ops[op].difference(traits) for op in matching(pattern, ops)}
        for pattern, traits in corrections.get("refuse", {}).items():
            ops |= {op: ops[op].union(traits) for op in matching(pattern, ops)}
        doubts = {op: each["reason"] for each in corrections.get("doubt", ()) for op in each["ops"]}
        return replace(
            self,
            refused={op: ops[op] for op in ops if op not in corrections.get("remove", ())},
            unmeasured=corrections.get("unmeasured", self.unmeasured),
            doubtful={**self.doubtful, **doubts},
        )

    def violations(self, node: Node) -> Iterator[Violation]:
        op = node.op_type if self.ignores_domains or node.domain in _STANDARD_DOMAINS else node.op
        if op in self.doubtful:
            yield Violation("doubtful-op", self.doubtful[op], TRY_IT, sure=False)
        elif not (self.has_every_op or op in self.refused or node.domain in self.whole_domains):
            sure = node.domain not in self.partial_domains and op not in self.unmeasured
            verb = "has no" if sure else "may lack the"
            reason = f"{self.name} {verb} op {node.op.removeprefix('::')}."
            yield Violation("missing-op", reason, f"{self.extension}, or {CUT}.", sure)
        if self.refused.get(op):
            yield from self._refused_traits(node, op)

    def _refused_traits(self, node: Node, op: str) -> Iterator[Violation]:
        refused = self.refused[op]
        for trait in traits_of(node):
            if trait in refused:
                reason = f"{self.name} refuses or miscomputes {op} {in_words(trait)}."
                if trait.startswith("computed@"):
                    yield Violation("computed-operand", reason, MAKE_CONSTANT)
                else:
                    yield Violation("unsupported-form", reason, EXPORT_WITHOUT)
            elif f"{trait}?" in refused:
                reason = f"{self.name} fails on some forms of {op} {in_words(trait)}."
                yield Violation("doubtful-form", reason, TRY_IT, sure=False)
            elif trait.replace("sized@", "computed@") in refused:
                reason = f"{self.name} may refuse {op} {in_words(trait)}."
                yield Violation("computed-operand", reason, PIN, sure=False)


def table_path(name: str) -> Path:
    return Path(__file__).parent / folder_of(name) / "ops.toml"


def table_named(name: str) -> OpTable:
    """Read a built-in target's table, with its corrections."""
    data = tomllib.loads(table_path(name).read_text("utf-8"))
    if "base" in data:
        table = table_named(data.pop("base"))
    else:
        measured = data.pop("measured")
        ops = {op: frozenset(traits) for op, traits in measured.pop("ops").items()}
        table = OpTable(refused=ops, **measured)
    table = table.corrected(data.pop("corrections", {}))
    return replace(table, **{key.replace("-", "_"): value for key, value in data.items()})
