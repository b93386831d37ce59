"""Rewriting a command line that was written for another tool into ours."""

from collections import deque
from collections.abc import Callable, Sequence

from .._errors import OptionError
from .._foreign_names import FOLDING, every_rule, translate
from .._shape_text import looks_like_shape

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
_LIST_FLAGS = {
    "--outputs": "--outputs",
    "--unused-output": "--unused-output",
    "--input-data-path": "--test-data",
    "--model-check-inputs": "--test-data",
}
_RENAMED = {
    "--check-atol": "--atol",
    "--check-rtol": "--rtol",
    "--custom-lib": "--custom-ops",
    "--initializers-as-non-constants": "--keep-initializer-inputs",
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
_UNAVAILABLE = {
    "--cuda": "Constants are evaluated on the CPU; leave the flag out.",
    "--dtype": "onnxfold never changes precision; convert the model afterwards.",
    "--inputs": "onnxfold cuts only at outputs; onnx.utils.extract_model cuts at inputs.",
    "--inspect": "Run `onnxfold inspect MODEL`.",
    "--maxShapes": "Pin one shape with --input-shape, or leave the dimension dynamic.",
    "--minShapes": "Pin one shape with --input-shape, or leave the dimension dynamic.",
    "--providers": "Constants are evaluated on the CPU; leave the flag out.",
}


def respell(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments in our spelling, and a notice for each that had no meaning."""
    words, ours, notices = deque(arguments), list[str](), list[str]()
    while words:
        word = words.popleft()
        flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        given = [value] if equals else []
        if word == "--":
            return [*ours, word, *words], notices
        if flag in _SHAPE_FLAGS:
            ours += _repeated(_SHAPE_FLAGS[flag], _shapes(given, words))
        elif flag in _LIST_FLAGS:
            ours += _repeated(_LIST_FLAGS[flag], given + _take(words, _is_name))
        elif flag in _SKIPS:
            ours += _repeated("--skip", _SKIPS[flag])
        elif flag in _SKIPS_BY_NAME:
            names = given + _take(words, _is_name)
            known, unmatched = translate(names) if names else (every_rule(), [])
            ours += [f"--skip={name}" for name in known]
            notices += [f"'{name}' is ignored: --list-passes names ours." for name in unmatched]
        elif flag == "--no-large-tensor":
            sizes = given or _take(words, lambda text: text[:1].isdigit() and text[-1] in "bB")
            ours += ["--fold-limit", *(sizes or ["1KB"])]
        elif flag in _NEEDLESS:
            notices.append(f"{flag} is ignored: {_NEEDLESS[flag]}.")
        elif flag in _UNAVAILABLE:
            raise OptionError(f"{flag} is not available. {_UNAVAILABLE[flag]}")
        else:
            ours.append(_RENAMED.get(flag, flag) + equals + value)
    return ours, notices


def _shapes(given: list[str], words: deque[str]) -> list[str]:
    """The shapes that follow a flag. A shell splits an unquoted `a:[1, 3]` at its space."""
    shapes = given or ([words.popleft()] if words and not words[0].startswith("--") else [])
    while shapes and words:
        if shapes[-1].count("[") > shapes[-1].count("]") and not words[0].startswith("--"):
            shapes[-1] += words.popleft()
        elif ":" in words[0] and looks_like_shape(words[0]):
            shapes.append(words.popleft())
        else:
            break
    return shapes


def _take(words: deque[str], belongs: Callable[[str], bool]) -> list[str]:
    taken = []
    while words and belongs(words[0]):
        taken.append(words.popleft())
    return taken


def _is_name(word: str) -> bool:
    return not word.startswith("-") and not word.endswith(".onnx")


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    if not values:
        raise OptionError(f"{flag} needs a value. `onnxfold --help` shows examples.")
    return [f"{flag}={value}" for value in values]
