"""Every option, declared once. The command's flags and the settings' keys are made from these.

A new one also needs its typed keyword in `_driver/api.py`, and a row in the manual.
"""

# ruff: noqa: RUF009, as `option` makes a dataclass field

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from . import option_kinds as kinds
from .errors import OptionError

Shapes: TypeAlias = kinds.Shapes
Feed: TypeAlias = Mapping[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]

TARGETS = (
    *("tensorrt", "tensorrt-rtx", "openvino", "tract", "opencv", "opencv4"),
    *("mnn", "ncnn", "tvm", "onnxruntime"),
)
PANELS = ("Shapes", "Edits", "Runtime", "What to rewrite", "Verification", "Output")  # of --help
SHAPES, EDITS, RUNTIME, REWRITING, CHECKING, OUTPUT = PANELS


@dataclass(frozen=True)
class Option:
    kind: kinds.Kind
    panel: str
    usage: str  # the flag, then what follows it
    help: str
    also: tuple[str, ...] = ()  # the commands besides `simplify` that take it
    keyword: str = ""  # in the library and the settings, if it is not the field's name
    default: Any = None


def option(kind: kinds.Kind, panel: str, usage: str, text: str, **more: Any) -> Any:
    default = more.setdefault("default", False if kind is kinds.SWITCH else None)
    declared = Option(kind, panel, usage, text, **more)
    return field(default_factory=lambda: kind.check(default, usage), metadata={"option": declared})


@dataclass(frozen=True)
class _Group:
    @classmethod
    def declared(cls) -> dict[str, Option]:
        """By the names of the fields."""
        found = {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}
        return {name: replace(each, keyword=each.keyword or name) for name, each in found.items()}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Checked, from those of a function's keywords that belong here."""
        given = {name: each for name, each in cls.declared().items() if each.keyword in keywords}
        return cls(**{n: o.kind.check(keywords[o.keyword], o.keyword) for n, o in given.items()})


_INSPECT, _COMPARE = ("inspect",), ("compare",)
_MAX_DIM = kinds.whole("The maximum dimension {!r} is no size. Give 1 or more.")
_OPSET = kinds.whole("There is no opset {!r}. Give its number, such as 17, or latest.", "latest")
_IR_VERSION = kinds.whole("There is no IR version {!r}. Give its number, such as 8.")


