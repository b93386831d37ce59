"""Running each tool as a whole process, and measuring it."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PEERS = ("onnxsim", "onnxslim", "onnxscript")

_ONNXSCRIPT = """
import json, os, sys
import onnx_ir, onnxscript.optimizer
source, target, pins = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
model = onnx_ir.load(source)
for value in (value for value in model.graph.inputs if value.name in pins):
    value.shape = onnx_ir.Shape(pins[value.name])
split = os.path.exists(os.path.join(os.path.dirname(source), "weights.data"))
onnx_ir.save(onnxscript.optimizer.optimize(model), target, external_data="data" if split else None)
"""
_COPY = "import shutil, sys; shutil.copytree(sys.argv[1], sys.argv[2], dirs_exist_ok=True)"
# A child's peak counts its parent's at the fork, so a small process starts the tool.
_METER = """
import os, subprocess, sys, threading, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
timer = threading.Timer(float(sys.argv[1]), child.kill)
timer.start()
_, status, usage = os.wait4(child.pid, 0)
timer.cancel()
print(status, time.perf_counter() - started, usage.ru_maxrss)
"""


class Usage(NamedTuple):
    seconds: float
    mib: float


def command(tool: str, source: Path, target: Path, pins: dict[str, list[int]]) -> list[object]:
    shapes = [f"{name}:{','.join(map(str, shape))}" for name, shape in pins.items()]

    def program(name: str, shape_flag: str, *flags: str) -> list[object]:
        pinned = [shape_flag, *shapes] if shapes else []
        return [Path(sys.executable).with_name(name), source, target, *flags, *pinned]

    return {
        "onnxfold": program("onnxfold", "--input-shape", "--no-verify"),
        "onnxfold, verifying": program("onnxfold", "--input-shape", "--strict"),
        "onnxsim": program("onnxsim", "--overwrite-input-shape", "--no-certify"),
        "onnxslim": program("onnxslim", "--input-shapes"),
        "onnxscript": [sys.executable, "-c", _ONNXSCRIPT, source, target, json.dumps(pins)],
        "copy": [sys.executable, "-S", "-c", _COPY, source.parent, target.parent],
    }[tool]


def measure(arguments: list[object], time_limit: float) -> Usage | None:
    """None if the process fails or is too slow. Needs wait4, which Windows lacks."""
    meter = [sys.executable, "-S", "-c", _METER, str(time_limit), *map(str, arguments)]
    status, seconds, peak = subprocess.check_output(meter, text=True).split()
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Usage(float(seconds), int(peak) / unit) if status == "0" else None
