"""The builder of a user's rule. It checks each node as it is added, so a mistake has its line."""

import numbers
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NoReturn, cast, overload

import numpy as np
from numpy.typing import ArrayLike
from onnx import IR_VERSION, AttributeProto, checker, defs

from ..._base.suggestions import suggest
from ..._dims import Expr
from ..._graph import (
    Array,
    Node,
    Tensor,
    Unknown,
    Value,
    ancestors,
    dtypes,
    node_proto,
    schema,
    stand_in,
)
from ..._shapes import onnx_refuses
from ..mistakes import misspelling
from ..patch import Patch


class MistakeError(Exception):
    """A rule does something that cannot be right. The message says what, and how to correct it."""


class Builder:
    """Adds the nodes that replace a match. `b.Relu(x)` adds that op of ONNX, and gives its output.

    An input is a Value, None to leave it out, or numbers, which take the type that the op needs.
    A keyword becomes an attribute or an input, as the model's opset has it.
    """

    def __init__(self, patch: Patch, matched: Sequence[Node], outputs: Sequence[Value]) -> None:
        self._patch, self._matched = patch, set(matched)
        self.opset: int = patch.opset
        self.node: Node = patch.node  # the last of the match
        self.outputs: list[Value] = list(outputs)  # the values that are to be replaced

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if op.startswith("_"):
            raise AttributeError(op)
        return partial(self._add, op)

    def _add(self, op: str, /, *inputs: Any, **parameters: Any) -> Value:
        return self.add_many(op, 1, *inputs, **parameters)[0]

    def add_many(self, op: str, outputs: int, /, *inputs: Any, **parameters: Any) -> list[Value]:
        """Add a standard op with several outputs, as in `b.add_many("TopK", 2, x, k=[5])`."""
        if mistake := misspelling(op, parameters):
            raise MistakeError(mistake)
        if (found := schema(op, self.opset)) is None or found.deprecated:
            self.decline(f"opset {self.opset} has no {op}; --opset converts to one that has")
        given = {name: self._parameter(found, name, each) for name, each in parameters.items()}
        try:
            node = self._patch.make(op, outputs, [*map(self._input, inputs)], given)
        except Unknown:
            self.decline(f"{op} cannot be written so in opset {self.opset}, with what is known")
        self._check(node)
        return self._patch.add_node(node)

    def constant(self, numbers: ArrayLike, dtype: str | None = None) -> Value:
        """Make a constant. Without a type, an array keeps its own, and other floats are float32."""
        array = np.asarray(numbers)
        if dtype is None and array.dtype.kind == "f" and not hasattr(numbers, "dtype"):
            dtype = "float32"
        return self._patch.constant(array, _dtype(dtype) if dtype else None)

    @overload
    def custom(
        self, domain: str, op: str, /, *inputs: Any, like: Value | Array, **attributes: Any
    ) -> Value: ...

    @overload
    def custom(
        self, domain: str, op: str, /, *inputs: Any, like: Sequence[Any], **attributes: Any
    ) -> list[Value]: ...

    @overload
    def custom(self, domain: str, op: str, /, *inputs: Any, **attributes: Any) -> Any: ...

    def custom(
        self, domain: str, op: str, /, *inputs: Any, like: Any = None, **attributes: Any
    ) -> Any:
        """Add a node that ONNX does not define, such as a plugin's, and give its output.

        That has the type and the shape of `like`, a value or an array, which by default is the
        value that is replaced. For a list, there are as many outputs.
        """
        if not (isinstance(domain, str) and isinstance(op, str) and op) or "::" in domain + op:
            raise MistakeError('Name the domain and then the op, as in b.custom("my", "Op", x).')
        if domain in ("", "ai.onnx") and defs.has(op):
            raise MistakeError(f"{op} is an op of ONNX. Write b.{op}(...), or give it a domain.")
        if like is None:
            like = self.outputs if len(self.outputs) > 1 else self.outputs[0]
        is_list = isinstance(like, list | tuple)
        examples = like if is_list else [like]
        if not examples or not all(isinstance(each, Value | np.ndarray) for each in examples):
            raise MistakeError("`like` must be a value or an array, or a list with one per output.")
        examples = list(map(self._value, examples))
        written = {name: _attribute(each) for name, each in attributes.items() if each is not None}
        operands, name = map(self._value, inputs), self.node.label
        node = self._patch.insert(Node(f"{domain}::{op}", operands, len(examples), written, name))
        results = add_stand_in(self._patch, node.outputs, examples, self._matched)
        for value in results:
            value.name = f"{name}_{op}"
        return results if is_list else results[0]

    def decline(self, reason: str) -> NoReturn:
        """Leave this match as it is. `--explain` shows the reason."""
        self._patch.decline(str(reason))

    def _input(self, given: Any) -> Any:
        """Turn sizes that are known only at run time into the nodes that give them."""
        if isinstance(given, Expr):
            return self._patch.Squeeze(self._size(given), axes=[0])
        if not isinstance(given, list | tuple):
            return given
        if any(isinstance(each, Value) for each in given):
            raise MistakeError("An input is a list of values. Pass them one by one, as in *values.")
        if any(isinstance(each, Expr) for each in given):
            return self._patch.vector(
                [self._size(n) if isinstance(n, Expr) else int(n) for n in given]
            )
        return given

    def _size(self, size: Expr) -> Value:
        made = {value for node in self._matched for value in node.outputs}
        for value in (v for node in ancestors(self.outputs, self._matched) for v in node.inputs):
            if value not in made and size in (shape := value.fact.shape or ()):
                return self._patch.size_of(value, shape.index(size))
        raise Unknown(f"no input of the match has an axis of size {size}; compute it by b.Shape")

    def _value(self, given: Any) -> Value:
        if given is None:
            return Value.omitted()
        given = self._input(given)
        return given if isinstance(given, Value) else self.constant(given)

    def _parameter(self, found: defs.OpSchema, name: str, given: Any) -> Any:
        """Give a parameter the kind that its attribute has, so that 1 will do for 1.0."""
        if given is None or isinstance(given, Tensor) or name not in found.attributes:
            return self._input(given)
        kind = AttributeProto.AttributeType.Name(int(cast("int", found.attributes[name].type)))
        if isinstance(given, Value):
            given = given.array
        if kind == "TENSOR":
            return self.constant(given).constant
        if kind == "INT" and name in ("to", "dtype") and isinstance(given, str):
            return _dtype(given)
        return _attribute(np.asarray(given, {"FLOAT": float, "FLOATS": float}.get(kind)).tolist())

    def _check(self, node: Node) -> None:
        context = checker.C.CheckerContext()
        context.ir_version, context.opset_imports = IR_VERSION, {"": self.opset}
        inputs = ["" if value.absent else "input" for value in node.inputs]
        try:
            checker.check_node(node_proto(node, inputs, ["output"] * len(node.outputs)), context)
        except checker.ValidationError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise MistakeError(f"That {node.op} is malformed: {cause}.") from None
        if onnx_refuses(node, self.opset):
            facts = ", ".join(str(value.fact) for value in node.inputs if not value.absent)
            raise MistakeError(f"In opset {self.opset}, that {node.op} does not take {facts}.")