# fmt: off
@dataclass(frozen=True)
class Options(_Group):
    """How a model is simplified."""

    input_shapes: Shapes = option(
        kinds.SHAPES, SHAPES, "--input-shape NAME:DIMS",
        "Pin an input's shape. ? leaves a dimension as it is; a name frees a static batch.",
        also=("inspect", "hook"))
    dims: Mapping[str, int] = option(
        kinds.DIMS, SHAPES, "--dim NAME=SIZE",
        "Pin a dimension by name.", also=("inspect", "hook"))
    allow_empty: bool | None = option(
        kinds.SWITCH_OR_NONE, SHAPES, "--allow-empty/--no-allow-empty",
        "Stay right for a dimension of 0; by default in all but a fused Attention.", also=_INSPECT)
    max_dim: int | None = option(
        _MAX_DIM, SHAPES, "--max-dim SIZE",
        "Promise that no dynamic input dimension is larger.", also=_INSPECT)
    trust_shapes: bool = option(
        kinds.SWITCH, SHAPES, "--trust-shapes",
        "Believe the shapes declared behind unknown ops.", also=_INSPECT)

    input_values: Mapping[str, Any] = option(
        kinds.VALUES, EDITS, "--input-value NAME=VALUE",
        "Fix an input at a number, true, a list or FILE.npy.", also=_INSPECT)
    inputs: Sequence[str] = option(
        kinds.NAMES, EDITS, "--inputs NAME...",
        "Start the model at these values.", also=_INSPECT)
    outputs: Sequence[str] = option(
        kinds.NAMES, EDITS, "--outputs NAME...",
        "End the model at these values.", also=_INSPECT)
    unused_outputs: Sequence[str] = option(
        kinds.NAMES, EDITS, "--unused-output NAME...",
        "Drop these outputs.")
    rename: Mapping[str, str] = option(
        kinds.RENAMES, EDITS, "--rename OLD=NEW",
        "Rename an input, output or dimension.")
    strip_metadata: bool = option(
        kinds.SWITCH, EDITS, "--strip-metadata",
        "Drop the notes on nodes and values.")
    float16: bool = option(
        kinds.SWITCH, EDITS, "--float16",
        "Compute in float16 wherever that is safe.")

    target: str | None = option(
        kinds.choice(TARGETS), RUNTIME, "--target RUNTIME",
        f"The runtime that is to take the model: {', '.join(TARGETS)}.", also=_INSPECT)
    try_target: bool = option(
        kinds.SWITCH, RUNTIME, "--try-target",
        "Run the result in that runtime, and compare.")
    opset: int | Literal["latest"] | None = option(
        _OPSET, RUNTIME, "--opset N|latest",
        "Convert to this opset.")
    ir_version: int | None = option(
        _IR_VERSION, RUNTIME, "--ir-version N",
        "Write this IR version.")

    keep: Sequence[str] = option(
        kinds.PATTERNS, REWRITING, "--keep PATTERN",
        "Leave untouched the nodes, op types and values that match.")
    skip: Sequence[str] = option(
        kinds.NAMES, REWRITING, "--skip NAME",
        "Leave out a pass or rule.")
    fold_limit: int | None = option(
        kinds.BYTES, REWRITING, "--fold-limit SIZE",
        "How far one fold may grow the file, such as 64KB.")
    keep_initializer_inputs: bool | None = option(
        kinds.SWITCH_OR_NONE, REWRITING, "--keep-initializer-inputs/--no-keep-initializer-inputs",
        "Keep inputs that have a default; by default unless the weights are listed as inputs too.")

    external_data: bool | None = option(
        kinds.SWITCH_OR_NONE, OUTPUT, "--external-data/--no-external-data",
        "Put the weights in OUTPUT.data; by default if they were external, or pass 2 GB.")

    def __post_init__(self) -> None:
        if self.try_target and self.target is None:
            raise OptionError("There is no target to try. Name one with --target.")


@dataclass(frozen=True)
class Checks(_Group):
    """How two models are compared."""

    verify: bool = option(
        kinds.SWITCH, CHECKING, "--verify/--no-verify",
        "Run both models and compare them; on by default.", default=True)
    strict: bool = option(
        kinds.SWITCH, CHECKING, "--strict",
        "Write nothing unless the result is verified.")
    shapes: Shapes = option(
        kinds.SHAPES, CHECKING, "--test-input-shape NAME:DIMS",
        "Run at this shape, without pinning it.", also=_COMPARE, keyword="test_input_shapes")
    data: Sequence[Feed | PathLike] = option(
        kinds.FEEDS, CHECKING, "--test-data FILE.npz",
        "Run on these inputs.", also=_COMPARE, keyword="test_data")
    rtol: float | None = option(
        kinds.TOLERANCE, CHECKING, "--rtol X",
        "Relative tolerance; by default per type.", also=_COMPARE)
    atol: float | None = option(
        kinds.TOLERANCE, CHECKING, "--atol X",
        "Absolute tolerance; by default per type.", also=_COMPARE)
    custom_ops: Sequence[Path] = option(
        kinds.FILES, CHECKING, "--custom-ops LIBRARY",
        "Load kernels for onnxruntime.", also=_COMPARE)

    def __post_init__(self) -> None:
        if self.strict and not self.verify:
            raise OptionError("Strict mode needs verification. Drop one of the two options.")
# fmt: on


OPTIONS = {each.keyword: each for group in (Options, Checks) for each in group.declared().values()}


def options_of(command: str) -> dict[str, Option]:
    return {name: each for name, each in OPTIONS.items() if command in ("simplify", *each.also)}
