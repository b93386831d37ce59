"""Rewriting a command line that was written for another tool into ours."""

import os
import re
from collections import deque
from collections.abc import Callable, Sequence

from .._base.errors import OptionError
from .._base.shape_text import is_bare_shape, is_named_shape
from .._driver.foreign_names import FOLDING, every_rule, half_precision, translate, without_types

_SHAPE_FLAGS = {
    "--input-shape": "--input-shape",
    "--input-shapes": "--input-shape",
    "--overwrite-input-shape": "--input-shape",
    "--override-input-shapes": "--input-shape",
    "--shapes": "--input-shape",
    "--optShapes": "--input-shape",
    "--test-input-shape": "--test-input-shape",
    "--test-input-shapes": "--test-input-shape",
}
# Flags that take several words, with what a word after the first looks like. Left alone, such a
# word would be taken for the output, and overwritten. None stands for any name.
_LIST_FLAGS = {
    "--custom-ops": r".*\.(dll|dylib|so[.\d]*)",
    "--dim": r"[^-].*=\s*-?\d+,?",
    "--input-value": r"[^-].*=.*",
    "--keep": None,
    "--rename": r"[^-].*=.*",
    "--report": r".*\.(html|json)",
    "--skip": None,
    "--test-data": r".*\.np[yz]|.*:.*\.bin",
    "--unused-output": None,
}
_RENAMED = {
    "--check-atol": "--atol",
    "--check-rtol": "--rtol",
    "--custom-lib": "--custom-ops",
    "--fp16-quantize": "--float16",
    "--input-data-path": "--test-data",
    "--list-default-optimizers": "--list-passes",
    "--mutable-initializer": "--keep-initializer-inputs",
    "--save-as-external-data": "--external-data",
    "--size-threshold": "--fold-limit",
    "--target-opset": "--opset",
}
_SKIPS = {"--skip-fuse-bn": ("fuse-batch-norm",), "--skip-constant-folding": FOLDING}
_SKIPS_BY_NAME = (
    *("--skip-optimization", "--skip-optimizer"),
    *("--skip-optimizations", "--skip-fusion-patterns"),
)
_NEEDLESS = {
    "--certify": "the result is verified by default",
    "--cleanup": "dead nodes are removed by default",
    "--dynamic-input-shape": "dimensions that are not pinned stay dynamic",
    "--enable-fuse-bn": "BatchNormalization is fused by default",
    "--enable-onnxruntime-optimization": "only standard ops are written",
    "--fold-constants": "constants are folded by default",
    "--include-subgraph": "subgraphs are always simplified",
    "--inline-functions": "functions are inlined by default",
    "--model-check": "the result is verified by default",
    "--no-certify": "--no-verify is what skips verification",
    "--no-shape-infer": "shapes are always worked out",
    "--skip-schema-import": "no schemas are imported",
    "--skip-shape-inference": "shapes are always worked out",
}
_NEEDLESS_WITH_VALUE = {
    "--external-data-threshold": "--external-data and --no-external-data decide where weights go",
    "--input-fill": "verification picks its own inputs, or takes --test-data",
}
_UNAVAILABLE = {
    "--cuda": "Constants are evaluated on the CPU; leave the flag out.",
    "--dump-to-disk": "--report FILE writes what was done.",
    "--enable-optimization": "Every pass and rule is on by default; leave the flag out.",
    "--graph-diff": "Run `onnxfold compare A B`.",
    "--initializers-as-non-constants": "--keep PATTERN leaves the weights that match untouched.",
    "--inspect": "Run `onnxfold inspect MODEL`.",
    "--maxShapes": "Pin one shape with --input-shape, or leave the dimension dynamic.",
    "--minShapes": "Pin one shape with --input-shape, or leave the dimension dynamic.",
    "--providers": "Constants are evaluated on the CPU; leave the flag out.",
}


