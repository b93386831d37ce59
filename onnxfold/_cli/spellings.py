"""Rewriting a command line that was written for another tool into ours."""

import re
from collections import deque
from collections.abc import Sequence

from .._base.errors import OptionError
from .._base.shape_text import is_named_shape
from .._driver.foreign_names import FOLDING, every_rule, precision_notices, split_types, translate

_PINNING_FLAGS = (
    *("--input-shape", "--input-shapes", "--overwrite-input-shape", "--override-input-shapes"),
    *("--shapes", "--optShapes"),
)
# These take several words. Left to typer, the second would be taken for the output.
_LIST_FLAGS = (
    *("--custom-ops", "--dim", "--input-value", "--keep", "--rename", "--report", "--skip"),
    *("--channels-last", "--input-type", "--lower", "--output-type", "--test-data"),
    *("--explain", "--rules", "--unused-output"),
)
_RENAMED = {
    "--check-atol": "--atol",
    "--check-rtol": "--rtol",
    "--custom-lib": "--custom-ops",
    "--fp16-quantize": "--float16",
    "--input-data-path": "--test-data",
    "--input-types": "--input-type",
    "--list-default-optimizers": "--list-passes",
    "--mutable-initializer": "--keep-initializer-inputs",
    "--output-types": "--output-type",
    "--save-as-external-data": "--external-data",
    "--size-threshold": "--fold-limit",
    "--target-opset": "--opset",
    "--test-input-shapes": "--test-input-shape",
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


def respell(arguments: Sequence[str], pins: bool = True) -> tuple[list[str], list[str]]:
    """Return the arguments in our spelling, and a notice for each that had no meaning.

    Without `pins`, every shape is one to test with.
    """
    words, ours, notices = deque(arguments), list[str](), list[str]()
    flags = {word.partition("=")[0] for word in arguments}
    is_old_onnxsim = "--dynamic-input-shape" in arguments and "--input-shape" in flags
    if is_old_onnxsim:  # which was given shapes to test with by this pair
        notices.append("With --dynamic-input-shape, --input-shape is tested with but not pinned.")
        words.remove("--dynamic-input-shape")
    while words:
        word = words.popleft()
        flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        flag, given = _RENAMED.get(flag, flag), [value] if equals else []
        if word == "--":
            return [*ours, word, *words], notices
        if flag in (*_PINNING_FLAGS, "--test-input-shape"):
            shapes = _rejoined(_values(given, words))
            if flag == "--overwrite-input-shape":
                shapes = [_zeros_stay(shape) for shape in shapes]
            is_pin = pins and flag in _PINNING_FLAGS
            is_pin &= not (is_old_onnxsim and flag == "--input-shape")
            ours += _repeated("--input-shape" if is_pin else "--test-input-shape", shapes)
        elif flag in _LIST_FLAGS:
            ours += _repeated(flag, _values(given, words))
        elif flag in ("--inputs", "--outputs"):
            names, types = split_types(_values(given, words))
            ours += _repeated(flag, names)
            ours += [f"{flag[:-1]}-type={name}:{dtype}" for name, dtype in types.items()]
        elif flag == "--dtype":
            notices += precision_notices(dtype := "".join(given or _first(words)))
            ours.append(dtype.replace("fp", "--float"))
        elif flag == "--model-check-inputs":
            ours += _check_inputs(_values(given, words))
        elif flag in _SKIPS:
            ours += _repeated("--skip", _SKIPS[flag])
        elif flag in _SKIPS_BY_NAME:
            names = given + _up_to_a_model(words)
            known, unmatched = translate(names) if names else (every_rule(), [])
            ours += [f"--skip={name}" for name in known]
            notices += [f"'{name}' is ignored: --list-passes names ours." for name in unmatched]
        elif flag == "--no-large-tensor":
            has_size = words and re.fullmatch(r"(?i)[\d.]+\s*([kmg]i?b?|b)", words[0])
            ours += _repeated("--fold-limit", given or (_first(words) if has_size else ["1KB"]))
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


def _is_flag(word: str) -> bool:
    return bool(re.match(r"-[-a-zA-Z]", word))  # -1 is a size


def _first(words: deque[str]) -> list[str]:
    return [words.popleft()] if words and not _is_flag(words[0]) else []


def _up_to_a_model(words: deque[str]) -> list[str]:
    """Take the words up to the next flag, or the next that ends in .onnx."""
    taken = []
    while words and not _is_flag(words[0]) and not words[0].lower().endswith(".onnx"):
        taken.append(words.popleft())
    return taken


def _values(given: list[str], words: deque[str]) -> list[str]:
    return (given or _first(words)) + _up_to_a_model(words)


def _rejoined(words: list[str]) -> list[str]:
    """Put shapes together again, since a shell splits an unquoted `a:[1, 3]` at its space."""
    shapes = words[:1]
    for word in words[1:]:
        if ":" in word:
            shapes.append(word)
        else:
            shapes[-1] += f" {word}"
    return shapes


def _zeros_stay(shape: str) -> str:
    """Write ? for each 0, which leaves a dimension as it is in onnxsim."""
    name, colon, dims = shape.rpartition(":")
    return name + colon + re.sub(r"\b0+\b", "?", dims)


def _check_inputs(inputs: list[str]) -> list[str]:
    """Sort the shapes from the files, which OnnxSlim takes under one flag."""
    if not inputs:
        raise OptionError("--model-check-inputs needs a value: NAME:DIMS or NAME:FILE.npy.")
    return [f"--test-{'input-shape' if is_named_shape(each) else 'data'}={each}" for each in inputs]


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    if not values:
        raise OptionError(f"{flag} needs a value. `onnxfold --help` shows examples.")
    return [f"{flag}={value}" for value in values]
