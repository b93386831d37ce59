"""Running the command, in this process or in one of its own, on small models."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import onnx
from helpers import dims, parse

from onnxfold._cli import run

ROOT = Path(__file__).parent.parent


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def python(*arguments, env=(), **options):
    """A started Python that imports this checkout, with its output piped unless told otherwise."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **dict(env)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def finished(process):
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    return Ran(process.returncode, out, err)


def assert_refused(ran, *parts):
    """Exit 2 and one line of error, which holds all the parts."""
    assert ran.code == 2, ran
    (line,) = ran.err.splitlines()
    assert line.startswith("error: ")
    assert "Please report" not in line
    for part in parts:
        assert part in line


def layer():
    """A model with an Identity to lose, and a weight large enough to be stored outside it."""
    text = "(float[batch,32] x) => (float[batch,32] y) { t = Identity(x)  y = MatMul(t, w) }"
    return parse(text, w=(32, 32))


def too_large_to_run():
    shape = "float[1000000,1000000,1000]"
    return parse(f"({shape} x) => ({shape} y) {{ t = Identity(x)  y = Abs(t) }}")


def write(path, model=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model or layer(), path)
    return path


def input_shapes(path):
    return {value.name: dims(value) for value in onnx.load(path).graph.input}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