def add_stand_in(
    patch: Patch, results: Sequence[Value], replaced: Sequence[Value], matched: Collection[Node]
) -> list[Value]:
    """Give results the facts of other values, and have those run in their place when verifying."""
    added = (node for node in patch.added if node.is_standard)
    nodes = ancestors(replaced, {*matched, *added})
    return patch.insert(stand_in(results, replaced, nodes, patch.model.header)).outputs


def _dtype(name: str) -> int:
    try:
        return dtypes.named(name)
    except LookupError:
        names = suggest(str(name), map(dtypes.name, sorted(dtypes.ALL)), most=3)
        raise MistakeError(f"There is no type {name!r}. The names are {names}.") from None


def _attribute(given: Any) -> Any:
    """Turn what Python has into what a node holds."""
    if isinstance(given, Value):
        return given.constant
    if isinstance(given, np.ndarray):
        return Tensor.of(given)
    if isinstance(given, bytes):
        return given.decode(errors="surrogateescape")
    if isinstance(given, str | Tensor):
        return given
    if isinstance(given, numbers.Integral | np.bool_):
        if not -(2**63) <= int(given) < 2**63:
            raise MistakeError(f"{given} is too large for an attribute, which is int64.")
        return int(given)
    if isinstance(given, numbers.Real):
        return float(given)
    if isinstance(given, Expr):
        raise Unknown(f"an attribute cannot hold the dynamic size {given}; pin it")
    if isinstance(given, list | tuple | range):
        items = tuple(map(_attribute, given))
        kinds = set(map(type, items))
        if kinds == {int, float}:
            return tuple(map(float, items))
        if len(kinds) < 2 and tuple not in kinds:
            return items
    raise MistakeError(f"{given!r} is no attribute. Give a number, text, an array or a flat list.")
