"""Which test file mirrors which source file: onnxfold/_a/b.py has tests/a/test_b.py."""

from pathlib import Path


def mirror_of(source):
    """Return the path of the tests of a source file or folder, relative to the project's root."""
    *folders, name = (part.lstrip("_") for part in Path(source).parts[1:])
    return Path("tests", *folders, f"test_{name}" if name.endswith(".py") else name)
