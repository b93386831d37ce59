"""Whether a runtime takes anything at all, and up to which opset and IR version."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, helper

from .._base.errors import OptionError
from .._graph import OPERAND_SLOTS, Fact, Model, Node, Unknown, Value, dtypes, make_node
from .parts import Part, connected
from .trials import Trials, Verdict

_OPS = {"Relu": 1, "Add": 2}  # with their numbers of inputs; a runtime may lack one of them
_OLD_OPSETS = (13, 9)  # that most runtimes take
_IMAGE = np.linspace(-1, 1, 48, dtype=np.float32).reshape(1, 3, 4, 4)


class UnusableRuntimeError(OptionError):
    """The runtime refuses even a trivial model, so that its refusals say nothing about ours."""


class Versions(NamedTuple):
    """The newest that a runtime takes, where a model's own are too new."""

    opset: int | None
    ir_version: int | None
    part: Part  # a trivial model with the model's own
    reason: str


def too_new(model: Model, trials: Trials) -> Versions | None:
    """Try trivial models. This takes one run if the runtime takes the model's versions."""
    opset, ir_version = model.opset, model.header.ir_version

    @cache
    def verdict(op: str, opset: int, ir_version: int) -> Verdict:
        return trials.of_part(_trivial(op, opset, ir_version), f"opset {opset}")

    def fails(op: str, opset: int, ir_version: int | None = None) -> bool:
        return verdict(op, opset, ir_version or _oldest_ir_version(opset)).failed

    for op in _OPS:
        if not fails(op, opset, ir_version):
            return None
        older = dict.fromkeys(min(each, opset) for each in _OLD_OPSETS)
        if taken := next((each for each in older if not fails(op, each)), None):
            newest = _last_taken(taken, opset, partial(fails, op))
            newest_ir = _last_taken(
                _oldest_ir_version(newest), ir_version, partial(fails, op, newest)
            )
            return Versions(
                newest if newest < opset else None,
                newest_ir if newest_ir < ir_version else None,
                _trivial(op, opset, ir_version),
                verdict(op, opset, ir_version).reason,
            )
    raise UnusableRuntimeError(
        f"Even a model of one Relu fails in {trials.name}, so nothing can be learnt from it. "
        f"{verdict('Relu', opset, ir_version).reason}"
    )


def in_old_form(part: Part, below: int) -> Part | None:
    """Write a part of one node in the last opset in which its constant inputs were attributes.

    An importer may take a new opset, and still read an op only in its old form.
    """
    node, *others = part.model.graph
    slots = OPERAND_SLOTS.get(node.op, {})
    given = {name: value for name, slot in slots.items() if (value := node.input(slot.position))}
    if others or not given or node.inputs[0].name not in part.feed:
        return None
    opset = min(slots[name].since for name in given) - 1
    if opset >= below:
        return None
    try:
        old = make_node(node.op, [Value()], node.attributes | given, opset, len(node.outputs))
    except Unknown:
        return None
    for new, value in zip(old.outputs, node.outputs, strict=True):
        new.fact = value.fact
    return connected([old], {old.inputs[0]: part.feed[node.inputs[0].name]}, _header(opset))


def _last_taken(taken: int, highest: int, fails: Callable[[int], bool]) -> int:
    return taken + bisect_left(range(taken + 1, highest + 1), True, key=fails)


def _oldest_ir_version(opset: int) -> int:
    """Give the one that came with an opset, but none before initializers were free of inputs."""
    return max(4, helper.find_min_ir_version_for([helper.make_opsetid("", opset)], True))


def _trivial(op: str, opset: int, ir_version: int) -> Part:
    inputs = [Value() for _ in range(_OPS[op])]
    node = Node(op, inputs)
    node.output.fact = Fact(dtypes.FLOAT, _IMAGE.shape)
    return connected([node], dict.fromkeys(inputs, _IMAGE), _header(opset, ir_version))


def _header(opset: int, ir_version: int | None = None) -> ModelProto:
    imports = [helper.make_opsetid("", opset)]
    return ModelProto(ir_version=ir_version or _oldest_ir_version(opset), opset_import=imports)