def respell(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments in our spelling, and a notice for each that had no meaning."""
    words, ours, notices = deque(arguments), list[str](), list[str]()
    shape_flags = dict(_SHAPE_FLAGS)
    if "--dynamic-input-shape" in arguments and any(
        word.partition("=")[0] == "--input-shape" for word in arguments
    ):  # the pair is how older onnxsim was given shapes to test with
        shape_flags["--input-shape"] = "--test-input-shape"
        notices.append("With --dynamic-input-shape, --input-shape is tested with but not pinned.")
        words.remove("--dynamic-input-shape")
    while words:
        word = words.popleft()
        flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        flag, given = _RENAMED.get(flag, flag), [value] if equals else []
        if word == "--":
            return [*ours, word, *words], notices
        if flag in shape_flags:
            shapes = _shapes(given or _first(words), words)
            if flag == "--overwrite-input-shape":
                shapes = [_zeros_stay(shape) for shape in shapes]
            ours += _repeated(shape_flags[flag], shapes)
        elif flag in ("--inputs", "--outputs"):
            names, ignored = without_types(_list(given or _first(words), words, None))
            ours += _repeated(flag, names)
            notices += ignored
        elif flag == "--dtype":
            notices.append(half_precision("".join(given or _first(words))))
            ours.append("--float16")
        elif flag in _LIST_FLAGS:
            ours += _repeated(flag, _list(given or _first(words), words, _LIST_FLAGS[flag]))
        elif flag == "--model-check-inputs":
            ours += _check_inputs(given + _take(words, lambda w: ":" in w and _is_name(w)))
        elif flag in _SKIPS:
            ours += _repeated("--skip", _SKIPS[flag])
        elif flag in _SKIPS_BY_NAME:
            names = given + _take(words, _is_name)
            known, unmatched = translate(names) if names else (every_rule(), [])
            ours += [f"--skip={name}" for name in known]
            notices += [f"'{name}' is ignored: --list-passes names ours." for name in unmatched]
        elif flag == "--no-large-tensor":
            sizes = given or _take(words, _matcher(r"[\d.]+\s*([kmg]i?b?|b)"))
            ours += _repeated("--fold-limit", sizes or ["1KB"])
        elif flag in _NEEDLESS:
            notices.append(f"{flag} is ignored: {_NEEDLESS[flag]}.")
        elif flag in _NEEDLESS_WITH_VALUE:
            dropped = " ".join([flag, *(given or _first(words))])
            notices.append(f"{dropped} is ignored: {_NEEDLESS_WITH_VALUE[flag]}.")
        elif flag in _UNAVAILABLE:
            raise OptionError(f"{flag} is not available. {_UNAVAILABLE[flag]}")
        else:
            ours.append(flag + equals + value)
    return ours, notices


def _first(words: deque[str]) -> list[str]:
    return [words.popleft()] if words and not re.match(r"-[-a-zA-Z]", words[0]) else []


def _list(first: list[str], words: deque[str], pattern: str | None) -> list[str]:
    return first + _take(words, _matcher(pattern) if pattern else _is_name)


def _shapes(shapes: list[str], words: deque[str]) -> list[str]:
    """The shapes that follow a flag. A shell splits an unquoted `a:[1, 3]` at its space."""
    while shapes and words and not words[0].startswith("--") and not _is_model(words[0]):
        last, word = shapes[-1], words[0]
        is_open = re.search(r":[\[(][^\])]*$|^[\[(][^\]):]*$", last)
        if is_open or (last.endswith((",", ":")) and is_bare_shape(word)):
            shapes[-1] += f" {words.popleft()}"
        elif is_named_shape(word):
            shapes.append(words.popleft())
        elif is_bare_shape(word):
            raise OptionError(
                f"'{word}' follows the shape '{last}' but names no input. "
                "Write each shape as NAME:DIMS, with commas between the sizes."
            )
        else:
            break
    return shapes


def _zeros_stay(shape: str) -> str:
    """To onnxsim a 0 means what ? means to us."""
    name, colon, dims = shape.rpartition(":")
    return name + colon + re.sub(r"\b0+\b", "?", dims)


def _check_inputs(inputs: list[str]) -> list[str]:
    """OnnxSlim takes shapes and files under one flag."""
    if not inputs:
        raise OptionError("--model-check-inputs needs a value: NAME:DIMS or NAME:FILE.npy.")
    return [f"--test-{'input-shape' if is_named_shape(each) else 'data'}={each}" for each in inputs]


def _take(words: deque[str], belongs: Callable[[str], object]) -> list[str]:
    taken = []
    while words and not words[0].startswith("-") and belongs(words[0]):
        taken.append(words.popleft())
    return taken


def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).fullmatch


def _is_name(word: str) -> bool:
    return not _is_model(word)


def _is_model(word: str) -> bool:
    """Outputs are often called like a stray file, so only a file with an extension counts."""
    is_file = "." in word and os.path.isfile(word)  # noqa: PTH113, as Path's raises on long names
    return is_file or word.lower().endswith(".onnx")


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    if not values:
        raise OptionError(f"{flag} needs a value. `onnxfold --help` shows examples.")
    return [f"{flag}={value}" for value in values]
