"""The blockers of a result that was tried: the runtime overrules the table, both ways."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .._graph import Node
from .._report.results import Blocker
from .._targets.described import DENIED
from .._targets.fixes import EXPORT_WITHOUT
from .._targets.forms import shape_traits
from .._targets.target import Target
from .evidence import Evidence, Fault
from .parts import Part
from .trials import Verdict
from .versions import Versions

TRIAL = "trial"  # the rule of a blocker that a trial found
_RAN = "None is needed for the inputs that were tried. Check it on yours, with --test-data."
_UNLOCATED = "Pin the inputs with --input-shape, or cut the model with --outputs, and try again."


def overruled(forecast: Sequence[Blocker], verdict: Verdict, target: Target) -> list[Blocker]:
    """Make warnings of the blockers that a working result disproves. Other inputs may not work.

    Where no outputs were compared, only a refusal is disproved, and not wrong numbers.
    """

    def is_disproved(each: Blocker) -> bool:
        if verdict.kind == "agrees" or each.rule == "missing-op":
            return True
        return target.misreadings is not None and each.rule not in target.misreadings

    return [
        replace(each, sure=False, cure=_RAN) if each.sure and is_disproved(each) else each
        for each in forecast
    ]


class Reproducers(dict[str, Part]):
    """The tiny models that show the blockers, by the names of their files."""

    def name_of(self, part: Part, subject: str) -> str:
        known = (name for name, each in self.items() if each is part)
        name = next(known, f"{len(self) + 1}-{re.sub(r'[^A-Za-z0-9]', '_', subject)[:40]}.onnx")
        self[name] = part
        return name


def version_blocker(versions: Versions, name: str, reproducers: Reproducers) -> Blocker:
    model = versions.part.model
    subject = f"opset {model.opset}" if versions.opset else f"IR version {model.header.ir_version}"
    flag = f"--opset {versions.opset}" if versions.opset else f"--ir-version {versions.ir_version}"
    reason = f"Even one Relu fails in {name} with {subject}. {versions.reason}"
    shown = reproducers.name_of(versions.part, subject)
    return Blocker(TRIAL, None, subject, reason, f"Simplify with {flag}.", True, reproducer=shown)


def node_blockers(
    forecast: Sequence[Blocker],
    nodes: Sequence[Node],
    evidence: Evidence,
    reproducers: Reproducers,
) -> list[Blocker]:
    """Put the nodes that failed first, and doubt what the table says of those that did not."""
    fixes = {each.position: each.cure for each in forecast if each.sure}
    found = {}
    for position, node in enumerate(nodes):
        if fault := evidence.fault_of(node):
            found[position] = Blocker(
                TRIAL,
                node.op_type,
                node.label,
                _in_words(fault),
                fixes.get(position, EXPORT_WITHOUT),
                sure=shape_traits(node) == fault.shapes,  # or else only its like was run
                position=position,
                reproducer=reproducers.name_of(fault.part, node.op_type),
            )

    def is_doubtful(each: Blocker) -> bool:
        has_worked = each.position is not None and evidence.has_worked(nodes[each.position])
        return has_worked or each.rule == DENIED

    rest = (each for each in forecast if each.position not in found)
    return [*found.values(), *(replace(b, sure=False) if is_doubtful(b) else b for b in rest)]


def unlocated_blocker(verdict: Verdict) -> Blocker:
    reason = f"No node could be singled out. {verdict.reason}"
    return Blocker(TRIAL, None, "the model", reason, _UNLOCATED, sure=True)


def _in_words(fault: Fault) -> str:
    others = ", ".join(dict.fromkeys(form.op for form in fault.forms[:-1]))
    return f"It was tried {f'behind {others}' if others else 'on its own'}. {fault.verdict.reason}"
