"""What MNN takes."""

from .op_table import measured
from .target import Target

TARGET = Target(
    name="MNN",
    basis="MNN {version} has not been measured yet.",
    extension="Add the op to MNN",
    ops=measured("mnn"),
)
