"""Every option, declared once. The command's flags and the settings' keys are made from these.

A new one also needs its typed keyword in `_driver/api.py`, and a row in the manual.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from . import option_kinds as kinds
from .errors import OptionError
from .target_file import TargetFile

Shapes: TypeAlias = kinds.Shapes
Feed: TypeAlias = Mapping[str, Any]
PathLike: TypeAlias = str | os.PathLike[str]
_T = TypeVar("_T")

TARGETS = (
    *("tensorrt", "tensorrt-rtx", "openvino", "tract", "opencv", "opencv4"),
    *("mnn", "ncnn", "tvm", "onnxruntime"),
)
PANELS = ("Shapes", "Edits", "Runtime", "What to rewrite", "Verification", "Output")  # of --help
SHAPES, EDITS, RUNTIME, REWRITING, CHECKING, OUTPUT = PANELS


@dataclass
class Option(Generic[_T]):
    """A field of Options, with its flag. What it is given is checked, and kept as a `_T`."""

    kind: kinds.Kind[_T]
    panel: str
    usage: str  # the flag, then what follows it
    help: str
    also: tuple[str, ...] = ()  # the commands besides `simplify` that take it
    default: Any = None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, options: object, owner: type) -> _T:
        value: _T = self.default if options is None else vars(options)[self.name]
        return value

    def __set__(self, options: object, given: object) -> None:
        vars(options)[self.name] = self.kind.read(given, self.name)


_INSPECT, _COMPARE = ("inspect",), ("compare",)


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    """All that the user asks of one run."""

    input_shapes: Option[Shapes] = Option(
        kinds.SHAPES, SHAPES, "--input-shape NAME:DIMS",
        "Pin an input's shape. ? leaves a dimension as it is; a name makes a static batch dynamic.",
        also=("inspect", "hook"))
    dims: Option[Mapping[str, int]] = Option(
        kinds.DIMS, SHAPES, "--dim NAME=SIZE",
        "Pin a dimension by name.", also=("inspect", "hook"))
    allow_empty: Option[bool | None] = Option(
        kinds.SWITCH_OR_NONE, SHAPES, "--allow-empty/--no-allow-empty",
        "Stay right for a dimension of 0; by default in all but a fused Attention.", also=_INSPECT)
    max_dim: Option[int | None] = Option(
        kinds.POSITIVE, SHAPES, "--max-dim SIZE",
        "Promise that no dynamic input dimension is larger.", also=_INSPECT)
    trust_shapes: Option[bool] = Option(
        kinds.SWITCH, SHAPES, "--trust-shapes",
        "Believe the shapes declared behind unknown ops.", also=_INSPECT)

    input_values: Option[Mapping[str, Any]] = Option(
        kinds.VALUES, EDITS, "--input-value NAME=VALUE",
        "Fix an input at a number, true, a list or FILE.npy.", also=_INSPECT)
    inputs: Option[Sequence[str]] = Option(
        kinds.NAMES, EDITS, "--inputs NAME...",
        "Start the model at these values.", also=_INSPECT)
    outputs: Option[Sequence[str]] = Option(
        kinds.NAMES, EDITS, "--outputs NAME...",
        "End the model at these values.", also=_INSPECT)
    unused_outputs: Option[Sequence[str]] = Option(
        kinds.NAMES, EDITS, "--unused-output NAME...",
        "Drop these outputs.")
    rename: Option[Mapping[str, str]] = Option(
        kinds.RENAMES, EDITS, "--rename OLD=NEW",
        "Rename an input, output or dimension.")
    strip_metadata: Option[bool] = Option(
        kinds.SWITCH, EDITS, "--strip-metadata",
        "Drop the metadata and doc strings of nodes and values.")
    input_types: Option[Mapping[str, str]] = Option(
        kinds.TYPES, EDITS, "--input-type NAME:TYPE",
        "Take an input in another type, such as int32, uint8 or float16.")
    output_types: Option[Mapping[str, str]] = Option(
        kinds.TYPES, EDITS, "--output-type NAME:TYPE",
        "Give an output in another type.")
    channels_last: Option[Sequence[str]] = Option(
        kinds.NAMES, EDITS, "--channels-last NAME...",
        "Take or give these images as NHWC.")
    float32: Option[bool] = Option(
        kinds.SWITCH, EDITS, "--float32",
        "Convert float16, bfloat16 and float64 to float32, inputs and outputs too.")
    float16: Option[bool] = Option(
        kinds.SWITCH, EDITS, "--float16",
        "Compute in float16 wherever that is safe.")

    target: Option[str | Path | TargetFile | None] = Option(
        kinds.target(TARGETS), RUNTIME, "--target RUNTIME",
        f"The runtime that is to take the model: {', '.join(TARGETS)}, or FILE.toml.",
        also=_INSPECT)
    try_target: Option[bool | None] = Option(
        kinds.SWITCH_OR_NONE, RUNTIME, "--try-target/--no-try-target",
        "Run the result in that runtime, and lower what fails; by default if it is installed.")
    target_command: Option[Sequence[str] | kinds.TargetFunction | None] = Option(
        kinds.COMMAND, RUNTIME, "--target-command CMD",
        "Try your own runtime, as CMD MODEL INPUTS.npz OUTPUTS.npz.")
    save_target: Option[Path | None] = Option(
        kinds.TOML_PATH, RUNTIME, "--save-target FILE.toml",
        "Write what was learnt of the runtime, for --target.")
    lower: Option[Sequence[str]] = Option(
        kinds.NAMES, RUNTIME, "--lower OP...",
        "Decompose these ops.")
    opset: Option[int | Literal["latest"] | None] = Option(
        kinds.OPSET, RUNTIME, "--opset N|latest",
        "Convert to this opset.")
    ir_version: Option[int | None] = Option(
        kinds.POSITIVE, RUNTIME, "--ir-version N",
        "Write this IR version.")

    keep: Option[Sequence[str]] = Option(
        kinds.PATTERNS, REWRITING, "--keep PATTERN",
        "Leave untouched the nodes, op types and values that match.")
    skip: Option[Sequence[str]] = Option(
        kinds.RULE_NAMES, REWRITING, "--skip NAME",
        "Leave out a pass or rule.")
    rules: Option[Sequence[Any]] = Option(
        kinds.RULES, REWRITING, "--rules FILE.py",
        "Run this file, and apply the rules that it defines.", also=("hook",))
    explain: Option[Sequence[str]] = Option(
        kinds.EXPLAINED, REWRITING, "--explain RULE",
        "Tell where a rule applied, where it nearly matched, and why it declined.")
    fold_limit: Option[int | None] = Option(
        kinds.BYTES, REWRITING, "--fold-limit SIZE",
        "How far folding one constant may grow the file, such as 64KB.")
    keep_initializer_inputs: Option[bool | None] = Option(
        kinds.SWITCH_OR_NONE, REWRITING, "--keep-initializer-inputs/--no-keep-initializer-inputs",
        "Keep inputs that have a default; by default unless the weights are listed as inputs too.")

    verify: Option[bool] = Option(
        kinds.SWITCH, CHECKING, "--verify/--no-verify",
        "Run both models and compare them; on by default.", default=True)
    strict: Option[bool] = Option(
        kinds.SWITCH, CHECKING, "--strict",
        "Write nothing unless the result is verified.")
    test_input_shapes: Option[Shapes] = Option(
        kinds.SHAPES, CHECKING, "--test-input-shape NAME:DIMS",
        "Run at this shape, without pinning it.", also=_COMPARE)
    test_data: Option[Sequence[Feed | PathLike]] = Option(
        kinds.FEEDS, CHECKING, "--test-data FILE.npz",
        "Run on these inputs.", also=_COMPARE)
    rtol: Option[float | None] = Option(
        kinds.TOLERANCE, CHECKING, "--rtol X",
        "Relative tolerance; by default per type.", also=_COMPARE)
    atol: Option[float | None] = Option(
        kinds.TOLERANCE, CHECKING, "--atol X",
        "Absolute tolerance; by default per type.", also=_COMPARE)
    custom_ops: Option[Sequence[Path]] = Option(
        kinds.FILES, CHECKING, "--custom-ops LIBRARY",
        "Load kernels for onnxruntime.", also=_COMPARE)

    external_data: Option[bool | None] = Option(
        kinds.SWITCH_OR_NONE, OUTPUT, "--external-data/--no-external-data",
        "Put the weights in OUTPUT.data; by default if they were external, or pass 2 GB.")

    def __post_init__(self) -> None:
        if self.strict and not self.verify:
            raise OptionError("Strict mode needs verification. Drop one of the two options.")
        if self.try_target and self.target is None and self.target_command is None:
            raise OptionError("There is no target to try. Name one with --target.")
        if self.try_target is False and self.target_command:
            raise OptionError("A target command is there to be tried. Drop it, or --no-try-target.")

    @property
    def has_target(self) -> bool:
        return bool(self.target or self.target_command or self.save_target)
# fmt: on


OPTIONS = {name: each for name, each in vars(Options).items() if isinstance(each, Option)}


def options_of(command: str) -> list[Option[Any]]:
    return [each for each in OPTIONS.values() if command in ("simplify", *each.also)]
