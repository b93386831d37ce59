"""What TVM takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="TVM",
    basis="TVM {version} has not been measured yet.",
    extension="Add a converter to TVM's ONNX front end",
    ops=measured("tvm"),
)
