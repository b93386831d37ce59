"""What onnxruntime takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="onnxruntime",
    basis="onnxruntime {version} has not been measured yet.",
    extension="Register a library of custom ops",
    ops=measured("onnxruntime"),
)
