"""The forms of nodes that failed in a runtime and those that worked, and what to deny for them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from .._base.target_file import Form
from .._graph import Node
from .._targets.forms import form_of, matching, neighbour_traits, op_of, shape_traits
from .parts import Part
from .trials import Verdict

_ENOUGH_FAULTS = 2  # of an op that never worked, after which its other forms are not tried
# Nearly every runtime has these, and doing without them is costly. So other spellings come first.
_BASIC_OPS, _ENOUGH_BASIC_FAULTS = ("Concat", "Conv", "MatMul", "Reshape", "Transpose"), 5
# Of two traits that tell as much, the one that matches earlier is the likelier cause.
_LIKELIEST = (
    r"negative@|axis=-|axes=.*-",
    r"broadcast@",
    r"!?\w+$",
    r"(in|out)puts=",
    r"rank@",
    r"\w+=",
    r"(?!shape@)",
    r"",
)


@dataclass(frozen=True, eq=False)
class Fault:
    """A tiny model that fails. `forms` describe its nodes, and the last is the one to blame."""

    forms: tuple[Form, ...]
    shapes: frozenset[str]  # the traits of that node's sizes
    part: Part
    verdict: Verdict


class Evidence:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self._working: dict[str, set[frozenset[str]]] = defaultdict(set)  # traits, by op
        self._tried: set[Form] = set()
        self._stuck: set[str] = set()  # the ops for which a wide denial found no lowering

    def add_working(self, node: Node) -> None:
        form = form_of(node)
        self._tried.add(form)
        self._working[form.op].add(form.traits | shape_traits(node))

    def add_untestable(self, node: Node) -> None:
        self._tried.add(form_of(node))

    def add_fault(self, nodes: Sequence[Node], part: Part, verdict: Verdict) -> None:
        """Note that these nodes fail together. If there are several, none fails alone."""
        forms = []
        for node in nodes:
            op, traits = form_of(node)
            traits |= neighbour_traits(node, nodes)
            if any(traits <= each for each in self._working[op]):  # so its sizes matter
                traits |= shape_traits(node)
                self._working[op] -= {each for each in self._working[op] if traits <= each}
            forms.append(Form(op, traits))
        self._tried.add(form_of(nodes[-1]))
        self.faults.append(Fault(tuple(forms), frozenset(shape_traits(nodes[-1])), part, verdict))

    def is_worth_trying(self, node: Node) -> bool:
        form = form_of(node)
        if form in self._tried:
            return False
        return bool(self._working[form.op]) or form.op in self._stuck or self._may_exist(form.op)

    def _may_exist(self, op: str) -> bool:
        """Say whether too few forms have failed to suppose that the runtime lacks the op."""
        enough = _ENOUGH_BASIC_FAULTS if op in _BASIC_OPS else _ENOUGH_FAULTS
        return sum(fault.forms[-1].op == op for fault in self.faults) < enough

    def fault_of(self, node: Node) -> Fault | None:
        return next((each for each in self.faults if matching(each.forms[-1:], node)), None)

    def has_worked(self, node: Node) -> bool:
        form = form_of(node)
        return any(form.traits <= each for each in self._working[form.op])

    def note_left_over(
        self, nodes: Iterable[Node], denied: frozenset[Form], obstacles: Container[str]
    ) -> None:
        """Deny only the very forms that failed of the ops that are still there, though denied.

        Any other spelling of them then gets its chance. The `obstacles` get theirs first: the
        ops for which the lowerings of those nodes were rejected.
        """
        if left := {op_of(node) for node in nodes if matching(denied, node)}:
            in_the_way = {form.op for form in denied if form.op in obstacles} - left - self._stuck
            self._stuck |= in_the_way or left

    def denials(self, all_wide: bool = False) -> frozenset[Form]:
        unproven = {op for op in _BASIC_OPS if not self._working[op] and self._may_exist(op)}
        narrow = () if all_wide else self._stuck | unproven
        failing = [form for fault in self.faults for form in fault.forms]
        found = {form if form.op in narrow else self._widened(form, failing) for form in failing}
        return frozenset(
            form
            for form in found
            if not any(other.op == form.op and other.traits < form.traits for other in found)
        )

    def _widened(self, form: Form, failing: Sequence[Form]) -> Form:
        """Keep the neighbours, and as few other traits as tell the form from all that worked."""
        kept = {trait for trait in form.traits if trait.startswith(("after=", "before="))}
        working = [each for each in self._working[form.op] if kept <= each and form.traits - each]

        def merit(trait: str) -> tuple[int, int, int]:
            told = sum(trait not in each for each in working)
            shared = sum(other.op == form.op and trait in other.traits for other in failing)
            return told, shared, -next(i for i, p in enumerate(_LIKELIEST) if re.match(p, trait))

        while working:
            kept.add(trait := max(sorted(form.traits), key=merit))
            working = [each for each in working if trait in each]
        return Form(form.op, frozenset(kept))
