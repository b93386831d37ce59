"""Finding the form that a node takes in another opset, or the reason why it has none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from onnx import TypeProto, defs

from ..._graph import (
    EXIT,
    Fact,
    Node,
    Unknown,
    Value,
    attribute_defaults,
    can_relay,
    dtypes,
    formal_at,
    schema,
    type_string,
)
from ..._rewrite import mistakes
from ..._rewrite.profile import Violation
from . import meanings, parameters, resizing  # noqa: F401  (they register the changes)
from .form import Changes, Form, NoForm, down_from, up_to

_ONES_BY_DEFAULT = ("dilations", "steps")
_REQUIRED = defs.OpSchema.FormalParameterOption.Single


@dataclass(frozen=True)
class OtherOpset:
    """Is a table that refuses the nodes of a model of the opset `old` with no form in `new`."""

    old: int
    new: int

    def violations(self, node: Node) -> Iterable[Violation]:
        if reason := self.why_no_form(node):
            what = "An output" if node.op == EXIT else node.op_type
            return [Violation("opset", f"{what} has no form in opset {self.new}: {reason}.")]
        return ()

    def why_no_form(self, node: Node) -> str | None:
        try:
            self.form_of(node)
        except NoForm as refusal:
            return str(refusal)
        return None

    def form_of(self, node: Node) -> Form | None:
        """Return the node's form, or None if its op is the same in both opsets, or raise NoForm."""
        if node.op == EXIT:
            self._check_outputs(node)
            return None
        if node.domain not in ("", "ai.onnx"):
            return None
        is_listed = any((node.op, version) in changes.at for changes, version in self._crossings())
        if not (is_listed or has_changed(node.op_type, self.old, self.new)):
            return None
        if not node.is_standard:
            raise NoForm(f"it does not fit its definition in opset {self.old}")
        form = Form(node)
        try:
            for changes, version in self._crossings():
                for change in changes.at.get((form.op, version), ()):
                    change(form)
        except Unknown:
            raise NoForm("too little is known of its shapes") from None
        except mistakes.UNFORESEEN as error:
            mistakes.report(f"At {node}, converting raises {error!r}.")
            raise NoForm("its inputs or attributes are malformed") from None
        self._fit_to_schema(form)
        return form

    def _crossings(self) -> Iterator[tuple[Changes, int]]:
        yield from ((up_to, version) for version in range(self.old + 1, self.new + 1))
        yield from ((down_from, version) for version in range(self.old, self.new, -1))

    def _fit_to_schema(self, form: Form) -> None:
        found = schema(form.op, self.new)
        if found is None:
            raise NoForm("the op is newer")
        form.trim()
        defaults, formals = attribute_defaults(form.node.op, self.old), found.attributes
        for name in [name for name in form.attributes if name not in formals]:
            given = form.attributes.pop(name)
            if given != defaults.get(name) and not (name in _ONES_BY_DEFAULT and set(given) <= {1}):
                raise NoForm(f"it needs the attribute '{name}'")
        for name, formal in formals.items():
            # untestable: it is for an op of a future opset
            if formal.required and name not in form.attributes:
                raise NoForm(f"it lacks the attribute '{name}'")
        if not found.min_input <= len(form.inputs) <= found.max_input:
            raise NoForm(f"it has {len(form.inputs)} inputs")
        if len(form.outputs) > found.max_output:
            raise NoForm(f"it has {len(form.outputs)} outputs")
        bound: dict[str, str] = {}
        _check_types(form.inputs, found.inputs, bound)
        _check_types(form.outputs, found.outputs, bound)

    def _check_outputs(self, exit: Node) -> None:
        for value in exit.inputs:
            is_made_here = value.producer and value.producer.graph is exit.graph
            needs_identity = not is_made_here or exit.inputs.count(value) > 1
            if needs_identity and can_relay(value, self.old) and not can_relay(value, self.new):
                raise NoForm("Identity cannot pass on a sequence or an optional")


def has_changed(op: str, old: int, new: int) -> bool:
    """Say whether an op differs between opsets. One that the old opset lacks is a custom op."""
    before, after = schema(op, old), schema(op, new)
    if before is None:
        return False
    return after is None or after.since_version != before.since_version


def _check_types(
    values: Sequence[Value], formals: Sequence[defs.OpSchema.FormalParameter], bound: dict[str, str]
) -> None:
    """Check the types, and collect in `bound` what each of the schema's variables stands for."""
    for position, value in enumerate(values):
        formal = formal_at(formals, position)
        if value.absent:
            if formal.option == _REQUIRED:  # untestable: it is for an op of a future opset
                raise NoForm(f"it leaves out '{formal.name}'")
            continue
        if not (spelled := _spelled(value.fact)):
            continue
        if spelled not in formal.types:
            raise NoForm(f"its '{formal.name}' is of the type {_in_words(value.fact)}")
        if formal.is_homogeneous and bound.setdefault(formal.type_str, spelled) != spelled:
            raise NoForm("it mixes types")


def _spelled(fact: Fact) -> str:
    """Spell a type as schemas do, or return an empty text if it is not known."""
    if fact.container is not None:
        return _spelled_type(fact.container)
    return type_string(fact.dtype) if fact.dtype else ""


def _spelled_type(proto: TypeProto) -> str:
    for kind, word in (("sequence_type", "seq"), ("optional_type", "optional")):
        if proto.HasField(kind):
            inner = _spelled_type(getattr(proto, kind).elem_type)
            return f"{word}({inner})" if inner else ""
    return _spelled(Fact(proto.tensor_type.elem_type))


def _in_words(fact: Fact) -> str:
    return dtypes.name(fact.dtype) if fact.container is None else repr(fact)
